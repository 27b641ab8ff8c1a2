"""Swap the names that the model finds in a request for made-up ones, and back in the answer.

A made-up name leaves the task as hard as it was, where a placeholder would point at the name.
Since the answer gets the real ones back, graders, recorded tools and the cache see no difference.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

from spangate_core.config.redaction import Ner, Redaction
from spangate_core.records.calls import Message, Request
from spangate_core.records.placeholders import PLACEHOLDER
from spangate_core.redact import documents, people
from spangate_core.redact.names import Names
from spangate_core.redact.places import ANYWHERE, Place, Places
from spangate_core.redact.words import SMALL_WORDS

# Each can be a first or a last name, of anyone, and is no ordinary word.
_MADE_UP = """
    Avery Quinlan Rowan Ellery Marlowe Sutton Hollis Emerson Lennox Tierney Arden Finley Kendall
    Delaney Sawyer Addison Linden Callan Merritt Ramsey Darcy Ainsley Keegan Reese Landry Bellamy
    Sheridan Corbin Harlow Devlin Winslow Carrick
""".split()  # noqa: SIM905
#: The members of messages, tools and schemas that hold prose or data.
_TEXT = {"content", "text", "arguments", "description", "enum", "const", "default", "examples"}
_SENTENCE_END = re.compile(r"(?<=[^\W\d]{4}[.!?])\s+|(?<=[!?])\s+|\s*\n\s*")
_WORD = re.compile(r"[^\W\d_]+")
_REMEMBERED, _MAX_DEPTH = 50_000, 10
_PLACES = Places(Redaction())


class StandIns:
    def __init__(self, made_up: dict[str, str]) -> None:
        self._there = _swapper(made_up)
        self._back = _swapper({new: old for old, new in made_up.items()})

    def request(self, request: Request) -> Request:
        parts = (request.messages, request.tools, request.response_format)
        messages, tools, response_format = (_rewritten(each, self._there) for each in parts)
        return Request(messages, tools, response_format, request.params)

    def answer(self, message: Message) -> Message:
        restored: Message = _rewritten(message, self._back)
        return restored


class NameFinder:
    """For one thread. Most sentences need no model, or were in an earlier case."""

    def __init__(self, model: Names, settings: Ner) -> None:
        self._model = model
        self._kinds = settings.labels
        self._known: dict[str, dict[str, str]] = {}

    def stand_ins(self, request: Request) -> StandIns | None:
        texts = texts_in([request.messages, request.tools, request.response_format])
        found = self._find([each for text in texts for each in _SENTENCE_END.split(text)])
        taken = {word.casefold() for text in texts for word in _WORD.findall(text)}
        unused = (name for name in _made_up_names() if name.casefold() not in taken)
        made_up: dict[str, str] = {}
        for value, kind in found.items():
            if kind != "name":
                made_up[value] = f"<{kind.upper()}_{len(made_up) + 1}>"
            elif value not in made_up:
                made_up[value] = new = next(unused)
                made_up.setdefault(value.upper(), new.upper())
                if not value.islower() and value.lower() not in people.ALSO_WORDS:
                    made_up.setdefault(value.lower(), new.lower())
        return StandIns(made_up) if made_up else None

    def _find(self, sentences: list[str]) -> dict[str, str]:
        """Return what to replace, each with its kind."""
        worth = [each for each in dict.fromkeys(sentences) if self._may_name(each)]
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        if new := [each for each in worth if each not in self._known]:
            # Together, since a pass through the model costs much even for a few words.
            lines = [PLACEHOLDER.sub("it", each).encode(errors="replace") + b" \n" for each in new]
            text, ends = b"".join(lines), list(itertools.accumulate(map(len, lines)))
            found: list[dict[str, str]] = [{} for _ in new]
            for start, end, label in self._model.find(text):
                value, kind = text[start:end].decode(errors="replace"), self._kinds[label]
                parts = filter(people.is_part, _WORD.findall(value)) if kind == "name" else [value]
                line = next(number for number, stop in enumerate(ends) if start < stop)
                found[line] |= dict.fromkeys(parts, kind)
            self._known.update(zip(new, found, strict=True))
        return {value: kind for each in worth for value, kind in self._known[each].items()}

    def _may_name(self, sentence: str) -> bool:
        """Whether it has a capital that its being a sentence does not explain."""
        for number, word in enumerate(_WORD.findall(PLACEHOLDER.sub(" ", sentence))):
            lower = word.lower()
            if word[0].islower() or lower in SMALL_WORDS:
                continue
            if number or lower in people.ALSO_WORDS or not self._model.has_word(lower):
                return True
        return False


def texts_in(value: Any) -> list[str]:
    """Return the prose and data in messages, tools or schemas, with any JSON taken apart."""
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    _rewritten(value, note)
    return texts


def _made_up_names() -> Iterator[str]:
    for count in itertools.count(1):
        yield from ("".join(parts).title() for parts in itertools.product(_MADE_UP, repeat=count))


def _swapper(pairs: dict[str, str]) -> Callable[[str], str]:
    longest_first = "|".join(map(re.escape, sorted(pairs, key=len, reverse=True)))
    # A name beside "_" is part of an identifier, or of a placeholder.
    pattern = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)")
    return lambda text: pattern.sub(lambda found: pairs[found[0]], text)


def _rewritten(value: Any, change: Callable[[str], str], *, is_text: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _rewritten(each, change, is_text=key in _TEXT) for key, each in value.items()}
    if isinstance(value, list):
        return [_rewritten(each, change, is_text=is_text) for each in value]
    if not (is_text and isinstance(value, str)):
        return value

    def inside(raw: bytes, _place: Place = ANYWHERE, depth: int = 0) -> bytes:
        if depth < _MAX_DEPTH and documents.is_json(raw):
            return documents.rewrite(raw, ANYWHERE, _PLACES, inside, depth + 1, {})
        return change(raw.decode(errors="replace")).encode()

    return inside(value.encode(errors="replace")).decode()
