"""Read words around a cue. RE2 finds the cue, and Python's patterns read a short window by it."""

import functools
import re
from collections.abc import Iterator

from spangate_core.redact.context import Span

#: A superset of the capitals of Latin, Greek and Cyrillic, for RE2.
MAYBE_CAPITAL = r"[A-Z\x{C0}-\x{DE}\x{100}-\x{42F}\x{1E00}-\x{1EFF}]"
CAPITAL = (
    f"[{''.join(c for c in map(chr, (*range(0x530), *range(0x1E00, 0x1F00))) if c.isupper())}]"
)
LETTER = r"[^\W\d_]"
#: What parts a label from its value, also in cut-off JSON, a Python repr or Markdown.
AFTER_LABEL = r"[\\\"'*]*[ \t]*(?:[:=]|\x{FF1A})[ \t\\\"'*]*"

compiled = functools.cache(re.compile)


def decoded(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))


class TextWindow:
    """A stretch of bytes as text, and the way back to positions in the bytes."""

    def __init__(self, text: bytes, start: int, end: int) -> None:
        self._start = max(start, 0)
        self.text = decoded(text[self._start : end])

    def span(self, start: int, end: int) -> Span:
        first = self._start + size(self.text[:start])
        return first, first + size(self.text[start:end])

    def matches(self, pattern: str) -> Iterator[re.Match[str]]:
        return compiled(pattern).finditer(self.text)


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


#: Grammar, and what opens a sentence. None of them is in a name or a street's name.
SMALL_WORDS = word_set("""
    a about above after again all already also always am an and another any anyone anything are
    as at back be because been before being below between both but by can cannot could did do
    does each either else even ever every everybody everyone everything for from had has have he
    hello her here hers hey hi him his how however i if in into is it its just let like me more
    most much must my near never next no nobody none nor not nothing now of off oh ok okay on once
    one only or other our out over per please really same she should since so some somebody someone
    something sorry still such sure than thank thanks that the their them then there these they
    this those though through to today tomorrow too two under unfortunately until up us very was we
    well were what when where whether which while who whom why with within without would yes
    yesterday yet you your yours i'm i'd i'll i've it's that's we're you're don't can't let's
    monday tuesday wednesday thursday friday saturday sunday
""")
