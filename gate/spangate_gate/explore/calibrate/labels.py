"""Take down labels and corrected answers, and take them back."""

from dataclasses import dataclass, replace

from spangate_core.clock import Clock
from spangate_core.config import Config
from spangate_core.errors import SpangateError
from spangate_core.records.calibrations import CalibrationItem, ItemLabel
from spangate_core.records.calls import model_family
from spangate_core.records.cases import Provenance
from spangate_core.redact import Redactor
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.cases import cases, labels
from spangate_core.store.engine.database import hold_gates
from spangate_core.store.explore import calibrations
from spangate_core.text import one_line


@dataclass(frozen=True, slots=True)
class Given:
    item: str
    passes: bool
    author: str
    human: bool


class Book:
    def __init__(self, store: Database, redactor: Redactor, config: Config, clock: Clock) -> None:
        self._store = store
        self._redactor = redactor
        self._clock = clock
        self._models = {model_family(model.model) for model in config.models.values()}
        self._models |= {name.lower() for name in config.models}

    def name(self, author: str) -> str:
        return one_line(self._redactor.text(author), 128)

    def require_person(self, author: str) -> None:
        if model_family(author) in self._models:
            raise SpangateError(
                f'"{self.name(author)}" is a model of the config, so its source is model. '
                "A person needs another name. No label was stored."
            )

    async def save(self, given: list[Given]) -> int:
        await self._store.commit(Lane.GATES, calibrations.save_labels, self._labels(given))
        return len(given)

    def _labels(self, given: list[Given]) -> list[ItemLabel]:
        for each in given:
            if each.human:
                self.require_person(each.author)
        now = self._clock()
        return [
            ItemLabel(
                item=e.item, author=self.name(e.author), human=e.human, passes=e.passes, at=now
            )
            for e in given
        ]


def save_one(
    connection: Connection, item: CalibrationItem, label: ItemLabel, correction: str
) -> None:
    """Store a label with the answer that its author would have given, already redacted."""
    remove_one(connection, item, label.author)
    calibrations.save_labels(connection, [label])
    if correction and (case := cases.load(connection, [item.case]).get(item.case)):
        corrected = labels.on(
            case.call,
            provenance=Provenance.HUMAN_GOLDEN,
            author=_corrector(item, label.author),
            at=label.at,
            correct=False,
            correction=correction,
        )
        # The person saw some model's answer, and has said nothing against the recorded one.
        labels.save(connection, replace(corrected, judged=""))


def remove_one(connection: Connection, item: CalibrationItem, author: str) -> None:
    hold_gates(connection)
    for given in calibrations.labels_of(connection, [item.id]).get(item.id, []):
        if given.author.casefold() == author.casefold():
            calibrations.remove_label(connection, item.id, given.author)
    for label in labels.of_cases(connection, [item.case]).get(item.case, []):
        if label.author.casefold() == _corrector(item, author).casefold():
            labels.remove(connection, label)


def _corrector(item: CalibrationItem, author: str) -> str:
    """A call holds one label an author. This replaces neither their others nor an imported one."""
    return f"{author} on item {item.id}"
