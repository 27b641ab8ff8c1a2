"""Which price applies: the config's own figures first, then the price list."""

import functools
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal

from genai_prices.types import ModelPrice

from spangate_core.clock import DAY, HOUR
from spangate_core.config import Config, Model, Provider
from spangate_core.config.models import StatedPrice
from spangate_core.prices import price_list
from spangate_core.prices.price_list import PriceList, in_force, tiers_of
from spangate_core.prices.rates import Price, Rates
from spangate_core.records.calls import HOUR_CACHE, Call, Usage, model_family, service_tier

_LONGEST_NAME = 512
# Prices that follow the time of day change on the hour or the half hour.
_PERIOD = HOUR // 2
# These search by themselves, for a fee that the table leaves out or that has no bound.
_SEARCHING = re.compile(r"search-(preview|api)|deep-research")
_SELLER_BY_API = {
    "azure": "azure",
    "openrouter": "openrouter",
    "gemini": "google",
    "vertex": "google",
    "bedrock": "aws",
}
# Such as us.anthropic.claude-haiku-4-5-20251001-v1:0.
_BEDROCK_ID = re.compile(r"[a-z-]+\.[a-z]")

# OpenRouter has been seen to refuse a ceiling that equals the host's price.
_HEADROOM = Decimal("1.01")
# Its ceiling covers neither the fee for using one's own key nor the premium on cache writes.
_OWN_KEY_FEE, _WRITE_PREMIUM = Decimal("1.05"), Decimal("1.25")


class Prices:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._list = price_list.in_use(config)
        self._stated = {
            (model_family(name), tier): Price.stated(model.price)
            # A model's own id wins over another's deployment of that name.
            for key in ("deployment", "model")
            for model in config.models.values()
            for tier in [service_tier(model.params.get("service_tier"))]
            if model.price and (name := getattr(model, key))
        }
        self._latest: dict[str, tuple[int, Price | None]] = {}

    def of_model(self, name: str, now: float) -> Price | None:
        """Return the price of replaying on a configured model."""
        period, latest = int(now // _PERIOD), self._latest.get(name)
        if latest is None or latest[0] != period:
            latest = self._latest[name] = period, self._replayed(name, period)
        return latest[1]

    def in_production(self, name: str, tier: str, now: float) -> Price | None:
        """Return what a configured model would cost the application, on its tier if it has that."""
        model = self._config.models[name]
        if tier and not model.price:
            seller = self._seller(self._config.providers[model.provider])
            if price := _recorded(self._list, model.model, seller, tier, int(now // _PERIOD)):
                return price
        return self.of_model(name, now)

    def of_served(
        self,
        names: Iterable[str | None],
        seller: str | None,
        tier: str,
        moment: float,
        *,
        chat: bool = True,
    ) -> Price | None:
        """Return the price of the first of a model's names in telemetry that has one."""
        # What is looked up is remembered, and telemetry must not fill the memory.
        known = [name for name in names if name and len(name) <= _LONGEST_NAME]
        seller = seller if seller and len(seller) <= _LONGEST_NAME else None
        service = tier.removesuffix(HOUR_CACHE)
        for family in map(model_family, known) if self._stated else ():
            if price := self._stated.get((family, service)) or self._stated.get((family, "")):
                return price
        for name in known:
            if price := _recorded(self._list, name, seller, tier, int(moment // _PERIOD), chat):
                return price
        return None

    def cost_of(self, call: Call) -> int | None:
        """Return what a recorded call cost the application, if that can be known."""
        usage, chat = call.usage, call.operation != "embeddings"
        if not chat:
            usage = Usage(input_tokens=usage.input_tokens, output_tokens=0)
        names = call.response_model, call.model
        price = self.of_served(names, call.provider, call.tier, call.started_at, chat=chat)
        return price.cost(usage) if price else None

    def _replayed(self, name: str, period: int) -> Price | None:
        model = self._config.models[name]
        provider = self._config.providers[model.provider]
        if model.price:
            price: Price | None = Price.stated(model.price)
        else:
            price = _listed(self._list, model.model, self._seller(provider), period)
        if price and provider.api == "openrouter" and (most := ceiling(model)):
            most = most._replace(cache_write=max(most.cache_write, most.input * _WRITE_PREMIUM))
            return Price(price.tiers, (_scaled(most, _OWN_KEY_FEE),))
        return price

    def _seller(self, provider: Provider) -> str | None:
        # An unknown address is taken for a proxy, which keeps the maker's names and prices.
        # A known one that does not list the model may well charge more than the maker does.
        return _SELLER_BY_API.get(provider.api) or self._list.seller_at(provider.base_url)


def ceiling(model: Model) -> Rates | None:
    """Return the dearest rates that OpenRouter may choose a host at.

    They are sent with each request, and so are part of its address in the cache: they must not
    move with the clock, with the length of the prompt or with a fetched price list.
    """
    return _ceiling(model.model, model.price)


@functools.lru_cache(maxsize=256)
def _ceiling(name: str, stated: StatedPrice | None) -> Rates | None:
    tiers: list[Rates] = []
    if stated:
        tiers += Price.stated(stated).tiers
    elif entry := price_list.installed().entry(name, "openrouter"):
        listed = entry.prices
        for each in [listed] if isinstance(listed, ModelPrice) else [e.prices for e in listed]:
            tiers += tiers_of(each)
    return _scaled(_dearest(tiers), _HEADROOM) if tiers else None


def _listed(listing: PriceList, name: str, seller: str | None, period: int) -> Price | None:
    if seller == "openrouter":
        # A model that only a fetched list has would be sent without a ceiling.
        entry = price_list.installed().entry(name, seller) and listing.entry(name, seller)
    else:
        places = [(name, seller), (name.rpartition("/")[2], seller)] if seller else _places(name)
        entry = next(filter(None, (listing.entry(*place) for place in places)), None)
    if entry is None or _SEARCHING.search(name.lower()):
        return None
    start = period * _PERIOD
    tiers = tiers_of(in_force(entry, start))
    # Zero switches the cap off, so it has to be stated.
    if not tiers or not all(tier.input and tier.output for tier in tiers):
        return None
    # A call may be billed after the price has changed, however long it waited for its turn.
    coming = (in_force(entry, moment) for moment in range(start, start + DAY + 1, _PERIOD))
    return Price(tiers, tuple(dict.fromkeys(tier for each in coming for tier in tiers_of(each))))


@functools.lru_cache(maxsize=1024)
def _recorded(
    listing: PriceList, name: str, seller: str | None, tier: str, period: int, chat: bool = True
) -> Price | None:
    for place in _places(name, seller):
        if entry := listing.entry(*place):
            listed = in_force(entry, period * _PERIOD, tier.removesuffix(HOUR_CACHE))
            # A missing rate would make those tokens look free.
            if (
                listed
                and (tiers := tiers_of(listed, hour_cache=tier.endswith(HOUR_CACHE)))
                and (listed.output_mtok is not None or not chat)
            ):
                return Price(tiers, tiers)
    return None


def _places(name: str, seller: str | None = None) -> Iterator[tuple[str, str | None]]:
    """Yield a model's id at its host, then at its maker, since proxies keep the maker's names.

    A prefix, as in ``azure/gpt-4o`` or ``models/gemini-3.5-flash``, may name the host.
    """
    (prefix, _, rest), bare = name.partition("/"), name.rpartition("/")[2]
    if seller:
        yield name, seller
    if rest:
        yield rest, prefix
        yield bare, seller
    if _BEDROCK_ID.match(bare):
        yield bare, "aws"
    yield name, None
    yield bare, None


def _dearest(tiers: Iterable[Rates]) -> Rates:
    return Rates._make(map(max, zip(*tiers, strict=True)))._replace(above=-1)


def _scaled(rates: Rates, factor: Decimal) -> Rates:
    return Rates._make([*(rate * factor for rate in rates[:-1]), rates.above])
