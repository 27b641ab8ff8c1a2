"""A prompt with variables: read their values out of a filled one, and fill another."""

import functools
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Self

_NAME = r"[A-Za-z_][\w.]*"
# A loop or a condition is not run. It is one variable, so an unchanged one keeps what it gave.
_BLOCK = r"\{%-?\s*(for|if)\b.*?\{%-?\s*end\1\s*-?%\}|\{\{[#^](\w+).*?\{\{/\2\}\}"
_PLACEHOLDER = r"<[\w-]+_[0-9a-f]{12}>"
# Fixed text was redacted like any other: words with a capital, a digit, or the marks of an address.
_WORD = r"(?:[A-ZÀ-Þ]\S*|\S*[\d@/]\S*)(?<![:.,;!?])"
_MAYBE_REDACTED = re.compile(rf"(?<!\S)({_WORD}(?: {_WORD})*)")


class Syntax(Enum):
    """In the order in which a template is tried for them."""

    #: Jinja, Mustache, Handlebars, Langfuse.
    DOUBLE = re.compile(rf"{_BLOCK}|\{{\{{\{{?-?\s*[A-Za-z_][^{{}}\n:]*\}}\}}\}}?", re.DOTALL)
    #: JavaScript, the shell.
    DOLLAR = re.compile(rf"\$\{{\s*{_NAME}\s*\}}")
    #: Python, LangChain. A doubled brace stands for itself.
    SINGLE = re.compile(rf"(?<!\{{)\{{{_NAME}\}}|(?<=\{{\{{)\{{{_NAME}\}}(?=\}}\}})")

    @classmethod
    def of(cls, text: str) -> "Syntax":
        return next((each for each in cls if each.value.search(text)), cls.DOUBLE)


@dataclass(frozen=True, slots=True)
class Template:
    #: One more than the variables, which stand between them.
    fixed: tuple[str, ...]
    #: As they are written, without spaces.
    variables: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, syntax: Syntax) -> Self:
        fixed, variables, start = [], [], 0
        for found in syntax.value.finditer(text):
            fixed.append(text[start : found.start()])
            variables.append("".join(found[0].split()))
            start = found.end()
        fixed.append(text[start:])
        if syntax is Syntax.SINGLE:
            fixed = [each.replace("{{", "{").replace("}}", "}") for each in fixed]
        return cls(tuple(fixed), tuple(variables))

    def filled(self, values: Mapping[str, str]) -> str:
        rest = zip(self.variables, self.fixed[1:], strict=True)
        return self.fixed[0] + "".join(values[name] + after for name, after in rest)

    def refill(self, prompt: str, new: "Template") -> str | None:
        """Return ``new`` with the values in ``prompt``, or ``None`` if they cannot be told.

        A value may hold the very text that ends it. So it is read both as short and as long as it
        can be, and the two must come to the same.
        """
        for exact in True, False:
            patterns = _patterns(self.fixed, exact)
            splits = (_between(patterns, prompt.strip(), longest) for longest in (False, True))
            readings = [found for split in splits if (found := self._values(split)) is not None]
            if filled := {new.filled(values) for values in readings}:
                return filled.pop() if len(filled) == 1 else None
        return None

    def _values(self, split: list[str] | None) -> dict[str, str] | None:
        if split is None:
            return None
        values = dict(zip(self.variables, split, strict=True))
        return values if [values[name] for name in self.variables] == split else None


def _between(patterns: list[re.Pattern[str]], text: str, longest: bool) -> list[str] | None:
    """Each search goes through the text once, however many variables there are."""
    if not (first := patterns[0].match(text)):
        return None
    spans, order = [first.span()], patterns[1:]
    if longest:
        end = len(text)
        for pattern in reversed(order):
            if not (found := list(pattern.finditer(text, first.end(), end))):
                return None
            # The last ends the text, and can match again at that end with nothing.
            spans.insert(1, found[0 if pattern is order[-1] else -1].span())
            end = spans[1][0]
    else:
        for pattern in order:
            if not (next_one := pattern.search(text, spans[-1][1])):
                return None
            spans.append(next_one.span())
    return [text[before[1] : after[0]] for before, after in itertools.pairwise(spans)]


@functools.lru_cache(maxsize=64)
def _patterns(fixed: tuple[str, ...], exact: bool) -> list[re.Pattern[str]]:
    spelled = [re.escape(each) if exact else _loosely(each) for each in fixed]
    spelled[-1] += r"\Z"
    return [re.compile(each) for each in spelled]


def _loosely(text: str) -> str:
    """Allow for other spacing and line ends, and for placeholders."""
    if not text.strip():
        return r"\r?\n".join(map(re.escape, text.split("\n")))
    parts, pattern = _MAYBE_REDACTED.split(text.strip()), ""
    for number, part in enumerate(parts):
        tokens = [re.escape(each) for each in re.findall(r"\w+|\S", part)]
        plain = "".join(rf"\s*+{each}" for each in tokens)
        if number % 2:
            some = "".join(rf"(?:\s*+(?:{each}|{_PLACEHOLDER}))?" for each in tokens)
            redacted = rf"(?=\s*+(?={tokens[0]}|<).{{0,{len(part)}}}{_PLACEHOLDER})"
            # Atomic, or a misfit would try every way to share out every placeholder.
            following = re.escape(parts[number + 1].lstrip()[:1])
            plain = rf"(?>{plain}|{redacted}{some}(?=\s*+{following}))"
        pattern += plain
    return pattern + r"\s*+"
