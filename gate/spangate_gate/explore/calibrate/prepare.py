"""Fix a calibration's size, and get the answers that people will label."""

import math
from collections import defaultdict
from dataclasses import replace

from spangate_core.clock import Clock
from spangate_core.config import RECORDED
from spangate_core.errors import SpangateError
from spangate_core.records.answers import answer_id
from spangate_core.records.calibrations import Calibration, CalibrationItem, Measurement
from spangate_core.records.cases import Case, Partition, Provenance
from spangate_core.records.digest import digest
from spangate_core.store import Connection, Lane
from spangate_core.store.cases import labels
from spangate_core.store.explore import calibrations
from spangate_core.store.gates import seal
from spangate_core.store.gates.pairs import Drawable
from spangate_gate.explore.calibrate.measure import ALPHA, agreement_of
from spangate_gate.explore.calibrate.sheet import spoiled_cases
from spangate_gate.explore.trials import Trials, question_of
from spangate_gate.grade.answers import Question
from spangate_gate.grade.judge.prompt import Exhibit
from spangate_gate.grade.judge.trust import LEAST_LABELS, LEAST_OF_A_CLASS, fault_of
from spangate_gate.replay.answer import Answer
from spangate_gate.replay.model_identity import model_terms
from spangate_gate.replay.workers import see_through

ACCOUNT = "(calibration)"
# Kappa's interval resamples cases, and a handful of them would make it too narrow.
_LEAST_CASES = 25


class Preparation:
    def __init__(self, trials: Trials, models: list[str], size: int, clock: Clock) -> None:
        if size < LEAST_LABELS:
            raise SpangateError(
                f"a judge needs at least {LEAST_LABELS} labels to be trusted; aim for 100 to 200."
            )
        if size < (least := _LEAST_CASES * len(models)):
            raise SpangateError(
                f"the labels must cover {_LEAST_CASES} cases, which takes {least} for "
                f"{len(models)} models. Raise --labels, or name fewer models."
            )
        self._trials = trials
        self._models = models
        self._size = size
        self._clock = clock
        self._cases: list[Drawable] = []
        #: The cases that a person has scored in imported or live feedback.
        self._scored: set[str] = set()
        self._items: dict[str, dict[str, CalibrationItem | None]] = {}
        #: The cases that are left out, since labels were changed in sight of a judge's opinion.
        self.spoiled: set[str] = set()
        #: The answers that are stored for labelling.
        self.ready = 0

    @property
    def progress(self) -> tuple[int, int]:
        return min(len(self._offered()), self._size), self._size

    async def survey(self) -> None:
        """Choose the cases, and have the answers that are not cached quoted."""
        trials = self._trials
        self.spoiled = await trials.store.read(spoiled_cases, trials.name)
        listed = await trials.cases([Partition.CALIBRATION])
        spent = {each.conversation for each in listed if each.case in self.spoiled}
        listed = [each for each in listed if each.conversation not in spent]
        if RECORDED in self._models:
            listed = [each for each in listed if each.has_recorded_answer]
        given = await trials.store.read(labels.of_cases, [each.case for each in listed])
        self._scored = {
            case
            for case, said in given.items()
            if any(label.provenance is Provenance.HUMAN_GOLDEN for label in said)
        }
        # First those whose labels are there already, or new traffic would push them out.
        earlier = set((await trials.store.read(calibrations.cases_of_items, trials.name)).values())
        scored = self._scored if RECORDED in self._models else set()
        listed.sort(key=lambda each: (each.case not in earlier, each.case not in scored))
        one_each: dict[str, Drawable] = {}
        for each in listed:
            one_each.setdefault(each.conversation, each)
        self._cases = list(one_each.values())
        if (most := len(self._cases) * len(self._models)) < self._size:
            besides = f" besides {len(spent):,} with changed labels" if spent else ""
            raise SpangateError(
                f'task "{trials.name}" has {len(self._cases):,} calibration conversations'
                f"{besides}, which give {most:,} answers, not {self._size:,}. Send more traffic, "
                "name more models, or raise the task's calibration share."
            )
        await trials.from_cache(self._wave(0, self._size), self._answer)

    async def run(self) -> None:
        """Go on until there are enough answers, since some repeat another or are never judged."""
        trials, start = self._trials, 0
        calibration = await trials.store.commit(Lane.GATES, self._declare)
        self.ready = await trials.store.commit(Lane.GATES, calibrations.fill, calibration, [])
        while self.ready < self._size and (
            wave := self._wave(start, max(self._size - len(self._offered(start)), 1))
        ):
            start += len(wave)
            try:
                await trials.paying(wave, self._models, self._answer)
            finally:  # Under a cap, what is paid for can be labelled meanwhile.
                offered = self._offered(start)
                await seal.note_shown(trials.store, {item.case for item in offered})
                self.ready = await trials.store.commit(
                    Lane.GATES, calibrations.fill, calibration, offered
                )

    async def foresee(self) -> str | None:
        """Say why the judge could not be trusted even if people agreed with all that it says.

        Its opinions are cached for the measurement, and only their count is told.
        """
        trials, items, passes = (
            self._trials,
            self._offered()[: self._size],
            dict[str, bool | None](),
        )
        assert trials.task.judge is not None

        async def judge(item: CalibrationItem) -> bool:
            case = await trials.load(item.case)
            if opinion := case and await trials.opinion(Exhibit(item.exhibit), case):
                passes[item.id] = opinion.passes
            return case is None or opinion is not None

        await trials.paying(items, [trials.task.judge.model], judge)
        by_case: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
        for item in items:
            if (said := passes.get(item.id)) is not None:
                by_case[item.case][0 if said else -1] += 1
        best = agreement_of(list(by_case.values()), len(items), ALPHA, 0)
        if not fault_of(
            Measurement(calibration=0, judge="", attempt=1, result=best), trials.task.judge
        ):
            return None
        return (
            f"Do not label these yet. The judge passes {best.both_pass}, fails {best.both_fail} "
            f"and gives no verdict on {best.abstentions}, so it could not be trusted even if "
            f"people agreed with it every time. That takes {LEAST_OF_A_CLASS} passes, as many "
            "fails, and few abstentions. Raise --labels, or add a weaker model."
        )

    def _declare(self, connection: Connection) -> Calibration:
        config, task = self._trials.config, self._trials.name
        models = {name: digest(model_terms(config, name)) for name in self._models}
        known = calibrations.latest(connection, task)
        items = calibrations.items(connection, known.id) if known else []
        anew = any(item.case in self.spoiled for item in items)
        return calibrations.declare(connection, task, self._size, models, self._clock(), anew=anew)

    def _wave(self, start: int, answers: int) -> list[Drawable]:
        return self._cases[start : start + math.ceil(answers / len(self._models))]

    def _offered(self, cases: int | None = None) -> list[CalibrationItem]:
        rows = (self._items.get(each.case, {}) for each in self._cases[:cases])
        found = (row.get(model) for row in rows for model in self._models)
        return list({item.id: item for item in found if item}.values())

    async def _answer(self, listed: Drawable) -> bool:
        if (case := await self._trials.load(listed.case)) is None:
            return True
        row, question = self._items.setdefault(listed.case, {}), question_of(listed, case)

        async def one(model: str) -> None:
            if answer := await self._trials.answer(model, case):
                row[model] = item = await self._item(case, question, answer)
                if item and not self._trials.is_paying:
                    await self._trials.opinion(Exhibit(item.exhibit), case)  # To have it quoted.
            elif not self._trials.is_paying:
                self._trials.quote_judging(case, question)

        await see_through([one(model) for model in self._models if model not in row])
        return len(row) == len(self._models)

    async def _item(self, case: Case, question: Question, answer: Answer) -> CalibrationItem | None:
        """Only what a gate would put to the judge is labelled."""
        marker = self._trials.marker
        if answer.failure or not (await marker.check(question, answer)).score:
            return None
        # An expected answer that came of a person's score would tell the judge that score.
        blind = replace(question, trusted=question.trusted and case.id not in self._scored)
        exhibit = marker.exhibit(blind, answer).document
        said = exhibit["answer"], exhibit.get("steps")
        return CalibrationItem(
            id=digest(case.id, *said)[:16],
            case=case.id,
            answer=answer_id(answer.message),
            exhibit=exhibit,
        )
