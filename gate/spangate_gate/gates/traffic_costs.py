"""What the application's recorded calls cost, then and at today's prices."""

from collections.abc import Mapping

from spangate_core.clock import DAY
from spangate_core.config import Config
from spangate_core.prices import Price, Prices, catalogue
from spangate_core.prices.catalogue import ModelFacts
from spangate_core.records.calls import Reason
from spangate_core.store.cases.billing import CallKind, Pricing, Sums

#: Of calls with these, the token counts are known.
COUNTED = Pricing.PRICED, Pricing.NO_PRICE


class TrafficCosts:
    """Amounts are nano-dollars, and ``None`` is unknown."""

    def __init__(
        self, config: Config, now: float, foreign: Mapping[str, str] | None = None
    ) -> None:
        """``foreign`` has the model ids behind names that the config no longer has, or means."""
        self._config = config
        self._foreign = foreign or {}
        self._prices = Prices(config)
        # One moment stands for the day, or a figure would swing with a price by time of day.
        self._today = now // DAY * DAY + DAY / 2

    def served(self, kind: CallKind) -> Price | None:
        """Return today's price of the model that served these calls."""
        chat = kind.reason != Reason.NOT_CHAT
        return self._prices.of_served(kind.names, kind.provider, kind.tier, self._today, chat=chat)

    def configured(self, model: str, tier: str = "") -> Price | None:
        if model in self._foreign:
            return self._prices.of_served([self._foreign[model]], None, tier, self._today)
        return self._prices.in_production(model, tier, self._today)

    def is_routed(self, model: str) -> bool:
        return self._config.providers[self._config.models[model].provider].api == "openrouter"

    def today(self, kind: CallKind, sums: Sums) -> int | None:
        if kind.pricing in COUNTED and (price := self.served(kind)):
            return price.cost(sums.usage, sums.calls)
        return _as_recorded(kind, sums)

    def recorded(self, kind: CallKind, sums: Sums) -> int | None:
        """A price that was missing at the time and is known now applies too."""
        unpriced = kind.pricing == Pricing.NO_PRICE
        return self.today(kind, sums) if unpriced else _as_recorded(kind, sums)

    def lacks_cost(self, kind: CallKind, sums: Sums) -> bool:
        """A call that failed is not billed, so nothing is missing where it has no tokens."""
        return kind.reason != Reason.CALL_FAILED and self.recorded(kind, sums) is None


def _as_recorded(kind: CallKind, sums: Sums) -> int | None:
    return sums.cost if sums.cost or kind.pricing == Pricing.PRICED else None


def retiring_model(kind: CallKind) -> ModelFacts | None:
    facts = catalogue.facts_of(kind.names, catalogue.host_named(kind.provider))
    return facts if facts and facts.retires else None


def end_of(kind: CallKind) -> str | None:
    """Say when the model that served these calls retires, if that is announced."""
    facts = retiring_model(kind)
    return f"{kind.model} retires on {facts.retires}" if facts else None
