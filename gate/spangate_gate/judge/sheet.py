"""A calibration's answers, with the labels that they have so far."""

from dataclasses import dataclass

from spangate_core.calibrations import Calibration, Item, ItemLabel
from spangate_core.cases import Provenance
from spangate_core.errors import SpangateError
from spangate_core.store import Connection, calibrations, labels

# An application's users rate what they like, not what meets the rubric.
_IS_HUMAN = {Provenance.HUMAN_GOLDEN: True, Provenance.SYNTHETIC_LABEL: False}


@dataclass(frozen=True, slots=True)
class Row:
    item: Item
    labels: list[ItemLabel]

    @property
    def passes(self) -> bool | None:
        """What most of the people say. ``None`` if nobody has, or they are evenly split."""
        votes = sum(1 if label.passes else -1 for label in self.labels if label.human)
        return votes > 0 if votes else None


@dataclass(frozen=True, slots=True)
class Sheet:
    calibration: Calibration
    rows: list[Row]

    @property
    def labelled(self) -> list[Row]:
        return [row for row in self.rows if row.passes is not None]


def sheet_of(connection: Connection, task: str) -> Sheet:
    if (calibration := calibrations.latest(connection, task)) is None:
        raise SpangateError(
            f'task "{task}" has no calibration. Begin with '
            f"`spangate judge prepare {task} MODEL... --labels 100 --paid`."
        )
    items = calibrations.items(connection, calibration.id)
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
        said = sorted([*imported, *given.get(item.id, [])], key=lambda label: label.at)
        rows.append(Row(item, list({(each.author, each.human): each for each in said}.values())))
    return Sheet(calibration, rows)
