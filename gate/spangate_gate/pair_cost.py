"""What a gate's calls are likely to cost, going by its pairs or its task's recent calls."""

from statistics import fmean

from spangate_core.calls import Usage
from spangate_core.config import RECORDED
from spangate_core.diagnose import forecast
from spangate_core.money import to_usd
from spangate_core.prices import Prices
from spangate_core.settings import Settings
from spangate_core.store.survey import Glimpse
from spangate_core.verdicts import QualityMetric, Scores
from spangate_gate.declaration import Declaration
from spangate_gate.draw import is_trusted, usable_of
from spangate_gate.providers.endpoint import Endpoint
from spangate_gate.replay.replayer import TEMPLATE_TOKENS


class PairCost:
    def __init__(
        self,
        settings: Settings,
        declaration: Declaration,
        recent: list[Glimpse],
        scores: list[Scores],
        now: float,
    ) -> None:
        config, self._gate = settings.config, declaration.gate
        self._config, self._declaration, self._scores = config, declaration, scores
        self._whole = [each for each in recent if not each.call.reason]
        self._typical = [each.case for each in recent if each.case]
        prices = Prices(config)
        self.prices = {model: prices.of_model(model, now) for model in declaration.models}
        providers = {model: config.models[model].provider for model in declaration.models}
        self.endpoints = {
            model: Endpoint(name, config.providers[name], settings.environment)
            for model, name in providers.items()
        }

    def of_a_pair(self) -> float | None:
        gate, declaration = self._gate, self._declaration
        candidate = self._of_a_call(gate.candidate)
        reference = 0.0 if gate.reference == RECORDED else self._of_a_call(gate.reference)
        if candidate is None or reference is None:
            return None
        # Where the candidate served the call, the reference is asked for the expected answer too.
        twice = [
            declaration.metric is QualityMetric.VALUE
            and declaration.may_be_candidate(each.served_by)
            and not is_trusted(each.provenance)
            for each in usable_of(self._typical, declaration)[0]
        ]
        return candidate + reference * (1 + fmean(twice or [0]))

    def _of_a_call(self, model: str) -> float | None:
        """What the gate's own pairs cost; before any, the recorded tokens at this model's price."""
        ours = model == self._gate.candidate
        sides = (each.candidate if ours else each.reference for each in self._scores)
        costs = [side.cost for side in sides if side.cost is not None]
        if not costs and (price := self.prices.get(model)):
            if not price.worst_case(1, 1):
                return 0
            # Replays are too far apart to count on the provider's prompt cache.
            usages = (each.call.usage for each in self._whole)
            plain = (Usage(u.input_tokens, output_tokens=u.output_tokens) for u in usages)
            costs = [cost for usage in plain if (cost := price.cost(usage)) is not None]
        return fmean(costs) if costs else None

    def monthly_saving(self, calls_a_day: float) -> float | None:
        candidate = self._of_a_call(self._gate.candidate)
        reference = self._of_a_call(self._gate.reference)
        if candidate is None or reference is None or not calls_a_day:
            return None
        return to_usd(reference - candidate) * calls_a_day * forecast.DAYS_A_MONTH

    def reservation(self) -> int:
        """Return the worst case of a call of median size, on the dearer model."""
        if not self._whole:
            return 0
        median = sorted(self._whole, key=lambda each: each.request_bytes)[len(self._whole) // 2]
        amounts = [0]
        for model, price in self.prices.items():
            endpoint, settings = self.endpoints[model], self._config.models[model]
            limit = endpoint.prepare(median.call.request, settings)
            if price:
                most_input = median.request_bytes + TEMPLATE_TOKENS
                amounts.append(price.worst_case(most_input, limit.output_limit))
        return max(amounts)
