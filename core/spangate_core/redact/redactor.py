"""Replace what the rules match, in plain text and inside JSON at any depth of quoting."""

import copy
import hmac
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import orjson

from spangate_core.config import Config
from spangate_core.redact import (
    credentials,
    documents,
    embedded,
    encoded,
    keyed,
    people,
    phones,
    replies,
)
from spangate_core.redact.cards import digits_of
from spangate_core.redact.context import Span
from spangate_core.redact.documents import BACKSLASH
from spangate_core.redact.escapes import Unescaped
from spangate_core.redact.known import KnownClean
from spangate_core.redact.places import ANYWHERE, KeyMeaning, Place, Places
from spangate_core.redact.recent import RecentResults, Redacted
from spangate_core.redact.repeats import Repeats, Replacement, spellings
from spangate_core.redact.rules import (
    ADDRESS,
    BUILT_IN,
    EMAIL,
    ENCODED,
    IN_URL,
    MASKED,
    NAME,
    PHONE,
    Detector,
    always,
    configured,
    folded,
    is_boundary,
)
from spangate_core.redact.scanner import Scanner

_ANCHOR = re.compile(r"(?<!\[)\^|\$|\\[Az]")
# A placeholder can uncover a neighbour that it was joined to. The bound keeps the time linear.
_MAX_PASSES = 8
# Of JSON quoted inside JSON. Writing a level back can double its size, so the rest is dropped.
_MAX_DEPTH = 10
# Of base64 inside base64.
_MAX_DECODINGS = 2
# Keys, roles and model names come again and again, so short clean texts are remembered.
_SHORT, _REMEMBERED_BYTES = 80, 2**19
_ID_LENGTH = 16
_RECENT_BYTES = 2**21
_NAME_WORD = re.compile(rb"<\w+>|[^\s,.<]+(?:\.[^\s,.<]{2,})*")
# A name often stands beside one of these: in a signature, on an envelope or in a record.
_NAME_FINDERS = {
    **dict.fromkeys(("email", "phone", "address"), people.find_by_contact),
    **dict.fromkeys(("birth_date", "national_id", "passport", "ssn"), people.find_by_identifier),
}
_CUED = {"name", "address", "birth_date", "national_id", "passport", "account"}


class _Hit(NamedTuple):
    start: int
    end: int
    rule: Detector


def _uncounted(_rule: str) -> None:
    pass


class Redactor:
    """One value gives one placeholder, JSON stays valid, and a second pass changes nothing."""

    def __init__(
        self, key: bytes, config: Config, on_match: Callable[[str], None] = _uncounted
    ) -> None:
        settings = config.redaction
        self._searched = [*BUILT_IN, *configured(settings)]
        self._names, self._labels = None, {}
        if settings.ner and settings.ner.at == "arrival":
            from spangate_core.redact.names import load_names

            self._names = load_names(config)
            labels = settings.ner.labels.items()
            self._labels = {
                label: NAME
                if name == NAME.name
                else Detector(name, "", canonical=folded, repeats=always)
                for label, name in labels
            }
        self.rules = [*self._searched, *self._labels.values()]
        self.places = Places(settings)
        # Copied for each value: setting a key up costs more than all the rest.
        self._keyed = hmac.new(key, digestmod="sha256")
        self._on_match = on_match
        #: What ``once`` has replaced. Only a copy from ``noting`` may be used for that.
        self.found: list[Replacement] = []
        self._asked, self._decodings = b"", 0
        # Text that holds a match is asked about several times in a row.
        self._last_scan: tuple[bytes | None, list[int]] = None, []
        self._allowed_kinds = set(settings.allow.kinds)
        self._clean = KnownClean(_REMEMBERED_BYTES)
        self._recent = RecentResults(_RECENT_BYTES)
        self._keys: documents.KnownKeys = {}
        # ^ and $ can hold inside a JSON string where they do not hold in the document.
        anchored = any(_ANCHOR.search(rule.pattern or "") for rule in settings.rules)
        self._reads_all = anchored or self.places.has_paths or bool(self._names)
        kinds = b"|".join([b"[A-Z_]{1,40}", *(rule.kind for rule in self.rules)])
        self._placeholder = re.compile(b"<(?:%b)_[0-9a-f]{12}>" % kinds)
        allowed = [value.encode() for value in settings.allow.values]
        self._allowed_values = {
            rule.canonical: set(map(rule.canonical, allowed)) for rule in self.rules
        }
        self._scanner = Scanner(self._searched, settings.allow.patterns)

    def text(self, value: str, place: Place = ANYWHERE) -> str:
        raw = value.encode(errors="replace")
        redacted = self.data(raw, place)
        return value if redacted == raw else redacted.decode(errors="replace")

    def json(self, value: Any, *, asked: str = "") -> Any:
        """Redact a JSON-like value. ``asked`` is the stored text that it is the answer to.

        A name or an address that stands there in the clear stays in the answer too. It is stored
        already, and the answer is compared with one in which it was not replaced.
        """
        own = self.noting()
        own._asked = asked.encode(errors="replace")
        return orjson.loads(
            own._with_repeats(own._json(orjson.dumps(value), ANYWHERE, 0), ANYWHERE)
        )

    def data(self, raw: bytes, place: Place = ANYWHERE) -> bytes:
        """Redact bytes that hold UTF-8 text, wholly or in part."""
        own = self.noting()
        return own._with_repeats(own.once(raw, place), place)

    def spellings(self, value: str) -> set[str]:
        """Return all that a value may have become, whichever key or cue stood before it."""
        raw, own = value.encode(errors="replace"), self.noting()
        spelled = {own.once(raw, Place(role)) for role in KeyMeaning}
        # Of "12 Oak Street, Leeds", the street alone is enough.
        spelled.update([each.placeholder for each in own.found if each.rule is ADDRESS][:1])
        spelled.update(own._stand_in(rule, raw) for rule in self.rules if rule.name in _CUED)
        spelled.add(own._placeholder_of(NAME, raw))
        if phones.is_number(raw):
            spelled.add(own._stand_in(PHONE, digits_of(raw)))
        return {value, *(each.decode(errors="replace") for each in spelled)}

    def noting(self) -> Self:
        """Return a redactor for one thread, which keeps in ``found`` what it replaces."""
        own = copy.copy(self)
        own.found = []
        return own

    def repeats(self, findings: Iterable[Replacement]) -> Repeats | None:
        """Return the second pass that these findings call for, if any."""
        sought = spellings(findings)
        return Repeats(sought, self.places, self._stand_in) if sought else None

    def replied(self, messages: Any) -> list[Replacement]:
        """Return what was given in reply to a question, for the second pass to replace."""
        return [
            Replacement(rule, value, self._placeholder_of(rule, value))
            for rule, value in replies.find(messages)
            if not self._is_allowed(rule, value)
        ]

    def _with_repeats(self, redacted: bytes, place: Place) -> bytes:
        if replies.QUESTION in self.found:
            self.found += self.replied(redacted.decode(errors="replace"))
        repeats = self.repeats(self.found)
        return repeats.once(redacted, place) if repeats else redacted

    def once(self, raw: bytes, place: Place = ANYWHERE, depth: int = 0) -> bytes:
        """The first pass: replace what is found where it stands."""
        if place.role not in keyed.TELLING:
            return self._by_content(raw, place, depth)
        if whole := self._by_key(raw, place.role):
            return whole
        if depth < _MAX_DEPTH and documents.is_json(raw):
            clean = self._json(raw, place, depth)
        else:
            clean = self._by_content(raw, place, depth)
        # With a placeholder in it, a value can look like a secret, and would to a second pass.
        return raw if clean == raw else self._by_key(clean, place.role) or clean

    def _by_content(self, raw: bytes, place: Place, depth: int) -> bytes:
        if (short := len(raw) <= _SHORT) and raw in self._clean:
            return raw
        # Most prose has no escape but the end of a line, and reads the same as JSON or not.
        plain = raw.replace(b"\\n", b"\n") if (escaped := BACKSLASH in raw) else raw
        if not (self._reads_all or (escaped and (BACKSLASH in plain or depth >= _MAX_DEPTH))):
            if (matched := self._scanner.suspects(plain)) == self._scanner.only_the_end:
                # An id comes once.
                if short and (len(raw) < _ID_LENGTH or not raw[-_ID_LENGTH:].isalnum()):
                    self._clean.note(raw)
                return raw
            escaped = False
            self._last_scan = plain, matched
        if short or self._asked or self._decodings or not self._recent.recurs(raw):
            return self._closely(raw, place, depth, escaped)
        return self._as_before(raw, place, depth, escaped)

    def _as_before(self, raw: bytes, place: Place, depth: int, escaped: bool) -> bytes:
        def redact() -> Redacted:
            own, matches = self.noting(), list[str]()
            own._on_match = matches.append
            return Redacted(own._closely(raw, place, depth, escaped), own.found, matches)

        result = self._recent.get(raw, (place, depth), redact)
        self.found += result.found
        for name in result.matches:
            self._on_match(name)
        return result.text

    def _closely(self, raw: bytes, place: Place, depth: int, escaped: bool) -> bytes:
        if documents.is_json(raw):
            if depth >= _MAX_DEPTH:
                return b"<TOO_DEEP>"
            return raw if escaped and self._is_harmless(raw) else self._json(raw, place, depth)
        if place.role is KeyMeaning.ALLOWED:
            return self._embedded(raw, place, depth) if self.places.has_paths else raw
        for _ in range(_MAX_PASSES):
            before = raw
            suspected = self._is_suspect(raw)
            if suspected and (b"{" in raw or b"[" in raw):
                raw = self._embedded(raw, place, depth)
            if BACKSLASH in raw or (suspected and self._scanner.disguised in self._matched(raw)):
                view = Unescaped(raw)
                raw = self._replace(raw, view.text, view.in_raw, place.role, suspected)
            if suspected:
                raw = self._replace(raw, raw, int, place.role, suspected)
            if raw == before:
                break
        if suspected and self._scanner.question in self._matched(raw) and replies.is_question(raw):
            self.found.append(replies.QUESTION)
        return raw

    def _is_suspect(self, text: bytes) -> bool:
        return self._reads_all or self._matched(text) != self._scanner.only_the_end

    def _is_harmless(self, document: bytes) -> bool:
        """Tell in one scan that a walk through JSON with escapes would change nothing."""
        if self._reads_all:
            return False
        # Each key, string and number stands whole in the text, so what matches there matches here.
        text = documents.unescaped(document)
        return text is not None and not self._is_suspect(text)

    def _json(self, document: bytes, place: Place, depth: int) -> bytes:
        return documents.rewrite(document, place, self.places, self.once, depth + 1, self._keys)

    def _embedded(self, raw: bytes, place: Place, depth: int) -> bytes:
        """Redact the JSON in prose as if it stood alone."""
        pieces, done = [], 0
        for start, end in embedded.find(raw):
            deep = depth >= _MAX_DEPTH
            clean = b"<TOO_DEEP>" if deep else self._json(raw[start:end], place, depth)
            pieces += [raw[done:start], clean]
            done = end
        return b"".join([*pieces, raw[done:]])

    def _by_key(self, raw: bytes, role: KeyMeaning) -> bytes | None:
        """Replace all of a value, if its key calls for that."""
        if role is KeyMeaning.ID:
            return self._in_an_id(raw)
        start = 0 if role is KeyMeaning.MASKED else credentials.after_scheme(raw)
        value = raw[start:]
        if not value or self._placeholder.fullmatch(value):
            return None
        rule = keyed.detector_for(role, value)
        if not rule or (rule is not MASKED and self._is_allowed(rule, value)):
            return None
        # What a detector knows keeps the placeholder that it has everywhere else.
        hits = self._hits(raw, KeyMeaning.TERM)
        if hits and hits[0][:2] == (start, len(raw)):
            rule = hits[0].rule
        elif rule is ADDRESS and any(hit.rule is ADDRESS for hit in hits):
            return None
        return raw[:start] + self._stand_in(rule, value)

    def _in_an_id(self, raw: bytes) -> bytes | None:
        if not (span := phones.in_an_id(raw)) or self._hits(raw, KeyMeaning.TERM):
            return None
        number = raw[span[0] : span[1]]
        # One placeholder in 280 has only digits.
        is_hash = any(each.end() == span[1] + 1 for each in self._placeholder.finditer(raw))
        if is_hash or self._is_allowed(PHONE, number):
            return None
        return raw[: span[0]] + self._stand_in(PHONE, number) + raw[span[1] :]

    def _stand_in(self, rule: Detector, value: bytes) -> bytes:
        self._on_match(rule.name)
        if not rule.by_word:
            return self._noted(rule, value)
        return _NAME_WORD.sub(
            lambda word: word[0] if word[0][:1] == b"<" else self._noted(rule, word[0]), value
        )

    def _noted(self, rule: Detector, value: bytes) -> bytes:
        placeholder = self._placeholder_of(rule, value)
        self.found.append(Replacement(rule, value, placeholder))
        return placeholder

    def _placeholder_of(self, rule: Detector, value: bytes) -> bytes:
        kind, tag = rule.kind, self._keyed.copy()
        tag.update(kind + b"\0" + rule.canonical(value))
        return b"<%b_%b>" % (kind, tag.hexdigest()[:12].encode())

    def _is_allowed(self, rule: Detector, value: bytes) -> bool:
        if rule.name in self._allowed_kinds or (self._asked and self._was_asked(rule, value)):
            return True
        values = self._allowed_values.get(rule.canonical)
        return bool(values and rule.canonical(value) in values) or any(
            pattern.fullmatch(value) for pattern in self._scanner.allowed
        )

    def _was_asked(self, rule: Detector, value: bytes) -> bool:
        if rule.name not in _CUED or not rule.repeats(value):
            return False
        spans = (found.span() for found in re.finditer(re.escape(value), self._asked))
        return any(is_boundary(self._asked, a) and is_boundary(self._asked, b) for a, b in spans)

    def _matched(self, text: bytes) -> list[int]:
        scanned, matched = self._last_scan
        if text is not scanned:
            self._last_scan = text, (matched := self._scanner.suspects(text))
        return matched

    def _replace(
        self,
        raw: bytes,
        text: bytes,
        in_raw: Callable[[int], int],
        role: KeyMeaning,
        json_done: bool,
    ) -> bytes:
        """Replace in ``raw`` what the rules find in ``text``, which is a reading of it."""
        spans: list[Span] | None = None

        def is_settled(hit: _Hit) -> bool:
            nonlocal spans
            # An own rule that spans a key and its value can match only here.
            if not json_done or (hit.rule not in BUILT_IN and b'"' in text[hit.start : hit.end]):
                return False
            if spans is None:
                spans = embedded.find(raw)
            return embedded.is_inside(spans, in_raw(hit.start), in_raw(hit.end))

        pieces, done = [], 0
        for start, end, rule in self._hits(text, role, is_settled):
            pieces += [raw[done : in_raw(start)], self._stand_in(rule, text[start:end])]
            done = in_raw(end)
        return b"".join([*pieces, raw[done:]]) if pieces else raw

    def _hits(
        self, text: bytes, role: KeyMeaning, skip: Callable[[_Hit], bool] = lambda _hit: False
    ) -> list[_Hit]:
        """Return matches outside placeholders, in order, with those that overlap joined."""
        suspects = sorted(index for index in self._matched(text) if index < len(self._searched))
        if not suspects and not self._names:
            return []
        if role is KeyMeaning.CODE and not text.strip(b"0123456789 .-"):
            suspects = [index for index in suspects if not self._searched[index].ambiguous]
        elif role is KeyMeaning.TERM:
            suspects = [index for index in suspects if not self._searched[index].guesses]
        kept = [match.span() for match in self._placeholder.finditer(text)] if b"<" in text else []
        found = [
            _Hit(start, end, self._searched[index])
            for index in suspects
            for start, end in self._spans(index, text, kept)
            if end > start
        ]
        if not found and not self._names:
            return []
        found += [
            _Hit(start, end, NAME)
            for hit in found
            if (find := _NAME_FINDERS.get(hit.rule.name))
            for start, end in find(text, hit.start, hit.end)
        ]
        found = [hit for hit in found if not skip(hit)]
        # A model reads only what the patterns have finished with, which saves it a pass.
        if not (hits := self._joined(text, found)) and self._names and role is not KeyMeaning.TERM:
            named = self._names.find(self._placeholder.sub(lambda m: b" " * len(m[0]), text))
            found = [_Hit(a, b, self._labels[label]) for a, b, label in named]
            return self._joined(text, [hit for hit in found if not skip(hit)])
        return hits

    def _spans(self, index: int, text: bytes, kept: list[Span]) -> Iterable[Span]:
        rule = self._searched[index]
        if rule.search:
            return rule.search(text)
        matches = self._scanner.matches(index, text, kept)
        if rule is ENCODED:
            return [
                (start, stop)
                for start, end in matches
                for stop, plain in encoded.readings(text, start, end)
                if self._hides_a_value(plain)
            ]
        return (span for match in matches for span in rule.narrow(text, *match))

    def _hides_a_value(self, plain: bytes) -> bool:
        if self._decodings == _MAX_DECODINGS:
            return False
        own = self.noting()
        own._on_match, own._decodings = _uncounted, self._decodings + 1
        return own.once(plain) != plain

    def _joined(self, text: bytes, found: list[_Hit]) -> list[_Hit]:
        hits: list[_Hit] = []
        for hit in sorted(found, key=lambda hit: (hit.start, -hit.end)):
            if self._is_allowed(hit.rule, text[hit.start : hit.end]):
                continue
            if not hits or hit.start >= hits[-1].end:
                hits.append(hit)
            # In "://user:password@example.com", what follows the credentials is a host.
            elif hit.rule is not EMAIL or hits[-1].rule is not IN_URL:
                hits[-1] = hits[-1]._replace(end=max(hit.end, hits[-1].end))
        return hits
