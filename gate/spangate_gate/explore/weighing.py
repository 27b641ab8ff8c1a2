"""Weigh open cases as traffic does, also where only some of them are answered. Pure.

Cases are answered in the order of priority sampling: Duffield, Lund and Thorup (2007), "Priority
sampling for estimation of arbitrary subset sums". A common request then stands for its own calls,
and the rare ones share the rest. Departure from the paper: the threshold is set so that the weights
add up to the known total, since the answered cases need not be the first in that order.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spangate_core.config import Task
from spangate_core.store.cases.open_calls import OpenCalls
from spangate_gate.replay.recording import is_replayed


@dataclass(frozen=True, slots=True)
class Weights:
    #: How many requests each answered case stands for.
    by_case: dict[str, float]
    #: The share of the task's calls that they speak for.
    coverage: float

    @classmethod
    def of(cls, sent: OpenCalls, task: Task, answered: Collection[str]) -> Self:
        if not answered:
            return cls({}, 0)
        own = {case: sent.by_case.get(case, 1) for case in answered}
        replayed = {c: n for c, n in sent.by_case.items() if is_replayed(task, sent.tools[c])}
        missing = [count for case, count in replayed.items() if case not in own]
        # No other case can stand for a common request that is missing.
        while (floor := _floor(own.values(), sum(missing))) < max(missing, default=0):
            missing = [count for count in missing if count <= floor]
        weights = {case: max(count, floor) for case, count in own.items()}
        reached = sum(weights.values()) / sum((replayed | own).values())
        # The earlier calls of an agent's run are replayed with its last.
        usable = sum(sent.by_case.values()) / sent.total if sent.total else 1
        return cls(weights, round(reached * usable, 9))

    def only(self, cases: Collection[str]) -> "Weights":
        """The calls that the other cases stand for are then not spoken for."""
        kept = {case: self.by_case[case] for case in cases}
        share = sum(kept.values()) / (sum(self.by_case.values()) or 1)
        return Weights(kept, round(self.coverage * share, 9))


def turn_of(case: str, sent: OpenCalls) -> float:
    """Return a case's place in the order. Its id is a hash, and serves as the random number."""
    return int(case[:13], 16) / sent.by_case.get(case, 1)


def on_the_heaviest(weights: Sequence[float]) -> str | None:
    """Say so if a few requests are why the intervals are wide."""
    if 2 * effective_size(weights) > len(weights):
        return None
    return (
        f"One request is {max(weights) / sum(weights):.0%} of these calls and counts as much. "
        "It was answered once, so the intervals are wide."
    )


def effective_size(weights: Sequence[float]) -> float:
    """How many cases of equal weight would tell as much: Kish (1965), "Survey Sampling", 11.7."""
    return sum(weights) ** 2 / sum(each * each for each in weights)


def spread(values: Sequence[float], weights: Sequence[float]) -> np.ndarray:
    """Return the values in order, each about as often as it weighs."""
    return np.sort(np.repeat(values, np.round(np.divide(weights, min(weights))).astype(int)))


def _floor(counts: Collection[int], more: int) -> float:
    """Return the weight to which the lightest must be raised to take on ``more`` calls."""
    raised = np.cumsum(sorted(counts)) + more
    return float(np.min(raised / np.arange(1, len(raised) + 1)))
