"""Where things go in a plot, in percent of its width and height, so that text keeps its size."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import product

from spangate_core.records.money import format_usd
from spangate_gate.explore.compare.figures import ModelFigures
from spangate_gate.gates.status import Difference
from spangate_gate.present.overview.figures import UseSummary
from spangate_gate.web.spelling import signed
from spangate_gate.web.views.gates import Point

#: A position, and what is written there.
Tick = tuple[float, str]
# In percent: the room that a dot's number needs on a phone.
_LABEL_WIDTH, _LABEL_HEIGHT = 7, 7.5


@dataclass(frozen=True, slots=True)
class Scale:
    low: float
    high: float
    #: Upwards, for a vertical axis.
    flipped: bool = False

    def __call__(self, value: float) -> float:
        share = min(max((value - self.low) / (self.high - self.low), 0), 1)
        return round(100 * (1 - share if self.flipped else share), 2)

    def ticks(self, spell: Callable[[float], str], most: int = 5, least: float = 0) -> list[Tick]:
        """At round numbers, which are ``least`` or more apart."""
        rough = max((self.high - self.low) / most, least)
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        return [(self(n * step), spell(n * step)) for n in range(first, last + 1)]


@dataclass(frozen=True, slots=True)
class Strip:
    x: Scale
    ticks: list[Tick]


@dataclass(frozen=True, slots=True)
class Funnel:
    x: Scale
    y: Scale
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    band: str
    mean: str


@dataclass(frozen=True, slots=True)
class Bar:
    x: float
    y: float
    title: str


@dataclass(frozen=True, slots=True)
class Bars:
    width: float
    bars: list[Bar]
    x_ticks: list[Tick]
    y_ticks: list[Tick]


@dataclass(frozen=True, slots=True)
class Dot:
    name: str
    x: float
    y: float
    top: float
    bottom: float
    label_x: float
    label_y: float
    frontier: bool


@dataclass(frozen=True, slots=True)
class Scatter:
    dots: list[Dot]
    frontier: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    logarithmic: bool


def strip(difference: Difference, threshold: float) -> Strip:
    x = _around([difference.lower, difference.upper, threshold, 0], 0.15)
    return Strip(x, x.ticks(_difference, 6))


def funnel(points: Sequence[Point], threshold: float) -> Funnel:
    # The first intervals span everything, and would squeeze the part that decides into a line.
    later = [each for each in points if 5 * each.pairs >= points[-1].pairs]
    bounds = [bound for each in later for bound in (each.lower, each.upper)]
    x, y = Scale(0, points[-1].pairs), _around([*bounds, threshold, 0], 0.1, flipped=True)
    edge = [(p.pairs, p.upper) for p in points] + [(p.pairs, p.lower) for p in reversed(points)]

    def path(corners: Sequence[tuple[int, float]]) -> str:
        # Not held within the plot, which would bend the lines. The frame cuts them off.
        heights = (100 * (y.high - value) / (y.high - y.low) for _, value in corners)
        return " ".join(f"{x(n)},{h:.2f}" for (n, _), h in zip(corners, heights, strict=True))

    mean = path([(each.pairs, each.mean) for each in points])
    return Funnel(x, y, x.ticks(_whole, least=1), y.ticks(_difference, 6), path(edge), mean)


def bars(by_day: Mapping[str, float], *, money: bool = False) -> Bars:
    y = Scale(0, 1.05 * max(by_day.values()) or 1, flipped=True)
    slot, spell = 100 / len(by_day), format_usd if money else _whole
    every = math.ceil(len(by_day) / 5)
    days = [(round((n + 0.5) * slot, 2), _date(day)) for n, day in enumerate(by_day)]
    return Bars(
        round(0.7 * slot, 2),
        [
            # A day with anything at all shows.
            Bar(round((n + 0.15) * slot, 2), min(y(value), 99), f"{day}: {spell(value)}")
            for n, (day, value) in enumerate(by_day.items())
            if value
        ],
        days[::-every],
        y.ticks(_dollars, 4) if money else y.ticks(_whole, 4, least=1),
    )


def scatter(models: Mapping[str, ModelFigures]) -> Scatter | None:
    """Quality over the cost of 1,000 calls. A model whose cost is unknown has no place."""
    known = {name: each.cost_per_call_usd for name, each in models.items()}
    costs = {name: 1000 * cost for name, cost in known.items() if cost is not None}
    if not costs:
        return None
    least, most = min(costs.values()), max(costs.values())
    if logarithmic := 0 < 10 * least < most:
        x = Scale(math.log10(least) - 0.2, math.log10(most) + 0.2)
        costs = {name: math.log10(cost) for name, cost in costs.items()}
        powers = range(math.floor(x.low), math.ceil(x.high))
        marks = [p + math.log10(m) for p in powers for m in ((1, 3) if len(powers) < 4 else (1,))]
        x_ticks = [(x(at), _dollars(10**at)) for at in marks if x.low <= at <= x.high]
    else:
        x = Scale(0, 1.15 * most or 1)
        x_ticks = x.ticks(_dollars)
    y = Scale(max(min(models[name].quality.lower for name in costs) - 0.05, 0), 1, flipped=True)
    dots: list[Dot] = []
    taken = [(x(costs[name]), y(models[name].quality.mean or 0)) for name in costs]
    for name in sorted(costs, key=lambda name: -(models[name].quality.mean or 0)):
        quality, across = models[name].quality, x(costs[name])
        up = y(quality.mean or 0)
        bounds = y(quality.upper), y(quality.lower)
        taken.append(label := _free_spot(across, up, taken))
        dots.append(Dot(name, across, up, *bounds, *label, models[name].frontier))
    best = " ".join(f"{dot.x},{dot.y}" for dot in dots if dot.frontier)
    return Scatter(dots, best, x_ticks, y.ticks(lambda value: f"{value:.3g}"), logarithmic)


def shares(use: UseSummary, most: float) -> list[tuple[str, float, float]]:
    """A use's bar, against the dearest: each part's kind, left edge and width."""
    whole = use.spend_usd or 0
    safe = min(use.safe_usd, whole)
    testing = min(use.testing_usd, whole - safe)
    parts = ("rest", 0, whole), ("safe", 0, safe), ("testing", safe, testing)
    x = Scale(0, most or 1)
    return [(kind, x(left), max(x(usd), 0.4)) for kind, left, usd in parts if usd]


def _free_spot(x: float, y: float, taken: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The nearest place for a number that is clear of every dot and every other number."""
    spots = [
        (round(x + across * _LABEL_WIDTH, 2), round(y + down * _LABEL_HEIGHT, 2))
        for across, down in sorted(
            product(range(8, -9, -1), repeat=2), key=lambda s: math.hypot(*s)
        )
    ]

    def is_free(spot: tuple[float, float]) -> bool:
        gaps = (
            (abs(spot[0] - a) / _LABEL_WIDTH, abs(spot[1] - b) / _LABEL_HEIGHT) for a, b in taken
        )
        return min(spot) >= 0 and max(spot) <= 100 and all(max(gap) > 0.99 for gap in gaps)

    return next(filter(is_free, spots), (x, y))


def _around(values: Sequence[float], room: float, *, flipped: bool = False) -> Scale:
    pad = room * (max(values) - min(values) or 0.1)
    return Scale(max(min(values) - pad, -1), min(max(values) + pad, 1), flipped)


def _difference(value: float) -> str:
    return signed(value, 4).rstrip("0").rstrip(".") if round(value, 4) else "0"


def _date(day: str) -> str:
    return f"{int(day[8:])} {date.fromisoformat(day):%b}"


def _whole(value: float) -> str:
    return f"{value:,.0f}"


def _dollars(value: float) -> str:
    digits = max(2, -math.floor(math.log10(value) + 1e-9)) if value else 0
    whole = math.isclose(value, round(value))
    return f"${value:,.{0 if whole else digits}f}"
