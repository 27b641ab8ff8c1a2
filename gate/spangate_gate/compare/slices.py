"""Break a comparison down by an attribute, with each slice's share of the traffic and the bill."""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from spangate_core.calls import JsonObject, Scalar
from spangate_core.config.section import suggest
from spangate_core.config.values import spelling
from spangate_core.config.where import Condition
from spangate_core.errors import SpangateError
from spangate_core.replays import Figures
from spangate_core.slices import PROMPT_LENGTH, TURNS, facet
from spangate_core.store import Connection, calls, cases
from spangate_core.store.sql import chunks
from spangate_gate.compare.standing import Regret, Standing
from spangate_gate.scorecard import Share
from spangate_gate.status import Difference

_RECENT_CALLS, _MOST_VALUES, _RANGES = 5000, 12, 4


@dataclass(frozen=True, slots=True, kw_only=True)
class InSlice:
    quality: Share
    cost_per_call_usd: float | None
    #: Its score minus the incumbent's.
    difference: Difference | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Slice:
    name: str
    #: For a gate's ``where``; ``None`` for calls without the attribute, which none can name.
    where: JsonObject | None
    cases: int
    #: Of the task's recent calls outside the seal, which are a fair sample of them all.
    share_of_calls: float | None
    share_of_bill: float | None
    models: dict[str, InSlice]


def slices_of(
    connection: Connection,
    task: str,
    by: str,
    answers: Mapping[str, Mapping[str, Figures]],
    models: Mapping[str, Standing],
    incumbent: str | None,
) -> list[Slice]:
    """``answers`` are by model and case, and all models have the same cases."""
    values: dict[str, Scalar | None] = {}
    known = {PROMPT_LENGTH, TURNS}
    for chunk in chunks(next(iter(answers.values()))):
        for case in cases.load(connection, chunk).values():
            values[case.id] = facet(case.call, by)
            known.update(case.call.attributes)
    if by not in known:
        raise SpangateError(f'--by: no case has the attribute "{by}". {suggest(by, known)}')
    start = calls.before_last(connection, task, _RECENT_CALLS)
    recent = [e.filed for e in calls.page(connection, task, start, _RECENT_CALLS) if not e.sealed]
    traffic = [(facet(each.call, by), each.cost or 0) for each in recent]
    bill, conditions = sum(cost for _, cost in traffic), _conditions(by, [*values.values()])
    found = []
    for name, stated in conditions.items():
        condition = Condition.model_validate(stated) if stated else None

        def inside(value: Scalar | None, condition: Condition | None = condition) -> bool:
            if value is None or condition is None:
                return value is None and condition is None
            return condition.holds(value)

        if not (ids := [case for case, value in values.items() if inside(value)]):
            continue
        costs = [cost for value, cost in traffic if inside(value)]
        own = {model: [answers[model][case] for case in ids] for model in models}
        found.append(
            Slice(
                name=name,
                where={by: stated} if stated else None,
                cases=len(ids),
                share_of_calls=len(costs) / len(traffic) if traffic else None,
                share_of_bill=sum(costs) / bill if bill else None,
                models={
                    model: _in_slice(
                        own[model], own.get(incumbent or "") if model != incumbent else None, each
                    )
                    for model, each in models.items()
                },
            )
        )
    return found


def _in_slice(answers: list[Figures], incumbents: list[Figures] | None, whole: Standing) -> InSlice:
    standing = Standing.of(answers, None, priced=whole.cost_per_call_usd is not None)
    lost = Regret.of(incumbents, answers) if incumbents else None
    return InSlice(
        quality=standing.quality,
        cost_per_call_usd=standing.cost_per_call_usd,
        difference=Difference(0.0 - lost.mean, 0.0 - lost.upper, 0.0 - lost.lower)
        if lost
        else None,
    )


def _conditions(by: str, values: list[Scalar | None]) -> dict[str, JsonObject | None]:
    """Return conditions that divide the values among them, by name."""
    given = [value for value in values if value is not None]
    counts = Counter(map(spelling, given))
    numbers = [float(v) for v in given if isinstance(v, int | float) and not isinstance(v, bool)]
    found: dict[str, JsonObject | None]
    if given and len(numbers) == len(given) and (len(counts) > _MOST_VALUES or by == PROMPT_LENGTH):
        found = _ranges(numbers)
    else:
        common = [name for name, _ in counts.most_common(_MOST_VALUES)]
        found = {name: {"in": [name]} for name in common}
        found["(other)"] = {"not": common}
    return found | {"(none)": None}


def _ranges(numbers: list[float]) -> dict[str, JsonObject | None]:
    """Quartiles. Both ends of a condition are inclusive, so each starts just past the last."""
    whole = all(number.is_integer() for number in numbers)
    cuts = np.quantile(numbers, np.arange(1, _RANGES) / _RANGES, method="lower")
    ends = sorted({int(cut) if whole else float(cut) for cut in cuts})
    found: dict[str, JsonObject | None] = {f"up to {ends[0]:,}": {"max": ends[0]}}
    for low, high in itertools.zip_longest(ends, ends[1:]):
        start = low + 1 if whole else float(np.nextafter(low, np.inf))
        if high is None:
            found[f"over {low:,}"] = {"min": start}
        else:
            found[f"over {low:,} to {high:,}"] = {"min": start, "max": high}
    return found
