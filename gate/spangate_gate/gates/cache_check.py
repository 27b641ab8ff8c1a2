"""A new test never rests on cached answers alone."""

from spangate_core.records.calls import Request
from spangate_core.records.verdicts import Epoch, Pair, Phase
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.gates import pairs
from spangate_core.store.spend import completions
from spangate_core.store.spend.ledger import Account
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.pair_replay import sample_of
from spangate_gate.replay.freshness import Upcoming, check_cache
from spangate_gate.replay.recording import Recording
from spangate_gate.replay.replayer import Replayer
from spangate_gate.replay.workers import see_through

# Pairs are in random order, so where none of these is cached, few are.
_MOST_PAIRS = 500


async def check_caches(
    store: Database, replayer: Replayer, declaration: Declaration, epoch: Epoch, sample: str
) -> None:
    """Does nothing once the test has graded a pair. Raises ``Held``."""
    if not (drawn := await store.read(_first_pairs, epoch)):
        return
    upcoming = [
        Upcoming(Recording(declaration.task, case).request_after([]), case, sample_of(pair, sample))
        for pair, case in drawn
    ]
    accounts = (
        Account(declaration.name, name, "replay", epoch.id, declaration.gate.task)
        for name in declaration.models
    )
    # Not when it opened: it may have waited weeks for traffic, while others filled the cache.
    began_at = await store.read(pairs.first_drawn_at, epoch.id)
    try:
        await see_through(check_cache(replayer, a, upcoming, began_at) for a in accounts)
    finally:
        # An answer that was on its way during an erasure has reached the cache since.
        if erased := await store.read(_erased, drawn):
            await store.commit(Lane.GATES, completions.remove_answers, erased)


def _first_pairs(connection: Connection, epoch: Epoch) -> list[tuple[Pair, Request]]:
    pending = pairs.pending(connection, epoch.id, Phase.TEST)
    if len(pending) < pairs.count(connection, epoch.id, Phase.TEST):
        return []
    calls = ((pair, pairs.call_of(connection, pair)) for pair in pending[:_MOST_PAIRS])
    return [(pair, call.request) for pair, call in calls if call]


def _erased(connection: Connection, drawn: list[tuple[Pair, Request]]) -> list[Request]:
    return [case for pair, case in drawn if pairs.is_erased(connection, pair)]
