"""The answers of a task's calibration that wait for a pass or a fail."""

from spangate_core.errors import SpangateError
from spangate_core.records.calibrations import ItemLabel
from spangate_core.store import Connection, Lane
from spangate_gate.explore.calibrate import labels
from spangate_gate.explore.calibrate.sheet import Row, sheet_of
from spangate_gate.present.queues.cards import Card, answer_in, passage_of, request_in
from spangate_gate.present.queues.queue import SharedQueue


class LabelQueue(SharedQueue):
    _lane = Lane.CURATION
    #: A model's labels are stored, and never counted.
    human = True

    def waiting(self, connection: Connection) -> list[str]:
        return [row.item.id for row in sheet_of(connection, self.task).open_to(self.person)]

    def chosen(self, connection: Connection, item: str) -> str | None:
        row = self._row(connection, item)
        for label in row.labels if row and row.frozen is None else ():
            if label.author.casefold() == self._holder:
                return "pass" if label.passes else "fail"
        return None

    def _open(self, connection: Connection, item: str) -> Card | None:
        row = self._row(connection, item)
        return card_of(row) if row else None

    def _give(self, connection: Connection, item: str, choice: str, correction: str) -> bool:
        if correction and choice == "pass":
            raise SpangateError(
                "An answer that passes needs no correction. Fail it, or clear the correction."
            )
        label = ItemLabel(
            item=item,
            author=self.person,
            human=self.human,
            passes=choice == "pass",
            at=self._clock(),
        )
        labels.save_one(connection, self._changeable(connection, item).item, label, correction)
        return True

    def _take_back(self, connection: Connection, item: str) -> bool:
        row, given = self._changeable(connection, item), self.chosen(connection, item)
        labels.remove_one(connection, row.item, self.person)
        return given is not None

    def _row(self, connection: Connection, item: str) -> Row | None:
        rows = sheet_of(connection, self.task).rows
        return next((row for row in rows if row.item.id == item), None)

    def _changeable(self, connection: Connection, item: str) -> Row:
        if (row := self._row(connection, item)) is None:
            raise SpangateError("That answer is no longer among those to be labelled.")
        if row.frozen is not None:
            raise SpangateError("The judge has been measured on that answer's label, so it stands.")
        return row


def card_of(row: Row) -> Card:
    exhibit = row.item.exhibit
    expected = passage_of(exhibit["expected_answer"]) if "expected_answer" in exhibit else None
    return Card(row.item.id, request_in(exhibit), [answer_in(exhibit)], expected)
