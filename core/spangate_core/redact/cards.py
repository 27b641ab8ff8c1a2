"""Payment card numbers: a printed layout, an issuer's prefix and length, and the Luhn digit."""

import re
from collections.abc import Iterator

from spangate_core.redact.context import is_a_code

#: Twelve or more digits, perhaps in groups. ``find_cards`` looks inside each such run.
PATTERN = r"\d(?:[ .\-\x{A0}\x{2010}-\x{2013}\x{202F}]?(?:\r?\n)?\d){11,}"
KEYS = "(?:credit_?|debit_?)?card|cc|ccn|pan|tarjeta|cart[aã]o|carte|kreditkarte|kartennummer"

_ISSUED = re.compile(
    rb"4(\d{12}|\d{15}|\d{18})"  # Visa
    rb"|(5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    rb"|3[47]\d{13}"  # American Express
    rb"|3(0[0-5]|[689]\d)\d{11,16}"  # Diners Club
    rb"|35(2[89]|[3-8]\d)\d{12,15}"  # JCB
    rb"|(6011|64[4-9]\d|65\d\d|62\d\d|220[0-4])\d{12,15}"  # Discover, UnionPay, Mir
    rb"|(5018|5020|5038|5893|6304|6759|676[1-3])\d{9,15}"  # Maestro
)
# Sixteen digits before nineteen: three more digits are far more often the security code.
_LAYOUTS = [(4, 4, 4, 4), (4, 4, 4, 4, 3), (4, 6, 5), (4, 6, 4), (4, 4, 4, 3), (4, 4, 4, 2)]
_LAYOUTS += [(4, 4, 4, 1), (4, 4, 5), (4, 4, 4), *((length,) for length in range(12, 20))]
_CUE = re.compile(
    rb"(?i)(?<![a-z])(?:(?:credit|debit|master)?cards?|cc|ccn|visa|amex|maestro|pan|tarjeta|carte"
    rb"|cart(?:a|\xc3\xa3)o|(?:kredit)?karte(?:nnummer)?)(?:num(?:ber)?|no)?(?![a-z])"
)
_CUE_BEFORE, _CUE_AFTER = 60, 24
_TIMESTAMP = re.compile(rb"1[5-9]\d\d(?:\d{3}){3,5}")
_UUID = re.compile(rb"(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_DIGITS = re.compile(rb"\d+")


def digits_of(value: bytes) -> bytes:
    return b"".join(_DIGITS.findall(value))


def is_number(value: bytes) -> bool:
    """Tell whether all of a value under a key such as ``card`` is one, whoever issued it."""
    digits = digits_of(value)
    shaped = re.fullmatch(rb"[\d\s.-]+", value) and 12 <= len(digits) <= 19
    return bool(shaped) and not _TIMESTAMP.fullmatch(digits) and _passes_luhn(digits)


def needs_cue(value: bytes) -> bool:
    return not _ISSUED.fullmatch(digits_of(value))


def find_cards(text: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the cards in a run of digit groups, which may also hold a date or a security code."""
    groups = [found.span() for found in _DIGITS.finditer(text, start, end)]
    index = 0
    while index < len(groups):
        near = groups[index : index + 6]
        count = next(
            (n for n in _readings(text, near) if _is_card(text, near[0][0], near[n - 1][1])), 0
        )
        if count:
            yield near[0][0], near[count - 1][1]
        index += count or 1


def _readings(text: bytes, groups: list[tuple[int, int]]) -> Iterator[int]:
    """Yield how many of these groups could make a card. The end of a line may cut one in two."""
    lengths = tuple(stop - begin for begin, stop in groups)
    yield from (len(layout) for layout in _LAYOUTS if lengths[: len(layout)] == layout)
    if text.find(b"\n", groups[0][0], groups[-1][1]) < 0:
        return
    for cut in range(1, len(groups)):
        if b"\n" in text[groups[cut - 1][1] : groups[cut][0]]:
            mended = (*lengths[: cut - 1], lengths[cut - 1] + lengths[cut], *lengths[cut + 1 :])
            yield from (
                len(each) + 1
                for each in _LAYOUTS
                if len(each) >= cut and mended[: len(each)] == each
            )


def _is_card(text: bytes, start: int, end: int) -> bool:
    value = text[start:end]
    digits = digits_of(value)
    if not _passes_luhn(digits) or value.count(b"\n") > 1 or not _stands_alone(text, start, end):
        return False
    # Two rows of a table are not one wrapped number.
    in_rows = b"\n" in value and not re.search(
        rb"[A-Za-z][ :#]*\Z", text[max(start - 4, 0) : start]
    )
    if _ISSUED.fullmatch(digits) and not in_rows:
        return True
    cued = _CUE.search(text, max(start - _CUE_BEFORE, 0), end + _CUE_AFTER)
    is_part = re.match(rb"[ -]\d{4}", text[end : end + 5]) or re.search(
        rb"\d{4}[ -]\Z", text[max(start - 5, 0) : start]
    )
    return bool(cued) and not (is_part or _TIMESTAMP.fullmatch(digits) or is_a_code(text, start))


def _stands_alone(text: bytes, start: int, end: int) -> bool:
    """Rule out the inside of an identifier and the fraction of a decimal."""
    if not text[start:end].isdigit():
        return not _UUID.search(text, max(start - 1, 0), end + 13)
    if re.search(rb"\d\.\Z", text[max(start - 2, 0) : start]):
        return False
    # Letters that could be hex make it a hash or an id; "visa4111..." is still a card.
    before = re.search(rb"[0-9A-Za-z]*\Z", text[max(start - 64, 0) : start])
    after = re.match(rb"[0-9A-Za-z]*", text[end : end + 64])
    attached = (before[0] if before else b"") + (after[0] if after else b"")
    return not attached or (attached.isalpha() and not re.fullmatch(rb"[a-fA-F]+", attached))


def _passes_luhn(digits: bytes) -> bool:
    total = sum(digits[::-2]) + sum(digits[-2::-2].translate(_DOUBLED))
    return (total - ord("0") * len(digits)) % 10 == 0
