"""Phone numbers: with a country code, in a national layout, or after a word that announces one."""

import re
from collections.abc import Iterator

from spangate_core.redact.cards import digits_of
from spangate_core.redact.context import Span, before, stands_alone

_GAP = r"[ .\-\x{A0}\x{2010}-\x{2013}\x{202F}]"
_MORE = rf"(?:(?:{_GAP}|/| - | / )?\(?\d\)?)"
_WRAP = r"(?:\r?\n)?"

INTERNATIONAL = (
    rf"(?:\+|%2[Bb]) ?\(?[1-9]\)?(?:{_MORE}{{6,}}|{_MORE}*[ -]?\r?\n{_MORE}{{2,}})"
    rf"|\b00[1-9]\d{{0,2}}[ -]{_MORE}{{6,}}"
)
NATIONAL = "|".join(
    [
        rf"(?:\b1{_GAP}?)?\(\d{{3}}\){_GAP}?{_WRAP}\d{{3}}{_GAP}?{_WRAP}\d{{4}}",  # North America
        rf"(?:\b(?:00)?1{_GAP})?[2-9]\d\d(?:{_GAP}|-\r?\n)\d{{3}}(?:{_GAP}|-\r?\n)\d{{4}}",
        rf"\b0[1-9](?:{_GAP}\d\d){{4}}",  # France
        r"\b0[1-9]\d\d \d\d \d\d \d\d\b",  # Belgium
        rf"(?:\(0[1-9]\d{{0,3}}\){_GAP}?|\b0[1-9]\d{{0,3}}(?:{_GAP}|/))\d{{3,8}}"
        rf"(?:{_GAP}\d{{2,4}}){{0,2}}",  # A trunk prefix, as in most other countries
        r"\(\d\d\) ?9?\d{4}-\d{4}",  # Brazil
        r"\b1[3-9]\d[ -]\d{4}[ -]\d{4}",  # China
    ]
)
WORDS = (
    "phone|tel|mobile|cell|fax|whatsapp|msisdn|telefon[eo]?|teléfono|téléphone|telefoon"
    "|m[oó]vil|celular|cellulare|telem[oó]vel|mobiel|(?:handy|mobil|ruf)nummer"
)
_IS = "is|es|é|è|est|ist|lautet"
_PLACES = "desk|office|home|work|direct|landline|contact|hotline|cel|handy|电话|手机|電話"
LABELLED = (
    rf"(?i:(?:phone|(?:\b|_)(?:{WORDS}))(?:[ _-]?(?:number|no|nummer))?(?: (?:{_IS}))?"
    rf"|\b(?:(?:mi|meu|mon|mio) n[uú]m[eé]ro|mon portable|mein handy|(?:meine|mijn) nummer)"
    rf" (?:{_IS})"
    rf"|(?:{_PLACES})(?::|\x{{FF1A}}| number(?: is)?)|\bmy (?:new )?number(?: is|:)"
    r"|\b(?:(?:call|text|ring|reach|contact) (?:me|us|him|her|them)(?: back)?|reached|reachable"
    r"|answering|calling|called) (?:at|on)|\b(?:messages|texts?|sms|calls) to"
    r"|\b(?:please call|dial))"
    rf"[\s\\\"'*:=#.\x{{FF1A}}]*\(?\d\)?{_MORE}{{6,}}"
)
#: As in a signature: "555 0132 (mobile)".
LABEL_AFTER = r"\d\d(?: ?\(| ?- ?| )(?i:mobile|cell|fax|office|home|work)(?:[^ a-z]|$)"

_DIGITS = re.compile(rb"\d+")
_AMOUNT = re.compile(rb"\+ ?\d+\.\d+|\+ ?[\d ]+ 000|\+ ?[\d.]+\.000|\+ [\d.]+")
_DATE = re.compile(rb"\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-](?:19|20)\d\d|\d\d[./-](?:19|20)\d\d\b")
# An amount, an IP address, opening hours, or a span of years.
_NO_NUMBER = re.compile(
    rb"\d+\.\d\d|\d{1,3}(?:\.\d{1,3}){3}|\d\d?\.?\d0 ?- ?\d\d\.?\d0"
    rb"|(?:19|20)\d\d ?- ?(?:19|20)\d\d"
)
_BACKWARDS = re.compile(rb"\(?\d(?:[ ./-]?\(?\d\)?)+\Z")
_WHOLE = re.compile(rb"\+?[\d ()./-]{7,24}")
_EXTENSION = re.compile(rb"(?: ?x| ?ext\.? ?)\d{1,6}\b")
# Ten to thirteen digits. Of those that begin with 1, all but eleven are counters and timestamps.
_IN_AN_ID = re.compile(rb"(?:\D*[^\dA-Za-z])?([02-9]\d{9,12}|1\d{10})(?:[^\dA-Za-z]\D*)?")
_MAX_DIGITS = 15


def is_number(value: bytes) -> bool:
    """Tell whether all of a value under a key such as ``phone`` could be one."""
    return bool(_WHOLE.fullmatch(value)) and 7 <= len(digits_of(value)) <= _MAX_DIGITS


def in_an_id(value: bytes) -> Span | None:
    """Find the number that is all of a conversation's id, or all but a word such as ``sms-``."""
    return found.span(1) if len(value) < 64 and (found := _IN_AN_ID.fullmatch(value)) else None


def canonical(value: bytes) -> bytes:
    """Leave out country code and trunk prefix, so that national and international forms agree."""
    value = _EXTENSION.sub(b"", value)
    if value.startswith((b"+", b"%", b"00")) and (parsed := _parse(value)):
        return parsed[0]
    digits = digits_of(value).lstrip(b"0")
    return digits[1:] if len(digits) == 11 and digits.startswith(b"1") else digits


def find_international(text: bytes, start: int, end: int) -> Iterator[Span]:
    # Not a time zone, a version's build or a sum.
    if text[start - 1 : start].isdigit() or _AMOUNT.fullmatch(text, start, end):
        return
    if text.startswith(b"00", start) and (
        _in_a_row_of_fours(text, start, end) or not stands_alone(text, start, end)
    ):
        return
    # A date or a count may follow, so the longest run that is a number wins.
    stops = [group.end() for group in _DIGITS.finditer(text, start, min(end + 1, start + 48))]
    readings = [
        (parsed[1], stop)
        for stop in stops
        if stop - start > 7 and (parsed := _parse(text[start:stop]))
    ]
    if readings:
        yield start, _with_extension(text, max(readings)[1])


def find_national(text: bytes, start: int, end: int) -> Iterator[Span]:
    # The last group may belong to what follows.
    for stop in (end, text.rfind(b" ", start, end)):
        value = text[start : max(stop, start)]
        if (
            10 <= len(digits_of(value.removeprefix(b"00"))) <= 12
            and stands_alone(text, start, _with_extension(text, stop))
            and not _DATE.match(value)
            and not _in_a_row_of_fours(text, start, end)
        ):
            yield start, _with_extension(text, stop)
            return


def find_labelled(text: bytes, start: int, end: int) -> Iterator[Span]:
    start += len(re.split(rb"[\d(]", text[start:end], maxsplit=1)[0])
    if _DATE.match(text, start) or _NO_NUMBER.fullmatch(text, start, end):
        return
    stop, count = start, 0
    for group in _DIGITS.finditer(text, start, end):
        if count >= 10 or count + len(group[0]) > _MAX_DIGITS:
            break
        stop, count = group.end(), count + len(group[0])
    if count >= 7:
        # "21 284 698 2548" is one number, and in "415 555 0132 12 times" a count follows.
        whole = (
            len(digits_of(text[start:end])) <= _MAX_DIGITS
            and not text[end : end + 2].strip(b" ")[:1].isalpha()
        )
        yield start, _with_extension(text, end if whole and text[end - 1 : end].isdigit() else stop)


def find_before_label(text: bytes, start: int, _end: int) -> Iterator[Span]:
    end = start + 2
    found = _BACKWARDS.search(text, max(end - 24, 0), end)
    if (
        found
        and is_number(found[0])
        and not _DATE.match(found[0])
        and stands_alone(text, *found.span())
    ):
        yield found.span()


def _with_extension(text: bytes, end: int) -> int:
    return found.end() if (found := _EXTENSION.match(text, end)) else end


def _in_a_row_of_fours(text: bytes, start: int, end: int) -> bool:
    """Account and parcel numbers are printed so, and a group may begin with 0."""
    around = before(text, start)[-5:] + text[start : end + 5]
    return bool(re.search(rb"\b\d{4}(?:[ -]\d{4}){2}", around))


def _parse(value: bytes) -> tuple[bytes, bool] | None:
    """Return the national number and whether its range is in use, if its length is possible."""
    # Imported late: most processes never see a candidate.
    import phonenumbers

    digits = digits_of(re.sub(rb"^%2[Bb]|\(0\)", b"", value)).removeprefix(b"00")
    try:
        number = phonenumbers.parse(f"+{digits.decode()}")
    except phonenumbers.NumberParseException:
        return None
    possible = phonenumbers.is_possible_number_with_reason(number)
    if len(digits) < 8 or possible != phonenumbers.ValidationResult.IS_POSSIBLE:
        return None
    return str(number.national_number).encode(), phonenumbers.is_valid_number(number)
