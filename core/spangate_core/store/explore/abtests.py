"""What live arms did, and the A/B tests declared on them. Write only in ``Lane.GATES``."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field

from sqlalchemy import Connection, and_, case, func, select

from spangate_core.records.calls import JsonObject, Reason
from spangate_core.store import schema
from spangate_core.store.cases.calls import CONVERSATION_ID
from spangate_core.store.cases.uses import Scope
from spangate_core.store.engine.sql import upsert
from spangate_core.store.schema import abtests, calls, outcomes

_MOST_NAMES = 50


@dataclass(slots=True)
class ArmTraffic:
    """What one arm did in one conversation. Calls that failed are billed nothing."""

    calls: int
    priced_calls: int
    cost: int
    started_at: float


@dataclass(slots=True)
class Conversation:
    arms: dict[str, ArmTraffic] = field(default_factory=dict)
    #: The last that was recorded for it, or for one of its traces.
    outcome: str | None = None
    #: Whether another outcome is just as late, as in an export without times.
    tied: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class DeclaredAbTest:
    #: A digest of the task, the two arms in either order, and the first day.
    key: str
    at: float
    min_outcomes: int
    #: Counts the sizes that have been declared.
    attempt: int = 1
    early_reads: int = 0
    first_early_read_at: float | None = None
    #: Each arm's counts by its name: as last read, and as they stood when the size was reached.
    latest: JsonObject = field(default_factory=dict)
    decided: JsonObject | None = None
    decided_at: float | None = None


def conversations(
    connection: Connection, task: Scope | str, by: str, arms: Collection[str], since: float
) -> list[Conversation]:
    """``by`` is the column that names an arm: ``arm`` or ``model``."""
    arm, answered = calls.c[by], calls.c.reason.is_distinct_from(Reason.CALL_FAILED)
    kept, scope = schema.conversations.c, Scope.of(task)
    # Sampling keeps these for their labels, which may go with how they ended.
    spared = select(kept.id).where(kept.task == scope.task, kept.lot == schema.SPARED)
    ours = and_(scope.of_calls, calls.c.started_at >= since, calls.c.conversation.not_in(spared))
    served = select(
        CONVERSATION_ID,
        arm,
        func.count(case((answered, 1))),
        func.count(case((answered, calls.c.cost))),
        func.coalesce(func.sum(calls.c.cost), 0),
        func.min(calls.c.started_at),
    ).where(ours, arm.in_(list(arms)))
    found: defaultdict[str, Conversation] = defaultdict(Conversation)
    for name, which, count, priced, cost, start in connection.execute(
        served.group_by(CONVERSATION_ID, arm)
    ):
        found[name].arms[which] = ArmTraffic(count, priced, int(cost), start)
    # One request to the API gives all its outcomes one time, so the calls' times come next.
    order = outcomes.c.at, func.max(calls.c.started_at)
    ended = [
        tuple(row)
        for kind, subject in (("trace_id", calls.c.trace_id), ("conversation", CONVERSATION_ID))
        for row in connection.execute(
            select(*order, CONVERSATION_ID, outcomes.c.value)
            .select_from(outcomes)
            .join(calls, and_(outcomes.c.kind == kind, outcomes.c.subject == subject))
            .where(ours)
            .group_by(outcomes.c.at, CONVERSATION_ID, outcomes.c.value)
        )
    ]
    last: dict[str, list[float]] = {}
    for *when, name, value in sorted(ended):
        if (own := found.get(name)) is not None:
            differs = (own.outcome or value).lower() != value.lower()
            own.tied = last.get(name) == when and (own.tied or differs)
            own.outcome, last[name] = value, when
    return list(found.values())


def has_arm(
    connection: Connection, scope: Scope, by: str, arms: Collection[str], since: float = 0
) -> bool:
    query = select(calls.c.id).where(scope.of_calls, calls.c[by].in_(list(arms)))
    return connection.scalar(query.where(calls.c.started_at >= since).limit(1)) is not None


def arm_names(connection: Connection, scope: Scope, by: str) -> list[str]:
    query = select(calls.c[by]).where(scope.of_calls, calls.c[by] != "").distinct()
    return list(connection.scalars(query.limit(_MOST_NAMES)))


def get(connection: Connection, key: str) -> DeclaredAbTest | None:
    row = connection.execute(select(abtests).where(abtests.c.key == key)).mappings().first()
    return DeclaredAbTest(**row) if row else None


def all_declared(connection: Connection) -> list[DeclaredAbTest]:
    return [DeclaredAbTest(**row) for row in connection.execute(select(abtests)).mappings()]


def save(connection: Connection, declared: DeclaredAbTest) -> None:
    row = asdict(declared)
    upsert(connection, abtests, [row], lambda new: {k: new[k] for k in row if k != "key"})


def erase_outcomes(connection: Connection, is_erased: Callable[[str], bool]) -> None:
    """Drop undeclared values from the stored counts. No result rests on them."""
    for row in connection.execute(select(abtests)).mappings().all():
        declared = DeclaredAbTest(**row)
        for counted in filter(None, (declared.latest, declared.decided)):
            for arm in counted["arms"].values():
                arm["undeclared"] = {v: n for v, n in arm["undeclared"].items() if not is_erased(v)}
        save(connection, declared)
