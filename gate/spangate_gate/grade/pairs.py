"""Grade a pair: from two models' answers to one case, to the difference between them.

The difference comes from the cheapest source that can be trusted. Where people decide and nothing
free settles it, it is not known yet, and the pair holds a contest.
"""

from dataclasses import dataclass, replace

from spangate_core.config import Task
from spangate_core.config.assertions import BaseAssertion, MatchesExpected, MatchesRecordedCalls
from spangate_core.records.answers import is_prose
from spangate_core.records.calls import Message, Request, text_of
from spangate_core.records.digest import digest
from spangate_core.records.verdicts import Contest, Scores
from spangate_core.store.gates.reviews import BlindAnswer, BlindPair
from spangate_gate.grade import assertions
from spangate_gate.grade.answers import AnswerGrader, Question, side_of
from spangate_gate.grade.assertions.matches_expected import same_answer
from spangate_gate.grade.judge.comparison import lean_to_first
from spangate_gate.replay.answer import Answer, Ask
from spangate_gate.replay.recording import Recording
from spangate_gate.replay.replayer import Failed
from spangate_gate.replay.workers import see_through


@dataclass(frozen=True, slots=True)
class GradedPair:
    scores: Scores
    #: The answers of a contest.
    blind: BlindPair | None = None


class ByScores:
    """Each answer is scored alone, by a task's assertions and judge."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._grader = AnswerGrader(task)

    async def grade(
        self, question: Question, candidate: Answer, reference: Answer, judge: Ask, coin: float
    ) -> GradedPair | Failed:
        """``Failed`` is a fault of the judge's endpoint, which may pass."""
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
        return GradedPair(
            Scores(ours.side, theirs.side, assertions.imitates(self._task) or untrusted)
        )


class ByPreference:
    def __init__(self, task: Task, salt: str, *, judged: bool) -> None:
        """``judged`` is whether a judge is asked about answers that differ."""
        self._task, self._salt, self._judged = task, salt, judged
        self._expected = ByScores(by_expected_answers(task))
        unaided = [each for each in _not_imitating(task) if each.required and not each.compares]
        self._required = ByScores(_with(task, unaided)) if unaided else None

    async def grade(
        self, question: Question, candidate: Answer, reference: Answer, judge: Ask, coin: float
    ) -> GradedPair | Failed:
        given = question, candidate, reference, judge, coin
        expected = question.expected if question.trusted else None
        if expected and can_settle(self._task, prose=is_prose(expected)):
            return await self._expected.grade(*given)
        checked = await self._required.grade(*given) if self._required else _answered(*given[1:3])
        if isinstance(checked, Failed):
            return checked
        # Part of the credit is no failure, and says nothing of which answer is better.
        ours, theirs = (
            replace(side, score=side.score and 1.0)
            for side in (checked.scores.candidate, checked.scores.reference)
        )
        one, other = blind_answer(candidate), blind_answer(reference)
        if not (ours.score and theirs.score) or are_equal(one, other, self._task):
            return GradedPair(Scores(ours, theirs))

        lean = await self.lean(question.request, one, other, judge) if self._judged else None
        if isinstance(lean, Failed):
            return lean
        # The order follows from the answers alone, so that one review serves wherever they recur.
        keys = [digest(self._salt, question.request, each) for each in (one, other)]
        first, item = keys[0] < keys[1], digest(sorted(keys))
        blind = BlindPair(item, question.request, *((one, other) if first else (other, one)))
        contest = Contest(item, first, coin, lean)
        return GradedPair(Scores(replace(ours, score=None), theirs, contest=contest), blind)

    async def lean(
        self, request: Request, one: BlindAnswer, other: BlindAnswer, judge: Ask
    ) -> float | Failed:
        asked, stated = Recording(self._task, request).request_after([]), self._task.judge
        own = stated.rubric if stated and "rubric" in stated.model_fields_set else None
        return await lean_to_first(asked, one, other, own, judge)


def by_expected_answers(task: Task) -> Task:
    """Return the task as trusted expected answers grade it."""
    own = _not_imitating(task)
    compares = any(each.compares for each in own)
    return _with(task, own if compares else [*own, MatchesExpected(type="matches_expected")])


def can_settle(task: Task, *, prose: bool) -> bool:
    """Whether a trusted expected answer can grade others. No model repeats prose word for word."""
    return not (prose and assertions.needs_exact_answer(by_expected_answers(task)))


def blind_answer(answer: Answer) -> BlindAnswer:
    """Keep what was said and called. Ids and further keys would give the provider away."""
    ids: dict[str, str] = {}

    def plain(message: Message) -> Message:
        kept: Message = {
            "role": message.get("role", "assistant"),
            "content": text_of(message).strip(),
        }
        if "tool_call_id" in message:
            kept["tool_call_id"] = ids.get(message["tool_call_id"], "")
        for each in message.get("tool_calls", []):
            ids[each["id"]] = name = f"call{len(ids) + 1}"
            function = {key: each["function"][key] for key in ("name", "arguments")}
            kept.setdefault("tool_calls", []).append(
                {"id": name, "type": "function", "function": function}
            )
        return kept

    return BlindAnswer(list(map(plain, answer.steps)), plain(answer.message))


def are_equal(one: BlindAnswer, other: BlindAnswer, task: Task) -> bool:
    turns = [[m for m in (*e.steps, e.message) if m["role"] == "assistant"] for e in (one, other)]
    return len(turns[0]) == len(turns[1]) and all(
        same_answer(ours, theirs, task) for ours, theirs in zip(*turns, strict=True)
    )


def _answered(candidate: Answer, reference: Answer) -> GradedPair:
    """An answer that is there at all passes."""
    theirs = (0 if reference.strayed else None) if reference.failure else 1
    return GradedPair(
        Scores(side_of(candidate, 0 if candidate.failure else 1), side_of(reference, theirs))
    )


def _not_imitating(task: Task) -> list[BaseAssertion]:
    return [each for each in task.assertions if not isinstance(each, MatchesRecordedCalls)]


def _with(task: Task, checks: list[BaseAssertion]) -> Task:
    return task.model_copy(update={"assertions": checks, "judge": None})
