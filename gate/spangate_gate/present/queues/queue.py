"""A queue that people share, in terminals, on pages and through the API, on any replica."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from spangate_core.clock import Clock
from spangate_core.config import Config
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.gates import showings
from spangate_gate.present.queues.cards import Card


@dataclass(frozen=True, slots=True)
class Showing:
    card: Card
    #: What this person has already chosen for it.
    choice: str | None


class SharedQueue(ABC):
    """One person's view of one task's queue. A name is the same in any letter case."""

    #: What ``_give`` and ``_take_back`` write in.
    _lane: ClassVar[Lane] = Lane.GATES

    def __init__(
        self, store: Database, config: Config, clock: Clock, task: str, person: str
    ) -> None:
        """``person`` is already redacted."""
        self._store, self._config, self._clock = store, config, clock
        self.task, self.person = task, person
        self._holder = person.casefold()

    async def next(self) -> Showing | None:
        """Hold the next item for this person. Until they answer or skip, it is the same one."""
        return await self._store.commit(Lane.GATES, self._next)

    async def show(self, item: str) -> Showing | None:
        """Return ``None`` unless they have answered it, or it waits and nobody else holds it."""
        return await self._store.commit(Lane.GATES, self._show, item)

    async def give(self, item: str, choice: str, correction: str = "") -> bool:
        """Store or change their choice. Return false if someone else's came first, and stands."""

        def give(connection: Connection) -> bool:
            showings.release(connection, item)
            return self._give(connection, item, choice, correction)

        return await self._store.commit(self._lane, give)

    async def take_back(self, item: str) -> None:
        def take_back(connection: Connection) -> None:
            if self._take_back(connection, item):
                showings.release_all(connection, self._holder)
                showings.hold(connection, item, self._holder, self._clock())

        await self._store.commit(self._lane, take_back)

    async def skip(self, item: str) -> None:
        await self._store.commit(Lane.GATES, showings.skip, item, self._holder, self._clock())

    async def leave(self) -> None:
        await self._store.commit(Lane.GATES, showings.release_all, self._holder)

    @abstractmethod
    def waiting(self, connection: Connection) -> list[str]:
        """Return the items that this person could answer, in order."""

    @abstractmethod
    def chosen(self, connection: Connection, item: str) -> str | None:
        """Return this person's choice, while they may still change it."""

    @abstractmethod
    def _open(self, connection: Connection, item: str) -> Card | None:
        """Return ``None`` if it is gone. It must then no longer be among those waiting."""

    @abstractmethod
    def _give(self, connection: Connection, item: str, choice: str, correction: str) -> bool: ...

    @abstractmethod
    def _take_back(self, connection: Connection, item: str) -> bool:
        """Return false if this person has chosen nothing for it."""

    def _next(self, connection: Connection) -> Showing | None:
        waiting, now = self.waiting(connection), self._clock()
        while item := showings.next_for(connection, waiting, self._holder, now):
            if card := self._open(connection, item):
                showings.hold(connection, item, self._holder, now)
                return Showing(card, None)
            waiting.remove(item)
        return None

    def _show(self, connection: Connection, item: str) -> Showing | None:
        choice = self.chosen(connection, item)
        theirs = choice or (
            item in self.waiting(connection)
            and showings.hold(connection, item, self._holder, self._clock())
        )
        card = self._open(connection, item) if theirs else None
        return Showing(card, choice) if card else None
