"""A task's models side by side, from the graded answers in the store. It calls nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from spangate_core.config import RECORDED, Config
from spangate_core.errors import SpangateError
from spangate_core.records.calls import Usage
from spangate_core.records.replays import Figures
from spangate_core.records.verdicts import QualityMetric
from spangate_core.store import Connection
from spangate_core.store.cases import billing, open_calls, uses
from spangate_core.store.cases.billing import Lines, Sums
from spangate_core.store.explore import replays
from spangate_gate.explore.compare import ranking
from spangate_gate.explore.compare.cascade import Cascade, cascade
from spangate_gate.explore.compare.figures import ModelFigures, Regret
from spangate_gate.explore.compare.kept_answers import graders_key, model_key
from spangate_gate.explore.compare.proposal import LEAST_CASES, Proposal, propose
from spangate_gate.explore.compare.slices import Slice, Sliced
from spangate_gate.explore.forecast import SHAPE_ONLY
from spangate_gate.explore.model_roles import ChosenModel, allowed_models, ceiling_of, incumbent_of
from spangate_gate.explore.trials import caveat_of
from spangate_gate.explore.weighing import Weights, on_the_heaviest
from spangate_gate.gates.savings import as_invoiced, covered_calls
from spangate_gate.gates.traffic_costs import TrafficCosts
from spangate_gate.grade import assertions

#: By model, and then by case.
Answers = dict[str, dict[str, Figures]]


class NothingToCompare(SpangateError):
    """No model has been replayed, or those that have share no case."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ComparisonRequest:
    task: str
    #: By default, every model that has been replayed.
    models: Sequence[str] = ()
    priority: Mapping[str, float] = field(default_factory=dict)
    by: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Ceiling:
    model: str
    rule: str
    #: Of the shared cases, those that it has answered.
    cases: int
    partial: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """Its fields are the keys of ``compare --json``."""

    task: str
    cases: int
    #: The share of the task's calls that they speak for. Each weighs as much as its calls.
    coverage: float
    quality_metric: QualityMetric
    #: Whether the scores are those of a judge that no verdict may use.
    preview: bool
    calls_a_month: float | None
    incumbent: ChosenModel | None
    ceiling: Ceiling | None
    priority: dict[str, float]
    #: Best first: by the priority if there is one, and else by quality.
    models: dict[str, ModelFigures]
    proposal: Proposal
    cascades: list[Cascade]
    by: str | None
    slices: list[Slice]
    #: A model for a part of the task, where that saves more than the proposal for all of it.
    slice_proposal: Proposal | None = None
    warnings: list[str]
    evidence: Answers


def candidates(config: Config, asked: ComparisonRequest, now: float) -> list[str]:
    """Return every model whose answers the comparison may read."""
    ceiling = ceiling_of(config, asked.task, now)
    named = asked.models or [*allowed_models(config, asked.task), RECORDED]
    return list(dict.fromkeys([*named, *([ceiling.model] if ceiling else [])]))


def compare(
    connection: Connection, config: Config, asked: ComparisonRequest, now: float
) -> Comparison:
    name, task = asked.task, config.task(asked.task)
    keys = {model: model_key(config, name, model) for model in candidates(config, asked, now)}
    scope, graders = uses.scope_of(connection, config, name), graders_key(config, name)
    sent = open_calls.count(connection, scope, open_calls.OPEN_PARTITIONS)
    stored = replays.figures(connection, scope, set(keys.values()), graders, sent.borrowed)
    costs = TrafficCosts(config, now)
    volume = billing.volume(connection, scope.task, now).within(scope)
    answered = {
        model: _as_in_production(stored[key], model, costs, volume.lines)
        for model, key in keys.items()
    }
    incumbent, ceiling = incumbent_of(connection, config, name, now), ceiling_of(config, name, now)
    held, top = (role.model if role else None for role in (incumbent, ceiling))
    answers, warnings = _shared(answered, asked, held, top)
    cases = list(next(iter(answers.values())))
    weights = Weights.of(sent, task, cases)
    answers = {
        model: {case: replace(each, weight=weights.by_case[case]) for case, each in own.items()}
        for model, own in answers.items()
    }
    warnings += filter(None, [on_the_heaviest([*weights.by_case.values()])])
    monthly = covered_calls(volume.lines) * volume.to_a_month or None

    best = {case: answered[top][case] for case in cases if case in answered[top]} if top else {}
    models = {}
    for model, own in answers.items():
        priced = model == RECORDED or costs.configured(model) is not None
        regret = Regret.of([*best.values()], [own[case] for case in best]) if best else None
        models[model] = replace(
            ModelFigures.of([*own.values()], monthly, priced=priced),
            regret=Regret(len(best), 0, 0, 0) if best and model == top else regret,
        )
    models = _ranked(models, asked.priority)

    metric = assertions.best_metric(task)
    if metric is QualityMetric.VALUE and any(
        e.agreement for own in answers.values() for e in own.values()
    ):
        metric = QualityMetric.AGREEMENT
    if caveat := caveat_of(connection, config, name):
        warnings.append(caveat)
    if metric is QualityMetric.CONFORMANCE:
        warnings.append(SHAPE_ONLY)
    if not monthly:
        warnings.append("The task has no recorded traffic, so no monthly cost is shown.")
    cascades = [
        cascade(
            (model, held),
            ([*answers[model].values()], [*answers[held].values()]),
            (models[model], models[held]),
            monthly,
        )
        for model in models
        if held is not None and held in models and model != RECORDED
    ]
    proposal = propose(name, task.compare, models, held, len(cases))
    if held and held not in models and (asked.models or answered.get(held)):
        reason = f"The incumbent is not among these models. Name {held} too, or another incumbent."
        proposal = replace(proposal, reason=reason)
    slices, for_a_slice = [], None
    if asked.by:
        sliced = Sliced.of(connection, name, scope, sent.borrowed, asked.by, answers, models)
        slices = sliced.slices(held)
        for_a_slice = sliced.proposal(task.compare, held, top, best, monthly, proposal)
    return Comparison(
        task=name,
        cases=len(cases),
        coverage=weights.coverage,
        quality_metric=metric,
        preview=caveat is not None,
        calls_a_month=monthly,
        incumbent=incumbent,
        ceiling=Ceiling(
            model=ceiling.model, rule=ceiling.rule, cases=len(best), partial=len(best) < len(cases)
        )
        if ceiling
        else None,
        priority=dict(asked.priority),
        models=models,
        proposal=proposal,
        cascades=list(filter(None, cascades)),
        by=asked.by,
        slices=slices,
        slice_proposal=for_a_slice,
        warnings=warnings,
        evidence=answers,
    )


def _as_in_production(
    answers: dict[str, Figures], name: str, costs: TrafficCosts, traffic: Lines
) -> dict[str, Figures]:
    """Price the answers as of today, on production's service tier and with its cached share."""
    whole = {kind: sums for kind, sums in traffic.items() if not kind.reason}
    tier = max(whole, key=lambda kind: whole[kind].calls).tier if whole else ""
    recorded = Sums.total(whole.values()).usage

    def priced(answer: Figures) -> Figures:
        if name == RECORDED or answer.cost is None:
            return answer
        replays = [Usage(**each) for each in answer.usage]
        return replace(answer, cost=as_invoiced(costs, name, tier, replays, answer.cost, recorded))

    return {case: priced(answer) for case, answer in answers.items()}


def _shared(
    answered: Answers, asked: ComparisonRequest, incumbent: str | None, ceiling: str | None
) -> tuple[Answers, list[str]]:
    """Return the models to compare on the cases that they share, and say what that leaves out."""
    task, warnings = asked.task, []
    if missing := [model for model in asked.models if not answered[model]]:
        raise NothingToCompare(
            f"{missing[0]} has no graded replay under its present settings. "
            f"Run `spangate experiment {task} {' '.join(missing)} --paid`."
        )
    chosen = list(asked.models)
    if not chosen:
        most = max(map(len, answered.values()))
        # A short try of one model, or a ceiling cut short, must not shrink everyone's sample.
        few = [m for m, own in answered.items() if 0 < len(own) < min(LEAST_CASES, most)]
        chosen = [m for m, own in answered.items() if own and m not in few]
        chosen = [m for m in chosen if m != ceiling or m == incumbent] or chosen
        warnings += [
            f"{m} is left out: it has under {LEAST_CASES} cases." for m in few if m != ceiling
        ]
    if not chosen:
        raise NothingToCompare(
            f'task "{task}" has no graded replay under the present models and graders. '
            f"Run `spangate experiment {task} MODEL... --paid`."
        )
    cases = sorted(set.intersection(*(set(answered[model]) for model in chosen)))
    if not cases:
        raise NothingToCompare(
            f"the models share no case. Run `spangate experiment {task} {' '.join(chosen)} --paid`."
        )
    if (most := max(len(answered[model]) for model in chosen)) > len(cases):
        fewest = min(chosen, key=lambda model: len(answered[model]))
        warnings.append(
            f"The models share {len(cases):,} of up to {most:,} cases; {fewest} has the fewest. "
            "Replay it on the rest, or name the models to compare."
        )
    if ceiling and ceiling not in chosen and answered[ceiling].keys() >= set(cases):
        chosen.append(ceiling)
    return {model: {case: answered[model][case] for case in cases} for model in chosen}, warnings


def _ranked(
    models: dict[str, ModelFigures], priority: Mapping[str, float]
) -> dict[str, ModelFigures]:
    best, scores = ranking.frontier(models), ranking.priority_scores(models, priority)
    order = sorted(
        models, key=lambda m: (-scores[m], -(models[m].quality.mean or 0), m not in best)
    )
    return {
        model: replace(
            models[model],
            frontier=model in best,
            priority_score=scores[model] if priority else None,
        )
        for model in order
    }
