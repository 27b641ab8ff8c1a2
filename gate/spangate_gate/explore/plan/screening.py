"""Try one use's candidates on its open cases, in rounds, against production's own answers.

An answer that differs is not a wrong one. As in a gate, checks and trusted expected answers settle
what they can. A judge then stands in for the people who will review the rest.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from spangate_core.config import RECORDED, Config
from spangate_core.config.tasks import Judge
from spangate_core.records.calls import Request, text_of
from spangate_core.records.cases import Case
from spangate_core.store import Database
from spangate_core.store.gates.pairs import Drawable
from spangate_gate.explore.plan.rows import Standing
from spangate_gate.explore.plan.tally import FEWEST_CASES, ScreenedCase, ScreenTally
from spangate_gate.explore.trials import OPEN_PARTITIONS, Trials, question_of
from spangate_gate.explore.weighing import Weights
from spangate_gate.gates.declaration import has_own_grader
from spangate_gate.grade.pairs import ByPreference, ByScores, GradedPair
from spangate_gate.holds import Held, Lack
from spangate_gate.replay.answer import Ask
from spangate_gate.replay.completion import Completion
from spangate_gate.replay.replayer import Failed, Replayer

ACCOUNT = "(plan)"
#: The cases answered by the end of each round.
ROUNDS = 10, FEWEST_CASES, 60, 120
_OPINION = re.compile(r"\b(A|B|TIE)-[A-Z]+")


@dataclass(frozen=True, slots=True)
class Screened:
    standing: Standing
    tally: ScreenTally | None
    judge: str | None
    #: What stopped it short.
    held: Held | None = None

    @property
    def may_go_on(self) -> bool:
        """Whether only money was lacking."""
        unpaid = self.held is None or self.held.cause is Lack.BUDGET
        return self.standing is Standing.CUT_SHORT and unpaid


class _PairTrials(Trials):
    """Grades against the recorded answer, and notes if it is the judge that cannot be called."""

    judge_is_down = False

    async def screen(self, model: str, listed: Drawable, case: Case) -> ScreenedCase | None:
        """``None`` is an answer or an opinion that is not paid for, or whose call failed."""
        ours, theirs = await self.answer(model, case), await self.answer(RECORDED, case)
        if ours is None or theirs is None:
            return None
        readable: list[bool] = []

        async def grade(ask: Ask) -> GradedPair | Failed:
            async def judge(request: Request) -> Completion | Failed:
                try:
                    reply = await ask(request)
                except Held as held:
                    self.judge_is_down |= held.cause is not Lack.BUDGET
                    raise
                said = text_of(reply.message) if isinstance(reply, Completion) else ""
                readable.append(bool(_OPINION.search(said)))
                return reply

            grader = (
                ByScores(self.task)
                if has_own_grader(self.task)
                else ByPreference(self.task, "", judged=self.task.judge is not None)
            )
            return await grader.grade(question_of(listed, case), ours, theirs, judge, 0)

        if (graded := await self._judged(case, grade)) is None:
            return None
        scores = graded.scores
        own, other = scores.candidate.score, scores.reference.score
        if scores.contest:
            difference = scores.contest.lean if any(readable) else None
        else:
            difference = None if own is None or other is None else own - other
        return ScreenedCase(
            difference=difference,
            differs=scores.contest is not None or bool(difference),
            judged=any(readable),
            failure=ours.failure,
            # A trajectory's recorded usage is its last call's alone.
            usage=scores.candidate.usage if self.task.replay == "call" else None,
            recorded=case.call.usage,
        )


class Screening:
    def __init__(
        self, config: Config, store: Database, replayer: Replayer, name: str, judges: Sequence[str]
    ) -> None:
        """The first of ``judges`` that can be called is used."""
        self._given = config, store, replayer, name
        self._judges = [] if has_own_grader(config.task(name)) else list(judges)
        self._trials = self._new_trials()
        self.cases: list[Drawable] = []

    async def find_cases(self) -> None:
        listed, self._sent = await self._trials.weighed_cases(OPEN_PARTITIONS)
        own = (each for each in listed if each.case not in self._trials.borrowed)
        self.cases = [each for each in own if each.has_recorded_answer][: ROUNDS[-1]]

    async def run(self, model: str, margin: float, *, paid: bool) -> Screened:
        while True:
            screened = await self._in_rounds(model, margin, paid)
            if not (self._trials.judge_is_down and len(self._judges) > 1):
                return screened
            del self._judges[0]
            self._trials = self._new_trials()

    async def _in_rounds(self, model: str, margin: float, paid: bool) -> Screened:
        trials, done = self._trials, dict[str, ScreenedCase | None]()
        judge = self._judges[0] if self._judges else None

        async def work(listed: Drawable) -> bool:
            if (case := await trials.load(listed.case)) is None:
                done[listed.case] = None
            elif screened := await trials.screen(model, listed, case):
                done[listed.case] = screened
            return listed.case in done

        tally = held = None
        for size in ROUNDS:
            if not (batch := [each for each in self.cases[:size] if each.case not in done]):
                break
            try:
                if paid:
                    await trials.paying(batch, [model], work)
                else:
                    await trials.from_cache(batch, work)
            except Held as stopped:
                held = stopped
            if any(each.case not in done for each in batch):
                # A part of a round is no fair sample: the cases that need no judge finish first.
                if tally and tally.cases >= FEWEST_CASES:
                    break
                return Screened(Standing.CUT_SHORT, tally, judge, held)
            tally = self._tally(done)
            if tally and (standing := tally.early(margin)):
                return Screened(standing, tally, judge)
        return Screened(tally.final(margin) if tally else Standing.CUT_SHORT, tally, judge, held)

    def _tally(self, done: dict[str, ScreenedCase | None]) -> ScreenTally | None:
        answered = {case: done[case] for case in sorted(done) if done[case]}
        weights = Weights.of(self._sent, self._trials.task, answered).by_case
        screened = list(filter(None, answered.values()))
        return ScreenTally.of(screened, [weights[case] for case in answered]) if screened else None

    def _new_trials(self) -> _PairTrials:
        config, store, replayer, name = self._given
        task = config.task(name)
        if self._judges:
            judge = task.judge or Judge(model=self._judges[0])
            judged = {"judge": judge.model_copy(update={"model": self._judges[0]})}
            tasks = config.tasks | {name: task.model_copy(update=judged)}
            config = config.model_copy(update={"tasks": tasks})
        return _PairTrials(config, store, replayer, name, ACCOUNT)
