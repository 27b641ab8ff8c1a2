"""What a candidate's answers so far say of it. Pure.

Screening only saves money on tests that would fail, and decides nothing, so a normal approximation
will do. One win and one loss are added to the spread, as Agresti and Min (2005) add half of each
for matched pairs, so that a few ties do not look like certainty.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from spangate_core.records.calls import Usage
from spangate_gate.explore.plan.rows import Standing
from spangate_gate.explore.weighing import effective_size
from spangate_gate.gates.savings import Lengths

#: In standard errors. A good candidate is dropped less readily than a doubtful one is taken.
_TO_DROP, _TO_TAKE = 2, 1.3
#: Shares of answers that nothing could compare: some make a doubt, and many leave no forecast.
_SOME_UNKNOWN, MANY_UNKNOWN = 0.1, 1 / 3
FEWEST_CASES = 30


@dataclass(frozen=True, slots=True, kw_only=True)
class ScreenedCase:
    #: From -1, for production's answer, to 1. ``None`` if nothing could compare the two.
    difference: float | None
    differs: bool
    judged: bool
    #: Why the candidate's answer could not be graded.
    failure: str | None
    usage: Usage | None
    recorded: Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class ScreenTally:
    cases: int
    mean: float
    error: float
    #: Shares of the calls.
    differing: float
    unknown: float
    judged: bool
    failures: list[str]
    lengths: Lengths

    @classmethod
    def of(cls, screened: list[ScreenedCase], weights: list[float]) -> Self:
        def average(values: list[float]) -> float:
            return float(np.average(values, weights=weights))

        mean = average([each.difference or 0 for each in screened])
        spread = average([((each.difference or 0) - mean) ** 2 for each in screened])
        size = effective_size(weights)
        counts = [
            [n for e in (each.usage, each.recorded) for n in (e.input_tokens, e.output_tokens)]
            for each in screened
            if each.usage
        ]
        sums = [sum(filter(None, c)) for c in zip(*(e for e in counts if all(e)), strict=True)]
        return cls(
            cases=len(screened),
            mean=mean,
            error=math.sqrt(spread * size + 2) / (size + 2),
            differing=average([each.differs for each in screened]),
            unknown=average([each.difference is None for each in screened]),
            judged=any(each.judged for each in screened),
            failures=[each.failure for each in screened if each.failure],
            # A replayed prompt is redacted, so a shorter one shows no saving.
            lengths=Lengths(max(sums[0] / sums[2], 1), sums[1] / sums[3]) if sums else Lengths(),
        )

    def is_unjudged(self, margin: float) -> bool:
        """Whether too little could be compared, and that little does not show it to be worse."""
        return self.unknown > MANY_UNKNOWN and self.mean > -margin

    def early(self, margin: float) -> Standing | None:
        """Return its standing, if more cases are unlikely to change it."""
        enough = self.cases >= FEWEST_CASES
        if self.mean + _TO_DROP * self.error < -margin or (enough and self.unknown > MANY_UNKNOWN):
            return Standing.DROPPED
        clear = self.mean - _TO_TAKE * self.error > -margin and self.unknown <= _SOME_UNKNOWN
        return Standing.PROMISING if enough and clear else None

    def final(self, margin: float) -> Standing:
        if self.mean <= -margin or self.unknown > MANY_UNKNOWN:
            return Standing.DROPPED
        likely = self.mean >= -margin / 2 and self.unknown <= _SOME_UNKNOWN
        return Standing.PROMISING if likely else Standing.DOUBTFUL
