"""``text_similarity``: the answer is close to a reference text, by one of six measures.

ROUGE is the F1 of Lin (2004), "ROUGE: a package for automatic evaluation of summaries", over the
whole text and without stemming.
"""

import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from spangate_core.config import Task
from spangate_core.config.assertions import CONTENT, MatchesExpected, TextSimilarity
from spangate_core.records.calls import Message
from spangate_gate.grade.assertions import matches_expected
from spangate_gate.grade.assertions.check import Check, Miss, Subject, Unreadable, shown
from spangate_gate.grade.assertions.reading import as_text, calls_of, composed, values_at

#: The measures that align two texts, which is slow on long ones.
ALIGNING = "fuzzy", "rouge_l"

_LONGEST_ALIGNED = 10_000
_UNSPACED_SCRIPTS = "CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR"


def build(settings: TextSimilarity, task: Task) -> Check:
    exact = matches_expected.build(MatchesExpected(type="matches_expected"), task)

    def text_in(message: Message) -> str:
        text = composed("\n".join(map(as_text, values_at(message, settings.path))).strip())
        return text.casefold() if settings.ignore_case else text

    def expected_text(expected: Message) -> str:
        if settings.path == CONTENT and calls_of(expected):
            return ""  # Words beside a tool call are not the answer.
        try:
            return text_in(expected)
        except Unreadable:
            return ""

    fixed = composed((settings.reference or "").strip())
    fixed = fixed.casefold() if settings.ignore_case else fixed

    def check(subject: Subject) -> Miss | None:
        wanted = expected_text(subject.expected or {}) if settings.compares else fixed
        if settings.compares and not wanted:
            # Or any two answers without text, such as two different tool calls, would be alike.
            return exact(subject)
        given = text_in(subject.answer)
        score = similarity(settings.metric, given, wanted)
        if round(score, 12) >= settings.pass_threshold:
            return None
        why = f"{settings.metric} is under {settings.pass_threshold:g}"
        return Miss(why, f"{score:.3f} between {shown(given)} and {shown(wanted)}")

    return check


def similarity(metric: str, given: str, wanted: str) -> float:
    if given == wanted:
        return 1
    if metric == "fuzzy":
        return _fuzzy(given, wanted)
    ours, theirs = words(given), words(wanted)
    if not (ours and theirs):
        return 0
    return 1 if ours == theirs else _OF_WORDS[metric](ours, theirs)


def words(text: str) -> list[str]:
    """Return runs of letters, marks and digits; in a script without spaces, single characters."""

    def spaced(character: str) -> str:
        if unicodedata.category(character)[0] not in "LMN":
            return " "
        alone = unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)
        return f" {character} " if alone else character

    return text.translate({ord(each): spaced(each) for each in set(text)}).split()


def _fuzzy(given: str, wanted: str) -> float:
    from rapidfuzz.distance import Levenshtein

    edits = sum(Levenshtein.distance(*pair) for pair in _pieces(given, wanted))
    return 1 - edits / max(len(given), len(wanted))


def _rouge_l(ours: list[str], theirs: list[str]) -> float:
    from rapidfuzz.distance import LCSseq

    # The library would compare words by their hashes.
    number = {word: n for n, word in enumerate(dict.fromkeys(ours + theirs))}
    pieces = _pieces([number[word] for word in ours], [number[word] for word in theirs])
    return 2 * sum(LCSseq.similarity(*pair) for pair in pieces) / (len(ours) + len(theirs))


def _pieces(*texts: Sequence[Any]) -> Iterator[list[Sequence[Any]]]:
    """Aligning is quadratic. Piece by piece it is linear, and can only find texts less alike."""
    count = max(math.ceil(min(map(len, texts)) / _LONGEST_ALIGNED), 1)
    for n in range(count):
        yield [text[len(text) * n // count : len(text) * (n + 1) // count] for text in texts]


def _cosine(ours: list[str], theirs: list[str]) -> float:
    a, b = Counter(ours), Counter(theirs)
    shared = sum(count * b[word] for word, count in a.items())
    return shared / (math.hypot(*a.values()) * math.hypot(*b.values()))


def _jaccard(ours: list[str], theirs: list[str]) -> float:
    return len({*ours} & {*theirs}) / len({*ours, *theirs})


def _f1(a: Counter[Any], b: Counter[Any]) -> float:
    return 2 * (a & b).total() / (a.total() + b.total() or 1)


_OF_WORDS: dict[str, Callable[[list[str], list[str]], float]] = {
    "cosine": _cosine,
    "jaccard": _jaccard,
    "rouge_1": lambda a, b: _f1(Counter(a), Counter(b)),
    "rouge_2": lambda a, b: _f1(Counter(pairwise(a)), Counter(pairwise(b))),
    "rouge_l": _rouge_l,
}
