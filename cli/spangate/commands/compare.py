"""``spangate compare``."""

import time
from dataclasses import fields
from pathlib import Path

from pydantic import ValidationError

from spangate.access.paying import Session, blocking, estimate_of, session
from spangate.output.comparison import blocks_of
from spangate.output.render import console, print_json
from spangate.output.report import as_markdown, print_blocks
from spangate_core.config import RECORDED, Config
from spangate_core.config.choosing import AUTO, Compare
from spangate_core.config.load import describe_flag
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.records.money import format_usd
from spangate_gate.explore.compare.comparison import (
    Comparison,
    ComparisonRequest,
    candidates,
    compare,
)
from spangate_gate.explore.compare.kept_answers import Keeper
from spangate_gate.explore.compare.ranking import parse_priority
from spangate_gate.explore.experiment import Experiment
from spangate_gate.explore.trials import Trials
from spangate_gate.replay.limits import limits_of


@blocking
async def run(
    path: Path | None,
    task: str,
    models: list[str],
    *,
    overrides: dict[str, str],
    priority: str | None,
    by: str | None,
    paid: bool,
    cap: float | None,
    as_json: bool,
    markdown: bool,
) -> int:
    """``overrides`` are keys of the task's ``compare`` in the config."""
    if as_json and markdown:
        raise SpangateError("give --json or --markdown, not both.")
    settings = Settings.load(path)
    config = _overridden(settings.config, task, overrides)
    for model in models:
        config.require_model(task, model)
    if paid and not config.task(task).compare.ceiling:
        raise SpangateError(f"--paid replays the ceiling, and tasks.{task}.compare names none.")
    weights = parse_priority(priority) if priority is not None else {}
    asked = ComparisonRequest(
        task=task, models=list(dict.fromkeys(models)), priority=weights, by=by
    )
    async with session(Settings(config, settings.environment), task, [], cap) as paying:
        config = await paying.find_judge(task)
        trials = paying.trials(task, f"(ceiling {task})")
        await Keeper(trials, candidates(config, asked, time.time())).regrade()
        found = await paying.store.read(compare, config, asked, time.time())
        trials = paying.trials(task, f"(ceiling {task})")
        if found.ceiling and found.ceiling.partial:
            await _replay_ceiling(paying, trials, found, paid)
            found = await paying.store.read(compare, config, asked, time.time())
    estimate = estimate_of(trials.quotes)
    if as_json:
        figures = {each.name: getattr(found, each.name) for each in fields(found)}
        print_json(figures | paying.costs(trials.quotes))
    else:
        blocks = blocks_of(found)
        if estimate["calls"] and not paid:
            likely, worst = (format_usd(estimate[k]) for k in ("likely_usd", "worst_case_usd"))
            blocks.append(f"--paid replays the ceiling, likely for {likely}, at worst {worst}.")
        if markdown:
            print(as_markdown(blocks), end="")
        else:
            print_blocks(console(), blocks)
    # A ceiling that its budget cuts short is a result, and is marked as partial.
    return paying.finish(may_lack_budget=bool(config.budget.model_fields_set))


def _overridden(config: Config, name: str, overrides: dict[str, str]) -> Config:
    if not overrides:
        return config
    task = config.task(name)
    try:
        settings = Compare.model_validate(task.compare.model_dump(exclude_unset=True) | overrides)
    except ValidationError as error:
        raise SpangateError(describe_flag(error)) from None
    for model in settings.incumbent, None if settings.ceiling == AUTO else settings.ceiling:
        if model is not None:
            config.require_model(name, model)
    if settings.ceiling == RECORDED:
        raise SpangateError("--ceiling must be a model, or auto.")
    changed = task.model_copy(update={"compare": settings})
    return config.model_copy(update={"tasks": config.tasks | {name: changed}})


async def _replay_ceiling(paying: Session, trials: Trials, found: Comparison, paid: bool) -> None:
    assert found.ceiling is not None
    budget, key = trials.task.compare.ceiling_budget, f"tasks.{trials.name}.compare.ceiling_budget"
    paying.replayer.cap.set_share(trials.account, limits_of(budget, trials.account, key))
    experiment = Experiment(trials, [found.ceiling.model])
    await experiment.survey_these(next(iter(found.evidence.values())))
    if paid:
        await paying.pay(experiment.run(), lambda: experiment.progress)
