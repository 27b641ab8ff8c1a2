"""A bill in words and tables."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

from spangate.output.report import Block, Grid, Heading
from spangate_core.config import Config
from spangate_core.records.calls import Reason, model_family
from spangate_core.text import counted
from spangate_gate.explore.bill.retirements import SOON_DAYS, Retirement
from spangate_gate.explore.bill.statement import BillRow, Statement, Untestable
from spangate_gate.present.wording import amount, period_of

_MOST_ROWS = 25
_NAMES = "Task/use", "Model"
_FIGURES = "A month", "Share", "Testable", "Recorded", "Calls", "Tokens in", "Cached", "Tokens out"


def blocks_of(bill: Statement, config: Config, now: float, *, whole: bool) -> list[Block]:
    """Unless ``whole``, the smallest rows are summed into one."""
    priced = [row for row in bill.rows if row.usd is not None]
    period = f"from {bill.first_day} to {bill.last_day}"
    if bill.first_day == bill.last_day:
        period = f"on {bill.first_day}"
    recorded = f"Recorded {period}: {counted(bill.calls, 'call')}"
    blocks: list[Block] = [Heading("The cost is unknown"), f"{recorded}."]
    if priced:
        about = "At least" if bill.unpriced_calls else "About"
        blocks = [
            Heading(f"{about} {amount(bill.monthly_usd)} a month"),
            f"{recorded}, {amount(bill.total_usd)}. {_basis(bill)}",
            _table(bill, priced, len(priced) if whole else _MOST_ROWS),
        ]
    for title, lines in (
        ("Not in these figures", _unpriced(bill)),
        ("Retiring", _retiring(bill, now)),
        ("Cannot be tested", _untestable(bill, config)),
    ):
        if said := list(lines):
            blocks += [Heading(title), *said]
    return blocks


def _basis(bill: Statement) -> str:
    spans = sorted({each.days for each in bill.observed.values() if not each.stopped} or {1})
    span = " to ".join(dict.fromkeys(map(period_of, (spans[0], spans[-1]))))
    said = f"A month is projected from the last {span} of traffic, at today's prices."
    if stopped := [task for task, each in bill.observed.items() if each.stopped]:
        said += f" It leaves out what has stopped: {', '.join(stopped)}."
    return said


def _table(bill: Statement, rows: list[BillRow], most: int) -> Grid:
    def monthly(usd: float | None) -> tuple[str, str]:
        known = usd is not None and bill.monthly_usd
        return amount(usd), _percent((usd or 0) / bill.monthly_usd if known else None)

    cells = [
        [
            *_names(row),
            *monthly(row.monthly_usd),
            _percent(row.replayable_share),
            amount(row.usd),
            f"{row.calls:,}",
            _tokens(row.input_tokens),
            _percent(row.cached_share),
            _tokens(row.output_tokens),
        ]
        for row in rows[:most]
    ]
    if rest := rows[most:]:
        names = f"{len(rest):,} more (--all)", ""
        ahead = monthly(sum(row.monthly_usd or 0 for row in rest))
        past = amount(sum(row.usd or 0 for row in rest)), f"{sum(row.calls for row in rest):,}"
        cells.append([*names, *ahead, "", *past, "", "", ""])
    return Grid((*_NAMES, *(f">{name}" for name in _FIGURES)), cells, keys=2)


def _names(row: BillRow) -> tuple[str, str]:
    """A deployment or an alias is shown with the model behind it."""
    behind = {model_family(name) for name in row.response_models} - {model_family(row.model)}
    notes = [*sorted(behind), *(tier for tier in row.tiers if tier != "standard")]
    model = f"{row.model} ({', '.join(notes)})" if notes else row.model
    return f"{row.task}/{row.use}" if row.use else row.task, model


def _unpriced(bill: Statement) -> Iterator[Block]:
    rows = [
        [*_names(row), f"{count:,}", cause]
        for row in bill.rows
        for count, cause in (
            (row.calls_without_price, "no known price"),
            (row.calls_without_usage, "no token counts"),
        )
        if count
    ]
    if rows:
        yield Grid((*_NAMES, ">Calls", "Why"), rows, keys=2)
        yield "`spangate doctor` shows what to add. A price that you state covers these calls too."


def _retiring(bill: Statement, now: float) -> Iterator[str]:
    tasks: defaultdict[tuple[date, str, str], set[str]] = defaultdict(set)
    for row in bill.rows:
        if row.retires and row.monthly_calls:
            tasks[row.retires, row.model, row.successor or ""].add(row.task)
    ends = [
        Retirement(day, ", ".join(sorted(served)), model, successor)
        for (day, model, successor), served in sorted(tasks.items())
    ]
    yield from (f"{end.task}: {end.in_words(now)}" for end in ends)
    if ends and ends[0].days_left(now) <= SOON_DAYS:
        yield "`spangate plan` tests successors on your own calls."


def _untestable(bill: Statement, config: Config) -> Iterator[str]:
    by_reason: defaultdict[str, list[tuple[str, Untestable]]] = defaultdict(list)
    for row in bill.rows:
        for reason, part in row.not_replayable.items():
            by_reason[reason].append((row.task, part))

    def monthly(reason: str) -> float:
        return sum(part.monthly_usd or 0 for _, part in by_reason[reason])

    for reason in sorted(by_reason, key=monthly, reverse=True):
        parts, usd = by_reason[reason], monthly(reason)
        tasks = sorted({task for task, _ in parts})
        size = f"{counted(sum(part.calls for _, part in parts), 'call')} of {', '.join(tasks)}"
        if usd:
            size += f", {amount(usd)} a month ({_percent(usd / bill.monthly_usd)} of the bill)"
        advice = Reason(reason).advice
        if reason == Reason.MEDIA:
            advice = _media_advice(parts, config, bill.monthly_usd)
        yield f"{size}: {advice}"


def _media_advice(parts: list[tuple[str, Untestable]], config: Config, total: float) -> str:
    closed = [(task, part) for task, part in parts if not config.exact_task(task).keep_media]
    if not closed:
        return "Their images or PDFs were not kept. Those of newer calls are, by `keep_media`."
    usd, tasks = sum(part.monthly_usd or 0 for _, part in closed), sorted({t for t, _ in closed})
    opens = f"{_percent(usd / total)} of the bill" if usd else "such calls"
    return (
        f"Their images or PDFs were not kept. `keep_media: true` on {', '.join(tasks)} would open "
        f"{opens} to testing. Media is then stored as it is, since it cannot be redacted."
    )


def _percent(share: float | None) -> str:
    """Rounding must not make some into none, or most into all."""
    if share is None:
        return "-"
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _tokens(count: int | None) -> str:
    if count is None:
        return "-"
    for size, letter in (10**9, "B"), (10**6, "M"), (10**3, "k"):
        if count >= size:
            return f"{count / size:.1f}{letter}"
    return str(count)
