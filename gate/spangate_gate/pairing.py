"""Have one case answered by both models, and grade the answers. No pair is dropped."""

import asyncio
from dataclasses import replace

from spangate_core.calls import Message, Request
from spangate_core.config import RECORDED
from spangate_core.store.ledger import Account
from spangate_core.verdicts import Pair, QualityMetric, Scores, Side
from spangate_gate.declaration import Declaration
from spangate_gate.draw import is_trusted
from spangate_gate.grade import Grader, Subject
from spangate_gate.held import Held, Lack
from spangate_gate.replay.completion import Completion
from spangate_gate.replay.replayer import Failed, Replayer

_CANDIDATE, _REFERENCE, _EXPECTED = "candidate", "reference", "expected"


class Pairing:
    def __init__(self, declaration: Declaration, replayer: Replayer) -> None:
        self._declaration = declaration
        self._replayer = replayer
        self._grader = Grader(declaration.task)

    async def score(self, pair: Pair, request: Request, sample: str) -> Scores | frozenset[str]:
        """Return the scores, or else the roles to try again in a later run."""
        compares = self._declaration.metric is QualityMetric.VALUE
        answers = await self._ask_all(pair, request, sample, compares and pair.key.expected is None)
        if unclear := {r for r, a in answers.items() if isinstance(a, Failed) and not a.certain}:
            return pair.strikes | unclear
        await self._require_two_models(answers[_CANDIDATE], answers.get(_REFERENCE))
        agreement = compares and not is_trusted(pair.provenance)
        expected = pair.key.expected or {}
        if key := answers.get(_EXPECTED):
            if isinstance(key, Failed) or key.failure:
                return Scores(Side(None), self._side(key, {}, if_failed=None), agreement)
            expected = key.message
        if reference := answers.get(_REFERENCE):
            reference_side = self._side(reference, expected, if_failed=None)
        else:
            grade = self._grader.grade(Subject(request, pair.key.recorded or {}, expected))
            reference_side = Side(grade.score, notes=grade.notes, cost=pair.key.recorded_cost)
        return Scores(
            self._side(answers[_CANDIDATE], expected, if_failed=0), reference_side, agreement
        )

    async def _ask_all(
        self, pair: Pair, request: Request, sample: str, needs_key: bool
    ) -> dict[str, Completion | Failed]:
        gate = self._declaration.gate
        asked = {_CANDIDATE: (gate.candidate, sample)}
        if gate.reference != RECORDED:
            asked[_REFERENCE] = gate.reference, sample
        if needs_key:
            asked[_EXPECTED] = gate.reference, f"{sample} second"
        # Each call is seen through even if another is held, since it may already be paid for.
        outcomes = await asyncio.gather(
            *(
                self._replayer.ask(
                    Account(self._declaration.name, model, "replay"),
                    request,
                    sample=sample,
                    failed_before=role in pair.strikes,
                )
                for role, (model, sample) in asked.items()
            ),
            return_exceptions=True,
        )
        answers = {}
        for role, outcome in zip(asked, outcomes, strict=True):
            if isinstance(outcome, BaseException):
                raise outcome
            answers[role] = outcome
        return answers

    async def _require_two_models(self, one: object, other: object) -> None:
        """A server with one model answers to any id, and a model ties with itself."""
        declaration = self._declaration
        if (
            isinstance(one, Completion)
            and isinstance(other, Completion)
            and one.answered_by
            and one.answered_by == other.answered_by
            and declaration.candidate_family != declaration.reference_family
        ):
            await self._replayer.forget(one, other)
            raise Held(
                Lack.PROVIDER,
                "the server says that one and the same model answered for candidate and reference. "
                "Check that it serves both ids, or give each its own provider.",
            )

    def _side(
        self, answer: Completion | Failed, expected: Message, *, if_failed: float | None
    ) -> Side:
        if isinstance(answer, Failed):
            return Side(if_failed, answer.cause)
        side = Side(if_failed, answer.failure, cost=answer.cost, fingerprint=answer.fingerprint)
        if answer.failure:
            return side
        grade = self._grader.grade(Subject(Request(), answer.message, expected))
        return replace(side, score=grade.score, notes=grade.notes)
