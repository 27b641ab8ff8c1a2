"""Replay train and validation cases on some models, to see how they do before any gate."""

from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass

from spangate_core.config import RECORDED
from spangate_core.errors import SpangateError
from spangate_core.records.calls import Message
from spangate_core.records.cases import Partition, is_trusted
from spangate_core.records.verdicts import QualityMetric
from spangate_core.store.cases.open_calls import OpenCalls
from spangate_core.store.gates.pairs import Drawable, mostly_prose
from spangate_core.text import counted
from spangate_gate.explore.compare.kept_answers import Keeper
from spangate_gate.explore.forecast import SHAPE_ONLY
from spangate_gate.explore.scorecard import Scorecard, average
from spangate_gate.explore.trials import OPEN_PARTITIONS, Trial, Trials, caveat_of, question_of
from spangate_gate.explore.weighing import Weights, on_the_heaviest
from spangate_gate.grade import assertions
from spangate_gate.replay.answer import LEFT_THE_RECORDING, OUT_OF_TURNS
from spangate_gate.replay.prompts import fits
from spangate_gate.replay.recording import Recording
from spangate_gate.replay.workers import see_through

ACCOUNT = "(experiment)"

#: Losses that may be the config's and not the model's, with what to try.
_CURES = {
    "truncated": "ran into the output limit, which includes reasoning. "
    "Raise max_tokens in its params.",
    LEFT_THE_RECORDING: "made tool calls that were not recorded. "
    "If they are sound, give those tools a match or a result under the task's tool_rules.",
    OUT_OF_TURNS: "ran out of turns. If it was getting somewhere, raise the task's max_turns.",
}
#: Fewer cases than this share are the model's own slips.
_WORTH_A_WARNING = 0.1
_MISFITS = "The old template does not fit {}, which the figures leave out."


@dataclass(frozen=True, slots=True, kw_only=True)
class Shown:
    score: float | None
    answer: Message
    steps: list[Message]
    reasons: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class DifferingCase:
    case: str
    #: The request's last message from the user.
    asked: Message | None
    expected: Message | None
    models: dict[str, Shown]


@dataclass(frozen=True, slots=True, kw_only=True)
class Results:
    #: The cases that every model has answered, which all the figures are over.
    compared: int
    #: The share of the task's calls that they speak for. Each weighs as much as its calls.
    coverage: float
    quality_metric: QualityMetric
    #: Whether the scores are those of a judge that no verdict may use.
    preview: bool
    all_failed_ratio: float
    warnings: list[str]
    models: dict[str, Scorecard]
    #: Where the scores differ; for one model, where it lost.
    differences: list[DifferingCase]


class Experiment:
    def __init__(self, trials: Trials, models: list[str]) -> None:
        self._trials = trials
        self._models = models
        self.cases: list[Drawable] = []
        #: By case and model.
        self.done: dict[str, dict[str, Trial]] = {}
        self._complete = 0
        self._misfits = set[str]()
        self._sent = OpenCalls({}, {}, frozenset(), 0)
        self._turns: dict[str, int] = {}
        self._keeper = Keeper(trials, models)

    @property
    def progress(self) -> tuple[int, int]:
        return self._complete, len(self.cases)

    async def survey(self, partitions: Collection[Partition], limit: int | None) -> None:
        """Take what the cache holds, and have the rest quoted."""
        listed, self._sent = await self._trials.weighed_cases(partitions)
        if listed and not any(map(self._all_can_answer, listed)):
            raise SpangateError(
                f'the cases of task "{self._trials.name}" have no recorded answers. '
                "Name a model in place of `recorded`."
            )
        self.cases = list(filter(self._all_can_answer, listed))[:limit]
        if not self.cases:
            raise SpangateError(
                f'task "{self._trials.name}" has no {" or ".join(partitions)} case to replay. '
                "`spangate status` counts its cases, and `spangate doctor` says what is missing."
            )
        await self._leave_out_misfits()
        await self._take_from_cache()

    async def survey_these(self, cases: Container[str]) -> None:
        listed, self._sent = await self._trials.weighed_cases(OPEN_PARTITIONS)
        self.cases = [each for each in listed if each.case in cases]
        await self._leave_out_misfits()
        await self._take_from_cache()

    async def run(self) -> None:
        """Pay for the rest, a case at a time, so that what is cut short can still be compared."""
        judge = self._trials.task.judge
        left = [each for each in self.cases if not self.is_complete(each)]
        called = self._models + ([judge.model] if judge else [])
        try:
            if left:
                await self._trials.paying(left, called, self._try)
        finally:
            await self._keeper.flush()

    def is_complete(self, listed: Drawable) -> bool:
        return len(self.done.get(listed.case, ())) == len(self._models)

    def weights_of(self, answered: list[Drawable]) -> Weights:
        cases = [each.case for each in answered]
        return Weights.of(self._sent, self._trials.task, [*cases, *self._misfits]).only(cases)

    async def results(self) -> Results:
        task, compared = self._trials.task, list(filter(self.is_complete, self.cases))
        rows = [self.done[each.case] for each in compared]
        scores = [{trial.mark.side.score for trial in row.values()} for row in rows]
        weighed = self.weights_of(compared)
        weights = [weighed.by_case[each.case] for each in compared]
        calls = [weighed.by_case[each.case] * self._turns[each.case] for each in compared]
        differing = [
            each
            for each, seen in zip(compared, scores, strict=True)
            if (len(seen) > 1 if len(self._models) > 1 else seen != {1})
        ]
        caveat = await self._trials.store.read(caveat_of, self._trials.config, self._trials.name)
        observed = assertions.compares(task) and not all(
            is_trusted(e.provenance) for e in self.cases
        )
        metric = assertions.best_metric(task)
        return Results(
            compared=len(compared),
            coverage=weighed.coverage,
            quality_metric=QualityMetric.AGREEMENT
            if observed and metric is QualityMetric.VALUE
            else metric,
            preview=caveat is not None,
            all_failed_ratio=average((seen == {0} for seen in scores), calls) or 0,
            warnings=(
                [_MISFITS.format(counted(len(self._misfits), "case"))] if self._misfits else []
            )
            + self._warnings(caveat, observed)
            + [*self._on_common_requests(compared, calls)]
            + [each for m in self._models for each in _advice(m, [row[m] for row in rows])],
            models={
                m: Scorecard.of([row[m] for row in rows], weights, calls) for m in self._models
            },
            differences=list(filter(None, await see_through(map(self._difference, differing)))),
        )

    async def _leave_out_misfits(self) -> None:
        """They would be asked with the old prompt, and so hide what the new one does."""
        models = map(self._trials.config.models.get, self._models)
        changes = [m.system_prompt for m in models if m and m.system_prompt]
        if not any(change.old_text for change in changes):
            return
        misfits = set()

        async def note(listed: Drawable) -> None:
            case = await self._trials.load(listed.case)
            if case and not all(fits(case.call.request, change) for change in changes):
                misfits.add(listed.case)

        await self._trials.from_cache(self.cases, note)
        self.cases = [each for each in self.cases if each.case not in misfits]
        self._misfits = misfits
        if misfits and not self.cases:
            raise SpangateError(
                f"the old template fits none of {counted(len(misfits), 'case')}. Compare it with "
                f"the prompts that `spangate cases {self._trials.name} --json` shows. "
                "The text between two variables must not also occur in their values."
            )

    def _all_can_answer(self, listed: Drawable) -> bool:
        return listed.has_recorded_answer or RECORDED not in self._models

    async def _take_from_cache(self) -> None:
        """This also keeps for `compare` what a run that was killed had paid for."""
        await self._trials.from_cache(self.cases, self._try)
        await self._keeper.flush()

    async def _try(self, listed: Drawable) -> bool:
        if (case := await self._trials.load(listed.case)) is None:
            self.done.pop(listed.case, None)
            return True
        row, question = self.done.setdefault(listed.case, {}), question_of(listed, case)
        self._turns[listed.case] = Recording(self._trials.task, case.call.request).turns

        async def one(model: str) -> None:
            if trial := await self._trials.trial(model, case, question):
                row[model] = trial
                self._keeper.note(model, listed, case, trial)

        able = (m for m in self._models if m != RECORDED or listed.has_recorded_answer)
        await see_through([one(model) for model in able if model not in row])
        self._complete += self.is_complete(listed)
        return self.is_complete(listed)

    async def _difference(self, listed: Drawable) -> DifferingCase | None:
        if listed.case in self._trials.borrowed:
            return None
        if (case := await self._trials.load(listed.case)) is None:
            return None
        users = (each for each in reversed(case.call.request.messages) if each["role"] == "user")
        row = self.done[listed.case]
        return DifferingCase(
            case=case.id,
            asked=next(users, None),
            expected=question_of(listed, case).expected,
            models={
                model: Shown(
                    score=row[model].mark.side.score,
                    answer=row[model].answer.message,
                    steps=row[model].answer.steps,
                    reasons=row[model].mark.reasons,
                )
                for model in self._models
            },
        )

    def _on_common_requests(self, compared: list[Drawable], calls: list[float]) -> Iterator[str]:
        if calls and (note := on_the_heaviest(calls)):
            if compared[calls.index(max(calls))].case in self._trials.borrowed:
                note += " Its case is in another partition, so it is not shown."
            yield note

    def _warnings(self, caveat: str | None, observed: bool) -> list[str]:
        untrusted = [each for each in self.cases if not is_trusted(each.provenance)]
        warnings = [caveat] if caveat else []
        if assertions.best_metric(self._trials.task) is QualityMetric.CONFORMANCE:
            warnings.append(SHAPE_ONLY)
        if assertions.needs_exact_answer(self._trials.task) and mostly_prose(untrusted):
            warnings.append(
                "The recorded answers are prose, which no model repeats word for word, so the "
                "scores will say little. Give the task a judge or other assertions."
            )
        if RECORDED in self._models and (observed or assertions.imitates(self._trials.task)):
            warnings.append("`recorded` is graded against its own answers, and so always agrees.")
        return warnings


def _advice(model: str, trials: list[Trial]) -> Iterator[str]:
    def often(count: int) -> bool:
        return count > 0 and count >= _WORTH_A_WARNING * len(trials)

    answers = [trial.answer for trial in trials if trial.answer.completions]
    for failure, cure in _CURES.items():
        if often(count := sum(answer.failure == failure for answer in answers)):
            yield f"In {count:,} of {len(trials):,} cases {model} {cure}"
    if often(sum(answer.cost is None and not answer.failure for answer in answers)):
        yield (
            f"The server of {model} left out the usage, so those calls are booked at their worst "
            "case. If it does so only in a stream, set the provider's stream to false."
        )
