"""The templates of each task's uses, and how far the search for them has come.

A template holds checksums of word pairs that many conversations share, and no text. Write only in
``Lane.CURATION``, and beside others only with a claim on the task's search.
"""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from spangate_core.store.cases import calls
from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.uses import UNMATCHED, Unmatched
from spangate_core.store.engine import tallies
from spangate_core.store.engine.sql import among, upsert
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.schema import calls as call_rows
from spangate_core.store.schema import use_searches, uses

# A sample: calls of any age, the newest of each use, and more of those that have none.
SPREAD, _OF_A_USE, _OF_THE_UNMATCHED = 500, 24, 150
# Multiples of the golden ratio fall evenly, whatever rhythm the traffic has.
_PRIME, _GOLDEN = 1_000_003, 618_036


@dataclass(frozen=True, slots=True)
class UseSearch:
    task: str
    #: The calls that had been filed under the task at the last search. ``None`` asks for another.
    curated: int | None = None
    #: It lies ahead while a search is under way, which is no progress.
    at: float = field(default=0, compare=False)
    #: The uses whose calls must be matched again; the first from beyond the position ``after``.
    unsettled: list[str] = field(default_factory=list)
    after: int = 0


def of_tasks(connection: Connection, tasks: Collection[str]) -> dict[str, dict[str, bytes]]:
    found: dict[str, dict[str, bytes]] = {task: {} for task in tasks}
    query = select(uses).where(among(connection, uses.c.task, tasks)).order_by(uses.c.key)
    for row in connection.execute(query):
        found[row.task][row.key] = row.template
    return found


def save(connection: Connection, task: str, bodies: Mapping[str, bytes]) -> None:
    connection.execute(delete(uses).where(uses.c.task == task))
    upsert(connection, uses, [{"task": task, "key": k, "template": b} for k, b in bodies.items()])


def searches(connection: Connection) -> list[tuple[UseSearch, int]]:
    """Return the last search of each task that holds calls, and the calls ever filed under it."""
    stored = {
        row.task: UseSearch(**row._asdict()) for row in connection.execute(select(use_searches))
    }
    curated = tallies.by_first_label(connection, Tally.CURATED)
    held = tallies.by_first_label(connection, Tally.CALLS)
    return [
        (stored.get(t, UseSearch(t)), curated.get(t, 0)) for t, count in held.items() if count > 0
    ]


def advance(connection: Connection, last: UseSearch, following: UseSearch) -> bool:
    """Store ``following``, unless another process has gone on from ``last``."""
    row = connection.execute(select(use_searches).where(use_searches.c.task == last.task)).first()
    if (UseSearch(**row._asdict()) if row else UseSearch(last.task)) != last:
        return False
    values = asdict(following)
    upsert(connection, use_searches, [values], lambda new: {name: new[name] for name in values})
    return True


def announce(connection: Connection, last: UseSearch, until: float) -> bool:
    """Note that a search is under way, unless another process has just done so."""
    at = connection.scalar(select(use_searches.c.at).where(use_searches.c.task == last.task))
    return (at or 0) == last.at and advance(connection, last, replace(last, at=until))


def has_calls_without_use(connection: Connection) -> bool:
    tasks = tallies.by_first_label(connection, Tally.CALLS)
    theirs = among(connection, call_rows.c.task, tasks), call_rows.c.use.is_(None)
    return connection.scalar(select(call_rows.c.id).where(*theirs).limit(1)) is not None


def ask_again(connection: Connection, tasks: Collection[str]) -> None:
    theirs = among(connection, use_searches.c.task, tasks)
    connection.execute(update(use_searches).where(theirs).values(curated=None, at=0))


def sample(connection: Connection, task: str) -> tuple[dict[str, bytes], list[Filed]]:
    """Return a task's templates and some of its calls, sealed or not."""
    known, position = of_tasks(connection, [task])[task], call_rows.c.id
    held = tallies.by_first_label(connection, Tally.CALLS).get(task, 0)
    lot = position % _PRIME * _GOLDEN % _PRIME
    spread = select(position).where(
        call_rows.c.task == task, lot < _PRIME * SPREAD // max(held, SPREAD)
    )
    chosen = set(connection.scalars(spread.limit(2 * SPREAD)))
    sizes = dict.fromkeys(known, _OF_A_USE) | dict.fromkeys(["", *UNMATCHED], _OF_THE_UNMATCHED)
    for use, size in sizes.items():
        newest = select(position).where(_of(task, use)).order_by(position.desc()).limit(size)
        chosen.update(connection.scalars(newest))
    return known, calls.at(connection, chosen)


def unmatched(connection: Connection, task: str, count: int) -> int:
    """Count those of a task's newest calls that have text, and fit none of its templates."""
    newest = select(call_rows.c.use).where(call_rows.c.task == task).order_by(call_rows.c.id.desc())
    keys = sorted(map(str, {*UNMATCHED} - {Unmatched.EMBEDDINGS, Unmatched.NO_CONTENT}))
    fits_none = newest.limit(count).subquery().c.use.in_(keys)
    return connection.execute(select(func.count()).where(fits_none)).scalar_one()


def awaiting(connection: Connection, search: UseSearch, limit: int) -> list[int]:
    position = call_rows.c.id
    query = select(position).where(_of(search.task, search.unsettled[0]), position > search.after)
    return list(connection.scalars(query.order_by(position).limit(limit)))


def _of(task: str, use: str) -> ColumnElement[bool]:
    return (call_rows.c.task == task) & (call_rows.c.use == (str(use) or None))
