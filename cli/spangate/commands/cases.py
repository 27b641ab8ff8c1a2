"""``spangate cases``."""

import asyncio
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
from spangate_core.errors import SpangateError
from spangate_core.records.calls import JsonObject
from spangate_core.records.cases import Case, Partition
from spangate_core.store import Connection
from spangate_core.store.cases import cases
from spangate_core.store.cases.cases import LabelledCase
from spangate_core.store.cases.conversations import id_of
from spangate_core.store.cases.uses import Scope
from spangate_core.store.gates.seal import note_shown


def run(
    path: Path | None, task: str | None, *, partition: str | None, reason: str | None, as_json: bool
) -> None:
    if partition is not None and partition not in list(Partition):
        raise SpangateError(f"--partition is one of {', '.join(Partition)}.")
    settings = Settings.load(path)
    seal = Seal(settings, "cases", task, reason)
    only = Partition(partition) if partition else None
    asyncio.run(_print(settings.config, task, only, seal, as_json))


async def _print(
    config: Config, task: str | None, partition: Partition | None, seal: Seal, as_json: bool
) -> None:
    def read(
        connection: Connection, scope: Scope | None, after: str
    ) -> list[tuple[LabelledCase, Case]]:
        entries = cases.page(connection, scope, partition, after, PAGE if as_json else TABLE_ROWS)
        loaded = cases.load(connection, (entry.id for entry in entries))
        return [(each, loaded[each.entry.id]) for each in cases.standings(connection, entries)]

    rows: list[list[str]] = []
    async with existing_store(config) as store:
        scope = await require_task(store, config, task)
        after = ""
        while not rows and (page := await store.read(read, scope, after)):
            await seal.open(store, [(case.call, case.id) for each, case in page if _sealed(each)])
            await note_shown(store, [case.id for each, case in page if not _sealed(each)])
            for record in (seal.shown(_record(*each)) for each in page):
                if as_json:
                    print_json(record)
                else:
                    rows.append(_row(record))
            after = page[-1][1].id
    if not as_json:
        headers = "Task", "Partition", ">Count", "Request", "Expected", "Provenance"
        console().print(table(headers, rows) if rows else "No cases yet.")
        if len(rows) == TABLE_ROWS:
            console(stderr=True).print(f"A table shows {TABLE_ROWS}; --json prints them all.")
    seal.say_what_was_withheld()


def _sealed(standing: LabelledCase) -> bool:
    return standing.entry.partition is Partition.DECISION


def _record(standing: LabelledCase, case: Case) -> JsonObject:
    entry = standing.entry
    return {
        "case": entry.id,
        "task": entry.task,
        "partition": entry.partition,
        "sealed": _sealed(standing),
        "conversation": id_of(entry.conversation),
        "trace_id": entry.trace_id,
        "span_id": entry.span_id,
        "model": case.call.model,
        "count": entry.occurrences,
        "seen_at": iso(entry.seen_at),
        **request_fields(case.call),
        "expected": None if standing.withdrawn else case.expected,
        "provenance": None if standing.withdrawn else entry.provenance,
        "permissions": asdict(entry.permissions),
    }


def _row(record: JsonObject) -> list[str]:
    return [
        record["task"],
        record["partition"],
        f"{record['count']:,}",
        request_cell(record),
        answer_cell(record["expected"]),
        record["provenance"] or "(withdrawn)",
    ]
