"""Break a comparison down by an attribute, with each slice's share of the traffic and the bill."""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spangate_core.config.choosing import Compare
from spangate_core.config.section import suggest
from spangate_core.config.slices import PROMPT_LENGTH, TURNS, facet
from spangate_core.config.values import spelling
from spangate_core.config.where import Condition
from spangate_core.errors import SpangateError
from spangate_core.records.calls import JsonObject, Reason, Scalar
from spangate_core.records.cases import Partition
from spangate_core.records.money import mostly_priced
from spangate_core.records.replays import Figures
from spangate_core.store import Connection
from spangate_core.store.cases import calls, open_calls
from spangate_core.store.cases.uses import Scope
from spangate_core.store.engine.sql import chunks
from spangate_gate.explore.compare.figures import ModelFigures, Regret
from spangate_gate.explore.compare.proposal import Proposal, propose
from spangate_gate.explore.scorecard import Share
from spangate_gate.gates.status import Difference

_RECENT_CALLS, _MOST_VALUES, _RANGES = 5000, 12, 4
# No change of model touches these, and the monthly bill leaves them out too.
_NO_ANSWER_BILLED = Reason.NOT_CHAT, Reason.CALL_FAILED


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


@dataclass(frozen=True, slots=True, kw_only=True)
class Sliced:
    task: str
    by: str
    #: By model and case. All models have the same cases.
    answers: Mapping[str, Mapping[str, Figures]]
    models: Mapping[str, ModelFigures]
    #: The attribute of each case; and of each recent call, with its cost.
    values: dict[str, Scalar | None]
    traffic: list[tuple[Scalar | None, int | None]]

    @classmethod
    def of(
        cls,
        connection: Connection,
        task: str,
        scope: Scope,
        borrowed: frozenset[str],
        by: str,
        answers: Mapping[str, Mapping[str, Figures]],
        models: Mapping[str, ModelFigures],
    ) -> Self:
        values: dict[str, Scalar | None] = {}
        known = {PROMPT_LENGTH, TURNS}
        for chunk in chunks(next(iter(answers.values()))):
            for case in open_calls.load(connection, chunk, borrowed).values():
                values[case.id] = facet(case.call, by)
                known.update(case.call.attributes)
        if by not in known:
            raise SpangateError(f'--by: no case has the attribute "{by}". {suggest(by, known)}')
        start = calls.before_last(connection, scope, _RECENT_CALLS)
        traffic = [
            (facet(each.filed.call, by), each.filed.cost)
            for each in calls.page(connection, scope, start, _RECENT_CALLS)
            if each.filed.partition is not Partition.DECISION
            and each.filed.call.reason not in _NO_ANSWER_BILLED
        ]
        return cls(task=task, by=by, answers=answers, models=models, values=values, traffic=traffic)

    def slices(self, incumbent: str | None) -> list[Slice]:
        priced = [cost for _, cost in self.traffic if cost is not None]
        bill = sum(priced) if mostly_priced(len(priced), len(self.traffic)) else 0
        found = []
        for name, stated in _conditions(self.by, [*self.values.values()]).items():
            ids, costs = self._inside(stated)
            if not ids:
                continue
            own = {model: [self.answers[model][case] for case in ids] for model in self.models}
            known = [cost for cost in costs if cost is not None]
            found.append(
                Slice(
                    name=name,
                    where={self.by: stated} if stated else None,
                    cases=len(ids),
                    share_of_calls=len(costs) / len(self.traffic) if self.traffic else None,
                    share_of_bill=sum(known) / bill
                    if bill and mostly_priced(len(known), len(costs))
                    else None,
                    models={
                        model: _in_slice(
                            own[model], None if model == incumbent else own.get(incumbent or ""), e
                        )
                        for model, e in self.models.items()
                    },
                )
            )
        return found

    def proposal(
        self,
        settings: Compare,
        incumbent: str | None,
        ceiling: str | None,
        best: Mapping[str, Figures],
        calls_a_month: float | None,
        whole: Proposal,
    ) -> Proposal | None:
        """Return the greatest saving on the slices in which the objective would pick a model.

        ``best`` has the ceiling's answers. ``None`` if ``whole`` saves as much.
        """
        if incumbent is None or incumbent not in self.models or not self.traffic:
            return None

        def on(model: str, stated: JsonObject, rule: Compare) -> tuple[float, Proposal]:
            ids, costs = self._inside(stated)
            share, paired, pair = len(costs) / len(self.traffic), best.keys() & ids, {}
            for name in (model, incumbent) if ids else ():
                own, regret = self.answers[name], None
                if paired and rule.max_regret is not None:
                    both = ([each[case] for case in sorted(paired)] for each in (best, own))
                    regret = Regret(len(paired), 0, 0, 0) if name == ceiling else Regret.of(*both)
                standing = ModelFigures.of(
                    [own[case] for case in ids],
                    calls_a_month and calls_a_month * share,
                    priced=self.models[name].cost_per_call_usd is not None,
                )
                pair[name] = replace(standing, regret=regret)
            return share, propose(self.task, rule, pair, incumbent, len(ids), {self.by: stated})

        parts = [each for each in _conditions(self.by, [*self.values.values()]).values() if each]
        # The bound is on what the gate covers. One slice alone may have too few cases to meet it.
        loose = settings
        if settings.max_regret is not None:
            dearest = self.models[incumbent].cost_per_call_usd
            loose = settings.model_copy(
                update={"max_regret": None, "max_cost_per_call_usd": dearest}
            )
        most, found = max(whole.saving_per_call_usd or 0, 0), None
        for model in self.models:
            if model in (incumbent, whole.model):
                continue
            for stated in _joined(parts, [bool(on(model, each, loose)[1].model) for each in parts]):
                share, proposal = on(model, stated, settings)
                if (saving := share * (proposal.saving_per_call_usd or 0)) > most:
                    reason = f"On {share:.0%} of the calls, {proposal.reason}"
                    most, found = saving, replace(proposal, reason=reason)
        return found

    def _inside(self, stated: JsonObject | None) -> tuple[list[str], list[int | None]]:
        """Return the cases that a gate with this condition would take, and its calls' costs."""
        holds = Condition.model_validate(stated).holds if stated else lambda value: value is None
        ids = [case for case, value in self.values.items() if holds(value)]
        return ids, [cost for value, cost in self.traffic if holds(value)]


def _joined(parts: list[JsonObject], chosen: list[bool]) -> list[JsonObject]:
    """Return conditions for the chosen slices: one for values, and one for each run of ranges."""
    if all(chosen) or not any(chosen):
        return []
    marked = list(zip(parts, chosen, strict=True))
    if "in" in parts[0]:
        others = "not" in parts[-1] and chosen[-1]
        named = [value for part, on in marked if on != others for value in part.get("in", ())]
        return [{"not" if others else "in": named}]
    runs = [[p for p, _ in run] for on, run in itertools.groupby(marked, lambda e: e[1]) if on]
    ends = ({"min": run[0].get("min"), "max": run[-1].get("max")} for run in runs)
    return [{key: end for key, end in each.items() if end is not None} for each in ends]


def _in_slice(
    answers: list[Figures], incumbents: list[Figures] | None, whole: ModelFigures
) -> InSlice:
    standing = ModelFigures.of(answers, None, priced=whole.cost_per_call_usd is not None)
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
    numbers = [float(v) for v in given if type(v) in (int, float)]
    found: dict[str, JsonObject | None]
    if given and len(numbers) == len(given) and (len(counts) > _MOST_VALUES or by == PROMPT_LENGTH):
        found = _ranges(numbers)
    else:
        common = [name for name, _ in counts.most_common(_MOST_VALUES)]
        if len(numbers) == len(given):
            common.sort(key=float)
        found = {name: {"in": [name]} for name in common}
        if len(counts) > len(common):
            # As in a gate, this takes in the calls without the attribute.
            return found | {"(other)": {"not": common}}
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
