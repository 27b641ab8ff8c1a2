"""The list of genai-prices: the one that it is installed with, or one that the user fetched."""

import functools
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime, time
from decimal import Decimal
from pathlib import Path

import genai_prices
import orjson
from genai_prices.data_snapshot import DataSnapshot, get_snapshot
from genai_prices.types import (
    ModelInfo,
    ModelPrice,
    Provider,
    StartDateConstraint,
    TieredPrices,
    _providers_from_raw,
)
from genai_prices.units import UnitRegistry

from spangate_core.config import Config
from spangate_core.errors import ConfigError
from spangate_core.prices.rates import Rates


class PriceList:
    def __init__(self, sellers: Sequence[Provider]) -> None:
        self._sellers = list(sellers)
        self.entry = functools.lru_cache(maxsize=1024)(self._entry)

    def __len__(self) -> int:
        return sum(len(seller.models) for seller in self._sellers)

    def seller_at(self, url: str) -> str | None:
        try:
            return self._table().find_provider(None, None, url).id
        except LookupError:
            return None

    def _entry(self, name: str, seller: str | None) -> ModelInfo | None:
        """Without a seller, the model's maker is told from its name."""
        try:
            return self._table().find_provider_model(name, None, seller, None)[1]
        except LookupError:
            return None

    def _table(self) -> DataSnapshot:
        # A new one, since a snapshot remembers every name that it was ever asked for.
        return DataSnapshot(self._sellers, from_auto_update=False)


@functools.cache
def installed() -> PriceList:
    return PriceList(get_snapshot().providers)


def path_of(config: Config) -> Path:
    """The default names the installed version, so that an upgrade's newer list takes over."""
    return config.price_list or config.data_dir / f"prices-{genai_prices.__version__}.json"


def in_use(config: Config) -> PriceList:
    path = path_of(config)
    try:
        return _read(path, path.stat().st_mtime_ns)
    except OSError as error:
        if not config.price_list:
            return installed()
        raise ConfigError(
            f"price_list: {path} cannot be read: {error.strerror}. Run `spangate update-prices`."
        ) from None


def replace_with(config: Config, content: bytes, origin: str) -> PriceList:
    """Check the list, then put it in place whole, so that no process reads half of it."""
    new, path = _parsed(content, origin), path_of(config)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            (draft := Path(folder, path.name)).write_bytes(content)
            draft.replace(path)
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}.") from None
    return new


@functools.lru_cache(maxsize=2)
def _read(path: Path, _modified: int) -> PriceList:
    return _parsed(path.read_bytes(), str(path))


def _parsed(content: bytes, origin: str) -> PriceList:
    try:
        data = orjson.loads(content)
        if isinstance(data, dict):
            found = PriceList(_providers_from_raw(data["providers"], UnitRegistry(data["units"])))
        else:
            found = PriceList(_providers_from_raw(data))
    except (ValueError, LookupError, TypeError, AttributeError):
        found = PriceList([])
    if not len(found):
        raise ConfigError(
            f"{origin} is not a price list that genai-prices {genai_prices.__version__} can read. "
            "Fetch one with `spangate update-prices`."
        )
    return found


def in_force(entry: ModelInfo, moment: int, tier: str = "") -> ModelPrice | None:
    """Return ``None`` for a service tier that has no listed rates."""
    when = datetime.fromtimestamp(moment, UTC)
    if not tier:
        return entry.get_prices(when)
    context = {"processing" if tier == "batch" else "service_tier": tier}
    # A tier is dated from when the list took it up, so an earlier call gets its first rates.
    starts = [
        datetime.combine(each.constraint.start_date, time(), UTC)
        if isinstance(each.constraint, StartDateConstraint)
        else when
        for each in entry.price_variants or ()
        if each.when == context
    ]
    return entry.get_prices(max(when, min(starts)), context) if starts else None


def tiers_of(listed: ModelPrice | None, *, hour_cache: bool = False) -> tuple[Rates, ...]:
    if listed is None or (fresh := listed.input_mtok) is None:
        return ()
    read = fresh if listed.cache_read_mtok is None else listed.cache_read_mtok
    write = fresh if listed.cache_write_mtok is None else listed.cache_write_mtok
    if hour_cache:
        write = listed.cache_write_1h_mtok or write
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
