"""What a statistical test offers, and the guards that hold under any. Pure."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from spangate_core.records.verdicts import Finding, Scores
from spangate_gate.decide.evidence import MAX_UNKNOWN_SHARE, Evidence
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.stats import sequential
from spangate_gate.decide.stats.bootstrap import TOLERANCE


class Stop(Enum):
    """Why a test ended."""

    ABOVE = auto()
    WORSE = auto()
    #: Shown to gain less than superiority asks for.
    SHORT = auto()
    UNKNOWN = auto()
    FLOOR = auto()
    LIMIT = auto()
    #: One slice is shown to be worse.
    SLICE = auto()


class StatisticalTest(Protocol):
    name: str
    #: Whether it may be read while under way. Only such a test has a schedule and a watch.
    anytime: bool
    #: The settings of a gate that it adds to a declaration.
    declares: tuple[str, ...]
    #: About one in this many of the pairs that differ is reviewed, where a judge assists.
    thinning: int

    def read(self, scores: Sequence[Scores], rule: Rule) -> tuple[Finding, Stop | None]:
        """The finding's reason is set where only the test can give it: midway, or at its limit."""

    def has_expired(self, age: float, window: float, *, lasts: bool) -> bool: ...


class Guards:
    """After each pair: what must hold for a pass, and when going on is pointless."""

    def __init__(self, scores: Sequence[Scores], rule: Rule, unknown_base: int) -> None:
        """Unknown scores are taken as a share of at least ``unknown_base`` pairs."""
        self.evidence = evidence = Evidence(scores, rule.scale)
        self.seen = seen = np.arange(1, len(scores) + 1)
        agreement = np.cumsum([pair.agreement for pair in scores]) > 0
        floors = np.where(agreement, rule.floor(True), rule.floor(False))
        unknown, known = np.cumsum(evidence.unknown), np.cumsum(~np.isnan(evidence.reference))
        self.at_floor = np.nancumsum(evidence.reference) >= floors * known - TOLERANCE
        self.mostly_known = unknown <= MAX_UNKNOWN_SHARE * seen
        self.futile = {
            Stop.UNKNOWN: first(unknown > MAX_UNKNOWN_SHARE * np.maximum(seen, unknown_base)),
            Stop.FLOOR: _first_under_floor(evidence, floors, rule.alpha),
        }

    def blocking(self, pairs: int) -> Stop | None:
        if not self.mostly_known[pairs - 1]:
            return Stop.UNKNOWN
        return None if self.at_floor[pairs - 1] else Stop.FLOOR


def earliest(stops: dict[Stop, int | None], otherwise: int) -> tuple[int, Stop | None]:
    """At the same pair, the first in ``stops`` wins."""
    reached = [(pairs, stop) for stop, pairs in stops.items() if pairs is not None]
    return min(reached, key=lambda each: each[0], default=(otherwise, None))


def first(holds: NDArray[np.bool_]) -> int | None:
    return int(holds.argmax()) + 1 if holds.any() else None


def _first_under_floor(evidence: Evidence, floors: NDArray[np.float64], alpha: float) -> int | None:
    stretched = 2 * np.nan_to_num(evidence.reference, nan=1) - 1  # The test takes [-1, 1].
    for floor in np.unique(floors):
        applies = np.flatnonzero(floors == floor)
        start, end = int(applies[0]) + 1, int(applies[-1]) + 1
        if pairs := sequential.first_below(stretched[:end], 2 * floor - 1, alpha, min_pairs=start):
            return pairs
    return None
