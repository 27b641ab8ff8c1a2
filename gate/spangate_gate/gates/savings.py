"""What moving traffic to another model would take off the provider's invoice.

A replay is no guide to that: it misses the prompt cache that production hits. So both sides are
priced from production's own token counts, and the replays only say how the lengths differ.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from spangate_core.prices import Price
from spangate_core.records.calls import Usage
from spangate_core.records.money import to_usd
from spangate_core.store.cases.billing import CallKind, Lines, Pricing, Sums, Volume
from spangate_gate.gates.traffic_costs import COUNTED, TrafficCosts


@dataclass(frozen=True, slots=True, kw_only=True)
class Saving:
    """Its fields are the keys of ``saving_basis`` in a gate's status."""

    calls_a_month: float
    days_observed: float
    #: A call's cost on the current model, and on the candidate.
    before_usd: float
    after_usd: float
    cached_share: float
    #: A call's cost on the candidate, should it never hit its provider's cache.
    after_uncached_usd: float

    @property
    def monthly_usd(self) -> float:
        return (self.before_usd - self.after_usd) * self.calls_a_month


@dataclass(frozen=True, slots=True)
class Lengths:
    """The candidate's token counts, as multiples of those that it replaces."""

    input: float = 1
    output: float = 1

    @classmethod
    def between(cls, ours: Usage | None, theirs: Usage | None) -> Self:
        if not (ours and theirs):
            return cls()
        counts = (
            (ours.input_tokens, theirs.input_tokens),
            (ours.output_tokens, theirs.output_tokens),
        )
        return cls(*(own / other if own and other else 1 for own, other in counts))

    def inverse(self) -> Self:
        return type(self)(1 / self.input, 1 / self.output)

    def applied_to(self, sums: Sums) -> Sums:
        given, cached, written = (
            round(n * self.input) for n in (sums.input, sums.cached, sums.written)
        )
        return Sums(sums.calls, given, cached, written, round(sums.output * self.output))


@dataclass(frozen=True, slots=True, kw_only=True)
class Switch:
    """From whatever serves the calls to a configured model."""

    costs: TrafficCosts
    candidate: str
    #: Against production's calls, and against the model that it replaces.
    lengths: Lengths = Lengths()
    lengths_to_former: Lengths = Lengths()
    is_candidate: Callable[[CallKind], bool] = lambda _: False
    #: The price that calls are compared with. By default, that of the model that served them.
    former: Callable[[CallKind], Price | None] | None = None

    def saving(
        self, volume: Volume, share: float = 1, typical: Sums | None = None
    ) -> Saving | None:
        """Project a month of the calls that can be replayed, or of a ``share`` of them.

        ``typical`` has the tokens of a sample, to go by in place of the volume's own.
        """
        covered = {kind: sums for kind, sums in volume.lines.items() if not kind.reason}
        known = {kind: sums for kind, sums in covered.items() if kind.pricing in COUNTED}
        if typical and covered:
            busiest = max(known or covered, key=lambda kind: covered[kind].calls)
            known = {busiest._replace(pricing=Pricing.NO_PRICE): typical}
        if not (amounts := self._amounts(known)):
            return None
        before, after, uncached = amounts
        total = Sums.total(known.values())
        return Saving(
            calls_a_month=covered_calls(volume.lines) * share * volume.to_a_month,
            days_observed=volume.days,
            before_usd=to_usd(before / total.calls),
            after_usd=to_usd(after / total.calls),
            cached_share=total.cached / (total.input or 1),
            after_uncached_usd=to_usd(uncached / total.calls),
        )

    def realised(self, lines: Lines) -> float | None:
        """Return the dollars that the candidate's own calls among ``lines`` have saved."""
        served = {k: sums for k, sums in lines.items() if k.answered and self.is_candidate(k)}
        known = {kind: sums for kind, sums in served.items() if kind.pricing in COUNTED}
        if not (amounts := self._amounts(known)):
            return None if served else 0.0
        calls, counted = (Sums.total(each.values()).calls for each in (served, known))
        return to_usd((amounts[0] - amounts[1]) * calls / counted)

    def _amounts(self, lines: Lines) -> tuple[int, int, int] | None:
        """Return the cost before, after, and after without a cache; ``None`` if one is unknown."""
        before = after = uncached = 0
        for kind, sums in lines.items():
            new = self.costs.configured(self.candidate, kind.tier)
            old = (self.former or self.costs.served)(kind)
            if self.is_candidate(kind):
                ours, theirs = sums, self.lengths_to_former.inverse().applied_to(sums)
            else:
                ours, theirs = self.lengths.applied_to(sums), sums
            if new is None or old is None:
                return None
            before += _cost(old, theirs)
            after += _cost(new, ours)
            uncached += _cost(new, ours._replace(cached=0, written=0))
        return (before, after, uncached) if Sums.total(lines.values()).calls > 0 else None


def covered_calls(lines: Lines) -> float:
    """Return the calls that can be replayed. Those that were carried over are like the rest."""
    carried = sum(sums.calls for kind, sums in lines.items() if kind.pricing == Pricing.CARRIED)
    whole = sum(sums.calls for kind, sums in lines.items() if not kind.reason) - carried
    answered = sum(sums.calls for kind, sums in lines.items() if kind.answered) - carried
    return whole + carried * (whole / answered if answered else 1)


def as_invoiced(
    costs: TrafficCosts, model: str, tier: str, replays: Sequence[Usage], paid: int, recorded: Usage
) -> int:
    """Return what replays would have cost on production's tier and with its cached share.

    OpenRouter reports what it billed, and a price there is only the most allowed. So what was
    ``paid`` stands, less what the cache would take off it.
    """
    price = costs.configured(model, tier)
    listed = [price.cost(each) for each in replays] if price else []
    if price is None or not listed or None in listed:
        return paid
    cost = sum(price.cost(_as_cached(each, recorded)) or 0 for each in replays)
    if not costs.is_routed(model):
        return cost
    return round(paid * cost / plain) if (plain := sum(filter(None, listed))) else paid


def _as_cached(replayed: Usage, recorded: Usage) -> Usage:
    scale = (replayed.input_tokens or 0) / (recorded.input_tokens or float("inf"))
    return replace(
        replayed,
        cached_input_tokens=round((recorded.cached_input_tokens or 0) * scale),
        cache_write_tokens=round((recorded.cache_write_tokens or 0) * scale),
    )


def _cost(price: Price, sums: Sums) -> int:
    return price.cost(sums.usage, sums.calls) or 0
