"""From a judge's lean and a sample of people's labels to an unbiased difference. Pure.

Zrnic and Candes (2024), "Active Statistical Inference". The coin that picks which pairs a person
sees is independent of the answers, so the estimate averages to the person's label whatever the
judge says. A bad judge costs reviews, and never the error rate.

Departure from the paper: the chance of being asked is not tuned to the judge's uncertainty. It is
the least that keeps every estimate within the scale, as the betting test needs.
"""

from collections.abc import Iterable

from spangate_core.records.verdicts import Contest, Scores

# How far the judge is believed.
_SHRINK = 0.6


def is_asked(contest: Contest, scale: int) -> bool:
    return contest.coin < _chance(contest, scale)


def is_owed(contest: Contest, scale: int) -> bool:
    return contest.label is None and is_asked(contest, scale)


def estimate(contest: Contest, scale: int, if_owed: float) -> float:
    """From ``-scale`` to ``scale``. A label that the coin did not ask for is ignored."""
    guess = _SHRINK * (contest.lean or 0)
    if not is_asked(contest, scale):
        return guess
    label = if_owed if contest.label is None else contest.label
    return guess + (label - guess) / _chance(contest, scale)


def owed_items(scores: Iterable[Scores], scale: int) -> list[str]:
    """In drawn order. A pair that was erased stays owed, and cannot be asked for."""
    contests = (pair.contest for pair in scores if pair.contest)
    return list(dict.fromkeys(e.item for e in contests if e.item and is_owed(e, scale)))


def reviews_given(scores: Iterable[Scores], scale: int) -> int:
    contests = (pair.contest for pair in scores if pair.contest and pair.contest.label is not None)
    return len({each.item or each.coin for each in contests if is_asked(each, scale)})


def _chance(contest: Contest, scale: int) -> float:
    guess = abs(_SHRINK * (contest.lean or 0))
    return (1 + guess) / (scale + guess)
