"""The rules' patterns, compiled: which of them a text calls for, and where each one matches."""

import bisect
from collections.abc import Iterator, Sequence

import re2

from spangate_core.errors import ConfigError
from spangate_core.redact import mentions, replies
from spangate_core.redact.context import Span
from spangate_core.redact.escapes import DISGUISED
from spangate_core.redact.places import TELLING_KEYS
from spangate_core.redact.rules import BUILT_IN, MENTION, Detector

_MENTION = BUILT_IN.index(MENTION)


class Scanner:
    """A pattern goes by the index of its rule. Those that belong to no rule come after them."""

    def __init__(self, rules: Sequence[Detector], allowed: Sequence[str]) -> None:
        options = re2.Options()
        options.log_errors = False
        options.never_capture = True
        options.max_mem = 32 * 2**20
        try:
            # Run apart, since one big alternation is quadratic on some input.
            self._patterns = [re2.compile(rule.pattern.encode(), options) for rule in rules]
            self.allowed = [re2.compile(pattern.encode(), options) for pattern in allowed]
            self._any = re2.Set.SearchSet(options)
            for pattern in (*(rule.pattern for rule in rules), TELLING_KEYS):
                self._any.Add(pattern)
            self.question: int = self._any.Add(replies.PATTERN)
            self.disguised: int = self._any.Add(DISGUISED)
            #: What ``suspects`` returns for a text that needs no closer look.
            self.only_the_end: list[int] = [self._any.Add(r"\z")]
            self._any.Compile()
        except re2.error:
            raise ConfigError("redaction.rules: too large to compile. Simplify them.") from None

    def suspects(self, text: bytes) -> list[int]:
        """Return the patterns that match anywhere, in one pass over the text."""
        # RE2 reports running out of memory as "no match". The end of the text always matches, so
        # without it the answer is unknown and every rule runs. An empty pattern would match at
        # each byte, which makes the scan much slower.
        matched: list[int] = self._any.Match(text) or list(range(self.disguised + 1))
        # Most real text has a capital inside a sentence.
        if _MENTION in matched and not mentions.may_hold(text):
            matched.remove(_MENTION)
        if self.question in matched and not replies.may_hold(text):
            matched.remove(self.question)
        return matched

    def matches(self, index: int, text: bytes, kept: list[Span]) -> Iterator[Span]:
        """Yield matches. One that begins or ends in a ``kept`` span must hold without that part."""
        pattern = self._patterns[index]
        for match in pattern.finditer(text):
            start, end = span = match.span()
            if first := bisect.bisect_left(kept, (start + 1,)):
                start = max(start, kept[first - 1][1])
            if (last := bisect.bisect_left(kept, (end,))) and end <= kept[last - 1][1]:
                end = kept[last - 1][0]
            if (start, end) == span:
                yield start, end
            elif start < end:
                yield from (again.span() for again in pattern.finditer(text, start, end))
