"""Pairs of answers in their blind order, and people's choices between them.

Write only in ``Lane.GATES``. The answers are kept with the cached ones, so whatever erases or
retires those takes them too.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

from sqlalchemy import Connection, delete, select

from spangate_core.records.calls import Call, Message, Request
from spangate_core.records.verdicts import Contest, Phase
from spangate_core.store.engine.sql import among, unpack, upsert
from spangate_core.store.schema import declarations, epochs, pairs, reviews
from spangate_core.store.spend import completions

Choice = Literal["a", "b", "tie"]


@dataclass(frozen=True, slots=True)
class BlindAnswer:
    #: The tool calls of a trajectory, with their results.
    steps: list[Message]
    message: Message


@dataclass(frozen=True, slots=True)
class BlindPair:
    """All that a reviewer or a judge is shown. Nothing in it tells which model wrote which."""

    item: str
    request: Request
    a: BlindAnswer
    b: BlindAnswer


@dataclass(frozen=True, slots=True)
class Review:
    item: str
    choice: Choice
    author: str
    at: float

    def label(self, contest: Contest) -> int:
        if self.choice == "tie":
            return 0
        return 1 if (self.choice == "a") == contest.candidate_first else -1


def keep_answers(connection: Connection, blind: BlindPair, case: Request, now: float) -> None:
    answers = {"a": blind.a, "b": blind.b}
    completions.save(connection, [completions.row_of(blind.item, case, answers, now)])


def blind_pair(connection: Connection, item: str) -> BlindPair | None:
    """Read sealed content, or ``None`` if it was erased. Its request is the recorded one."""
    drawn = select(pairs.c.call).where(pairs.c.item == item, pairs.c.call.is_not(None))
    call = connection.scalar(drawn.limit(1))
    if call is None or (answers := completions.find(connection, [item]).get(item)) is None:
        return None
    request = Call.from_json(unpack(call)).request
    return BlindPair(item, request, BlindAnswer(**answers["a"]), BlindAnswer(**answers["b"]))


def find(connection: Connection, items: Iterable[str]) -> dict[str, Review]:
    query = select(*reviews.c["item", "choice", "author", "at"])
    found = connection.execute(query.where(among(connection, reviews.c.item, items)))
    return {row.item: Review(*row) for row in found}


def add(connection: Connection, review: Review) -> None:
    upsert(connection, reviews, [asdict(review)])


def remove(connection: Connection, item: str) -> int:
    return connection.execute(delete(reviews).where(reviews.c.item == item)).rowcount


def epochs_with(connection: Connection, item: str) -> list[int]:
    query = select(epochs.c.id).where(
        epochs.c.id.in_(select(pairs.c.epoch).where(pairs.c.item == item))
    )
    return list(connection.scalars(query.order_by(epochs.c.id)))


def items(connection: Connection) -> set[str]:
    """Return every item that can be reviewed."""
    return set(connection.scalars(select(pairs.c.item).where(pairs.c.item.is_not(None))))


def task_of(connection: Connection, item: str) -> str | None:
    query = (
        select(declarations.c.terms)
        .join_from(pairs, epochs, epochs.c.id == pairs.c.epoch)
        .join(declarations, declarations.c.digest == epochs.c.declaration)
        .where(pairs.c.item == item)
    )
    terms = connection.scalar(query.order_by(epochs.c.id.desc()).limit(1))
    return terms["task"] if terms else None


def share_of_pairs(connection: Connection, item: str) -> float | None:
    """Return how much of its newest test an item's request is, if it was drawn more than once."""
    newest = select(pairs.c.epoch, pairs.c.case_id).where(pairs.c.item == item)
    own = connection.execute(newest.order_by(pairs.c.epoch.desc()).limit(1)).one()
    drawn = select(pairs.c.case_id == own.case_id, pairs.c.placing).where(
        pairs.c.epoch == own.epoch, pairs.c.phase == Phase.TEST
    )
    # Those that were drawn to check a slice are no fair sample of the traffic.
    fair = [same for same, placing in connection.execute(drawn) if not (placing or {}).get("extra")]
    return sum(fair) / len(fair) if sum(fair) > 1 else None
