"""``spangate judge prepare`` and ``spangate judge calibrate``."""

import time
from dataclasses import fields
from pathlib import Path

from rich.console import Console
from rich.text import Text

from spangate.access.paying import blocking, estimate_of, print_quotes, session
from spangate.commands.sheets import ITEM_PREFIX
from spangate.output.render import console, print_json, table
from spangate_core.config import RECORDED
from spangate_core.config.settings import Settings
from spangate_core.records.calibrations import Agreement
from spangate_core.records.calls import JsonObject
from spangate_core.records.money import format_usd
from spangate_core.text import one_line
from spangate_gate.explore.calibrate.exhibits import answer_text, require_judge
from spangate_gate.explore.calibrate.measure import Calibrating, Report
from spangate_gate.explore.calibrate.prepare import ACCOUNT, Preparation

_LINE = 140
_SAID = {True: "pass", False: "fail", None: "no readable verdict"}


@blocking
async def prepare(
    path: Path | None,
    task: str,
    models: list[str],
    *,
    labels: int,
    paid: bool,
    cap: float | None,
    as_json: bool,
) -> int:
    settings, models = Settings.load(path), list(dict.fromkeys(models))
    require_judge(settings.config, task)
    declares = paid or models == [RECORDED]
    async with session(settings, task, models, cap) as paying:
        trials = paying.trials(task, ACCOUNT)
        preparation = Preparation(trials, models, labels, time.time)
        await preparation.survey()
        if declares:
            await paying.pay(preparation.run(), lambda: preparation.progress)
        hopeless = None
        if paid and preparation.ready >= labels and not paying.stopped:
            hopeless = await paying.pay(preparation.foresee(), lambda: preparation.progress)
    ready, out = preparation.ready, console()
    if as_json:
        found = {"task": task, "declared": declares, "size": labels, "answers": ready}
        found |= {"warnings": [hopeless] if hopeless else []}
        print_json(found | paying.costs(trials.quotes))
        return paying.finish()
    if preparation.spoiled:
        out.print(
            f"{len(preparation.spoiled):,} cases are left out: labels among them were changed "
            "after a judge's opinion was shown."
        )
    if not declares:
        print_quotes(out, trials.quotes)
        out.print(
            "Nothing is declared without --paid. An answer that repeats another, or fails an "
            "assertion, is not labelled, and replacing it takes more calls."
        )
    else:
        spent = format_usd(paying.spent_usd)
        out.print(f"{ready:,} of {labels:,} answers are ready to label. Spent {spent}.")
        if ready >= labels:
            out.print(hopeless or f"Next: spangate label {task}")
        elif not paying.stopped:
            out.print(
                "The other answers repeat one of these, or fail before a judge would see them. "
                "Run this again when there is more traffic, or with fewer --labels."
            )
    return paying.finish()


@blocking
async def calibrate(
    path: Path | None, task: str, *, paid: bool, cap: float | None, show: int, as_json: bool
) -> int:
    settings = Settings.load(path)
    require_judge(settings.config, task)
    async with session(settings, task, [], cap) as paying:
        trials = paying.trials(task, ACCOUNT)
        calibrating = await Calibrating.begin(trials, time.time)
        if paid:
            await paying.pay(calibrating.run(), lambda: calibrating.progress)
        report = await calibrating.report()
    if as_json:
        found = {each.name: getattr(report, each.name) for each in fields(report)}
        print_json(found | paying.costs(trials.quotes))
    else:
        out = console()
        _print_report(out, report, show)
        if spent := paying.spent_usd:
            out.print(f"\nSpent {format_usd(spent)}.")
        if not (paid or report.final) and estimate_of(trials.quotes)["calls"]:
            out.line()
            print_quotes(out, trials.quotes)
    return paying.finish()


def _print_report(out: Console, report: Report, show: int) -> None:
    state = ("trusted", "bold green") if report.trusted else ("not trusted", "bold yellow")
    out.print(Text.assemble((f"The judge of {report.task}", "bold"), ": ", state))
    out.print(report.reason)
    who = ", ".join(f"{one_line(name, 40)} {count:,}" for name, count in report.labellers.items())
    out.print(f"{report.labels:,} of {report.size:,} labels" + (f" (by {who})." if who else "."))
    if report.model_labels:
        out.print(f"Given by models, and not counted: {report.model_labels:,}.")
    if report.changed_labels:
        out.print(
            f"Changed after a judge's opinion was shown, and counted as first given: "
            f"{report.changed_labels:,}. `spangate judge prepare` starts again on other cases."
        )
    if report.agreement:
        _print_agreement(out, report, report.agreement)
    if report.disagreements:
        rest = " --show N or --json gives more." if len(report.disagreements) > show else ""
        out.print(f"\nThey disagree on {len(report.disagreements):,}.{rest}")
    for each in report.disagreements[:show]:
        said = f"people: {_SAID[each.people_pass]}, judge: {_SAID[each.judge_passes]}"
        out.print(Text.assemble((f"\n{ITEM_PREFIX}{each.item}", "bold"), f"  {said}"))
        lines = {
            "asked": _asked(each.exhibit),
            "answer": answer_text(each.exhibit["answer"]),
            "judge": each.judge_reason,
        }
        for label, text in lines.items():
            out.print(Text.assemble((f"  {label:8}", "dim"), one_line(text, _LINE)))


def _asked(exhibit: JsonObject) -> str:
    users = (turn["text"] for turn in reversed(exhibit["conversation"]) if turn["role"] == "user")
    return str(next(users, ""))


def _print_agreement(out: Console, report: Report, found: Agreement) -> None:
    level = f"{100 * (1 - 2 * report.alpha):.4g}% interval"
    out.print(
        f"\nKappa {'' if report.final else 'so far '}{found.kappa:.2f}, {level} "
        f"[{found.lower:.2f}, {found.upper:.2f}]; the lower bound must reach {report.min_kappa:g}."
    )
    if report.attempt > 1:
        out.print(f"This is attempt {report.attempt} on these labels, so the interval is wider.")
    rows = [
        ["People pass", f"{found.both_pass:,}", f"{found.person_only:,}"],
        ["People fail", f"{found.judge_only:,}", f"{found.both_fail:,}"],
    ]
    out.print(table(["", ">Judge passes", ">Judge fails"], rows))
    if found.abstentions:
        out.print(f"It gave no readable verdict on {found.abstentions:,} more.")
    if report.trusted and report.final:
        out.print(f"For its error, a gate's margin is multiplied by {found.factor:.2f}.")
