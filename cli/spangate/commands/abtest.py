"""``spangate abtest``."""

import asyncio
import time
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError
from rich.text import Text

from spangate.output.listing import require_task
from spangate.output.render import console, print_json
from spangate.output.report import Grid, print_grid
from spangate_core.clock import iso
from spangate_core.config.choosing import AbTest
from spangate_core.config.load import describe_flag
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.records.money import format_usd
from spangate_core.store import open_store
from spangate_core.text import printable
from spangate_gate.explore.abtest import reading
from spangate_gate.explore.abtest.result import AbResult, Arm, Winner


def run(path: Path | None, terms: Mapping[str, object], *, as_json: bool) -> None:
    """``terms`` are keys of an A/B test in the config."""
    config = Settings.load(path).config
    try:
        test = AbTest.model_validate(dict(terms))
    except ValidationError as error:
        raise SpangateError(describe_flag(error)) from None

    async def work() -> AbResult:
        async with open_store(config, create=False) as store:
            await require_task(store, config, test.task)
            return await reading.read(store, config, test, time.time)

    result = asyncio.run(work())
    if as_json:
        print_json(result)
    else:
        _print(result)


def _print(result: AbResult) -> None:
    out, difference = console(), result.difference
    names = {Winner.A: f"A ({result.a.name}) wins", Winner.B: f"B ({result.b.name}) wins"}
    headline = names.get(result.result, "not separable") + ("" if result.final else " so far")
    colour = "green" if result.final and result.result in names else "yellow"
    out.print(Text.assemble((result.task, "bold"), ": ", (headline, f"bold {colour}")))
    out.print(result.reason, result.trade)
    level = f"{100 * (1 - 2 * result.alpha):.4g}% interval"
    headers = (
        *("", result.by.capitalize(), ">Conversations", ">Outcomes", ">Success", level),
        *(">Cost a call", ">Cost a conversation"),
    )
    out.line()
    print_grid(out, Grid(headers, [["A", *_cells(result.a)], ["B", *_cells(result.b)]], keys=2))
    if difference.mean is not None:
        bounds = f"[{difference.lower:+.4f}, {difference.upper:+.4f}]"
        out.print(f"A minus B: {difference.mean:+.4f}, {level} {bounds}.")
    if result.decided_at:
        out.print(
            f"Stored as of {iso(int(result.decided_at))}. A larger --min-outcomes looks again, "
            "at a stricter level."
        )
    for warning in result.warnings:
        out.print(f"\n{printable(warning)}")


def _cells(arm: Arm) -> list[str]:
    rate, costs = arm.success_rate, (arm.cost_per_call_usd, arm.cost_per_conversation_usd)
    return [
        arm.name,
        f"{arm.conversations:,}",
        f"{arm.outcomes:,}",
        "-" if rate.mean is None else f"{rate.mean:.1%}",
        f"[{rate.lower:.1%}, {rate.upper:.1%}]",
        *("unknown" if cost is None else format_usd(cost) for cost in costs),
    ]
