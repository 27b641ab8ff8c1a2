"""What tokens cost: the config's own figures first, then the table bundled with genai-prices."""

import contextlib
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple, Self

from genai_prices.data_snapshot import DataSnapshot, get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

from spangate_core.clock import DAY, HOUR
from spangate_core.config import Config, Model, Provider
from spangate_core.config.models import StatedPrice
from spangate_core.records.calls import Call, Usage, model_family
from spangate_core.records.money import cost_in_nanos

_MILLION = 10**6
_LONGEST_NAME = 512
# Prices that follow the time of day change on the hour or the half hour.
_PERIOD = HOUR // 2
# These search by themselves, for a fee that the table leaves out or that has no bound.
_SEARCHING = re.compile(r"search-(preview|api)|deep-research")

# OpenRouter has been seen to refuse a ceiling that equals the host's price.
_HEADROOM = Decimal("1.01")
# Its ceiling covers neither the fee for using one's own key nor the premium on cache writes.
_OWN_KEY_FEE, _WRITE_PREMIUM = Decimal("1.05"), Decimal("1.25")


class Rates(NamedTuple):
    """USD per million tokens, and for the request itself."""

    input: Decimal
    cached_input: Decimal
    cache_write: Decimal
    output: Decimal
    request: Decimal
    #: They apply to the whole of a call that has more input tokens than this.
    above: int = -1


@dataclass(frozen=True, slots=True)
class Price:
    """Does its own sums: genai-prices checks a model's rates anew for every call it prices."""

    #: The rates in force, lowest tier first.
    tiers: tuple[Rates, ...]
    #: All the rates at which a call that starts now could be billed.
    possible: tuple[Rates, ...]

    @classmethod
    def stated(cls, price: StatedPrice) -> Self:
        read = price.input if price.cached_input is None else price.cached_input
        write = price.input if price.cache_write is None else price.cache_write
        tiers = (Rates(price.input, read, write, price.output, price.request),)
        return cls(tiers, tiers)

    def cost(self, usage: Usage) -> int | None:
        """Return nano-dollars, or ``None`` when the usage is unknown."""
        given = usage.input_tokens
        if given is None or usage.output_tokens is None:
            return None
        rates = next(tier for tier in reversed(self.tiers) if given > tier.above)
        read = min(usage.cached_input_tokens or 0, given)
        written = min(usage.cache_write_tokens or 0, given - read)
        tokens = (
            (given - read - written) * rates.input
            + read * rates.cached_input
            + written * rates.cache_write
            + usage.output_tokens * rates.output
        )
        return cost_in_nanos(tokens / _MILLION + rates.request)

    def worst_case(self, input_tokens: int, output_tokens: int) -> int:
        """Return a cost that no call of up to these counts exceeds."""
        return cost_in_nanos(
            max(
                (input_tokens * max(fresh, read, write) + output_tokens * output) / _MILLION + fee
                for fresh, read, write, output, fee, above in self.possible
                if input_tokens > above
            )
        )


class Prices:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._stated = {
            model_family(model.model): Price.stated(model.price)
            for model in config.models.values()
            if model.price
        }
        self._latest: dict[str, tuple[int, Price | None]] = {}

    def of_model(self, name: str, now: float) -> Price | None:
        """Return the price of replaying on a configured model."""
        period, latest = int(now // _PERIOD), self._latest.get(name)
        if latest is None or latest[0] != period:
            model = self._config.models[name]
            price = _replayed(model, self._config.providers[model.provider], period)
            latest = self._latest[name] = period, price
        return latest[1]

    def cost_of(self, call: Call) -> int | None:
        """Return what a recorded call cost the application, if that can be known."""
        usage, chat = call.usage, call.operation != "embeddings"
        if not chat:
            usage = Usage(input_tokens=usage.input_tokens, output_tokens=0)
        names = [name for name in (call.response_model, call.model) if name]
        for name in names:
            if price := self._stated.get(model_family(name)):
                return price.cost(usage)
        # What is looked up is remembered, and telemetry must not fill the memory.
        seller = call.provider if len(call.provider or "") <= _LONGEST_NAME else None
        for name in (name for name in names if len(name) <= _LONGEST_NAME):
            if price := _recorded(name, seller, int(call.started_at // _PERIOD), chat=chat):
                return price.cost(usage)
        return None


def ceiling(model: Model) -> Rates | None:
    """Return the dearest rates that OpenRouter may choose a host at.

    They are sent with each request, and so are part of its address in the cache: they must not
    move with the clock or with the length of the prompt.
    """
    return _ceiling(model.model, model.price)


@functools.lru_cache(maxsize=256)
def _ceiling(name: str, stated: StatedPrice | None) -> Rates | None:
    tiers: list[Rates] = []
    if stated:
        tiers += Price.stated(stated).tiers
    elif entry := _entry(name, "openrouter"):
        listed = entry.prices
        for each in [listed] if isinstance(listed, ModelPrice) else [e.prices for e in listed]:
            tiers += _tiers(each)
    return _scaled(_dearest(tiers), _HEADROOM) if tiers else None


def _replayed(model: Model, provider: Provider, period: int) -> Price | None:
    price = Price.stated(model.price) if model.price else _listed(model.model, provider, period)
    if price and provider.api == "openrouter" and (most := ceiling(model)):
        most = most._replace(cache_write=max(most.cache_write, most.input * _WRITE_PREMIUM))
        return Price(price.tiers, (_scaled(most, _OWN_KEY_FEE),))
    return price


def _listed(name: str, provider: Provider, period: int) -> Price | None:
    seller: str | None = None
    if provider.api in ("azure", "openrouter"):
        seller = provider.api
    else:
        # An unknown address is taken for a proxy, which keeps the maker's names and prices.
        # A known one that does not list the model may well charge more than the maker does.
        with contextlib.suppress(LookupError):
            seller = get_snapshot().find_provider(None, None, provider.base_url).id
    entry = _entry(name, seller)
    if entry is None or _SEARCHING.search(name.lower()):
        return None
    start = period * _PERIOD
    tiers = _tiers(_in_force(entry, start))
    # Zero switches the cap off, so it has to be stated.
    if not tiers or not all(tier.input and tier.output for tier in tiers):
        return None
    # A call may be billed after the price has changed, however long it waited for its turn.
    coming = (_in_force(entry, moment) for moment in range(start, start + DAY + 1, _PERIOD))
    return Price(tiers, tuple(dict.fromkeys(tier for each in coming for tier in _tiers(each))))


@functools.lru_cache(maxsize=1024)
def _recorded(name: str, seller: str | None, period: int, *, chat: bool) -> Price | None:
    """Look a model up at its host, then at its maker, since proxies keep the maker's names."""
    for where in (seller, None):
        if entry := _entry(name, where):
            listed = _in_force(entry, period * _PERIOD)
            # A missing rate would make those tokens look free.
            if (tiers := _tiers(listed)) and (listed.output_mtok is not None or not chat):
                return Price(tiers, tiers)
    return None


@functools.lru_cache(maxsize=1024)
def _entry(name: str, seller: str | None) -> ModelInfo | None:
    # A new one, since a snapshot remembers every name that it was ever asked for.
    table = DataSnapshot(get_snapshot().providers, from_auto_update=False)
    try:
        return table.find_provider_model(name, None, seller, None)[1]
    except LookupError:
        return None


def _in_force(entry: ModelInfo, moment: int) -> ModelPrice:
    return entry.get_prices(datetime.fromtimestamp(moment, UTC))


def _tiers(listed: ModelPrice) -> tuple[Rates, ...]:
    if (fresh := listed.input_mtok) is None:
        return ()
    read = fresh if listed.cache_read_mtok is None else listed.cache_read_mtok
    write = fresh if listed.cache_write_mtok is None else listed.cache_write_mtok
    rates = fresh, read, write, listed.output_mtok, listed.requests_kcount
    starts = {tier.start for rate in rates if isinstance(rate, TieredPrices) for tier in rate.tiers}

    def tier(above: int) -> Rates:
        *per_million, per_thousand = (_above(rate, above) for rate in rates)
        return Rates._make([*per_million, per_thousand / 1000, above])

    return tuple(tier(above) for above in (-1, *sorted(starts)))


def _above(rate: Decimal | TieredPrices | None, tokens: int) -> Decimal:
    if isinstance(rate, TieredPrices):
        return next((t.price for t in reversed(rate.tiers) if t.start <= tokens), rate.base)
    return rate or Decimal(0)


def _dearest(tiers: Iterable[Rates]) -> Rates:
    return Rates._make(map(max, zip(*tiers, strict=True)))._replace(above=-1)


def _scaled(rates: Rates, factor: Decimal) -> Rates:
    return Rates._make([*(rate * factor for rate in rates[:-1]), rates.above])
