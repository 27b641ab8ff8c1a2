"""Bring what an earlier release counted into ``billing``, after an upgrade or a rollback.

It kept each task's cost by model in ``tallies``, and its calls by the hour in ``traffic``. The
calls that are still stored are counted anew. What is then left of both is the calls that are gone.
"""

import logging
from collections import Counter, defaultdict
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, func, select, update

from spangate_core.config import Config
from spangate_core.records.calls import Call, Reason, model_family
from spangate_core.records.cases import Partition
from spangate_core.store import schema
from spangate_core.store.cases import billing, calls
from spangate_core.store.cases.billing import CallKind, Posting, Pricing, Sums
from spangate_core.store.cases.calls import Filed
from spangate_core.store.engine import tallies
from spangate_core.store.engine.database import Database, Lane
from spangate_core.store.engine.sql import add_to
from spangate_core.store.engine.tallies import Tally

log = logging.getLogger(__name__)

#: By model, and then by task.
_Costs = defaultdict[str, Counter[str]]

_CALLS_A_STEP = 500
_NOT_BILLED = schema.calls.c.billed.is_(None)
_COSTED = schema.tallies.c.name == Tally.TRAFFIC_COST, schema.tallies.c.value > 0
_DUE = select(
    exists().where(_NOT_BILLED)
    | exists().select_from(schema.traffic)
    | (exists().where(*_COSTED) & ~exists().select_from(schema.billing))
)


def is_due(connection: Connection) -> bool:
    return bool(connection.scalar(_DUE))


async def advance(store: Database, config: Config) -> bool:
    """Take one step, and return whether there was one to take."""
    if due := await store.read(is_due):
        await store.commit(Lane.CURATION, _step, config)
    return due


def _step(connection: Connection, config: Config) -> None:
    position = schema.calls.c.id
    query = calls.ROWS.where(_NOT_BILLED).order_by(position).limit(_CALLS_A_STEP)
    if not (rows := connection.execute(query).all()):
        billing.post(connection, _removed_calls(connection))
        connection.execute(delete(schema.traffic))
        return
    postings = billing.postings_of(connection, [*map(_filed, rows)], config)
    billing.post(connection, postings)
    counted = Counter(
        (kind.task, hour, model_family(kind.model)) for hour, kind, _ in postings if kind.answered
    )
    taken = [{"task": t, "hour": h, "model": m, "calls": -n} for (t, h, m), n in counted.items()]
    add_to(connection, schema.traffic, taken)
    done = update(schema.calls).where(_NOT_BILLED, position <= rows[-1].id)
    connection.execute(done.values(billed=True))


def _filed(row: Row[*tuple[Any, ...]]) -> Filed:
    try:
        return calls.from_row(row)
    except Exception:
        log.exception("a call could not be read, and is billed without its tokens")
        ids = {"trace_id": row.trace_id, "span_id": row.span_id, "started_at": row.started_at}
        bare = Call(**ids, model=row.model, reason=Reason.CONTENT_LOST)
        return Filed(bare, row.task, "", Partition(row.partition), None, None, (), row.curated_at)


def _removed_calls(connection: Connection) -> list[Posting]:
    """Spread the cost that is not accounted for over the calls that are gone.

    A cost stays under the task that it was first counted for, so only a model's sum is exact.
    """
    counted, held = _costs_by_model(connection)
    gone: defaultdict[str, dict[tuple[str, int], int]] = defaultdict(dict)
    for row in connection.execute(select(schema.traffic).where(schema.traffic.c.calls > 0)):
        gone[row.model][row.task, row.hour] = row.calls
    hours = (
        connection.scalar(select(func.min(t.c.hour))) for t in (schema.traffic, schema.billing)
    )
    oldest = min(filter(None, hours), default=0)
    found: list[Posting] = []
    for model in gone.keys() | counted.keys():
        cost = max(counted[model].total() - held[model].total(), 0)
        if held[model] - counted[model] and gone[model]:  # Calls were sorted into other tasks.
            shares = _shared_out(cost, gone[model])
        else:
            shares = {}
            for task, share in _shared_out(cost, counted[model] - held[model]).items():
                own = {key: count for key, count in gone[model].items() if key[0] == task}
                # Embeddings and failed calls were not counted by the hour.
                shares |= _shared_out(share, own or {(task, oldest): 1})
        for key in gone[model].keys() | shares.keys():
            sums = Sums(gone[model].get(key, 0), cost=shares.get(key, 0))
            found.append((key[1], CallKind(key[0], model=model, pricing=Pricing.CARRIED), sums))
    return found


def _costs_by_model(connection: Connection) -> tuple[_Costs, _Costs]:
    """Return what was ever counted, and what ``billing`` holds."""
    counted: _Costs = defaultdict(Counter)
    held: _Costs = defaultdict(Counter)
    for (task, model), cost in tallies.read(connection, Tally.TRAFFIC_COST).items():
        counted[model_family(model)][task] += cost
    for kind, sums in billing.lines(connection).items():
        held[model_family(kind.model)][kind.task] += sums.cost
    return counted, held


def _shared_out(amount: int, weights: dict[Any, int]) -> dict[Any, int]:
    """The shares are whole, and add up to ``amount``."""
    shares, rest = {}, sum(weights.values())
    for key, weight in weights.items():
        shares[key] = amount * weight // rest
        amount, rest = amount - shares[key], rest - weight
    return shares
