"""Measure a judge against people's labels, once, at the size that was declared."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from spangate_core.clock import Clock
from spangate_core.records.calibrations import Agreement, Measurement
from spangate_core.records.calls import JsonObject
from spangate_core.store import Connection, Lane
from spangate_core.store.explore import calibrations
from spangate_core.store.gates import gates
from spangate_gate.decide.stats import agreement
from spangate_gate.explore.calibrate.sheet import Row, Sheet, sheet_of
from spangate_gate.explore.trials import Trials
from spangate_gate.grade.judge.prompt import Exhibit, Opinion, judge_digest
from spangate_gate.grade.judge.trust import fault_of, trust_in

ALPHA = 0.025
# The judges that get trusted are those that were lucky on their labels, so the factor as measured
# is too high. ``benchmarks/error_rates.py`` shows the false passes with it, and with this bound.
_FACTOR_ALPHA = 0.1
_CELLS = (True, True), (True, False), (False, True), (False, False)


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgeMistake:
    item: str
    people_pass: bool
    #: ``None`` where it abstained.
    judge_passes: bool | None
    judge_reason: str
    exhibit: JsonObject


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    task: str
    trusted: bool
    reason: str
    #: Whether the result is stored, and can no longer change.
    final: bool
    size: int
    labels: int
    labels_owed: int
    #: Labels that models gave. They are kept, and never counted.
    model_labels: int
    #: Labels that were changed after a judge's opinion was shown. The earlier one counts.
    changed_labels: int
    #: How many answers each person has labelled.
    labellers: dict[str, int]
    attempt: int
    #: One-sided, for the lower bound of kappa.
    alpha: float
    min_kappa: float
    agreement: Agreement | None
    disagreements: list[JudgeMistake]


class Calibrating:
    def __init__(self, trials: Trials, sheet: Sheet, clock: Clock) -> None:
        assert trials.task.judge is not None
        self._trials = trials
        self._judge = trials.task.judge
        self._digest = judge_digest(trials.config, self._judge)
        self._sheet = sheet
        self._clock = clock
        self._opinions: dict[str, Opinion] = {}

    @classmethod
    async def begin(cls, trials: Trials, clock: Clock) -> "Calibrating":
        """Take the opinions that are cached, and have the rest quoted.

        Only labelled answers are judged, so that nobody labels one knowing the judge's opinion.
        """
        begun = cls(trials, await trials.store.read(sheet_of, trials.name), clock)
        await trials.from_cache(begun._sheet.labelled, begun._ask)
        return begun

    @property
    def progress(self) -> tuple[int, int]:
        return len(self._opinions), len(self._sheet.labelled)

    async def run(self) -> None:
        stored = await self._trials.store.read(self._stored)
        done = self._opinions.keys() | stored.counted.keys()
        left = [row for row in self._sheet.labelled if row.item.id not in done]
        if left and stored.result is None:
            await self._trials.paying(left, [self._judge.model], self._ask)

    async def report(self) -> Report:
        """Count the opinions that are in. Once all are, the result is stored."""
        store, task, sheet = self._trials.store, self._trials.name, self._sheet
        measured = await store.commit(Lane.GATES, self._count)
        in_force = await store.read(trust_in, task, self._judge, self._digest)
        final, trusted = measured.result is not None, not isinstance(in_force, str)
        labels = measured.result.labels if measured.result else len(sheet.labelled)
        owed = max(sheet.calibration.size - labels, 0)
        if final:
            fault = fault_of(measured, self._judge)
            reason = f"The judge abstains: {fault}" if fault else "Gates may use the judge."
        elif trusted:
            reason = f"An earlier calibration is in force. In this one, {self._lack(measured)}"
        else:
            reason = f"The judge abstains: {self._lack(measured)}"
        given = [label for row in sheet.rows for label in row.labels]
        return Report(
            task=task,
            trusted=trusted,
            reason=reason,
            final=final,
            size=sheet.calibration.size,
            labels=labels,
            labels_owed=owed,
            model_labels=sum(not label.human for label in given),
            changed_labels=sum(row.changed for row in sheet.rows),
            labellers=dict(Counter(label.author for label in given if label.human)),
            attempt=measured.attempt,
            alpha=_alpha(measured),
            min_kappa=self._judge.min_kappa,
            agreement=measured.result or self._agreement(measured),
            disagreements=[
                JudgeMistake(
                    item=item.id,
                    people_pass=said[0],
                    judge_passes=said[1],
                    judge_reason=self._opinions.get(item.id, Opinion(None)).reason,
                    exhibit=item.exhibit,
                )
                for item in (row.item for row in sheet.rows)
                if (said := measured.counted.get(item.id)) and said[0] != said[1]
            ],
        )

    async def _ask(self, row: Row) -> bool:
        if (case := await self._trials.load(row.item.case)) is None:
            return True
        if opinion := await self._trials.opinion(Exhibit(row.item.exhibit), case):
            self._opinions[row.item.id] = opinion
        return opinion is not None

    def _stored(self, connection: Connection) -> Measurement:
        key = self._sheet.calibration.id, self._digest
        known = calibrations.measurements(connection, self._trials.name)
        fresh = Measurement(calibration=key[0], judge=key[1], attempt=1)
        return next((each for each in known if (each.calibration, each.judge) == key), fresh)

    def _count(self, connection: Connection) -> Measurement:
        stored, rows = self._stored(connection), self._sheet.rows
        if stored.result:
            return stored
        counted = {
            item: stored.counted.get(item) or (bool(row.passes), self._opinions[item].passes)
            for item, row in ((row.item.id, row) for row in rows)
            if item in stored.counted or item in self._opinions
        }
        # Trying one judge after another on the same labels would find one that fits by luck.
        earlier = sum(
            each != stored and not each.counted.keys().isdisjoint(row.item.id for row in rows)
            for each in calibrations.measurements(connection, self._trials.name)
        )
        measured = replace(stored, counted=counted, attempt=earlier + 1)
        if len(counted) >= self._sheet.calibration.size:
            measured = replace(measured, result=self._agreement(measured))
            for name, gate in self._trials.config.gates.items():
                if gate.task == self._trials.name:
                    gates.request_run(connection, name)
        if counted:
            calibrations.save_measurement(connection, measured, self._clock())
        return measured

    def _agreement(self, measured: Measurement) -> Agreement | None:
        if not measured.counted:
            return None
        by_case: defaultdict[str, list[int]] = defaultdict(lambda: [0] * len(_CELLS))
        for item in (row.item for row in self._sheet.rows):
            if (said := measured.counted.get(item.id)) in _CELLS:
                by_case[item.case][_CELLS.index(said)] += 1
        seed = int(self._digest[:8], 16)
        return agreement_of(list(by_case.values()), len(measured.counted), _alpha(measured), seed)

    def _lack(self, measured: Measurement) -> str:
        sheet, size = self._sheet, self._sheet.calibration.size
        if len(sheet.rows) < size:
            return (
                f"only {len(sheet.rows):,} of {size:,} answers are prepared. "
                "Run the same `spangate judge prepare` again."
            )
        if owed := size - len(sheet.labelled):
            take = f"`spangate label {self._trials.name}` takes them."
            return f"{owed:,} of {size:,} labels are still owed. {take}"
        return f"it has yet to judge {size - len(measured.counted):,} answers. That takes --paid."


def agreement_of(
    by_case: Sequence[Sequence[int]], labels: int, alpha: float, seed: int
) -> Agreement:
    """Take each case's confusion matrix. The labels that are in none are abstentions."""
    cells = [sum(case[cell] for case in by_case) for cell in range(len(_CELLS))]
    lower, upper = agreement.kappa_interval(by_case, alpha, seed)
    return Agreement(
        labels=labels,
        abstentions=labels - sum(cells),
        both_pass=cells[0],
        person_only=cells[1],
        judge_only=cells[2],
        both_fail=cells[3],
        kappa=agreement.kappa(cells),
        lower=lower,
        upper=upper,
        factor=agreement.youden_lower(cells, _FACTOR_ALPHA),
    )


def _alpha(measured: Measurement) -> float:
    return ALPHA / measured.attempt**2
