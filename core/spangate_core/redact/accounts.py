"""IBANs by their length and check digits, other accounts by a cue, and social security numbers."""

import re
from collections.abc import Iterator

from spangate_core.redact.context import Span, stands_alone

_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_LENGTHS = {code.encode(): n for n, codes in _COUNTRIES.items() for code in codes.split()}

#: Only the start: a greedy match would run on into the next IBAN.
IBAN = rf"(?:\b|_)(?i:{b'|'.join(_LENGTHS).decode()})\d\d[ \-\x{{A0}}]?[A-Za-z0-9]{{4}}"
SSN = (
    r"\d{3}[\-\x{2010}-\x{2013}]\r?\n?\d\d[\-\x{2010}-\x{2013}]\r?\n?\d{4}|\b\d{3} \d\d \d{4}\b"
    r"|(?i:(?:\b|_)ssn|social[ _]security|\bmy social)"
    r"(?i:[ _]?(?:number|no))?(?: is)?[\s\\\"':=#.]*\d{9}\b"
)
KEYS = (
    "(?:account|acct|routing)_?(?:number|num|no|nr)|bank_?account|sort_?code|konto_?(?:nummer|nr)"
    "|rekening_?(?:nummer|nr)|n[uú]m[eé]ro_?(?:de|da|di|del)?_?(?:cuenta|conta|compte|conto"
    "|cliente?|s[oó]cio|membre|d.?adh[eé]rent)|codice_?cliente|blz|bankleitzahl"
    "|(?:customer|client|member|membership|kunden|mitglieds|klant|lid|lidmaatschaps)"
    "_?(?:number|nummer|num|no|nr)"
)
#: Bank, branch, check digits and account, as Spain writes them. Nothing else has this layout.
BY_LAYOUT = r"\b\d{4}[ -]\d{4}[ -]\d\d[ -]\d{10}\b"
LABELLED = (
    rf"(?i:(?:\b|_)(?:{KEYS.replace('_?', '[ _.-]?')}|(?:account|acct\.?) ?#|a/c"
    r"|(?:my|checking|savings|current) account)(?:\.? (?:is|was|es|é|è|est|ist|lautet))?)"
    r"[\s\\\"'*:=#.]*[A-Z]{0,4}-?\d[\d ./-]{5}"
)

_NUMBER = re.compile(
    rb"[A-Z]{0,4}-?\d+(?:[./-]\d+| \d{2,}\b(?! (?:days|times)))*+(?:-[\dX])?(?!\w)"
)
_NUMBER_START = re.compile(rb"(?:\b[A-Z]{1,4}-?)?\d")
_NO_ACCOUNT = re.compile(rb"\d+\.\d\d|\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}")


def is_account(value: bytes) -> bool:
    """Tell whether a value after a cue such as "account number" could be one."""
    is_shaped = _NUMBER.fullmatch(value) and not _NO_ACCOUNT.fullmatch(value)
    return bool(is_shaped) and 6 <= len(compact(value)) <= 34


def find_labelled(text: bytes, start: int, end: int) -> Iterator[Span]:
    first = _NUMBER_START.search(text, start, end)
    found = _NUMBER.match(text, first.start(), end + 60) if first else None
    if found and is_account(found[0]):
        yield found.span()


def find_by_layout(text: bytes, start: int, end: int) -> Iterator[Span]:
    if stands_alone(text, start, end):
        yield start, end


def compact(value: bytes) -> bytes:
    return re.sub(rb"[^A-Za-z0-9]", b"", value).upper()


def find_iban(text: bytes, start: int, _end: int) -> Iterator[Span]:
    start += text.startswith(b"_", start)
    if not (length := _LENGTHS.get(text[start : start + 2].upper())):
        return
    shape = re.compile(rb"(?:(?:[ -]|\xc2\xa0)?(?:\r?\n)?[A-Za-z0-9]){%d}(?![A-Za-z0-9])" % length)
    # One hex id in 97 has the right check digits.
    if not (found := shape.match(text, start)) or re.fullmatch(
        rb"[a-f]{2}\d+[a-f][\da-f]*", found[0]
    ):
        return
    value = compact(found[0]).decode()
    if int("".join(str(int(character, 36)) for character in value[4:] + value[:4])) % 97 == 1:
        yield found.span()


def find_ssn(text: bytes, start: int, end: int) -> Iterator[Span]:
    if not text[start : start + 1].isdigit():
        yield end - 9, end
    elif stands_alone(text, start, end) and not re.match(
        rb"000|666|...00|.*0000$", compact(text[start:end])
    ):
        yield start, end
