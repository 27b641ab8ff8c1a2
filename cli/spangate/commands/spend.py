"""``spangate spend`` and ``spangate resume``."""

import asyncio
import time
from datetime import date
from pathlib import Path

from rich.console import Console

from spangate.access.seal import entry
from spangate.access.store import existing_store, read_store
from spangate.output.render import console, print_json, table
from spangate_core.clock import DAY, day_of
from spangate_core.config.section import suggest
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.records.money import format_usd
from spangate_core.store import Connection, Lane
from spangate_core.store.engine import audit
from spangate_core.store.gates import gates
from spangate_core.store.spend import halts, ledger
from spangate_gate.holds import Lack
from spangate_gate.replay.spending import KEYS, Spending, crossings, spending, sums

_TABLE_DAYS = 31


def run(path: Path | None, *, by: str | None, since: str | None, as_json: bool) -> None:
    config, now = Settings.load(path).config, time.time()
    keys = list(dict.fromkeys(key.strip() for key in by.split(","))) if by else list(KEYS)
    if unknown := [key for key in keys if key not in KEYS]:
        raise SpangateError(f'--by: there is no "{unknown[0]}". {suggest(unknown[0], KEYS)}')
    try:
        first = date.fromisoformat(since).isoformat() if since else ""
    except ValueError:
        raise SpangateError("--since is a UTC date, such as 2026-01-05.") from None

    def read(connection: Connection) -> tuple[Spending, list[ledger.Line], list[str]]:
        spent = spending(connection, config, now, first)
        return spent, ledger.lines(connection), crossings(connection, config, now)

    spent, lines, crossed = read_store(config, read)
    if as_json:
        print_json(spent)
        return
    out = console()
    out.print(f"Spent {format_usd(spent.total_usd)}; reserved {format_usd(spent.reserved_usd)}.")
    if spent.assumed_usd:
        out.print(f"{format_usd(spent.assumed_usd)} of it is the worst case of unknown costs.")
    first = first or (day_of(now - (_TABLE_DAYS - 1) * DAY) if "day" in keys else "")
    if groups := sums((line for line in lines if line.day >= first), keys):
        rows = ([*group, f"{calls:,}", format_usd(usd)] for group, (calls, usd) in groups.items())
        out.line()
        out.print(table([*map(str.capitalize, keys), ">Calls", ">Cost"], rows))
    if not since and lines and lines[0].day < first:
        out.print(f"Days before {first} are left out; --since shows them.")
    _print_budgets(out, spent)
    for crossing in crossed:
        out.print(f"\n{crossing[0].upper()}{crossing[1:]}")
    for halt in spent.halts:
        out.print(f"\nSince {day_of(halt.at)}, {halt.reason}")


def resume(path: Path | None, model: str) -> None:
    config = Settings.load(path).config

    def lift(connection: Connection) -> None:
        halted = {halt.model for halt in halts.in_force(connection)}
        if not halts.lift(connection, model):
            others = suggest(model, halted) if halted else "No model is."
            raise SpangateError(f'model "{model}" is not halted. {others}')
        gates.wake(connection, list(config.gates), Lack.HALT)
        audit.record(connection, entry("resume", f"{model} is mended"))

    async def work() -> None:
        async with existing_store(config) as store:
            await store.commit(Lane.GATES, lift)

    asyncio.run(work())
    print(f'Model "{model}" may be called again. If it overruns again, it is halted again.')


def _print_budgets(out: Console, spent: Spending) -> None:
    named = {"": spent.budgets} | {f"{gate}, ": own for gate, own in spent.gate_budgets.items()}
    rows = [
        [owner + window, *map(format_usd, (each.limit_usd, each.spent_usd, each.remaining_usd))]
        for owner, budgets in named.items()
        for window, each in budgets.items()
    ]
    out.line()
    if rows:
        out.print(table(["Budget (UTC)", ">Limit", ">Spent", ">Left"], rows))
    if not spent.budgets:
        out.print("No budget is set, so nothing is paid for.")
