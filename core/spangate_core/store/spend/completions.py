"""Answers that were paid for, by the fingerprint of what was asked."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, delete, select

from spangate_core.records.calls import JsonObject, Request
from spangate_core.records.digest import digest
from spangate_core.store.engine import tallies
from spangate_core.store.engine.sql import Insert, among, chunks, pack, unpack
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.schema import completions

_SAVE = Insert(completions, keep=True)


def find(
    connection: Connection, fingerprints: Iterable[str], before: float | None = None
) -> dict[str, dict[str, Any]]:
    query = select(completions.c.fingerprint, completions.c.body)
    if before is not None:
        query = query.where(completions.c.created_at < before)
    found = connection.execute(
        query.where(among(connection, completions.c.fingerprint, fingerprints))
    )
    return {row.fingerprint: unpack(row.body) for row in found}


def drops(connection: Connection) -> dict[str, int]:
    """Return how often each model's answers were dropped. The count is part of a fingerprint."""
    return tallies.by_first_label(connection, Tally.CACHE_DROPS)


def drop(connection: Connection, model: str, after: int) -> None:
    """Remove no row, since verdicts cite them. Two who find one change drop once."""
    if drops(connection).get(model, 0) == after:
        tallies.add(connection, {(Tally.CACHE_DROPS, model, ""): 1})


def asked(case: Request) -> str:
    return digest(case.messages)


def row_of(fingerprint: str, case: Request, completion: object, now: float) -> JsonObject:
    """``case`` is the recorded request that it came of, through which erasure finds it."""
    return {
        "fingerprint": fingerprint,
        "created_at": now,
        "asked": asked(case),
        "body": pack(completion),
    }


def save(connection: Connection, rows: Sequence[JsonObject]) -> None:
    _SAVE(connection, rows)


def remove_answers(connection: Connection, cases: Iterable[Request]) -> int:
    """Remove what any model or judge said of these requests, and return how much there was."""
    return remove_asked(connection, map(asked, cases))


def remove_asked(connection: Connection, digests: Iterable[str]) -> int:
    return sum(
        connection.execute(delete(completions).where(completions.c.asked.in_(chunk))).rowcount
        for chunk in chunks(set(digests))
    )


def remove(connection: Connection, fingerprints: list[str]) -> None:
    connection.execute(delete(completions).where(completions.c.fingerprint.in_(fingerprints)))
