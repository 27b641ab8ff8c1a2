"""A sample of a task's calls, indexed by what they say. A set of its calls is a bit mask."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import or_

from spangate_collector.curate.uses.outline import Marks, Outline, pairs_of, plain
from spangate_collector.curate.uses.wording import Cue, cue_of, is_filler
from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.conversations import id_of

#: Text is fixed, and not one person's, if this many conversations hold it.
LEAST_CONVERSATIONS = 5
#: The share of some calls that must hold a mark for it to be common to them.
NEARLY_ALL = 0.9
_CALLS_A_CONVERSATION = 8
_OPENING_WORDS = 12
_CLAUSE = re.compile(rb"([^\n.!?:]+)([\n.!?:][\n.!?: ]*|)")


@dataclass(eq=False, slots=True)
class Clause:
    words: list[bytes]
    from_user: bool
    #: The punctuation and line ends after it, if more text follows or it ends in a colon.
    ending: bytes
    marks: list[int]
    calls: int = 0

    @property
    def cue(self) -> Cue:
        return cue_of(self.words)[0]


@dataclass(frozen=True, slots=True)
class ClauseGroup:
    """The clauses that start with the same words."""

    clauses: list[Clause]
    calls: int

    def clause_in(self, calls: int) -> Clause:
        return next(each for each in self.clauses if each.calls & calls)


class Sample:
    def __init__(self, stored: Iterable[Filed]) -> None:
        self.filed: list[Filed] = []
        self.outlines: list[Outline] = []
        texts = defaultdict[tuple[str, bool], int](int)
        for filed, outline in _spread(stored):
            bit = 1 << len(self.filed)
            texts[outline.system, False] |= bit
            texts[outline.first, True] |= bit
            self.filed.append(filed)
            self.outlines.append(outline)
        self.everything = (1 << len(self.filed)) - 1
        clauses: dict[tuple[bytes, bytes, bool], Clause] = {}
        self._texts = {key: _read(*key, calls, clauses) for key, calls in texts.items()}
        self._holding = defaultdict[int, int](int)
        for clause in clauses.values():
            for mark in clause.marks:
                self._holding[mark] |= clause.calls
        self.openings = [
            opening
            for from_user in (False, True)
            for opening in _openings([c for c in clauses.values() if c.from_user == from_user], 0)
        ]

    def members(self, calls: int) -> Iterator[int]:
        while calls:
            lowest = calls & -calls
            yield lowest.bit_length() - 1
            calls ^= lowest

    def are_many(self, calls: int, least: int = LEAST_CONVERSATIONS) -> bool:
        return _has_distinct((self.filed[at].conversation for at in self.members(calls)), least)

    def is_public(self, mark: int, calls: int) -> bool:
        """The parts of one id count once here, since they may all be one person's."""
        holders = self.members(self._holding[mark] & calls)
        return _has_distinct(id_of(self.filed[at].conversation) for at in holders)

    def vary(self, calls: int, *, in_words: bool) -> bool:
        """Whether the user's text has something filled in. Examples may come before it."""
        outlines = (self.outlines[at] for at in self.members(calls))
        examples = all(self.outlines[at].has_history for at in self.members(calls))
        texts = (each.first + each.last if examples else each.first for each in outlines)
        return _has_distinct(re.sub(r"\d", "", text) if in_words else text for text in texts)

    def share(self, mark: int, calls: int) -> float:
        return (self._holding[mark] & calls).bit_count() / (calls.bit_count() or 1)

    def clauses_of(self, calls: int) -> list[Clause]:
        """Return those of the first of these calls, in order."""
        return self.clauses_at(next(self.members(calls)))

    def clauses_at(self, at: int) -> list[Clause]:
        outline = self.outlines[at]
        return self._texts[outline.system, False] + self._texts[outline.first, True]

    def common(self, calls: int, *, from_user: bool, least: float = NEARLY_ALL) -> Marks:
        clauses = {c for at in islice(self.members(calls), 5) for c in self.clauses_at(at)}
        marks = {mark for each in clauses if each.from_user == from_user for mark in each.marks}
        return frozenset(mark for mark in marks if self.share(mark, calls) >= least)

    def fixed(self, clause: Clause, calls: int, unlike: int = 0) -> list[int]:
        """Return where a clause has telling words that these calls share, and ``unlike`` do not."""
        ours = [self.share(mark, calls) >= NEARLY_ALL for mark in clause.marks]
        theirs = [self.share(mark, unlike) > 1 / 2 for mark in clause.marks]
        return [
            at
            for at, word in enumerate(clause.words)
            if any(ours[at : at + 2]) and not any(theirs[at : at + 2]) and not is_filler(word)
        ]

    def holders(self, clause: Clause, calls: int) -> int:
        """Leave out the few calls that only start a clause with the same words."""
        shared = [self._holding[m] for m in clause.marks if self.share(m, calls) >= NEARLY_ALL]
        return union(
            1 << at
            for at in self.members(calls)
            if 2 * sum(each >> at & 1 for each in shared) > len(shared)
        )

    def size(self, calls: int, unlike: int = 0) -> int:
        """Count those words in all that the calls say."""
        return sum(len(self.fixed(each, calls, unlike)) for each in self.clauses_of(calls))


def union(parts: Iterable[int]) -> int:
    return functools.reduce(or_, parts, 0)


def _spread(stored: Iterable[Filed]) -> Iterator[tuple[Filed, Outline]]:
    """A long conversation must not make its own text look common."""
    seen, taken = set(), Counter[str]()
    for filed in stored:
        if filed.call.operation == "chat" and filed.call.request.messages:
            outline = Outline.of(filed.call)
            key = filed.conversation, outline.system, outline.first, outline.shape
            if key not in seen and taken[filed.conversation] < _CALLS_A_CONVERSATION:
                seen.add(key)
                taken[filed.conversation] += 1
                yield filed, outline


def _read(
    text: str, from_user: bool, calls: int, known: dict[tuple[bytes, bytes, bool], Clause]
) -> list[Clause]:
    found, pieces = [], _CLAUSE.findall(plain(text))
    for at, (said, ending) in enumerate(pieces, start=1):
        key = said, ending if at < len(pieces) or b":" in ending else b"", from_user
        if key not in known and (words := said.split()):
            known[key] = Clause(words, from_user, key[1], pairs_of(words, from_user=from_user))
        if clause := known.get(key):
            clause.calls |= calls
            found.append(clause)
    return found


def _openings(clauses: list[Clause], depth: int, above: int = 0) -> Iterator[ClauseGroup]:
    by_word = defaultdict[bytes, list[Clause]](list)
    for clause in clauses:
        by_word[b"".join(clause.words[depth : depth + 1])].append(clause)
    for word, same in by_word.items():
        calls = union(each.calls for each in same)
        if calls.bit_count() >= LEAST_CONVERSATIONS:
            if calls != above or len(same) < len(clauses):
                yield ClauseGroup(same, calls)
            if word and len(same) > 1 and depth < _OPENING_WORDS:
                yield from _openings(same, depth + 1, calls)


def _has_distinct(values: Iterable[object], least: int = LEAST_CONVERSATIONS) -> bool:
    seen = set()
    for value in values:
        seen.add(value)
        if len(seen) >= least:
            return True
    return False
