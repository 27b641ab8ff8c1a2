"""IBANs, by their country's length and the check digits, and US social security numbers."""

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
