"""The detectors, built in and configured. Patterns are RE2, whose time is linear in the text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import re2

from spangate_core.config.redaction import Redaction, RedactionRule
from spangate_core.redact import (
    accounts,
    addresses,
    cards,
    credentials,
    encoded,
    identities,
    media,
    mentions,
    people,
    phones,
    streets,
)


def _whole_match(_text: bytes, start: int, end: int) -> Iterable[tuple[int, int]]:
    return [(start, end)]


def never(_value: bytes) -> bool:
    return False


def always(_value: bytes) -> bool:
    return True


@dataclass(frozen=True, slots=True, eq=False)
class Detector:
    name: str
    pattern: str
    #: Picks the values to replace out of a match.
    narrow: Callable[[bytes, int, int], Iterable[tuple[int, int]]] = _whole_match
    #: Gives every spelling of one value the same bytes, and so the same placeholder.
    canonical: Callable[[bytes], bytes] = bytes
    #: Versions and order numbers have this shape too, so it is not sought under their keys.
    ambiguous: bool = False
    #: Whether a value took its cue to be found, and so must be sought in the rest of its call.
    repeats: Callable[[bytes], bool] = never
    #: Each word gets a placeholder, so that "Dear Ada" can be answered from "Ada Lovelace".
    by_word: bool = False
    #: No cue or check digit backs it, so it is not sought in a key, a model's or a tool's name.
    guesses: bool = False
    #: Reads a text in which the pattern matches whole, since there are too many matches to narrow.
    search: Callable[[bytes], Iterable[tuple[int, int]]] | None = None

    @property
    def kind(self) -> bytes:
        return self.name.upper().replace("-", "_").encode()


def _canonical_email(value: bytes) -> bytes:
    return value.decode(errors="replace").lower().replace("%40", "@").replace("%2b", "+").encode()


def _find_email(text: bytes, start: int, end: int) -> Iterable[tuple[int, int]]:
    # "logo@2x.png". None of these is a top-level domain.
    is_image = text.endswith((b".png", b".jpg", b".jpeg", b".gif", b".svg", b".webp"), start, end)
    return (
        [] if is_image and text[start:end].rpartition(b"@")[2].count(b".") == 1 else [(start, end)]
    )


def folded(value: bytes) -> bytes:
    return " ".join(value.decode(errors="replace").casefold().split()).encode()


def _without_spaces(value: bytes) -> bytes:
    return b"".join(value.split())


# Alphabets written with spaces. Scripts without them have branches of their own below, so
# that an address inside a Chinese or Japanese sentence does not swallow the sentence.
_LETTER = r"A-Za-z\x{C0}-\x{7FF}\x{900}-\x{DFF}\x{1E00}-\x{1FFF}"
_CJK = r"\x{3040}-\x{30FF}\x{3400}-\x{9FFF}\x{AC00}-\x{D7AF}"
_EMAIL = (
    rf"(?:[{_LETTER}0-9_][{_LETTER}0-9_.%+'-]*|[{_CJK}]+)(?:@|%40)"
    rf"(?:(?:[{_LETTER}0-9-]+|[{_CJK}]+)\.)+(?:xn--[a-z0-9]+|[{_LETTER}]{{2,}}|[{_CJK}]{{2,3}})"
)

EMAIL = Detector("email", _EMAIL, _find_email, canonical=_canonical_email)
CARD = Detector("card", cards.PATTERN, cards.find_cards, cards.digits_of, repeats=cards.needs_cue)
PHONE = Detector("phone", phones.LABELLED, phones.find_labelled, phones.canonical, repeats=always)
SSN = Detector(
    "ssn", accounts.SSN, accounts.find_ssn, cards.digits_of, ambiguous=True, repeats=bytes.isdigit
)
NATIONAL_ID = Detector(
    "national_id", identities.LABELLED, identities.find_labelled, accounts.compact, repeats=always
)
ACCOUNT = Detector(
    "account", accounts.LABELLED, accounts.find_labelled, accounts.compact, repeats=always
)
PASSPORT = replace(NATIONAL_ID, name="passport", pattern=identities.PASSPORT)
BIRTH_DATE = Detector(
    "birth_date",
    identities.BORN,
    identities.find_birth_date,
    identities.canonical_date,
    repeats=always,
)
ADDRESS = Detector(
    "address", streets.PATTERN, streets.find_streets, streets.canonical, repeats=always
)
NAME = Detector("name", people.STATED, people.find_stated, folded, repeats=always, by_word=True)
#: A login such as "orders" is an ordinary word too.
LOGIN = replace(NAME, repeats=never)
MENTION = replace(NAME, pattern=mentions.PATTERN, search=mentions.find, guesses=True)
MEDIA = Detector("media", media.PATTERN, canonical=media.payload)
IN_URL = Detector("secret", credentials.IN_URL, credentials.find_in_url)
SECRET = Detector(
    "secret", credentials.ASSIGNED, credentials.find_assigned, repeats=credentials.is_distinctive
)
#: Replaced whole, if the other detectors find something in what it says.
ENCODED = Detector("base64", encoded.PATTERN, canonical=_without_spaces, guesses=True)
MASKED = Detector("masked", "", credentials.find_value)

# Of rules that find the same text, the first names the placeholder.
BUILT_IN = (
    EMAIL,
    CARD,
    Detector("iban", accounts.IBAN, accounts.find_iban, accounts.compact),
    SSN,
    NATIONAL_ID,
    replace(NATIONAL_ID, pattern=identities.BY_LAYOUT, narrow=identities.find_by_layout),
    PASSPORT,
    BIRTH_DATE,
    replace(BIRTH_DATE, pattern=identities.BORN_AFTER, narrow=identities.find_date_before),
    Detector("ip", addresses.V4, addresses.find_v4, addresses.canonical, ambiguous=True),
    Detector("ip", addresses.V6, addresses.find_v6, addresses.canonical),
    Detector("phone", phones.INTERNATIONAL, phones.find_international, phones.canonical),
    Detector("phone", phones.NATIONAL, phones.find_national, phones.canonical, ambiguous=True),
    PHONE,
    replace(PHONE, pattern=phones.LABEL_AFTER, narrow=phones.find_before_label),
    Detector("api_key", credentials.API_KEYS, credentials.find_api_key),
    Detector("token", credentials.JWT),
    Detector("token", credentials.BEARER, credentials.find_bearer),
    Detector("token", credentials.BASIC, credentials.find_basic),
    Detector("private_key", credentials.PRIVATE_KEY, canonical=_without_spaces),
    MEDIA,
    IN_URL,
    SECRET,
    Detector("secret", credentials.CURL_USER, credentials.find_curl_user),
    ACCOUNT,
    replace(ACCOUNT, pattern=accounts.BY_LAYOUT, narrow=accounts.find_by_layout, ambiguous=True),
    ADDRESS,
    NAME,
    replace(NAME, pattern=people.ANNOUNCED, narrow=people.find_announced),
    replace(NAME, pattern=people.GREETED, narrow=people.find_greeted),
    replace(NAME, pattern=people.LIKELY, narrow=people.find_likely),
    replace(NAME, pattern=people.FOLLOWING, narrow=people.find_preceding),
    MENTION,
    replace(NAME, pattern=mentions.UNLISTED, narrow=mentions.find_unlisted, guesses=True),
    replace(NAME, pattern=mentions.IN_SMALL_LETTERS, narrow=mentions.find_in_small_letters),
    ENCODED,
)


def configured(config: Redaction) -> list[Detector]:
    rules = [_own(rule) for rule in config.rules]
    # Cut-off JSON and Python reprs have no paths to follow, so there the last key is enough.
    if last := {path.rstrip(".*").rpartition(".")[2] for path in (*config.mask, *config.drop)}:
        keys = (r"\w*".join(map(re2.escape, key.split("*"))) for key in sorted(last))
        pattern = rf"""["'](?i:{"|".join(keys)})\\*["']\s*:\s*"""
        rules.append(replace(MASKED, pattern=pattern))
    return rules


def _own(rule: RedactionRule) -> Detector:
    if rule.pattern:
        return Detector(rule.name, rule.pattern)
    # The longest first, or "Acme" would leave the rest of "Acme Rockets" behind.
    words = sorted(rule.words, key=len, reverse=True)
    spelled = (r"[\s\x{A0}]+".join(map(re2.escape, word.split())) for word in words)
    pattern = f"(?i:{'|'.join(spelled)})"
    listed = {folded(word.encode()) for word in words}

    def whole_words(text: bytes, start: int, end: int) -> Iterable[tuple[int, int]]:
        if not is_boundary(text, start):
            return []
        if is_boundary(text, end):
            return [(start, end)]
        # In "Acme Rocketship" only the shorter "Acme" is a whole word.
        return [
            (start, stop)
            for stop in range(start + 1, min(end, start + 200))
            if text[stop - 1] > ord(" ")
            and is_boundary(text, stop)
            and folded(text[start:stop]) in listed
        ]

    return Detector(rule.name, pattern, whole_words, folded)


def is_boundary(text: bytes, position: int) -> bool:
    """RE2's own knows only ASCII. Scripts without spaces have a boundary everywhere."""
    left = text[max(position - 4, 0) : position].decode(errors="ignore")[-1:]
    right = text[position : position + 4].decode(errors="ignore")[:1]
    return not all(side.isalnum() and side < "\u0e00" for side in (left, right))
