"""The gate that would test a candidate, and what its verdict would take. Pure."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from spangate_core.clock import DAYS_A_MONTH
from spangate_core.config import RECORDED, Config, Gate
from spangate_core.records.calls import JsonObject, Usage
from spangate_core.records.money import to_usd
from spangate_gate.decide.stats import sequential
from spangate_gate.explore.plan.demand import Demand
from spangate_gate.gates.basis import PROSE_MARGIN
from spangate_gate.gates.reviewing import MOST_OWED
from spangate_gate.gates.savings import Lengths
from spangate_gate.gates.traffic_costs import TrafficCosts
from spangate_gate.grade.judge import prompt

_USUAL = Gate(task="task", candidate="candidate", reference=RECORDED)
#: Until screening has measured it, the share of short answers that differ.
USUALLY_DIFFERING = 0.08
#: Of two equally good models' differing answers, the share in which a person prefers one.
_DECISIVE, _DECISIVE_PROSE = 0.8, 0.25
#: What a judge's help does to the pairs and reviews of a test on prose.
_JUDGED_PAIRS, _JUDGED_REVIEWS = 2.5, 0.7
#: From the closest watch to the cheapest: the hours between runs, and the pairs of each.
_WATCHES = (1, 5), (1, 2), (1, 1), (6, 1), (24, 1)
_WATCH_SHARE = 0.2


@dataclass(frozen=True, slots=True, kw_only=True)
class GateTerms:
    #: As it is written under ``gates``.
    entry: JsonObject
    pairs: int
    reviews: int
    usd: float
    days_of_traffic: float | None
    watch_monthly_usd: float


def margin_of(demand: Demand) -> float:
    return PROSE_MARGIN if demand.prose and demand.needs_reviews else _USUAL.margin


class CallCosts:
    """In dollars, for one of a use's calls. Replays cannot count on the provider's cache."""

    def __init__(self, demand: Demand, costs: TrafficCosts) -> None:
        self._tokens, self._costs = demand.tokens, costs

    def answer(self, model: str, lengths: Lengths | None = None) -> float:
        tokens = (lengths or Lengths()).applied_to(self._tokens)
        usage = Usage(tokens.input // tokens.calls, output_tokens=tokens.output // tokens.calls)
        return self._cost(model, usage)

    def comparison(self, judge: str | None) -> float:
        """Both answers are shown, in both orders."""
        tokens = self._tokens
        shown = (tokens.input + 2 * max(tokens.output - tokens.reasoning, 0)) // tokens.calls
        return 2 * self._cost(judge, prompt.likely_usage(shown)) if judge else 0

    def _cost(self, model: str, usage: Usage) -> float:
        price = None if model == RECORDED else self._costs.configured(model)
        return to_usd(price.cost(usage) or 0) if price else 0


def terms_for(
    demand: Demand,
    config: Config,
    costs: CallCosts,
    candidate: str,
    reference: str,
    *,
    lengths: Lengths,
    differing: float,
    at_stake: float,
) -> GateTerms:
    """Assume that the two are equally good. The watch gets a share of ``at_stake``, a month."""
    own = config.task(demand.name).judge
    by_people = demand.prose and demand.needs_reviews
    pairs = _pairs(differing * (_DECISIVE_PROSE if by_people else _DECISIVE), margin_of(demand))
    reviews = pairs * differing if demand.needs_reviews else 0
    answers = costs.answer(candidate, lengths) + costs.answer(reference)
    judging = costs.comparison(own.model if own else reference) if by_people else 0
    if own and by_people:
        pairs, reviews = round(pairs * _JUDGED_PAIRS), reviews * _JUDGED_REVIEWS

    # One run should reach the verdict. It draws on while the reviews are owed, up to their limit.
    a_run = 100 * math.ceil(1.5 * pairs / 100)
    paid = max(pairs, min(a_run, MOST_OWED * pairs / reviews)) if reviews else pairs

    def watching(hours: int, each: int) -> float:
        return min(each * 24 / hours, demand.sealed_a_day) * DAYS_A_MONTH * (answers + judging)

    affordable = (each for each in _WATCHES if watching(*each) <= _WATCH_SHARE * at_stake)
    hours, watched = next(affordable, _WATCHES[-1])
    missing = max(pairs - demand.sealed, 0)
    return GateTerms(
        # `comparisons` stays 1: the candidate was picked on open cases, which no gate draws.
        entry={
            "task": demand.name,
            "candidate": candidate,
            "reference": reference,
            "schedule": f"{hours}h",
            "pairs_per_run": a_run,
            "watch_pairs_per_run": watched,
        },
        pairs=pairs,
        reviews=round(reviews),
        usd=paid * (answers + (judging if own else 0)),
        days_of_traffic=missing / demand.sealed_a_day if demand.sealed_a_day else None,
        watch_monthly_usd=watching(hours, watched),
    )


@functools.lru_cache(maxsize=256)
def _pairs(decisive: float, margin: float) -> int:
    """Run the gate's own test on evenly spread losses and wins."""
    steps = np.floor(np.arange(_USUAL.max_pairs + 1) * decisive)
    differences = np.diff(steps) * np.where(steps[1:] % 2, -1, 1)
    return sequential.likely_above(differences, -margin, _USUAL.alpha) or _USUAL.max_pairs
