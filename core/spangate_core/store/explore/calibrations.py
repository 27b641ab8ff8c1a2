"""Calibrations, their answers, labels and measurements. Write to them only in ``Lane.GATES``."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, Exists, Row, Select, delete, exists, insert, select

from spangate_core.records.calibrations import (
    Agreement,
    Calibration,
    CalibrationItem,
    ItemLabel,
    Measurement,
)
from spangate_core.records.cases import Partition
from spangate_core.store import schema
from spangate_core.store.engine.sharing import shared
from spangate_core.store.engine.sql import among, pack, unpack, upsert
from spangate_core.store.schema import calibration_items, calibrations, item_labels


def declare(
    connection: Connection,
    task: str,
    size: int,
    models: dict[str, str],
    now: float,
    *,
    anew: bool = False,
) -> Calibration:
    """Return the task's newest calibration if it has these terms, or else a new one."""
    known = None if anew else latest(connection, task)
    if known and (known.size, set(known.models.values())) == (size, set(models.values())):
        return known
    statement = insert(calibrations).values(task=task, size=size, models=models, at=now)
    return Calibration(**connection.execute(statement.returning(calibrations)).mappings().one())


@shared
def latest(connection: Connection, task: str) -> Calibration | None:
    query = select(calibrations).where(calibrations.c.task == task)
    row = connection.execute(query.order_by(calibrations.c.id.desc()).limit(1)).mappings().first()
    return Calibration(**row) if row else None


@shared
def get(connection: Connection, calibration: int) -> Calibration:
    query = select(calibrations).where(calibrations.c.id == calibration)
    return Calibration(**connection.execute(query).mappings().one())


def fill(
    connection: Connection, calibration: Calibration, offered: Sequence[CalibrationItem]
) -> int:
    """Add items in order until there are enough, and return how many there are."""
    mine = calibration_items.c.calibration == calibration.id
    # These make room for others, and must not come back on top of them.
    connection.execute(delete(calibration_items).where(mine, ~_is_usable()))
    known = set(connection.scalars(select(calibration_items.c.id).where(mine)))
    query = _usable_cases()  # One may have been erased while it was being answered.
    wanted = among(connection, schema.cases.c.id, {item.case for item in offered})
    existing = set(connection.scalars(query.where(wanted)))
    new = {item.id: item for item in offered if item.id not in known and item.case in existing}
    rows = [
        {
            "calibration": calibration.id,
            "id": item.id,
            "case_id": item.case,
            "answer": item.answer,
            "body": pack(item.exhibit),
        }
        for item in list(new.values())[: max(calibration.size - len(known), 0)]
    ]
    upsert(connection, calibration_items, rows)
    return len(known) + len(rows)


def items(connection: Connection, calibration: int) -> list[CalibrationItem]:
    """Return them by id, which is a hash, so that the order says nothing of the models."""
    mine = calibration_items.c.calibration == calibration
    query = select(calibration_items).where(mine, _is_usable())
    return [
        CalibrationItem(id=row.id, case=row.case_id, answer=row.answer, exhibit=unpack(row.body))
        for row in connection.execute(query.order_by(calibration_items.c.id))
    ]


def cases_of_items(connection: Connection, task: str) -> dict[str, str]:
    """Return the case of each item that any calibration of the task has."""
    query = (
        select(calibration_items.c.id, calibration_items.c.case_id)
        .join(calibrations, calibrations.c.id == calibration_items.c.calibration)
        .where(calibrations.c.task == task)
    )
    return {row.id: row.case_id for row in connection.execute(query)}


def erase_items(connection: Connection, cases: Iterable[str]) -> None:
    """Items whose case is gone go too: its calls may be in one of these by now."""
    its_case = schema.cases.c.id == calibration_items.c.case_id
    named = among(connection, calibration_items.c.case_id, cases)
    connection.execute(delete(calibration_items).where(named | ~exists().where(its_case)))


def save_labels(connection: Connection, given: Sequence[ItemLabel]) -> None:
    """A later label from the same author replaces the earlier one."""
    rows = list({(label.item, label.author): asdict(label) for label in given}.values())
    upsert(
        connection, item_labels, rows, lambda new: {k: new[k] for k in ("human", "passes", "at")}
    )


def remove_label(connection: Connection, item: str, author: str) -> None:
    theirs = item_labels.c.item == item, item_labels.c.author == author
    connection.execute(delete(item_labels).where(*theirs))


def labels_of(connection: Connection, ids: Iterable[str]) -> dict[str, list[ItemLabel]]:
    found: defaultdict[str, list[ItemLabel]] = defaultdict(list)
    query = select(item_labels).where(among(connection, item_labels.c.item, ids))
    for row in connection.execute(query.order_by(item_labels.c.author)).mappings():
        found[row["item"]].append(ItemLabel(**row))
    return found


@shared
def measurements(connection: Connection, task: str) -> list[Measurement]:
    """Return a task's measurements in the order in which they were last added to."""
    query = (
        select(schema.measurements)
        .join(calibrations, calibrations.c.id == schema.measurements.c.calibration)
        .where(calibrations.c.task == task)
        .order_by(schema.measurements.c.at, schema.measurements.c.calibration)
    )
    return [_measurement(row) for row in connection.execute(query)]


def save_measurement(connection: Connection, measurement: Measurement, now: float) -> None:
    changing = "attempt", "counted", "result", "at"
    row = asdict(measurement) | {"at": now}
    upsert(connection, schema.measurements, [row], lambda new: {k: new[k] for k in changing})


def _usable_cases() -> Select[str]:
    """Since it was prepared, a case can have been sorted into the seal, or have lost its permit."""
    case = schema.cases.c
    return select(case.id).where(case.partition != Partition.DECISION, case.judging)


def _is_usable() -> Exists:
    return _usable_cases().where(schema.cases.c.id == calibration_items.c.case_id).exists()


def _measurement(row: Row[*tuple[Any, ...]]) -> Measurement:
    return Measurement(
        calibration=row.calibration,
        judge=row.judge,
        attempt=row.attempt,
        counted={item: (person, judge) for item, (person, judge) in row.counted.items()},
        result=row.result and Agreement(**row.result),
    )
