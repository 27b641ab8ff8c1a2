"""``spangate experiment``."""

from dataclasses import fields
from itertools import zip_longest
from pathlib import Path

from rich.console import Console
from rich.text import Text

from spangate.access.paying import blocking, estimate_of, print_quotes, session
from spangate.output.render import answer_line, console, print_json, table
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.records.calls import text_of
from spangate_core.records.cases import Partition
from spangate_core.records.money import format_usd
from spangate_core.text import counted, one_line
from spangate_gate.explore.experiment import ACCOUNT, DifferingCase, Experiment, Results
from spangate_gate.explore.scorecard import Scorecard
from spangate_gate.explore.trials import OPEN_PARTITIONS
from spangate_gate.present.wording import seconds
from spangate_gate.replay.answer import OUT_OF_TURNS
from spangate_gate.replay.limits import NO_BUDGET, limits_of

_LINE = 140


@blocking
async def run(
    path: Path | None,
    task: str,
    models: list[str],
    *,
    paid: bool,
    cap: float | None,
    limit: int | None,
    partition: str | None,
    show: int,
    as_json: bool,
) -> int:
    if partition not in (None, *OPEN_PARTITIONS):
        raise SpangateError("--partition is train or validation. The others are kept for deciding.")
    partitions = [Partition(partition)] if partition else OPEN_PARTITIONS
    settings, models = Settings.load(path), list(dict.fromkeys(models))
    async with session(settings, task, models, cap) as paying:
        await paying.find_judge(task)
        trials = paying.trials(task, ACCOUNT)
        experiment = Experiment(trials, models)
        await experiment.survey(partitions, limit)
        if paid:
            await paying.pay(experiment.run(), lambda: experiment.progress)
        results, cases = await experiment.results(), len(experiment.cases)
    if as_json:
        asked = {"task": task, "paid": paid, "cases": cases}
        found = {each.name: getattr(results, each.name) for each in fields(results)}
        print_json(asked | paying.costs(trials.quotes) | found)
        return paying.finish()
    out = console()
    out.print(f"{task}: {counted(cases, 'case')} from {' and '.join(partitions)}.")
    if paid:
        hits, spent = estimate_of(trials.quotes)["cache_hits"], paying.spent_usd
        out.print(f"Spent {format_usd(spent)}; {counted(hits, 'answer')} came from the cache.")
    else:
        print_quotes(out, trials.quotes)
        quoted = estimate_of(trials.quotes)
        if quoted["worst_case_usd"] and not limits_of(settings.config.budget):
            out.print(f"But {NO_BUDGET}")
        elif cap is not None and cap < quoted["likely_usd"]:
            out.print(f"--cap {format_usd(cap)} would likely stop it short.")
    if results.compared:
        _print_results(out, results, show)
    for warning in results.warnings:
        out.print(f"\n{warning}")
    return paying.finish()


def _print_results(out: Console, results: Results, show: int) -> None:
    several, metric = len(results.models) > 1, results.quality_metric
    who = "every model has" if several else "it has"
    compared = counted(results.compared, "case")
    out.print(f"\nOn the {compared} that {who} answered (quality metric: {metric}):")
    headers = (
        *("Model", ">Forecast" if results.preview else ">Score", "95% interval"),
        *(">Cost a case", ">p50", ">p95", ">First token", ">Tokens/s"),
    )
    out.print(table(headers, ([name, *_cells(card)] for name, card in results.models.items())))
    out.print(f"These figures speak for {results.coverage:.0%} of the task's calls.")
    if several and results.all_failed_ratio:
        out.print(f"Every model scored 0 on {results.all_failed_ratio:.1%} of them.")
    for name, card in results.models.items():
        if card.unknown:
            out.print(f"{name}: its score leaves out {counted(card.unknown, 'ungraded case')}.")
        kinds = {
            "failures": card.failures,
            "failed checks": card.faults,
            "wrong fields": card.field_losses,
            "requests adapted": card.changes,
        }
        for label, counts in kinds.items():
            if counts:
                said = "; ".join(
                    f"{one_line(kind, 80)} ({n:,})" for kind, n in [*counts.items()][:5]
                )
                out.print(f"{name}, {label}: {said}")
    if differences := results.differences:
        what = "The scores differ on" if several else "It lost"
        rest = " --show N or --json gives more." if len(differences) > show else ""
        out.print(f"\n{what} {len(differences):,} of them.{rest}")
        for difference in differences[:show]:
            _print_difference(out, difference)


def _cells(card: Scorecard) -> list[str]:
    score, cost, speed = card.score, card.cost_per_case_usd, card.tokens_per_second
    return [
        "-" if score.mean is None else f"{score.mean:.3f}",
        f"[{score.lower:.3f}, {score.upper:.3f}]",
        "-" if cost is None else format_usd(cost),
        *map(
            seconds, (card.latency_p50_seconds, card.latency_p95_seconds, card.first_token_seconds)
        ),
        "-" if speed is None else f"{speed:,.0f}",
    ]


def _print_difference(out: Console, difference: DifferingCase) -> None:
    lines = [("asked", one_line(text_of(difference.asked or {}), _LINE))]
    if difference.expected:
        lines.append(("expected", answer_line(difference.expected, _LINE)))
    for name, shown in difference.models.items():
        score = "?" if shown.score is None else f"{shown.score:.2g}"
        said = [answer_line(s, _LINE) for s in shown.steps if s["role"] == "assistant"]
        if OUT_OF_TURNS not in shown.reasons:  # Its answer is then its last step.
            said.append(answer_line(shown.answer, _LINE) or "(no answer)")
        said += [f"  ! {one_line(reason, _LINE)}" for reason in shown.reasons[:3]]
        lines += zip_longest([f"{name} ({score})"], said, fillvalue="")
    width = max(len(label) for label, _ in lines) + 2
    out.print(Text(f"\ncase {difference.case[:12]}", "bold"))
    for label, text in lines:
        out.print(Text.assemble((f"  {label.ljust(width)}", "dim"), text))
