"""Have one case answered by both models, and grade the answers. No pair is dropped."""

import functools
from dataclasses import dataclass, replace

from spangate_core.config import RECORDED
from spangate_core.records.calls import Call, JsonObject, Request, model_family
from spangate_core.records.cases import is_trusted
from spangate_core.records.verdicts import Basis, Pair, Phase, Scores, Side
from spangate_core.store.gates import pairs
from spangate_core.store.gates.reviews import BlindPair
from spangate_core.store.spend.ledger import Account
from spangate_gate.gates.basis import graders_of
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.lost_reference import with_way_forward
from spangate_gate.gates.sampling import chance
from spangate_gate.gates.savings import as_invoiced
from spangate_gate.gates.traffic_costs import TrafficCosts
from spangate_gate.grade.answers import Question, side_of
from spangate_gate.grade.assertions.quiet import silent
from spangate_gate.grade.judge.prompt import has_verdict
from spangate_gate.grade.pairs import ByPreference, ByScores, GradedPair
from spangate_gate.grade.redacted import missed_alike
from spangate_gate.holds import Held, Lack
from spangate_gate.replay.answer import Answer, Ask, answer_of
from spangate_gate.replay.completion import Completion
from spangate_gate.replay.recording import Recording
from spangate_gate.replay.replayer import Failed, Replayer
from spangate_gate.replay.workers import see_through

_CANDIDATE, _REFERENCE, _EXPECTED, _JUDGE = "candidate", "reference", "expected", "judge"


@dataclass(frozen=True, slots=True)
class Deferred:
    """A call failed for a cause that may pass, and the pair is tried again in a later run."""

    roles: frozenset[str]
    cause: str


def sample_of(pair: Pair, sample: str) -> str:
    """One replay that stood for many draws would count its luck each time."""
    return f"{sample} repeat {pair.placing.repeat}" if pair.placing.repeat else sample


class PairReplay:
    def __init__(
        self,
        declaration: Declaration,
        basis: Basis,
        replayer: Replayer,
        salt: str,
        phase: Phase,
        now: float,
    ) -> None:
        self._costs = TrafficCosts(declaration.config, now)
        self._declaration = declaration
        self._basis = basis
        self._replayer = replayer
        self._salt = salt
        judged = basis.scale > 1 or (phase is Phase.WATCH and basis.prose)
        self._grader: ByPreference | ByScores = (
            ByPreference(declaration.task, salt, judged=judged)
            if basis.decided_by == "people"
            else ByScores(graders_of(declaration.task, basis))
        )

    async def score(self, pair: Pair, call: Call, sample: str) -> GradedPair | Deferred:
        gate, task, key = self._declaration.gate, self._declaration.task, pair.key
        request, trusted = call.request, is_trusted(pair.provenance)
        own_sample = sample_of(pair, sample)

        def asking(role: str, model: str, sample: str = own_sample) -> Ask:
            return self._asking(model, role, pair.epoch, request, sample, role in pair.strikes)

        asks = {_CANDIDATE: asking(_CANDIDATE, gate.candidate)}
        if gate.reference != RECORDED:
            asks[_REFERENCE] = asking(_REFERENCE, gate.reference)
        with with_way_forward(self._declaration):
            outcomes = await see_through(answer_of(ask, task, request) for ask in asks.values())
        answers = {
            r: each for r, each in zip(asks, outcomes, strict=True) if isinstance(each, Answer)
        }
        if failed := [each for each in outcomes if isinstance(each, Failed)]:
            return Deferred(pair.strikes | (asks.keys() - answers.keys()), failed[0].cause)
        candidate = answers[_CANDIDATE]
        reference = answers.get(_REFERENCE) or Answer.recorded(
            task, request, key.recorded or {}, key.recorded_cost, key.recorded_seconds
        )
        await self._require_two_models(candidate, reference)

        own, expected = self._served_by(candidate, call), key.expected
        if own and gate.reference == RECORDED:
            return GradedPair(pairs.unknown("served by the candidate itself"))
        about: JsonObject = {"calls": Recording(task, request).turns, "recorded": call.usage}
        if self._basis.compares and (expected is None or (own and not trusted)):
            ask = asking(_EXPECTED, gate.reference, f"{own_sample} second")
            if isinstance(second := await answer_of(ask, task, request), Failed):
                return Deferred(pair.strikes | {_EXPECTED}, second.cause)
            if second.failure:
                return GradedPair(Scores(Side(None), side_of(second, None), True, **about))
            expected = second.message
        judge = self._keeping_verdicts(asking(_JUDGE, self._declaration.judge or ""))
        coin = chance(self._salt, pair.epoch, pair.phase, pair.position)
        with silent():  # A `print` left in a grader would show the sealed case.
            question = Question(request, expected, trusted)
            graded = await self._grader.grade(question, candidate, reference, judge, coin)
        if isinstance(graded, Failed):
            return Deferred(pair.strikes | {_JUDGE}, graded.cause)
        about["candidate"] = self._invoiced(
            graded.scores.candidate, candidate, gate.candidate, call
        )
        about["reference"] = self._invoiced(
            graded.scores.reference, reference, gate.reference, call
        )
        about["missed_alike"] = missed_alike(
            task, request, key.recorded, graded.scores, candidate, reference
        )
        return replace(graded, scores=replace(graded.scores, **about))

    async def require_answering(self, pair: Pair, call: Call, model: str) -> None:
        declaration = self._declaration
        if model in declaration.called:  # It may have been renamed since.
            account = Account(declaration.name, model, "replay", pair.epoch, declaration.gate.task)
            await self._replayer.require_answering(account, call.request)

    async def lean_to_a(self, epoch: int, blind: BlindPair) -> float | Failed:
        """Ask the watch's judge about a pair of the test that passed."""
        assert isinstance(self._grader, ByPreference)
        judge = self._asking(self._declaration.judge or "", _JUDGE, epoch, blind.request, "", True)
        return await self._grader.lean(blind.request, blind.a, blind.b, judge)

    def _asking(
        self, model: str, role: str, epoch: int, case: Request, sample: str, failed_before: bool
    ) -> Ask:
        purpose, task = "judge" if role == _JUDGE else "replay", self._declaration.gate.task
        account = Account(self._declaration.name, model, purpose, epoch, task)
        return functools.partial(
            self._replayer.ask, account, case=case, sample=sample, failed_before=failed_before
        )

    def _keeping_verdicts(self, ask: Ask) -> Ask:
        """An unreadable reply counts for its pair. Cached, it would also end every later test."""

        async def judge(request: Request) -> Completion | Failed:
            reply = await ask(request)
            if isinstance(reply, Completion) and (
                reply.failure or not has_verdict(request, reply.message)
            ):
                await self._replayer.forget(reply)
            return reply

        return judge

    def _invoiced(self, side: Side, answer: Answer, model: str, call: Call) -> Side:
        if model == RECORDED or side.cost is None:
            return side
        replays = [each.usage for each in answer.completions]
        cost = as_invoiced(self._costs, model, call.tier, replays, side.cost, call.usage)
        price = self._costs.configured(model)
        listed = price.cost(side.usage) if price and side.usage else None
        return replace(side, invoiced=cost, listed=listed)

    def _served_by(self, candidate: Answer, call: Call) -> bool:
        """Its first reply may be the first that tells by which name production knows it."""
        replied = {model_family(each.version) for each in candidate.completions if each.version}
        names = [model_family(each) for each in (call.model, call.response_model) if each]
        return any(each in replied or self._declaration.may_be_candidate(each) for each in names)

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
