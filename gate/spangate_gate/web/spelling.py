"""How the templates spell numbers, times and messages. Each returns plain text."""

from collections.abc import Callable
from typing import Any

import orjson

from spangate_core.clock import iso
from spangate_core.records.calls import JsonObject, Message, Reason, Request
from spangate_core.records.money import format_usd
from spangate_core.records.verdicts import Finding
from spangate_core.text import counted
from spangate_gate.explore.calibrate.exhibits import answer_text, context_of
from spangate_gate.gates.status import Difference
from spangate_gate.grade.judge.prompt import Exhibit
from spangate_gate.notices import as_yaml
from spangate_gate.present.overview.words import UseState, dollars
from spangate_gate.present.wording import digits_apart, seconds
from spangate_gate.web.views.gates import Point

Interval = Difference | Finding | Point

_NONE = "\N{EN DASH}"
_TONES = {
    UseState.ROLL_BACK: "bad",
    UseState.SAFE: "good",
    UseState.SWITCHED: "good",
    UseState.NEEDS_REVIEWS: "open",
    UseState.STUCK: "bad",
    UseState.TESTING: "open",
}


def signed(value: float | None, digits: int = 3) -> str:
    if value is None:
        return _NONE
    return f"{round(value, digits) + 0:+.{digits}f}".replace("-", "\N{MINUS SIGN}")


def _digits(interval: Interval, threshold: float) -> int:
    """Enough to tell either bound from the threshold: a pass turns on one, a fail on the other."""
    return max(digits_apart(bound, threshold) for bound in (interval.lower, interval.upper))


def _bounds(interval: Interval, threshold: float) -> str:
    digits = _digits(interval, threshold)
    return f"{signed(interval.lower, digits)} to {signed(interval.upper, digits)}"


def _must_clear(interval: Interval, threshold: float) -> str:
    return f"must be above {signed(threshold, _digits(interval, threshold))}"


def _known(spell: Callable[[float], str]) -> Callable[[float | None], str]:
    return lambda value: _NONE if value is None else spell(value)


def _exhibit(request: Request, steps: list[Message], answer: Message) -> JsonObject:
    return Exhibit.of(request, steps, answer, None).document


FILTERS: dict[str, Callable[..., Any]] = {
    "count": _known(lambda number: f"{number:,.0f}"),
    "counted": counted,
    "usd": _known(format_usd),
    "dollars": _known(dollars),
    "tone": lambda state: _TONES.get(state, ""),
    "score": _known(lambda score: f"{score:.3f}"),
    "percent": _known(lambda share: f"{share:.1%}"),
    "seconds": _known(seconds),
    "moment": _known(lambda at: f"{iso(int(at))[:16].replace('T', ' ')} UTC"),
    "signed": signed,
    "bounds": _bounds,
    "must_clear": _must_clear,
    "level": lambda alpha: f"{100 * (1 - 2 * alpha):.4g}%",
    "words": lambda name: name[:1].upper() + name[1:].replace("_", " "),
    "yaml": lambda terms: as_yaml(orjson.loads(orjson.dumps(terms))),
    "advice": lambda reason: Reason(reason).advice,
    "turns": lambda request: context_of(_exhibit(request, [], {})),
    "steps": lambda steps: context_of(_exhibit(Request(), steps, {})),
    "said": lambda message: answer_text(_exhibit(Request(), [], message)["answer"]),
}
