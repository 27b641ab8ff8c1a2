"""A use is named after words of its prompt, which may be those of a person's name."""

from collections.abc import Callable

from sqlalchemy import Connection, delete, select, union, update

from spangate_core.store import schema
from spangate_core.store.cases import billing, calls, templates
from spangate_core.store.cases.billing import CallKind, Sums
from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.uses import UNMATCHED, Scope, Unmatched
from spangate_core.store.engine.database import hold_gates
from spangate_core.store.engine.sql import upsert

_OTHER = str(Unmatched.OTHER)


def keys(connection: Connection) -> list[tuple[str, str]]:
    """Return each task with each key that was made from its prompts."""
    known = union(select(*schema.uses.c["task", "key"]), select(*schema.billing.c["task", "use"]))
    return [(task, key) for task, key in connection.execute(known) if key not in UNMATCHED]


def has_call(connection: Connection, task: str, key: str, wanted: Callable[[Filed], bool]) -> bool:
    query = calls.ROWS.where(Scope(task, frozenset([key])).of_calls)
    with connection.execute(query.execution_options(yield_per=16)) as rows:
        return any(map(wanted, map(calls.from_row, rows)))


def dissolve(connection: Connection, task: str, key: str) -> None:
    """Its calls and their cost go to ``other``, where the next search finds them a new name."""
    hold_gates(connection)
    ours, bill = Scope(task, frozenset([key])), schema.billing
    connection.execute(update(schema.calls).where(ours.of_calls).values(use=_OTHER))
    lines = delete(bill).where(bill.c.task == task, bill.c.use == key).returning(bill)
    moved = [
        (
            row["hour"],
            CallKind._make(row[name] for name in CallKind._fields)._replace(use=_OTHER),
            Sums._make(row[name] for name in Sums._fields),
        )
        for row in connection.execute(lines).mappings().all()
    ]
    billing.post(connection, moved)
    kept = templates.of_tasks(connection, [task])[task]
    templates.save(connection, task, {name: body for name, body in kept.items() if name != key})
    # Unsettled, so that a search which is under way cannot save the old name again.
    search = {"curated": None, "at": 0, "unsettled": [_OTHER], "after": 0}
    upsert(connection, schema.use_searches, [{"task": task} | search], lambda _: search)
    name = f"{task}/{key}"
    connection.execute(delete(schema.plans).where(schema.plans.c.name == name))
    for column in schema.audit.c.subject, schema.optimizations.c.task, schema.calibrations.c.task:
        renamed = {column: f"{task}/(erased)"}
        connection.execute(update(column.table).where(column == name).values(renamed))
