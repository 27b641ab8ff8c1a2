"""The cheap model first, and the reference when an assertion fails: from the same replays. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from spangate_core.records.replays import Figures
from spangate_gate.explore.compare.figures import ModelFigures, calls_of, cost_per_case
from spangate_gate.explore.scorecard import Share


@dataclass(frozen=True, slots=True, kw_only=True)
class Cascade:
    first: str
    then: str
    quality: Share
    escalation_rate: Share
    cost_per_call_usd: float
    monthly_usd: float | None
    #: The escalation rate at which it costs as much as the reference alone.
    break_even_rate: float


def cascade(
    names: tuple[str, str],
    answers: tuple[Sequence[Figures], Sequence[Figures]],
    standings: tuple[ModelFigures, ModelFigures],
    calls_a_month: float | None,
) -> Cascade | None:
    """Each pair is the cheap model's, then the reference's. ``None`` if it is not cheaper."""
    cheap, dear = (each.cost_per_call_usd for each in standings)
    if cheap is None or dear is None or cheap >= dear:
        return None
    # Only what the application could check for itself, with no expected answer and no judge.
    escalated = [not each.passes_unaided for each in answers[0]]
    final = [two if up else one for one, two, up in zip(*answers, escalated, strict=True)]
    second = [two for two, up in zip(answers[1], escalated, strict=True) if up]
    # Hard cases are often long ones, so their own cost is taken where it is known.
    each_second = cost_per_case(second) or cost_per_case(answers[1]) or 0
    cost = cheap + each_second * sum(each.weight for each in second) / sum(calls_of(final))
    return Cascade(
        first=names[0],
        then=names[1],
        quality=Share.of([each.score or 0 for each in final], calls_of(final)),
        escalation_rate=Share.of([float(up) for up in escalated], calls_of(final)),
        cost_per_call_usd=cost,
        monthly_usd=cost * calls_a_month if calls_a_month else None,
        break_even_rate=1 - cheap / dear,
    )
