"""Split an id that names too many calls, as a batch job's does, so that no side of the seal gets
them all. A call that continues another stays with it, so a long chat or agent run is never cut.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spangate_collector.curate.identity import Exchange, exchange_ended_by, exchanges_in
from spangate_core.records.calls import Call
from spangate_core.records.digest import digest
from spangate_core.store import Connection
from spangate_core.store.cases import calls, conversations
from spangate_core.store.cases.conversations import Scoped, Thread

#: The calls that an id takes in a task. It is also how many may go on from one exchange, or a job
#: that opens every call with the same one would be a single conversation.
MOST_CALLS = 16
_RECALLED_CALLS = 256


class NewTurn(NamedTuple):
    call: Call
    task: str
    #: Its conversation id, or what stands for one.
    id: str
    #: Its conversation, if it was stored before its content came.
    placed: str | None


def conversations_of(
    connection: Connection, arrived: Sequence[NewTurn], now: float, retention: float
) -> list[str]:
    """Return each call's conversation. Exchanges are noted only for the ids that are crowded."""
    coming = Counter((each.task, each.id) for each in arrived)
    marks = {scoped: digest("crowded", *scoped) for scoped in coming}
    marked = conversations.of_threads(connection, marks.values())
    had = calls.count_by_id(connection, {id for (_, id), m in marks.items() if m not in marked})
    had.update({scoped: MOST_CALLS for scoped, mark in marks.items() if mark in marked})
    crowded = {scoped for scoped, count in coming.items() if had[scoped] + count > MOST_CALLS}
    if not crowded:
        return [each.id for each in arrived]

    newly = [scoped for scoped in crowded if marks[scoped] not in marked]
    earlier = [*_recalled(connection, newly)]
    turns = {
        index: (exchanges_in(each.id, each.call), exchange_ended_by(each.id, each.call))
        for index, each in enumerate(arrived)
        if (each.task, each.id) in crowded
    }
    mentioned = [e for held, ended in turns.values() for e in (*held, ended) if e]
    known = _Exchanges(connection, mentioned)
    for exchange, conversation in earlier:
        known.recall(exchange, conversation)

    found = [each.id for each in arrived]
    for index, (held, ended) in turns.items():
        call, task, id, placed = arrived[index]
        own = id if had[task, id] < MOST_CALLS else conversations.part_of(id, call)
        if placed and conversations.id_of(placed) == id:
            own = placed
        found[index] = known.follow(held) or own
        had[task, id] += 1
        if ended:
            known.note(ended, found[index])
    changed = known.changed | {marks[scoped]: Thread(scoped[1]) for scoped in newly}
    conversations.save_threads(connection, changed, now, retention)
    return found


def _recalled(connection: Connection, ids: list[Scoped]) -> Iterator[tuple[Exchange, str]]:
    for task, id in ids:
        for filed in calls.newest_with_id(connection, task, id, _RECALLED_CALLS):
            if exchange := exchange_ended_by(id, filed.call):
                yield exchange, filed.conversation


class _Exchanges:
    """The conversation that each exchange took place in."""

    def __init__(self, connection: Connection, mentioned: list[Exchange]) -> None:
        self._threads = conversations.of_threads(connection, {k for e in mentioned for k in e})
        self._stored = set(self._threads)
        self.changed: dict[str, Thread] = {}

    def follow(self, held: list[Exchange]) -> str | None:
        for key in (key for exchange in held for key in exchange):
            conversation, followers = self._threads.get(key, Thread(None))
            if conversation and followers < MOST_CALLS:
                self._set(key, Thread(conversation, followers + 1))
                return conversation
        return None

    def note(self, exchange: Exchange, conversation: str) -> None:
        self._set(exchange.whole, Thread(conversation))
        # An answer that was given twice, such as a label, says nothing of who goes on from it.
        self._set(
            exchange.answer, Thread(None if exchange.answer in self._threads else conversation)
        )

    def recall(self, exchange: Exchange, conversation: str) -> None:
        if exchange.whole not in self._stored:
            self.note(exchange, conversation)

    def _set(self, key: str, thread: Thread) -> None:
        self._threads[key] = self.changed[key] = thread
