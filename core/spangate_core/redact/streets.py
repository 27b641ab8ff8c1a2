"""Street addresses by their shape. The street, the flat and the postcode go; the town stays."""

import re
from collections.abc import Iterator

from spangate_core.redact.context import CODES, CODES_ABROAD, Span
from spangate_core.redact.words import (
    CAPITAL,
    LETTER,
    MAYBE_CAPITAL,
    SMALL_WORDS,
    TextWindow,
    compiled,
    decoded,
    word_set,
)

_STREETS = "street|avenue|road|boulevard|blvd|ave|rd"
# These are ordinary words too, and count only with a capital.
_ALSO_WORDS = (
    "St|Str|Lane|Ln|Drive|Dr|Court|Ct|Place|Pl|Way|Close|Square|Sq|Terrace|Crescent|Circle|Parkway"
    "|Pkwy|Highway|Hwy|Gardens|Grove|Mews|Alley|Plaza|Trail|Turnpike|Quay|Parade|Broadway"
)
_LEADING = (
    r"Rue|rue|Avenue|avenue|Av\.?|Avda\.?|Avenida|Boulevard|boulevard|Bd\.?|Chemin|chemin|Impasse"
    r"|Allée|Quai|Calle|calle|C/|Carrer|Carretera|Camino|Paseo|Plaza|Rua|rua|Travessa|Praça|Estrada"
    r"|Alameda|Via|Viale|Piazza|Corso|Strada|Vicolo|ul\.|al\.|Λεωφόρος|Οδός|ул\.|улица"
)
_ENDINGS = (
    r"stra(?:ß|ss)e|str\.|weg|gasse|platz|allee|damm|straat|laan|gracht|plein|singel|vej|gade"
    r"|gatan|vägen|gata|veien|vegen|katu|ntie|kuja|braut|stræti|vegur"
)
_TRAILING = r"u\.|utca|útja|út|tér|Straße|Strasse|Str\.|Weg|Allee|Platz|Cad\.|Caddesi|Sok\.|Sokak"
_UNITS = "apt|apartment|suite|ste|flat|unit"
_CUES = (
    r"(?i:\baddress(?:es)?(?: is| to| with|\W{0,2}[:?](?: it is| it's)?)|\b(?:lives?|living|lived"
    r"|resides?|located) (?:at|on)|\b(?:ship|deliver|send|sent|mail|return)\w*(?: \w+){0,3} to"
    r"|\b(?:meet (?:me|you|us)|(?:office|restaurant|house|shop|store) is) at|\bmoved to)\s+"
)
_CUES_ABROAD = (
    r"(?i:\b(?:viv[oe] en|moro (?:n[ao]|em)|habite|wohne|abito (?:in|a)|woon (?:op|aan|in)"
    r"|(?:direcci[oó]n|endere[cç]o|adres(?:se)?|anschrift|indirizzo)"
    r"(?: ?:| (?:es|é|est|ist|lautet|è|is))))\s"
)
_THEN = r"\s*(?i:(?:la|el|au|le|à|in der|in|im|am|an der|de) )?"

#: Enough of an address to look closer. With words between its parts, a pattern would multiply
#: the states of the one scan that all text goes through.
PATTERN = "|".join(
    [
        rf"[^\s.?!] (?:(?i:{_STREETS})|{_ALSO_WORDS}|ST|LANE|DRIVE)\b",
        rf"(?:^|[\s\"(])(?:{_LEADING}) (?:d[\w']* |la |los )*{MAYBE_CAPITAL}",
        rf", [A-Z]{{2}} \d{{5}}|(?i:{_ENDINGS}) \d| (?:{_TRAILING}) \d",
        rf"(?i:\b(?:{_UNITS}))\.? #?\d|(?i:\bp\.? ?o\.? box|\bpostfach|\bpostbox) \d|\d,? Box \d",
        rf"(?:\b(?:at|on|to|is|with|address)|ss[:?])\s+(?:\d+[A-Za-z]?,? )+{MAYBE_CAPITAL}\S",
        rf"(?i:\baddress(?: is|:)|\blives? (?:at|on))\s+{MAYBE_CAPITAL}",
        _CUES_ABROAD,
    ]
)

_NUMBER = r"\d{1,6}(?:[-/]\d{1,4})?[A-Za-z]?(?![\w%]|[.,:/-]\d)"
_NO_COUNT = r"(?<!Top )(?<!Season )(?!(?<=\b[Ii]n )(?:19|20)\d\d\b)"
_NUMBERS = rf"(?<![\w$#£€.:/+-])(?=\d){_NO_COUNT}(?:\d{{1,6}} )?{_NUMBER}"
_NAME = rf"(?:{CAPITAL}{LETTER}*(?:['\u2019-]{LETTER}+)*|(?:St|[NSEW])\.|\d+(?:st|nd|rd|th))"
_NAMES = rf"{_NAME}(?: (?:(?:d[aeiou]\w?|del|la|las|los|van|von) )*{_NAME}){{0,3}}"
_LINKS = r"(?:(?:d[aeiou]\w{0,3}|la|las|los) )*(?:[dl]['\u2019])?"
_UNIT = rf"(?:(?i:{_UNITS})\.? ?#?|#)\d{{1,5}}[A-Za-z]?\b"
_THEN_UNIT = rf"\.?,?\s*[?>]*\s*({_UNIT}|(?<=, )\d\d?\.?[ºª](?: ?[A-Z]\b)?(?=[,.]|$))"
_BEFORE_UNIT = r"(?=\.?,?\s*[?>]*\s*(?i:apt|apartment|suite|flat)\.? #?\d)"
_UNSURE = rf"(?:{_NUMBERS},? {_NAMES}(?: {_NUMBER})?|{_NAMES} {_NUMBER})"
# The group "name" is checked for words that no street is named with. A shape is slow to seek, so
# each stands under a sign that all its matches have.
_SHAPES = {
    "": [
        rf"{_NUMBERS},? (?P<name>{_NAMES}) (?:(?i:{_STREETS})|{_ALSO_WORDS}|ST|LANE|DRIVE)\b"
        r"(?: (?:[NS][EW]?|[EW]|North|South|East|West)\b(?!['\u2019]))?",
        rf"{_CUES}(?P<street>(?P<name>{_NUMBERS},? {_NAMES}(?: {_NUMBER})?))",
    ],
    _STREETS: [
        rf"{_NUMBERS} (?P<name>(?:(?:[a-z]+|\d+(?:st|nd|rd|th)) ){{1,2}})(?:{_STREETS})\b",
    ],
    f"(?:{_LEADING}) ": [
        rf"{_NUMBERS},? (?:{_LEADING}) {_LINKS}{_NAMES}(?:,? (?!\d{{5}}){_NUMBER})?",
        rf"(?<!\w)(?:{_LEADING}) {_LINKS}(?P<name>{_NAMES}),? (?:n[º°o]\.? ?)?{_NUMBER}"
        r"(?! (?:times|days|hours|minutes)\b)",
    ],
    rf"(?:{_ENDINGS}) \d": [
        rf"(?:{_NUMBERS} )?(?<![\w-])(?:{LETTER}+-)*{LETTER}{{3,}}(?:{_ENDINGS}) {_NUMBER}",
    ],
    rf"(?:{_TRAILING}) \d": [
        rf"(?:{_NUMBERS} )?(?<!\w)(?P<name>{_NAME} (?:{LETTER}+ )?)(?:{_TRAILING}) {_NUMBER}",
    ],
    r"[xXhH] \d": [
        rf"(?:{_NUMBERS} )?(?i:\bp\.? ?o\.? box|\bpostfach|\bpostbox) \d+",
        r"\b(?:PSC|Unit) \d+,? Box \d+",
    ],
    r", [A-Z]{2} \d{5}": [
        rf"{_NUMBERS} (?P<name>{_NAMES})(?=,\s+{_NAMES}, [A-Z]{{2}} \d{{5}})",
    ],
    r"(?i:apt|apartment|suite|flat)\.? #?\d": [
        rf"(?<!\w)(?P<name>{_UNSURE}){_BEFORE_UNIT}",
        rf"{_NUMBERS} (?P<name>(?:{LETTER}+\.? ){{0,3}}{LETTER}+)(?: {_NUMBER})?{_BEFORE_UNIT}",
    ],
    "(?i:address|live)": [
        # "Send it to Room 4" has this shape too, so the cue must be a strong one.
        rf"(?i:\b(?<!mail )(?<!IP )address(?: is|:)|\blives? (?:at|on))\s+"
        rf"(?P<street>(?P<name>{_NAMES}) {_NUMBER})",
    ],
    _CUES_ABROAD: [
        rf"{_CUES_ABROAD}{_THEN}(?P<street>(?:(?P<name>{_NAMES})"
        rf"|(?i:{_LEADING})(?: {LETTER}+){{1,4}}?)"
        rf",? (?:n[º°o]\.? ?|número )?{_NUMBER})"
        r"(?! (?:años|anos|ans|Jahren?|anni|jaar)\b)",
        rf"{_CUES_ABROAD}{_THEN}(?P<street>{_NUMBERS},? (?i:{_LEADING}|place)"
        rf"(?: (?!(?:à|a|et|dans|depuis)\b)[\w'\u2019-]+){{1,4}})",
    ],
}
_POSTCODE = (
    r"\b(?:[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{4} ?[A-Z]{2}"
    r"|\d{5}(?:-\d{3,4})?|\d\d-\d{3}|\d{4}(?:-\d{3})?)\b(?![.,:/-]\d)"
)
_GAP = r"[\s,?>]"
# Only a town, a region and a country may stand between a street and its postcode.
_TOWN = rf"(?!Phone|Tel|Fax|Order)\(?(?:{_NAME}|de|del|do|la|am|an|upon)\)?"
_TAIL = rf"(?:\.?{_GAP}+{_TOWN}){{0,8}}?(?:\.?,|{_GAP}){_GAP}*({_POSTCODE})"
_NO_STREETS = SMALL_WORDS | word_set("""
    am pm gb tb mb usd eur gbp google flash hard usb ssd disk wheel supreme district test minute
    minutes mile miles km hour hours day days year years week weeks month months lane lanes way
    bit byte bytes step steps items users people january february july september october november
    december best windows python chapter section figure table page version
""")
_NO_ANSWERS = word_set(f"""
    {CODES.replace("|", " ")} {CODES_ABROAD.replace("|", " ")} option number wait sec secs second
    seconds moment minuto minutos minuten minuti
""")
_REACH = 110
_DIGIT = re.compile(rb"\d")


def canonical(value: bytes) -> bytes:
    return " ".join(re.findall(r"\w+", value.decode(errors="replace").casefold())).encode()


def find_streets(text: bytes, start: int, end: int) -> Iterator[Span]:
    window = TextWindow(text, start - _REACH * 2 // 3, end + 2 * _REACH)
    if not _DIGIT.search(text, max(start - 60, 0), end + 60):
        return
    # The rest is only for what follows a street.
    near = len(window.text) - len(decoded(text[end + _REACH // 2 : end + 2 * _REACH]))
    signs = [sign for sign in _SHAPES if compiled(sign).search(window.text, 0, near)]
    for shape in (shape for sign in signs for shape in _SHAPES[sign]):
        for found in compiled(shape).finditer(window.text, 0, near):
            named = found.groupdict()
            first, last = found.span("street" if "street" in named else 0)
            lower, upper = window.span(first, last)
            # What lies far from this match may be cut by the window, and has a match of its own.
            if lower > end + (12 if "street" in named else 0) or upper < start - (
                40 if text[start] == ord(",") else 12
            ):
                continue
            if _NO_STREETS.intersection((named.get("name") or "").lower().split()):
                continue
            if unit := compiled(rf"\b({_UNIT}),?\s+\Z").search(
                window.text, max(first - 20, 0), first
            ):
                yield window.span(*unit.span(1))
            yield lower, upper
            while unit := compiled(_THEN_UNIT).match(window.text, last):
                yield window.span(*unit.span(1))
                last = unit.end()
            if postcode := compiled(_TAIL).match(window.text, last):
                yield window.span(*postcode.span(1))


def in_reply(reply: str) -> Iterator[str]:
    """Yield the street and the postcode of a reply to "What is your address?"."""
    words = rf"{LETTER}[\w'\u2019-]*(?: {LETTER}[\w'\u2019-]*){{0,4}}"
    shape = (
        rf"(?:^|[,;\n]){_THEN}(?P<street>{words},? (?:n[º°o]\.? ?)?(?!\d{{5}}){_NUMBER}"
        rf"|(?!\d{{4,5}} \S+\s*$){_NUMBER},? {words})(?= *(?:[,;.\n]|$)| (?:in\b|{_POSTCODE}))"
    )
    for found in compiled(shape).finditer(reply):
        # As in "Largo do Carmo".
        named = set(compiled(rf"{LETTER}+").findall(found["street"].lower())) - {"do"}
        if named.isdisjoint(_NO_STREETS) and named.isdisjoint(_NO_ANSWERS):
            yield found["street"]
            if postcode := compiled(_TAIL).match(reply, found.end()):
                yield postcode[1]
                return


def postcodes(reply: str) -> Iterator[re.Match[str]]:
    return compiled(_POSTCODE).finditer(reply)


def may_be_street(value: bytes) -> bool:
    """Tell whether a value under a key such as ``address`` is a postal one."""
    text = decoded(value)
    if not compiled(r"(?=.*\w,? \w)[\w\s.,'\u2019#/°º()-]{5,200}").fullmatch(text):
        return False
    shaped = compiled(rf"\d|{CAPITAL}\w+ (?i:{_STREETS}|{_ALSO_WORDS})\b").search(text)
    return bool(shaped and compiled(f"{LETTER}{{3}}").search(text))
