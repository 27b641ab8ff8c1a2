"""The Pareto frontier, and a ranking by stated weights. Pure."""

import math
from collections.abc import Callable, Mapping

from spangate_core.config.section import suggest
from spangate_core.errors import SpangateError
from spangate_gate.explore.compare.figures import ModelFigures


def _less(value: float | None) -> float | None:
    return None if value is None else -value


#: Each is better when it is higher.
_AXES: dict[str, Callable[[ModelFigures], float | None]] = {
    "quality": lambda each: each.quality.mean,
    "conformance": lambda each: each.conformance.mean,
    "cost": lambda each: _less(each.cost_per_call_usd),
    "latency": lambda each: _less(each.latency_p95_seconds),
    "throughput": lambda each: each.tokens_per_second,
}


def parse_priority(text: str) -> dict[str, float]:
    """Return weights that add up to 1."""
    weights: dict[str, float] = {}
    for part in text.split(","):
        name, _, number = (each.strip() for each in part.partition("="))
        if name not in _AXES:
            raise SpangateError(f'--priority: there is no "{name}". {suggest(name, _AXES)}')
        try:
            weight = float(number)
        except ValueError:
            weight = math.nan
        if not 0 <= weight <= 1e9 or name in weights:
            raise SpangateError(f"--priority: give {name} one weight, such as {name}=0.5.")
        weights[name] = weight
    if not (total := sum(weights.values())):
        raise SpangateError("--priority: every weight is 0.")
    return {name: weight / total for name, weight in weights.items()}


def frontier(models: Mapping[str, ModelFigures]) -> set[str]:
    """On quality and cost. A model whose cost is unknown is not on it, and pushes none off."""
    points = {
        name: (each.quality.mean or 0, -each.cost_per_call_usd)
        for name, each in models.items()
        if each.cost_per_call_usd is not None
    }
    return {
        name
        for name, own in points.items()
        if not any(
            other != own and other[0] >= own[0] and other[1] >= own[1] for other in points.values()
        )
    }


def priority_scores(
    models: Mapping[str, ModelFigures], weights: Mapping[str, float]
) -> dict[str, float]:
    """On each axis the best model earns the whole weight, and the worst or an unknown one none."""
    scores = dict.fromkeys(models, 0.0)
    for axis, weight in weights.items():
        values = {name: _AXES[axis](each) for name, each in models.items()}
        known = {name: value for name, value in values.items() if value is not None}
        for name, value in known.items():
            worst, best = min(known.values()), max(known.values())
            scores[name] += weight * ((value - worst) / (best - worst) if best > worst else 1)
    return scores
