"""Where two answers differ, word by word."""

import re

from rapidfuzz.distance import Indel

#: From one offset of a text up to another.
Stretch = tuple[int, int]

# Chinese, Japanese and Thai leave no spaces, so each character there is a word.
_WORD = re.compile(r"[^\W\u0e00-\u0e7f\u3040-\u9fff]+|\S")
_MOST_WORDS = 20_000
# Between answers that share less, the marks would cover nearly all, and point at nothing.
_LEAST_SHARED, _FEW_WORDS = 0.3, 12


def differing(one: str, other: str) -> tuple[list[Stretch], list[Stretch]]:
    """Return the stretches of each that the other lacks."""
    ours, theirs = (list(_WORD.finditer(text)) for text in (one, other))
    if (longest := max(len(ours), len(theirs))) > _MOST_WORDS:
        return [], []
    edits = Indel.opcodes([word[0] for word in ours], [word[0] for word in theirs])
    shared = sum(each.src_end - each.src_start for each in edits if each.tag == "equal")
    if longest > _FEW_WORDS and shared < _LEAST_SHARED * min(len(ours), len(theirs)):
        return [], []
    changed = [each for each in edits if each.tag != "equal"]
    return (
        _stretches(ours, [(each.src_start, each.src_end) for each in changed]),
        _stretches(theirs, [(each.dest_start, each.dest_end) for each in changed]),
    )


def _stretches(words: list[re.Match[str]], runs: list[tuple[int, int]]) -> list[Stretch]:
    return [(words[start].start(), words[end - 1].end()) for start, end in runs if end > start]
