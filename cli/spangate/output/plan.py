"""A plan in words and tables."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

from spangate.output.bill import dollars
from spangate.output.report import Block, Grid, Heading
from spangate_core.config import Budget
from spangate_core.records.calls import JsonObject
from spangate_core.text import counted
from spangate_gate.explore.plan.rows import Advice, CandidateRow, PlanRow, SavingsPlan, Standing

_HEADERS = "Task/use", "Model", ">A month", "Advice", ">Saving", ">Verdict", ">Days", ">Reviews"
_LEGEND = (
    "Saving is for a month. Verdict is what the test would cost, Days how much more traffic it "
    "needs, and Reviews how many pairs of answers a person compares, if the two are equally good."
)
_ADVICE = {
    Advice.ESTIMATE: "try {}",
    Advice.TEST: "test {}",
    Advice.KEEP: "keep it",
    Advice.NOT_WORTH_IT: "not worth it",
    Advice.UNTESTABLE: "cannot be tested",
    Advice.NOT_SCREENED: "not screened",
}
_STANDINGS = {
    Standing.PROMISING: "looks good",
    Standing.DOUBTFUL: "is in doubt",
    Standing.DROPPED: "was dropped",
    Standing.CUT_SHORT: "was cut short",
}


def blocks_of(
    plan: SavingsPlan,
    budget: Budget,
    added: Mapping[str, JsonObject],
    written_to: Path | None,
    spent_usd: float | None,
) -> list[Block]:
    """``spent_usd`` is ``None`` unless it was a paid run."""
    blocks: list[Block] = [Heading("What could be cut"), Grid(_HEADERS, [*map(_cells, plan.rows)])]
    if any(row.subject for row in plan.rows):
        blocks.append(_LEGEND)
    for row in plan.rows:
        if said := list(_details(row)):
            blocks += [Heading(row.name), *said]
    if said := [*plan.notes, *_next_steps(plan, budget, added, written_to, spent_usd)]:
        blocks += [Heading("Next"), *said]
    return [*blocks, Heading(_total(plan))]


def _cells(row: PlanRow) -> list[str]:
    advice = _ADVICE[row.advice].format(row.subject)
    start = [row.name, row.current, dollars(row.monthly_usd), advice]
    if row.subject is None:
        return [*start, "-", "-", "-", "-"]
    saving = "-" if row.advice is Advice.NOT_WORTH_IT else _signed(row.monthly_saving_usd or 0)
    days = "never" if row.days_of_traffic is None else f"{math.ceil(row.days_of_traffic):,}"
    return [*start, saving, dollars(row.verdict_usd), days, f"{row.reviews:,}"]


def _details(row: PlanRow) -> Iterator[str]:
    if row.retires:
        yield f"{row.current} has an announced end, {row.retires}, so it needs a successor."
    yield from (_tried(each) for each in row.candidates if each.standing is not Standing.UNTRIED)
    untried = [each.label for each in row.candidates if each.standing is Standing.UNTRIED]
    if untried and row.advice is not Advice.NOT_WORTH_IT:
        start = "Shortlist" if len(untried) == len(row.candidates) else "Not tried"
        yield f"{start}: {', '.join(untried)}."
    if row.note:
        yield row.note
    if row.gate:
        watch = dollars(row.watch_monthly_usd)
        yield f"Its gate is {row.gate}. After a pass, watching it costs about {watch} a month."


def _tried(each: CandidateRow) -> str:
    said = f"{each.label} {_STANDINGS[each.standing]}"
    if each.difference is not None:
        points = round(100 * each.difference)
        side = f"{counted(abs(points), 'point')} {'better' if points > 0 else 'worse'} than"
        said += f": {side if points else 'level with'} production, on {counted(each.cases, 'case')}"
    return f"{said} ({each.note.rstrip('.')})." if each.note else f"{said}."


def _next_steps(
    plan: SavingsPlan,
    budget: Budget,
    added: Mapping[str, JsonObject],
    written_to: Path | None,
    spent_usd: float | None,
) -> Iterator[str]:
    advised = {row.advice for row in plan.rows}
    if spent_usd is not None:
        yield f"Screening cost {dollars(spent_usd)}. It is no verdict: only a gate gives one."
    elif advised & {Advice.ESTIMATE, Advice.NOT_SCREENED}:
        cost = f" for about {dollars(plan.screening_usd)}" if plan.screening_usd else ""
        yield (
            "Nothing was paid for. `spangate plan --paid --cap "
            f"{max(5, math.ceil(2 * plan.screening_usd))} --write` tries the shortlists on your "
            f"own calls{cost}, and writes the gates."
        )
    gates = counted(len(added.get("gates", ())), "gate")
    if added and written_to:
        yield f"Added {gates} to {written_to}. Run `spangate serve` for the verdicts."
    elif added:
        yield f"Run it again with --write to add {gates} to the config. That costs nothing more."
    elif written_to:
        yield f"There was nothing to add to {written_to}."
    if "budget" in added:
        yield (
            f"The config had no budget, so it gets total_usd: {added['budget']['total_usd']:g}, "
            "your --cap. Screening counts against it. Raise it to let the gates spend more."
        )
    limits = filter(None, (budget.daily_usd, budget.monthly_usd, budget.total_usd))
    if (least := min(limits, default=None)) is None:
        if added:
            yield "The gates spend nothing until the config has `budget: {daily_usd: ...}`."
    elif Advice.TEST in advised and plan.verdict_usd + (spent_usd or 0) > least:
        yield f"The verdicts cost more than the budget of ${least:,.2f} leaves, so some will wait."


def _total(plan: SavingsPlan) -> str:
    saving, bill = plan.monthly_saving_usd, dollars(plan.monthly_usd)
    verdicts = f", for verdicts that cost about {dollars(plan.verdict_usd)}"
    if saving < 0:
        return f"Total: {dollars(-saving)} a month more than {bill}{verdicts}."
    if not saving:
        return f"Total: no saving was found on {bill} a month."
    about = "at most" if any(row.advice is Advice.ESTIMATE for row in plan.rows) else "about"
    return f"Total: {about} {dollars(saving)} a month saved, of {bill}{verdicts}."


def _signed(usd: float) -> str:
    return f"-{dollars(-usd)}" if usd < 0 else dollars(usd)
