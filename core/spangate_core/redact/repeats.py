"""What a cue gave away in one place is replaced wherever else it stands in the same call."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import re2

from spangate_core.redact import documents, people
from spangate_core.redact.documents import BACKSLASH
from spangate_core.redact.escapes import Unescaped
from spangate_core.redact.places import ANYWHERE, KeyMeaning, Place, Places
from spangate_core.redact.rules import Detector, is_boundary
from spangate_core.redact.words import TextWindow, compiled, decoded, size

# What groups calls or describes tools must not depend on who is named in a call.
_SPARED = (
    r"(?i)(?:^|\.)(?:tools|functions|json_schema|response_format|tool_definitions|definitions)"
    r"(?:\.|$)|(?:[._]|^)(?:id|task|task_key)$|^spangate\.(?!expected|call$)"
    r"|(?:service|agent|tool|prompt|function|operation|event|host)[._]name$"
)
_SKIPPED = KeyMeaning.ALLOWED, KeyMeaning.TERM, KeyMeaning.MEASURE
_MAX_DEPTH, _FEW, _MOST_VALUES, _LONGEST = 10, 16, 4096, 200
_BY_NUMBER = re.compile(rb"\\[ux]")


class Replacement(NamedTuple):
    rule: Detector
    value: bytes
    placeholder: bytes


class _SparingPlaces(Places):
    def __init__(self, places: Places) -> None:
        self.__dict__.update(vars(places))

    def below(self, parent: Place, key: str, *, label: str = "", schema: bool = False) -> Place:
        if parent.role is KeyMeaning.ALLOWED or compiled(_SPARED).search(key[-200:]):
            return Place(KeyMeaning.ALLOWED)
        return super().below(parent, key, label=label, schema=schema)


def spellings(findings: Iterable[Replacement]) -> dict[bytes, Detector]:
    """Return what to look for: each word of a name, and other values unless they are too plain."""
    sought = {}
    for rule, value, _ in findings:
        if not rule.repeats(value) or len(value) > _LONGEST:
            continue
        if rule.by_word:
            word = decoded(value)
            for each in (word, word.title(), word.upper()) if people.is_part(word) else ():
                sought[each.encode(errors="surrogateescape")] = rule
        elif len(value) >= 4:
            sought[value] = rule
    return sought


class Repeats:
    """A second pass over redacted text. Like a redactor, it has ``places`` and ``once``."""

    def __init__(
        self,
        sought: dict[bytes, Detector],
        places: Places,
        replace: Callable[[Detector, bytes], bytes],
    ) -> None:
        self.places: Places = _SparingPlaces(places)
        self._sought, self._replace = sought, replace
        # No escape but \u and \x can spell a letter, and no number is spelled with one.
        self._are_few_words = len(sought) <= _FEW and all(
            decoded(value).isalpha() for value in sought
        )

    def may_change(self, raw: bytes) -> bool:
        """Tell quickly whether bytes may hold a value, whatever else they encode."""
        return (
            not self._are_few_words
            or any(map(raw.__contains__, self._sought))
            or (BACKSLASH in raw and bool(_BY_NUMBER.search(raw)))
        )

    @functools.cached_property
    def _patterns(self) -> list[re2._Regexp]:
        options = re2.Options()
        options.encoding, options.longest_match = re2.Options.Encoding.LATIN1, True
        options.log_errors, options.max_mem = False, 64 * 2**20
        values = list(self._sought)
        patterns = [
            re2.compile(b"|".join(map(re2.escape, values[at : at + _MOST_VALUES])), options)
            for at in range(0, len(values), _MOST_VALUES)
        ]
        # The library keeps what it compiled, and these patterns are raw text.
        re2.purge()
        return patterns

    def once(self, raw: bytes, place: Place = ANYWHERE, depth: int = 0) -> bytes:
        if place.role in _SKIPPED or depth > _MAX_DEPTH or not self.may_change(raw):
            return raw
        if BACKSLASH not in raw and not any(pattern.search(raw) for pattern in self._patterns):
            return raw
        if documents.is_json(raw):
            return documents.rewrite(raw, place, self.places, self.once, depth + 1, {})
        for pattern in self._patterns:
            view, pieces, done = Unescaped(raw), [], 0
            for start, end, rule in self._hits(pattern, view.text):
                if view.in_raw(start) >= done:
                    stand_in = self._replace(rule, view.text[start:end])
                    pieces += [raw[done : view.in_raw(start)], stand_in]
                    done = view.in_raw(end)
            raw = b"".join([*pieces, raw[done:]])
        return raw

    def _hits(self, pattern: re2._Regexp, text: bytes) -> Iterator[tuple[int, int, Detector]]:
        for match in pattern.finditer(text):
            start, end = match.span()
            if not (rule := self._sought.get(text[start:end])):
                continue
            if not (is_boundary(text, start) and is_boundary(text, end)):
                continue
            # Part of an identifier, or of a placeholder.
            if b"_" in (text[start - 1 : start], text[end : end + 1]):
                continue
            if not rule.by_word:
                yield start, end, rule
            elif not _is_plain_word(text, start, end):
                # "Dear Ada" also gives away the surname in "Ada Lovelace".
                window = TextWindow(text, start, end + 60)
                _, last, words = people.read(window.text)
                whole = words > 1 and not window.text[:last].isupper()
                word, _, rest = window.text[:last].partition(" ")
                if (
                    whole
                    and compiled(r"\w\w").match(rest)
                    and rest[0].isupper()
                    and people.is_ordinary(rest)
                ):
                    # "Grace Period", in a call that also names a Grace.
                    if word.lower() in people.ALSO_WORDS:
                        continue
                    whole = False
                yield start, max(end, start + size(window.text[:last])) if whole else end, rule


def _is_plain_word(text: bytes, start: int, end: int) -> bool:
    """Tell "Will you" and "they will" from "ask Will"."""
    word = decoded(text[start:end])
    if word.lower() not in people.ALSO_WORDS:
        return False
    opens = text[max(start - 8, 0) : start].rstrip(b" ")[-1:] in b".!?\n"
    return word.islower() or (opens and text[end : end + 2].lstrip()[:1].islower())
