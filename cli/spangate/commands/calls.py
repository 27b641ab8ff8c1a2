"""``spangate calls``."""

import asyncio
import sys
from dataclasses import asdict
from pathlib import Path

from spangate.access.seal import Seal
from spangate.access.store import existing_store
from spangate.output.listing import (
    PAGE,
    TABLE_ROWS,
    answer_cell,
    request_cell,
    request_fields,
    require_task,
)
from spangate.output.render import console, print_json, table
from spangate_core.clock import iso
from spangate_core.config import Config
from spangate_core.config.settings import Settings
from spangate_core.records.calls import HOUR_CACHE, JsonObject
from spangate_core.records.cases import Permissions
from spangate_core.records.money import to_usd
from spangate_core.store.cases import calls, uses
from spangate_core.store.cases.calls import Listed
from spangate_core.store.cases.conversations import id_of
from spangate_core.store.gates.seal import note_shown
from spangate_core.text import one_line


def run(
    path: Path | None, task: str | None, *, reason: str | None, limit: int | None, as_json: bool
) -> None:
    settings = Settings.load(path)
    seal = Seal(settings, "calls", task, reason)
    limit = limit if as_json else limit or TABLE_ROWS
    asyncio.run(_print(settings.config, task, seal, limit, as_json))


async def _print(
    config: Config, task: str | None, seal: Seal, limit: int | None, as_json: bool
) -> None:
    rows = []
    async with existing_store(config) as store:
        scope = await require_task(store, config, task)
        after = await store.read(calls.before_last, scope, limit) if limit else 0
        left = limit or sys.maxsize
        while page := await store.read(calls.page, scope, after, min(left, PAGE)):
            await seal.open(
                store, [(each.filed.call, each.filed.case) for each in page if each.sealed]
            )
            await note_shown(store, [e.filed.case for e in page if e.filed.case and not e.sealed])
            for record in (seal.shown(_record(listed, config)) for listed in page):
                if as_json:
                    print_json(record)
                else:
                    rows.append(_row(record))
            after, left = page[-1].position, left - len(page)
    if not as_json:
        headers = "Started (UTC)", "Task", "Use", "Model", "Partition", "Request", "Answer"
        console().print(table(headers, rows) if rows else "No calls yet.")
    seal.say_what_was_withheld()


def _record(listed: Listed, config: Config) -> JsonObject:
    filed, call = listed.filed, listed.filed.call
    return {
        "trace_id": call.trace_id,
        "span_id": call.span_id,
        "task": filed.task,
        "use": uses.name_of(config, filed.task, filed.use) or None,
        "conversation": id_of(filed.conversation),
        "partition": filed.partition,
        "sealed": listed.sealed,
        "case": filed.case,
        "operation": call.operation,
        "provider": call.provider,
        "model": call.model,
        "started_at": iso(call.started_at),
        "duration_seconds": call.duration and round(call.duration, 6),
        **request_fields(call),
        "output": call.output and {"tool_calls": []} | call.output,
        "expected": call.expected,
        "permissions": asdict(Permissions.of(call)),
        "usage": asdict(call.usage),
        "service_tier": call.tier.removesuffix(HOUR_CACHE) or None,
        "cost_usd": None if filed.cost is None else to_usd(filed.cost),
        "error": call.error,
        "replayable": call.reason is None,
        "reason": call.reason,
    }


def _row(record: JsonObject) -> list[str]:
    return [
        record["started_at"][:19].replace("T", " "),
        record["task"],
        record["use"] or "",
        one_line(record["model"] or "", 30),
        record["partition"],
        request_cell(record),
        f"({record['reason']})" if record["reason"] else answer_cell(record["output"]),
    ]
