"""A readable key for a new use, from words that many conversations share. Pure."""

import itertools
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from enum import IntEnum
from operator import itemgetter

from spangate_collector.curate.uses.grouping import Group
from spangate_collector.curate.uses.sample import LEAST_CONVERSATIONS, Sample
from spangate_collector.curate.uses.wording import Cue, cue_of
from spangate_core.store.cases.conversations import id_of

_WORDS, _SHORTEST_WORD, _LONGEST_WORD, _LETTERS_WITHOUT_SPACES = 2, 5, 20, 8
_BLAND = frozenset(
    b"""ai brief chatting concise detailed friendly helpful helping polite professional senior short
    speaking talking""".split()
)


class _Source(IntEnum):
    """What a name is best taken from."""

    JOB, SCHEMA, REQUEST, TOOL, TEXT, SHARED_TEXT, NONE = range(7)


def title_of(sample: Sample, group: Group, taken: Container[str]) -> str:
    phrases = [
        *_said(sample, group.calls),
        *_declared(sample, group.calls),
        (_Source.NONE, ["use"]),
    ]
    _, words = min(phrases, key=itemgetter(0))
    first = "-".join(words[:_WORDS])
    with_shape = [
        f"{first}-{kind}"
        for kind, has in zip(("tools", "json"), group.shape, strict=True)
        if has is not None
    ]
    longer = ("-".join(words[:count]) for count in (_WORDS + 1, _WORDS + 2))
    numbered = (f"{first}-{number}" for number in itertools.count(2))
    options = itertools.chain([first], with_shape, longer, numbered)
    return next(each for each in options if each not in taken)


def _said(sample: Sample, calls: int) -> Iterator[tuple[_Source, list[str]]]:
    """Yield the words of each fixed clause."""
    is_varied = sample.vary(calls, in_words=False)
    clauses = [c for c in sample.clauses_of(calls) if is_varied or not c.from_user]
    for clause in clauses:
        cue, start = cue_of(clause.words)
        source = (_Source.TEXT, _Source.REQUEST, _Source.JOB)[cue]
        if sample.are_many(clause.calls & ~calls):
            source = _Source.REQUEST if cue is Cue.JOB else _Source.SHARED_TEXT
        elif clause.from_user and not (cue or clause.ending):
            source = _Source.SHARED_TEXT  # It may be only what people tend to write.
        fixed = [at for at in sample.fixed(clause, calls) if at >= start]
        public = [
            clause.words[at]
            for at in fixed
            if any(sample.is_public(mark, calls) for mark in clause.marks[at : at + 2])
            # A job's verb comes from a list of ours, so it is safe whoever sent it.
            or (at == start and cue is Cue.JOB)
        ]
        words = [word.decode(errors="replace") for word in public if word not in _BLAND]
        if words := _readable([each for each in words if each.isalpha()], is_cued=bool(cue)):
            yield _Source.SHARED_TEXT if words == ["assistant"] else source, words


def _readable(words: list[str], *, is_cued: bool) -> list[str]:
    if words and all(len(each) == 1 and not each.isascii() for each in words):
        return ["".join(words[:_LETTERS_WITHOUT_SPACES])]
    # Outside English, length is all that tells a telling word.
    shortest = 2 if is_cued else _SHORTEST_WORD
    return [each for each in words if shortest <= len(each) <= _LONGEST_WORD]


def _declared(sample: Sample, calls: int) -> Iterator[tuple[_Source, list[str]]]:
    """Yield the words in the names of its schema and its tools."""
    ids = defaultdict[tuple[_Source, str], set[str]](set)
    for filed in (sample.filed[at] for at in sample.members(calls)):
        request = filed.call.request
        schema = (request.response_format or {}).get("json_schema")
        tools = ((_Source.TOOL, tool["function"]) for tool in request.tools)
        for source, each in (_Source.SCHEMA, schema), *tools:
            if isinstance(each, dict):
                ids[source, str(each.get("name", ""))].add(id_of(filed.conversation))
    for (source, name), senders in ids.items():
        words = re.findall(r"[A-Z]?[a-z]{2,20}", name)
        if words and len(senders) >= LEAST_CONVERSATIONS:
            yield source, [word.lower() for word in words]
