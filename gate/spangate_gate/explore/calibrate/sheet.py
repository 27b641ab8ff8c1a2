"""A calibration's answers, with the labels that they have so far."""

from collections.abc import Iterable
from dataclasses import dataclass

from spangate_core.errors import SpangateError
from spangate_core.records.calibrations import Calibration, CalibrationItem, ItemLabel
from spangate_core.records.cases import Provenance
from spangate_core.store import Connection
from spangate_core.store.cases import labels
from spangate_core.store.explore import calibrations
from spangate_gate.grade.judge.trust import first_step

# An application's users rate what they like, not what meets the rubric.
_IS_HUMAN = {Provenance.HUMAN_GOLDEN: True, Provenance.SYNTHETIC_LABEL: False}


@dataclass(frozen=True, slots=True)
class Row:
    item: CalibrationItem
    labels: list[ItemLabel]
    #: The label as it stood when any judge's opinion of the answer was first shown.
    frozen: bool | None = None

    @property
    def passes(self) -> bool | None:
        """The label that counts. One changed in sight of a judge's opinion would flatter it."""
        return self.majority if self.frozen is None else self.frozen

    @property
    def majority(self) -> bool | None:
        """What most of the people say now. ``None`` if nobody has, or they are evenly split."""
        votes = sum(1 if label.passes else -1 for label in self.labels if label.human)
        return votes > 0 if votes else None

    @property
    def changed(self) -> bool:
        return self.majority not in (None, self.passes)


@dataclass(frozen=True, slots=True)
class Sheet:
    calibration: Calibration
    rows: list[Row]

    @property
    def labelled(self) -> list[Row]:
        return [row for row in self.rows if row.passes is not None]

    def open_to(self, author: str) -> list[Row]:
        """Return the answers that still need a label, and have none from ``author``."""
        return [
            row
            for row in self.rows
            if row.passes is None
            and all(label.author.casefold() != author.casefold() for label in row.labels)
        ]


def sheet_of(connection: Connection, task: str) -> Sheet:
    if (calibration := calibrations.latest(connection, task)) is None:
        raise SpangateError(f'task "{task}" has no calibration. {first_step(task)}')
    items = calibrations.items(connection, calibration.id)
    return Sheet(calibration, _rows(connection, task, items))


def spoiled_cases(connection: Connection, task: str) -> set[str]:
    """Return the cases of each measurement in which people have since changed a label.

    All of them: without only the changed ones, the judge's disagreements would be gone.
    """
    spoiled = set()
    for measured in calibrations.measurements(connection, task):
        items = calibrations.items(connection, measured.calibration)
        rows = _rows(connection, task, [item for item in items if item.id in measured.counted])
        if any(row.changed for row in rows):
            spoiled |= {row.item.case for row in rows}
    return spoiled


def _rows(connection: Connection, task: str, items: list[CalibrationItem]) -> list[Row]:
    frozen = {
        item: person
        for measured in calibrations.measurements(connection, task)
        for item, (person, _) in measured.counted.items()
    }
    given = calibrations.labels_of(connection, (item.id for item in items))
    scored = labels.of_cases(connection, {item.case for item in items})
    rows = []
    for item in items:
        imported = [
            ItemLabel(
                item=item.id,
                author=each.author,
                human=_IS_HUMAN[each.provenance],
                passes=each.correct,
                at=each.at,
            )
            for each in scored.get(item.case, [])
            if each.judged == item.answer and each.provenance in _IS_HUMAN
        ]
        rows.append(Row(item, _newest([*imported, *given.get(item.id, [])]), frozen.get(item.id)))
    return rows


def _newest(said: Iterable[ItemLabel]) -> list[ItemLabel]:
    in_order = sorted(said, key=lambda label: label.at)
    return list({(each.author.casefold(), each.human): each for each in in_order}.values())
