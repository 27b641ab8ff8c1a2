"""A plan in words and tables."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from spangate.output.report import Block, Grid, Heading
from spangate_core.config import Budget
from spangate_core.records.calls import JsonObject
from spangate_core.text import counted
from spangate_gate.explore.plan.rows import Advice, SavingsPlan
from spangate_gate.present import plan_words
from spangate_gate.present.wording import amount


def blocks_of(
    plan: SavingsPlan,
    budget: Budget,
    added: Mapping[str, JsonObject],
    written_to: Path | None,
    spent_usd: float | None,
) -> list[Block]:
    """``spent_usd`` is ``None`` unless it was a paid run."""
    blocks: list[Block] = [
        Heading("What could be cut"),
        Grid(plan_words.HEADERS, [*map(plan_words.cells, plan.rows)]),
    ]
    if any(row.subject for row in plan.rows):
        blocks.append(plan_words.LEGEND)
    for row in plan.rows:
        if said := list(plan_words.details(row)):
            blocks += [Heading(row.name), *said]
    if said := [*plan.notes, *_next_steps(plan, budget, added, written_to, spent_usd)]:
        blocks += [Heading("Next"), *said]
    return [*blocks, Heading(plan_words.total(plan))]


def _next_steps(
    plan: SavingsPlan,
    budget: Budget,
    added: Mapping[str, JsonObject],
    written_to: Path | None,
    spent_usd: float | None,
) -> Iterator[str]:
    advised = {row.advice for row in plan.rows}
    if spent_usd is not None:
        yield f"Screening cost {amount(spent_usd)}. It is no verdict: only a gate gives one."
    elif advised & {Advice.ESTIMATE, Advice.NOT_SCREENED}:
        cost = f" for about {amount(plan.screening_usd)}" if plan.screening_usd else ""
        yield (
            f"Nothing was paid for. `{plan_words.command(plan)}` tries the shortlists on your "
            f"own calls{cost}, and writes the gates."
        )
    gates = counted(len(added.get("gates", ())), "gate")
    if added and written_to:
        yield f"Added {gates} to {written_to}. `spangate serve` takes them to a verdict."
    elif added:
        yield f"Run it again with --write to add {gates} to the config. That costs nothing more."
    elif written_to:
        yield f"There was nothing to add to {written_to}."
    if "budget" in added:
        yield (
            f"The config had no budget, so it gets total_usd: {added['budget']['total_usd']:g}, "
            "your --cap. Screening counts against it, and it does not renew."
        )
        watch = sum(row.watch_monthly_usd or 0 for row in plan.rows if row.proposal)
        yield (
            f"Watching the passes would cost about {amount(watch)} a month, and stops when that "
            "is used up. To keep it going, set monthly_usd in its place."
        )
    limits = filter(None, (budget.daily_usd, budget.monthly_usd, budget.total_usd))
    if (least := min(limits, default=None)) is None:
        if added:
            yield "The gates spend nothing until the config has `budget: {daily_usd: ...}`."
    elif Advice.TEST in advised and plan.verdict_usd + (spent_usd or 0) > least:
        yield f"The verdicts cost more than the budget of ${least:,.2f} leaves, so some will wait."
