"""National ids, passports and dates of birth. python-stdnum knows the check digits."""

import importlib
import re
from collections.abc import Iterator

from spangate_core.redact.context import Span, stands_alone
from spangate_core.redact.words import LETTER, TextWindow, compiled

# Layouts that nothing else has, each with its module of stdnum. These need no cue.
_LAYOUTS = {
    r"\d{3}\.\d{3}\.\d{3}-\d\d": "br.cpf",
    r"\d{8}-?[A-Z]": "es.dni",
    r"[XYZ]-?\d{7}-?[A-Z]": "es.nie",
    r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]": "it.codicefiscale",
    r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d": "mx.curp",
    r"\d\d?\.\d{3}\.\d{3}-[\dkK]": "cl.rut",
    r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX]": "cn.ric",
    r"\d\d[01]\d[0-3]\d-[1-4]\d{6}": "kr.rrn",
    r"[0-3]\d[01]\d{3}[-A]\d{3}[\dA-Y]": "fi.hetu",
    r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d": "fr.nir",
    r"756\.\d{4}\.\d{4}\.\d\d": "ch.ssn",
}
# Cues that mean other things too, so the check digits decide.
_CHECKED = {
    "sin": ["ca.sin"],
    "pan": ["in_.pan"],
    "nif": ["es.nif", "pt.nif"],
    "nie": ["es.nie"],
    "nir": ["fr.nir"],
    "rut": ["cl.rut"],
    "tfn": ["au.tfn"],
    "nhs": ["gb.nhs"],
    "cnp": ["ro.cnp"],
    "oib": ["hr.oib"],
    "cpr": ["dk.cpr"],
    "pps": ["ie.pps"],
}
ID_KEYS = (
    "cpf|dni|curp|pesel|bsn|aadhaa?r|nric|nino|personnummer|codice_?fiscale|steuer_?id|tckn"
    "|national_?(?:id|identity|identification|insurance)|ni_?number|social_?insurance|tax_?(?:id|file)"
    "|(?:identity|id)_?card|drivers?_?s?_?licen[cs]e|driving_?licen[cs]e|personalausweis|身份证号?码?"
)
PASSPORT_KEYS = "passport|passeport|pasaporte|passaporte|passaporto|reisepass|paspoort"
BIRTH_KEYS = (
    "dob|born|date_?of_?birth|birth_?(?:date|day)|geburtsdatum|geboortedatum|fecha_?(?:de_?)?nacimiento"
    "|data_?(?:de_?)?nascimento|date_?(?:de_?)?naissance|data_?(?:di_?)?nascita"
)


def _label(keys: str) -> str:
    spelled = keys.replace("_?", "[ _.'\\x{2019}-]?")
    return (
        rf"(?i:(?:{spelled})(?:[ _-]?(?:number|num|no|nr|nummer|n[º°]|id))?"
        r"(?:\.? (?:is|was|es|é|è|est|ist|lautet)(?: (?:el|il|le|der|am|op|dia))?)?)"
        r"[\s\\\"'*:=#.(\x{FF1A}]*"
    )


BY_LAYOUT = rf"\b(?:{'|'.join(_LAYOUTS)})\b"
LABELLED = _label(rf"{ID_KEYS}|\b(?:{'|'.join(_CHECKED)})") + r"[A-Za-z]{0,6}[ -]?\d"
PASSPORT = _label(PASSPORT_KEYS) + r"[A-Za-z]{0,4} ?\d"
_TOWN = r" [^\s.,]+,?"
BORN = (
    _label(
        rf"{BIRTH_KEYS}|d\.o\.b|born on(?: the)?|geboren(?: am| op)?|\bgeb\.(?: am)?"
        r"|geburtstag|verjaardag|cumpleaños|compleanno"
        rf"|nac(?:í|ió|id[oa])(?: en{_TOWN})? el|nasc(?:i|eu|id[oa])(?: em{_TOWN})? (?:em|a|no dia)"
        rf"|née?(?: à{_TOWN})? le|nat[oa](?: a{_TOWN})? il"
    )
    + r"(?:[A-Za-z]{3,9}\.? )?\d"
)
#: As in "Ich bin am 4. März 1990 in Köln geboren".
BORN_AFTER = r" geboren"

_ID = re.compile(
    rb"(?:[A-Z]{1,2} )?[A-Za-z]{0,6}-?\d[\dA-Za-z]*(?:[./-][\dA-Za-z]+| \d+\b)*(?: [A-D]\b)?"
)
_ID_START = re.compile(rb"(?:(?<![A-Za-z])(?:[A-Z]{1,2} |[A-Z]{1,6}-?|[a-z]{1,2}))?\d\Z")
_ISO_DATE = re.compile(rb"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")
_MONTHS = [
    *("jan|ene|gen", "f[eé][bv]", "m[aä]r|maa", "a[pbv]r", "ma[yig]|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|ago|ao", "se[pt]", "o[ckut]t", "nov", "d[eéi][cz]"),
]
_MONTH = rf"(?i:{'|'.join(_MONTHS)}){LETTER}*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?"
DATE = (
    r"(?:\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-](?:\d\d){1,2}|(?:19|20)\d{6}"
    rf"|{_DAY}[ -](?:of |de )?{_MONTH},?[ -](?:de )?\d{{4}}|{_MONTH} {_DAY},? \d{{4}})(?!\d)"
)


def is_id(value: bytes) -> bool:
    """Tell whether a value under a key such as ``passport`` could be its number."""
    digits = len(re.findall(rb"\d", value))
    shaped = re.fullmatch(rb"[\dA-Za-z ./-]{6,24}", value) and not re.search(rb"[a-z]{3}", value)
    return bool(shaped) and digits >= 4 and not _ISO_DATE.match(value)


def is_date(value: bytes) -> bool:
    return bool(compiled(rf"{DATE}(?:[T ][\d:.Z+]+)?").fullmatch(value.decode(errors="replace")))


def canonical_date(value: bytes) -> bytes:
    """Day and month are sorted, since 3/4 does not say which is which."""
    text = re.sub(r"[T ]\d\d:.*", "", value.decode(errors="replace"))
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
    numbers = [int(each) for each in re.findall(r"\d{1,4}", text)]
    named = (n for n, month in enumerate(_MONTHS, 1) if re.search(rf"(?i)\b(?:{month})", text))
    return repr(sorted([*numbers, *named])).encode()


def find_by_layout(text: bytes, start: int, end: int) -> Iterator[Span]:
    value = text[start:end].decode()
    modules = [module for layout, module in _LAYOUTS.items() if re.fullmatch(layout, value)]
    if stands_alone(text, start, end) and _is_valid(value, modules):
        yield start, end


def find_labelled(text: bytes, start: int, end: int) -> Iterator[Span]:
    first = _ID_START.search(text, start + 3, end)
    if not first or not (found := _ID.match(text, first.start(), first.start() + 40)):
        return
    # "midnight" holds "dni".
    if text[start - 1 : start].isalpha() and text[start : start + 1].islower():
        return
    cue = re.match(rb"[A-Za-z]*", text[start:end])
    modules = _CHECKED.get(cue[0].decode().lower()) if cue else None
    if is_id(found[0]) and (not modules or _is_valid(found[0].decode(), modules)):
        yield found.span()


def find_birth_date(text: bytes, start: int, end: int) -> Iterator[Span]:
    window = TextWindow(text, start, end + 40)
    for found in window.matches(rf"(?<![^\W_]){DATE}"):
        if (span := window.span(*found.span()))[0] < end:
            yield span


def find_date_before(text: bytes, start: int, _end: int) -> Iterator[Span]:
    window = TextWindow(text, start - 70, start)
    for found in window.matches(rf"(?<!\w){DATE}(?=(?: in{_TOWN})?\Z)"):
        yield window.span(*found.span())


def _is_valid(value: str, modules: list[str]) -> bool:
    # Imported late: most processes never see a candidate.
    return any(importlib.import_module(f"stdnum.{each}").is_valid(value) for each in modules)
