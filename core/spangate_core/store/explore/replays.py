"""Graded answers to train and validation cases. Write to them only in ``Lane.GATES``."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict

from sqlalchemy import ColumnElement, Connection, and_, delete, select

from spangate_core.records.replays import Figures, Replay, Said
from spangate_core.store.cases.cases import existing
from spangate_core.store.cases.open_calls import OPEN_PARTITIONS
from spangate_core.store.cases.uses import Scope
from spangate_core.store.engine.sql import among, pack, unpack, upsert
from spangate_core.store.schema import cases, replays


def save(connection: Connection, task: str, given: Sequence[Replay]) -> None:
    """Leave out a case that has been erased meanwhile."""
    still_there = existing(connection, {each.case for each in given})
    rows = {
        (each.model, each.case): {
            "task": task,
            "model": each.model,
            "case_id": each.case,
            "graders": each.graders,
            "figures": {k: v for k, v in asdict(each.figures).items() if k != "weight"},
            "body": pack(each.said),
        }
        for each in given
        if each.case in still_there
    }
    changing = "graders", "figures", "body"
    upsert(connection, replays, [*rows.values()], lambda new: {key: new[key] for key in changing})


def figures(
    connection: Connection,
    scope: Scope,
    models: Collection[str],
    graders: str,
    borrowed: Collection[str],
) -> dict[str, dict[str, Figures]]:
    """Return them by model and case, as these graders gave them."""
    query = select(*replays.c["model", "case_id", "figures"]).join_from(
        replays, cases, _open(connection, borrowed)
    )
    found: dict[str, dict[str, Figures]] = {model: {} for model in models}
    chosen = query.where(_of(scope.task, models), scope.of_cases, replays.c.graders == graders)
    for row in connection.execute(chosen.order_by(replays.c.case_id)):
        found[row.model][row.case_id] = Figures(**row.figures)
    return found


def replayed_cases(connection: Connection, scope: Scope, models: Collection[str]) -> set[str]:
    query = select(replays.c.case_id).join(cases, cases.c.id == replays.c.case_id)
    return set(connection.scalars(query.where(_of(scope.task, models), scope.of_cases)))


def of_cases(
    connection: Connection,
    task: str,
    models: Collection[str],
    ids: Iterable[str],
    borrowed: Collection[str] = (),
) -> list[Replay]:
    query = (
        select(replays)
        .join_from(replays, cases, _open(connection, borrowed))
        .where(_of(task, models))
    )
    return [
        Replay(
            case=row.case_id,
            model=row.model,
            graders=row.graders,
            figures=Figures(**row.figures),
            said=Said(**unpack(row.body)),
        )
        for row in connection.execute(query.where(among(connection, replays.c.case_id, ids)))
    ]


def erase(connection: Connection, ids: Iterable[str]) -> None:
    connection.execute(delete(replays).where(among(connection, replays.c.case_id, ids)))


def _open(connection: Connection, borrowed: Collection[str]) -> ColumnElement[bool]:
    """Sorting again can seal a case that was replayed, and a later call can forbid its use."""
    readable = cases.c.partition.in_(OPEN_PARTITIONS) | among(connection, cases.c.id, borrowed)
    return and_(cases.c.id == replays.c.case_id, readable, cases.c.judging)


def _of(task: str, models: Collection[str]) -> ColumnElement[bool]:
    return and_(replays.c.task == task, replays.c.model.in_(list(models)))
