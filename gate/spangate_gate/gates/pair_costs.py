"""What a gate's calls are likely to cost, going by its pairs or its task's recent calls."""

from statistics import fmean

import orjson

from spangate_core.config import RECORDED
from spangate_core.config.settings import Settings
from spangate_core.prices import Prices
from spangate_core.records.calls import Usage
from spangate_core.records.cases import is_trusted
from spangate_core.records.verdicts import Scores
from spangate_core.store.reports.survey import Glimpse
from spangate_gate.gates.basis import basis_for
from spangate_gate.gates.coverage import usable_of
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.gate_money import is_judged_when_watched
from spangate_gate.grade.judge import prompt
from spangate_gate.replay.plan import Planner
from spangate_gate.replay.recording import is_replayed


class PairCost:
    def __init__(
        self,
        settings: Settings,
        declaration: Declaration,
        recent: list[Glimpse],
        scores: list[Scores],
        now: float,
    ) -> None:
        config, self._gate, self._task = settings.config, declaration.gate, declaration.task
        self._declaration, self._scores = declaration, scores
        self._whole = [each for each in recent if not each.call.reason]
        self._typical = [each.case for each in recent if each.case]
        self._basis = basis_for(declaration, self._typical)
        self.planner = Planner(config, settings.environment, lambda: now)
        prices = Prices(config)
        self.prices = {model: prices.of_model(model, now) for model in declaration.called}
        self.endpoints = {model: self.planner.endpoint(model) for model in declaration.called}

    @property
    def _is_judged(self) -> bool:
        return self._basis.decided_by == "judge" or self._basis.scale > 1

    def of_a_pair(self, *, watched: bool = False) -> float | None:
        judged = is_judged_when_watched(self._basis) if watched else self._is_judged
        gate, judge = self._gate, self._declaration.judge if judged else None
        candidate = self._of_a_call(gate.candidate)
        reference = 0.0 if gate.reference == RECORDED else self._of_a_call(gate.reference)
        judging = self._by_tokens(judge, judging=True) if judge else 0.0
        if candidate is None or reference is None or judging is None:
            return None
        ends = sum(is_replayed(self._task, each.tool) for each in self._typical)
        turns = len(self._typical) / ends if ends else 1
        return turns * (candidate + reference * self._reference_calls()) + 2 * judging

    def worst_of_a_pair(self) -> float:
        """Every call runs to its output limit, and every trajectory to its last turn."""
        gate, task = self._gate, self._task
        size = round(fmean([each.request_bytes for each in self._whole] or [0]))
        calls = self._worst(gate.candidate, size)
        calls += round(self._worst(gate.reference, size) * self._reference_calls())
        judging = (
            self._worst(task.judge.model, size, judging=True)
            if task.judge and self._is_judged
            else 0
        )
        return calls * (task.max_turns if task.replay == "trajectory" else 1) + 2 * judging

    def reservation(self) -> int:
        """Return the worst case of a call of median size, on the dearer model."""
        sizes = sorted(each.request_bytes for each in self._whole) or [0]
        return max(self._worst(model, sizes[len(sizes) // 2]) for model in self._declaration.models)

    def _reference_calls(self) -> float:
        """Where the candidate served the call, the reference also gives the expected answer."""
        twice = [
            self._declaration.may_be_candidate(each.served_by) and not is_trusted(each.provenance)
            for each in usable_of(self._typical, self._declaration)[0]
        ]
        return 1 + fmean(twice or [0]) * self._basis.compares

    def _of_a_call(self, model: str) -> float | None:
        """What the gate's own pairs cost; before any, the recorded tokens at this model's price."""
        ours = model == self._gate.candidate
        sides = ((each.candidate if ours else each.reference, each.calls) for each in self._scores)
        costs = [side.cost / calls for side, calls in sides if side.cost is not None]
        return fmean(costs) if costs else self._by_tokens(model)

    def _by_tokens(self, model: str, *, judging: bool = False) -> float | None:
        if (price := self.prices.get(model)) is None:
            return None
        if not price.worst_case(1, 1):
            return 0
        # Replays are too far apart to count on the provider's prompt cache.
        usages = [
            prompt.likely_usage(u.input_tokens + u.output_tokens)
            if judging
            else Usage(u.input_tokens, output_tokens=u.output_tokens)
            for u in (each.call.usage for each in self._whole)
            if u.input_tokens is not None and u.output_tokens is not None
        ]
        return fmean(price.cost(usage) or 0 for usage in usages) if usages else None

    def _worst(self, model: str, request_bytes: int, *, judging: bool = False) -> int:
        if not (self._whole and self.prices.get(model)):
            return 0
        # A glimpse has the recorded parameters, and no content.
        request = self._whole[-1].call.request
        # The plan has the envelope and the parameters already.
        content = max(request_bytes - len(orjson.dumps(request)), 0)
        if judging and self._task.judge:
            request = prompt.request_for(prompt.Exhibit({}), self._task.judge)
        plan = self.planner.plan(model, request)
        return plan.price.worst_case(plan.most_input + content, plan.prepared.output_limit)
