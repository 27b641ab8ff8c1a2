"""Grade a pair: from two models' answers to one case, to the difference between them."""

from spangate_core.config import Task
from spangate_core.records.verdicts import Scores
from spangate_gate.grade import assertions
from spangate_gate.grade.answers import AnswerGrader, Question
from spangate_gate.replay.answer import Answer, Ask
from spangate_gate.replay.replayer import Failed
from spangate_gate.replay.workers import see_through


class PairGrader:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._grader = AnswerGrader(task)

    async def grade(
        self, question: Question, candidate: Answer, reference: Answer, judge: Ask
    ) -> Scores | Failed:
        """``Failed`` means that the difference is not known yet, and can be asked for again."""
        ours, theirs = await see_through(
            [
                self._grader.mark(question, candidate, judge),
                self._grader.mark(question, reference, judge, if_failed=None),
            ]
        )
        if isinstance(ours, Failed):
            return ours
        if isinstance(theirs, Failed):
            return theirs
        untrusted = assertions.compares(self._task) and not question.trusted
        return Scores(ours.side, theirs.side, assertions.imitates(self._task) or untrusted)
