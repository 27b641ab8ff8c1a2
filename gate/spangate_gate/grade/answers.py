"""Score one answer: the assertions first, since they are free, and then the judge."""

from dataclasses import astuple, dataclass, replace

from spangate_core.config import Task
from spangate_core.records.calls import Message, Request, Usage, text_of
from spangate_core.records.verdicts import JUDGE_ABSTAINED, Side
from spangate_gate.grade.assertions import Grade, Grader, Subject
from spangate_gate.grade.judge.prompt import Exhibit, Opinion, read_opinion, request_for
from spangate_gate.grade.threads import in_thread
from spangate_gate.replay.answer import Answer, Ask
from spangate_gate.replay.recording import Recording, tool_calls_in
from spangate_gate.replay.replayer import Failed

# Checking more than this can keep the event loop from its leases and receivers.
_LONG_ANSWER = 20_000


@dataclass(frozen=True, slots=True)
class Question:
    request: Request
    expected: Message | None
    #: Whether the expected answer is more than what some model said.
    trusted: bool


@dataclass(frozen=True, slots=True)
class GradedAnswer:
    side: Side
    #: Both can quote the case, unlike the side.
    grade: Grade | None = None
    opinion: Opinion | None = None

    @property
    def reasons(self) -> list[str]:
        """Why it lost, for those who may see the case."""
        if self.grade and self.grade.score is None:  # A broken check, with its message and line.
            return self.grade.details
        if self.opinion and self.opinion.passes is None and self.opinion.reason:
            return [f"{JUDGE_ABSTAINED}: {self.opinion.reason}"]
        if self.side.failure:
            return [self.side.failure]
        failed = self.opinion is not None and not self.opinion.passes
        judged = [f"judge: {self.opinion.reason}"] if self.opinion and failed else []
        return [*(self.grade.details if self.grade else []), *judged]


class AnswerGrader:
    def __init__(self, task: Task, *, judged: bool = True) -> None:
        self._task = task
        self._judged = judged and task.judge is not None
        self._grader = Grader(task)

    async def mark(
        self, question: Question, answer: Answer, ask_judge: Ask, *, if_failed: float | None = 0
    ) -> GradedAnswer | Failed:
        """``Failed`` is a fault of the judge's endpoint, which may pass."""
        side = side_of(answer, 0 if answer.strayed else if_failed)
        if answer.failure:
            return GradedAnswer(side)
        grade = await self.check(question, answer)
        side = replace(side, score=grade.score, notes=grade.notes, fields=grade.fields)
        if grade.score is None:
            return GradedAnswer(replace(side, failure="; ".join(grade.notes)), grade)
        if not (grade.score and self._judged):
            return GradedAnswer(side, grade)
        opinion = await self.judge(self.exhibit(question, answer), ask_judge)
        if isinstance(opinion, Failed):
            return opinion
        if opinion.passes is None:
            side = replace(side, score=None, failure=JUDGE_ABSTAINED)
        elif not opinion.passes:
            side = replace(side, score=0.0, notes=[*side.notes, "judge: does not meet the rubric"])
        return GradedAnswer(side, grade, opinion)

    async def check(self, question: Question, answer: Answer) -> Grade:
        recording = Recording(self._task, question.request)
        subject = Subject(
            recording.request_after([]),
            answer.message,
            question.expected,
            answer.tool_calls,
            tool_calls_in(recording.steps),
        )
        if self._grader.blocks or len(text_of(answer.message)) > _LONG_ANSWER:
            return await in_thread(self._grader.grade, subject)
        return self._grader.grade(subject)

    def exhibit(self, question: Question, answer: Answer) -> Exhibit:
        # Shown as the right answer, one model's words would count for that model.
        expected = question.expected if question.trusted else None
        first = Recording(self._task, question.request).request_after([])
        return Exhibit.of(first, answer.steps, answer.message, expected)

    async def judge(self, exhibit: Exhibit, ask: Ask) -> Opinion | Failed:
        assert self._task.judge is not None
        reply = await ask(request_for(exhibit, self._task.judge))
        if isinstance(reply, Failed):
            return Opinion(None, reply.cause) if reply.certain else reply
        if reply.failure:
            return Opinion(None, reply.failure)
        return read_opinion(exhibit, reply.message)


def side_of(answer: Answer, score: float | None) -> Side:
    last = answer.completions[-1] if answer.completions else None
    return Side(
        score,
        answer.failure,
        cost=answer.cost,
        seconds=answer.seconds,
        fingerprint=last.fingerprint if last else None,
        version=last.version if last else None,
        usage=_total([each.usage for each in answer.completions]) if last else None,
    )


def _total(usages: list[Usage]) -> Usage:
    kinds = zip(*map(astuple, usages), strict=True)
    return Usage(*(None if None in counts else sum(counts) for counts in kinds))
