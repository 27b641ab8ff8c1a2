"""Find the reasons in the audit log that name what is to be forgotten, or quote its calls."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from spangate_collector.forget.subject import Forgettable, leaves
from spangate_core.records.calls import Call

# Chinese and Japanese leave no spaces, so there each character is a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_SHORTEST_NAME = 4


class QuotingReasons:
    def __init__(self, reasons: Mapping[int, str], subject: Forgettable) -> None:
        #: The ids of their entries.
        self.found = {entry for entry, reason in reasons.items() if subject.is_in_text(reason)}
        self._by_phrase = defaultdict[tuple[str, ...], set[int]](set)
        for entry, reason in reasons.items():
            for phrase in _telling(reason):
                self._by_phrase[phrase].add(entry)

    def look_for(self, call: Call) -> None:
        """Add those that quote it. Its system prompt is the application's, and no one's own."""
        said = [
            each for each in call.request.messages if each["role"] not in ("system", "developer")
        ]
        for _, text in leaves([said, call.output, call.expected]) if self._by_phrase else ():
            words = _WORD.findall(text.lower())
            for phrase in self._by_phrase.keys() & {*zip(words), *_threes(words)}:
                self.found |= self._by_phrase[phrase]


def _telling(reason: str) -> Iterator[tuple[str, ...]]:
    """Yield any three words in a row, and each word that looks like a name or a number."""
    yield from _threes(_WORD.findall(reason.lower()))
    for place, word in enumerate(_WORD.findall(reason)):
        if len(word) >= _SHORTEST_NAME and (not word.isalpha() or (place and word[0].isupper())):
            yield (word.lower(),)


def _threes(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(words, words[1:], words[2:], strict=False)
