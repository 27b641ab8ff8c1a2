"""The blind reviews that a task's gates are owed. Every showing is an opening of the seal."""

from collections.abc import Iterable
from typing import cast, get_args

from spangate_core.clock import HOUR
from spangate_core.errors import SpangateError
from spangate_core.store import Connection, Lane
from spangate_core.store.engine import audit
from spangate_core.store.gates import reviews, showings
from spangate_core.store.gates.reviews import Choice, Review
from spangate_core.text import counted
from spangate_gate.gates import reviewing
from spangate_gate.grade.judge.prompt import Exhibit
from spangate_gate.present.queues.cards import Card, answer_in, plain_answer, request_in, transcript
from spangate_gate.present.queues.queue import SharedQueue

QUESTION = "Which answer is better for whoever asked?"
NO_MODELS = "labels from a model never decide a gate, so only a person can review"

#: One entry of the audit log covers this long, and a review can be changed for as long.
_SITTING = HOUR
_REASON = "blind review"


def as_row(card: Card) -> dict[str, str]:
    a, b = map(plain_answer, card.answers)
    return {"item": card.item, "request": transcript(card.request), "a": a, "b": b}


class ReviewQueue(SharedQueue):
    def waiting(self, connection: Connection) -> list[str]:
        owed = reviewing.owed(connection, self._config, self._clock(), self.task)
        return [each.item for each in owed]

    def chosen(self, connection: Connection, item: str) -> str | None:
        own = self._own(connection, item)
        return own.choice if own and not self._why_it_stands(connection, own) else None

    async def export(self) -> list[Card]:
        """Return all that is owed, in drawn order."""

        def export(connection: Connection) -> list[Card]:
            found = (self._card(connection, item) for item in self.waiting(connection))
            if cards := [card for card in found if card]:
                showings.note(connection, (card.item for card in cards), self._clock())
                detail = f"a sheet of {counted(len(cards), 'pair')}"
                audit.record(connection, self._opening(self.task, detail))
            return cards

        return await self._store.commit(Lane.GATES, export)

    async def give_all(self, given: Iterable[Review]) -> int:
        """Return how many were new. A sheet changes none: its author may have seen the evidence."""
        # A commit each, since a transaction holds SQLite's one write lock.
        commit, config = self._store.commit, self._config
        return sum([await commit(Lane.GATES, reviewing.give, config, each) for each in given])

    def _card(self, connection: Connection, item: str) -> Card | None:
        if (blind := reviewing.to_show(connection, self._config, item)) is None:
            reviewing.drop_erased(connection, self._config, item, self._clock())
            return None
        a, b = (
            Exhibit.of(blind.request, each.steps, each.message, None).document
            for each in (blind.a, blind.b)
        )
        share = reviews.share_of_pairs(connection, item)
        return Card(item, request_in(a), [answer_in(a), answer_in(b)], share=share)

    def _open(self, connection: Connection, item: str) -> Card | None:
        if card := self._card(connection, item):
            task = reviews.task_of(connection, item) or self.task
            opening = self._opening(task, "pair by pair, for up to an hour")
            audit.record_once(connection, opening, since=opening.at - _SITTING)
        return card

    def _opening(self, task: str, detail: str) -> audit.Opening:
        return audit.Opening(
            at=self._clock(),
            actor=self.person,
            action="review",
            subject=task,
            reason=_REASON,
            detail=detail,
        )

    def _give(self, connection: Connection, item: str, choice: str, correction: str) -> bool:
        if choice not in get_args(Choice):
            raise SpangateError("a review is a, b or tie.")
        if (own := self._own(connection, item)) and own.choice == choice:
            return True
        self._take_back(connection, item)
        review = Review(item, cast(Choice, choice), self.person, self._clock())
        return reviewing.give(connection, self._config, review)

    def _take_back(self, connection: Connection, item: str) -> bool:
        if (own := self._own(connection, item)) is None:
            return False
        if why := self._why_it_stands(connection, own):
            raise SpangateError(f"{why}, so it cannot be changed.")
        reviewing.take_back(connection, self._config, item, self._clock())
        return True

    def _own(self, connection: Connection, item: str) -> Review | None:
        given = reviews.find(connection, [item]).get(item)
        return given if given and given.author.casefold() == self._holder else None

    def _why_it_stands(self, connection: Connection, review: Review) -> str | None:
        if reviewing.has_decided(connection, review):
            return "a verdict now rests on this review"
        return "this review is over an hour old" if self._clock() >= review.at + _SITTING else None
