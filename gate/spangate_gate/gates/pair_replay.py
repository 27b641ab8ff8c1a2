"""Have one case answered by both models, and grade the answers. No pair is dropped."""

import functools
from dataclasses import dataclass, replace

from spangate_core.config import RECORDED
from spangate_core.records.calls import Request
from spangate_core.records.cases import is_trusted
from spangate_core.records.verdicts import Pair, Scores, Side
from spangate_core.store.spend.ledger import Account
from spangate_gate.gates.declaration import Declaration
from spangate_gate.grade import assertions
from spangate_gate.grade.answers import Question, side_of
from spangate_gate.grade.assertions.quiet import silent
from spangate_gate.grade.pairs import PairGrader
from spangate_gate.holds import Held, Lack
from spangate_gate.replay.answer import Answer, Ask, answer_of
from spangate_gate.replay.recording import Recording
from spangate_gate.replay.replayer import Failed, Replayer
from spangate_gate.replay.workers import see_through

_CANDIDATE, _REFERENCE, _EXPECTED, _JUDGE = "candidate", "reference", "expected", "judge"


@dataclass(frozen=True, slots=True)
class Deferred:
    """A call failed for a cause that may pass, and the pair is tried again in a later run."""

    roles: frozenset[str]
    cause: str


class PairReplay:
    def __init__(self, declaration: Declaration, replayer: Replayer) -> None:
        self._declaration = declaration
        self._replayer = replayer
        self._grader = PairGrader(declaration.task)

    async def score(self, pair: Pair, request: Request, sample: str) -> Scores | Deferred:
        gate, task, key = self._declaration.gate, self._declaration.task, pair.key

        def asking(role: str, model: str, sample: str = sample) -> Ask:
            purpose = "judge" if role == _JUDGE else "replay"
            return functools.partial(
                self._replayer.ask,
                Account(self._declaration.name, model, purpose, pair.epoch),
                case=request,
                sample=sample,
                failed_before=role in pair.strikes,
            )

        asks = {_CANDIDATE: asking(_CANDIDATE, gate.candidate)}
        if gate.reference != RECORDED:
            asks[_REFERENCE] = asking(_REFERENCE, gate.reference)
        if assertions.compares(task) and key.expected is None:
            asks[_EXPECTED] = asking(_EXPECTED, gate.reference, f"{sample} second")
        outcomes = await see_through(answer_of(ask, task, request) for ask in asks.values())
        answers = {}
        for role, outcome in zip(asks, outcomes, strict=True):
            if isinstance(outcome, Answer):
                answers[role] = outcome
        if failed := [each for each in outcomes if isinstance(each, Failed)]:
            return Deferred(pair.strikes | (asks.keys() - answers.keys()), failed[0].cause)
        reference = answers.get(_REFERENCE) or Answer.recorded(
            task, request, key.recorded or {}, key.recorded_cost, key.recorded_seconds
        )
        await self._require_two_models(answers[_CANDIDATE], reference)

        trusted, second = is_trusted(pair.provenance), answers.get(_EXPECTED)
        calls = Recording(task, request).turns
        if second and second.failure:
            return Scores(Side(None), side_of(second, None), True, calls)
        question = Question(request, second.message if second else key.expected, trusted)
        judge = asking(_JUDGE, task.judge.model if task.judge else "")
        with silent():  # A `print` left in a grader would show the sealed case.
            scores = await self._grader.grade(question, answers[_CANDIDATE], reference, judge)
        if isinstance(scores, Failed):
            return Deferred(pair.strikes | {_JUDGE}, scores.cause)
        return replace(scores, calls=calls)

    async def _require_two_models(self, one: Answer, other: Answer) -> None:
        """A server with one model answers to any id, and a model ties with itself."""
        declaration = self._declaration
        named = [{each.answered_by for each in side.completions} for side in (one, other)]
        if (
            any(named[0] & named[1])
            and declaration.candidate_family != declaration.reference_family
        ):
            await self._replayer.forget(*one.completions, *other.completions)
            raise Held(
                Lack.PROVIDER,
                "the server says that one and the same model answered for candidate and reference. "
                "Check that it serves both ids, or give each its own provider.",
            )
