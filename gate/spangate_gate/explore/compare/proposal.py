"""At most one model to put to a gate, by the task's objective; or why there is none. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass

from spangate_core.config import RECORDED
from spangate_core.config.choosing import Compare
from spangate_core.records.calls import JsonObject
from spangate_core.records.money import format_usd
from spangate_gate.explore.compare.figures import ModelFigures
from spangate_gate.notices import as_yaml

LEAST_CASES = 10
# Where every model fails, all tie, and the cheapest would win for nothing.
_LEAST_QUALITY = 0.5


@dataclass(frozen=True, slots=True, kw_only=True)
class Proposal:
    objective: str
    #: ``None`` where there is no proposal.
    model: str | None = None
    reason: str
    #: Negative where it costs more.
    saving_per_call_usd: float | None = None
    monthly_saving_usd: float | None = None
    #: YAML for the config.
    gate: str | None = None
    #: Why each other model is not it.
    passed_over: dict[str, str]


def propose(
    task: str,
    settings: Compare,
    models: Mapping[str, ModelFigures],
    incumbent: str | None,
    cases: int,
    where: JsonObject | None = None,
) -> Proposal:
    """With ``where``, the figures are those of that slice, and the gate is about it."""
    if obstacle := _obstacle(task, settings, models, incumbent, cases):
        return Proposal(objective=settings.objective, reason=obstacle, passed_over={})
    assert incumbent is not None
    held = models[incumbent]
    others = {name: each for name, each in models.items() if name not in (incumbent, RECORDED)}
    faults = {name: _ineligible(each, held, settings) for name, each in others.items()}
    ranked = sorted(
        (name for name, fault in faults.items() if fault is None),
        key=lambda name: (_loss(others[name], held, settings), name),
    )
    if ranked:
        faults |= dict.fromkeys(ranked[1:], f"{ranked[0]} does better by this objective")
        faults[ranked[0]] = _no_better(others[ranked[0]], held, settings)
    passed_over = {name: fault for name, fault in faults.items() if fault}
    if not ranked or ranked[0] in passed_over:
        reason = f"No model is a better choice than {incumbent} under {settings.objective}."
        if ranked:
            reason = f"{ranked[0]} comes first under {settings.objective}, but {faults[ranked[0]]}."
        return Proposal(objective=settings.objective, reason=reason, passed_over=passed_over)
    name, chosen = ranked[0], others[ranked[0]]
    saving = _cost(held) - _cost(chosen)
    monthly = None if held.monthly_usd is None else held.monthly_usd - (chosen.monthly_usd or 0)
    # A dearer model has to prove that it is better, and not only that it is no worse.
    terms: JsonObject = {} if saving > 0 else {"mode": "superiority"}
    gate = {"task": task, "candidate": name, "reference": incumbent, **terms}
    gate |= {"where": where} if where else {}
    title = f"{task}-{name}".replace("/", "-")[:120] + ("-slice" if where else "")
    amount, unit = (saving, "call") if monthly is None else (monthly, "month")
    return Proposal(
        objective=settings.objective,
        model=name,
        reason=(
            f"{name} scores {chosen.quality.mean:.3f} against {held.quality.mean:.3f} for "
            f"{incumbent}, and would {'save' if saving > 0 else 'add'} {format_usd(abs(amount))} a "
            f"{unit}. It was picked on these cases, so only a gate on sealed ones can prove it."
        ),
        saving_per_call_usd=saving,
        monthly_saving_usd=monthly,
        gate=as_yaml({"gates": {title: gate}}),
        passed_over=passed_over,
    )


def _obstacle(
    task: str,
    settings: Compare,
    models: Mapping[str, ModelFigures],
    incumbent: str | None,
    cases: int,
) -> str | None:
    key = f"tasks.{task}.compare"
    if incumbent is None:
        return f"No configured model is seen to serve this task. Name one as {key}.incumbent."
    if incumbent not in models:
        return f"The incumbent is not replayed: `spangate experiment {task} {incumbent} --paid`."
    if not models.keys() - {incumbent, RECORDED}:
        return f"Only {incumbent} is replayed. Try another with `spangate experiment`."
    if models[incumbent].cost_per_call_usd is None:
        return f"What {incumbent} costs is unknown, so no saving can be shown. Give it a price."
    if cases < LEAST_CASES:
        return f"The models share {cases} cases, and a proposal takes {LEAST_CASES}."
    bounds = settings.max_regret, settings.max_cost_per_call_usd
    if settings.objective == "quality-first" and bounds == (None, None):
        return f"quality-first needs a bound: max_regret or max_cost_per_call_usd, under {key}."
    return None


def _ineligible(model: ModelFigures, held: ModelFigures, settings: Compare) -> str | None:
    cost, most, regret = model.cost_per_call_usd, settings.max_cost_per_call_usd, model.regret
    if cost is None:
        return "what it costs is unknown"
    if (model.quality.mean or 0) < _LEAST_QUALITY:
        return f"it scores under {_LEAST_QUALITY}"
    if most is not None and cost > most:
        return "it costs more than max_cost_per_call_usd"
    if settings.max_regret is not None:
        if regret is None or regret.pairs < LEAST_CASES:
            return f"max_regret needs {LEAST_CASES} cases that the ceiling has answered too"
        if regret.upper > settings.max_regret:
            return (
                f"its regret may be {regret.upper:.3f}, over max_regret ({settings.max_regret:g})"
            )
    if settings.objective == "cost-first":
        if cost >= _cost(held):
            return "it is not cheaper"
        for share in "conformance", "passing":
            ours, theirs = getattr(model, share).lower, getattr(held, share).lower
            if ours < theirs:
                return f"its lower bound for {share} is {ours:.3f}, the incumbent's {theirs:.3f}"
    return None


def _loss(model: ModelFigures, held: ModelFigures, settings: Compare) -> tuple[float, float]:
    """Return what the objective minimises.

    The shortfall from 1 orders as regret does, and uses every case where the ceiling has few.
    """
    regret = 1 - (model.quality.mean or 0)
    cost = _cost(model)
    if settings.objective == "cost-first":
        return cost, regret
    if settings.objective == "balanced" and cost:
        regret += settings.cost_weight * cost / _cost(held) if _cost(held) else float("inf")
    return round(regret, 12), cost


def _no_better(model: ModelFigures, held: ModelFigures, settings: Compare) -> str | None:
    if settings.objective == "cost-first":
        return None
    if (model.conformance.mean or 0) < (held.conformance.mean or 0):
        return "fewer of its answers are well formed than the incumbent's"
    if _loss(model, held, settings) >= _loss(held, held, settings):
        return "it does no better than the incumbent by this objective"
    return None


def _cost(model: ModelFigures) -> float:
    assert model.cost_per_call_usd is not None
    return model.cost_per_call_usd
