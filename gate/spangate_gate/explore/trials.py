"""Answer and grade one task's unsealed cases, paying or only counting what it would cost."""

import functools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

import orjson

from spangate_core.config import RECORDED, Config
from spangate_core.records.calls import BYTES_A_TOKEN, Request, Usage
from spangate_core.records.cases import Case, Partition, is_trusted
from spangate_core.records.money import to_usd
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.cases import cases, open_calls, uses
from spangate_core.store.cases.cases import LabelledCase
from spangate_core.store.cases.open_calls import OpenCalls
from spangate_core.store.cases.uses import Scope
from spangate_core.store.gates import seal
from spangate_core.store.gates.pairs import Drawable
from spangate_core.store.spend import completions
from spangate_core.store.spend.ledger import Account
from spangate_gate.explore.forecast import FORECAST, ForecastGrader, is_forecast
from spangate_gate.explore.weighing import turn_of
from spangate_gate.grade import assertions
from spangate_gate.grade.answers import AnswerGrader, GradedAnswer, Question
from spangate_gate.grade.judge import comparison, prompt
from spangate_gate.grade.judge.prompt import judge_digest
from spangate_gate.grade.judge.trust import as_preview, trust_in
from spangate_gate.grade.pairs import blind_answer
from spangate_gate.holds import Held, Lack
from spangate_gate.replay.answer import Answer, Ask, answer_of
from spangate_gate.replay.batch import Batch
from spangate_gate.replay.completion import Completion
from spangate_gate.replay.plan import Plan
from spangate_gate.replay.recording import Recording, is_replayed
from spangate_gate.replay.replayer import Failed, Replayer
from spangate_gate.replay.workers import work_through

T = TypeVar("T")

OPEN_PARTITIONS = open_calls.OPEN_PARTITIONS
#: Enough to fill each trip to the store when no provider is waited for.
_CACHE_WORKERS = 64


@dataclass(frozen=True, slots=True)
class Trial:
    answer: Answer
    mark: GradedAnswer


@dataclass(frozen=True, slots=True)
class Quote:
    cache_hits: int
    #: Those still to be paid for.
    calls: int
    likely_usd: float
    #: If every call ran to its output limit, and every trajectory to its last turn.
    worst_case_usd: float


class Unpaid(Exception):
    """An answer is not in the cache, and nothing may be paid for."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan


class Trials:
    def __init__(
        self, config: Config, store: Database, replayer: Replayer, task: str, account: str
    ) -> None:
        """``account`` takes the place of a gate's name in the ledger."""
        self.config = config
        self.store = store
        self.name = task
        self.task = config.task(task)
        self.marker = AnswerGrader(self.task)
        self._forecast = ForecastGrader(self.task) if is_forecast(config, task) else None
        self._replayer = replayer
        self.account = account
        #: What ``weighed_cases`` took from other partitions. Never show these, nor learn from them.
        self.borrowed = frozenset[str]()
        self._loading = Batch[str, Case | None](lambda ids: store.read(_load, ids, self.borrowed))
        self.is_paying = False
        self._failed_before = False
        self._cause = ""
        self._asked: dict[str, str] = {}
        #: By model: cache hits, calls, likely cost and worst case.
        self._quoted: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0, 0])

    @property
    def quotes(self) -> dict[str, Quote]:
        """What was met while nothing could be paid for."""
        return {
            model: Quote(hits, calls, to_usd(likely), to_usd(worst))
            for model, (hits, calls, likely, worst) in self._quoted.items()
        }

    async def scope(self) -> Scope:
        return await self.store.read(uses.scope_of, self.config, self.name)

    async def cases(self, partitions: Collection[Partition]) -> list[Drawable]:
        return self._replayed(await self.store.read(cases.unsealed, await self.scope(), partitions))

    async def weighed_cases(
        self, partitions: Collection[Partition]
    ) -> tuple[list[Drawable], OpenCalls]:
        """Return what these partitions' conversations asked. Any start of it is a sample."""
        sent = await self.store.read(open_calls.count, await self.scope(), partitions)
        self.borrowed |= sent.borrowed
        borrowed = self._replayed(await self.store.read(open_calls.borrow, sent.borrowed))
        listed = await self.cases(partitions) + borrowed
        return sorted(listed, key=lambda each: turn_of(each.case, sent)), sent

    def _replayed(self, found: list[LabelledCase]) -> list[Drawable]:
        compares = assertions.compares(self.task)
        return [
            Drawable.of(each)
            for each in found
            if is_replayed(self.task, each.entry.tool) and not (each.withdrawn and compares)
        ]

    async def load(self, case: str) -> Case | None:
        """Return ``None`` for a case that has been erased or sealed since it was listed."""
        return await self._loading.submit(case)

    async def from_cache(self, items: Sequence[T], work: Callable[[T], Awaitable[object]]) -> None:
        """Do what needs no payment, and add the rest to the quotes."""

        async def tried(item: T) -> None:  # Whatever it returns, the rest are tried too.
            await work(item)

        await work_through(items, _CACHE_WORKERS, tried)

    async def paying(
        self, items: Sequence[T], models: Collection[str], work: Callable[[T], Awaitable[bool]]
    ) -> None:
        """``work`` returns whether its item is done. One that is not gets a second run."""
        called = [model for model in models if model != RECORDED]
        self._replayer.require_ready(*called)
        providers = (self.config.providers[self.config.models[m].provider] for m in called)
        # More than can be in flight, so that no connection waits for a trip to the store.
        workers = 3 * max((provider.concurrency for provider in providers), default=1)
        left: list[T] = []

        async def tried(item: T) -> None:
            if not await work(item):
                left.append(item)

        self.is_paying = True
        try:
            for second_run in False, True:
                self._failed_before = second_run
                await work_through(items, workers, tried)
                items, left = left, []
        finally:
            self.is_paying = self._failed_before = False
            await self.store.commit(Lane.GATES, _drop_erased, dict(self._asked))
            await seal.note_shown(self.store, list(self._asked))
        if items:
            raise Held(Lack.PROVIDER, f"{len(items):,} calls failed ({self._cause}). Run it again.")

    async def trial(self, model: str, case: Case, question: Question) -> Trial | None:
        """``None`` is an answer or an opinion that is not paid for, or whose call failed."""
        if (answer := await self.answer(model, case)) is None:
            if self.task.judge and not self.is_paying:
                self.quote_judging(case, question)
            return None
        mark = await self.mark(case, question, answer)
        return Trial(answer, mark) if mark else None

    async def mark(self, case: Case, question: Question, answer: Answer) -> GradedAnswer | None:
        grader = self._forecast or self.marker
        return await self._judged(case, functools.partial(grader.mark, question, answer))

    async def answer(self, model: str, case: Case) -> Answer | None:
        call = case.call
        if model == RECORDED:
            return Answer.recorded(
                self.task, call.request, call.output or {}, case.cost, call.duration
            )
        try:
            ask = self._asking(model, "replay", case)
            return self._unless_failed(await answer_of(ask, self.task, call.request))
        except Unpaid as unpaid:
            self._quote_answer(unpaid.plan, case)
            return None

    async def opinion(self, exhibit: prompt.Exhibit, case: Case) -> prompt.Opinion | None:
        return await self._judged(case, functools.partial(self.marker.judge, exhibit))

    def quote_judging(self, case: Case, question: Question) -> None:
        """The recorded answer stands in for one that is not there yet."""
        assert self.task.judge is not None
        call = case.call
        recorded = Answer.recorded(self.task, call.request, call.output or {}, None, None)
        requests = [prompt.request_for(self.marker.exhibit(question, recorded), self.task.judge)]
        if self._forecast:
            both = comparison.exhibit_of(call.request, *[blind_answer(recorded)] * 2)
            requests = [comparison.request_for(both, None)] * 2
        for request in requests:
            self._quote_opinion(self._replayer.planner.plan(self.task.judge.model, request))

    async def _judged(self, case: Case, work: Callable[[Ask], Awaitable[T | Failed]]) -> T | None:
        judge = self.task.judge.model if self.task.judge else ""
        try:
            return self._unless_failed(await work(self._asking(judge, "judge", case)))
        except Unpaid as unpaid:
            self._quote_opinion(unpaid.plan)
            return None

    def _unless_failed(self, outcome: T | Failed) -> T | None:
        if isinstance(outcome, Failed):
            self._cause = outcome.cause
            return None
        return outcome

    def _asking(self, model: str, purpose: str, case: Case) -> Ask:
        async def cached(request: Request) -> Completion:
            plan = self._replayer.planner.plan(model, request)
            if (found := await self._replayer.cached(plan)) is None:
                raise Unpaid(plan)
            self._quoted[model][0] += 1
            return found

        async def paid(request: Request) -> Completion | Failed:
            self._asked.setdefault(case.id, completions.asked(case.call.request))
            return await self._replayer.ask(
                Account(self.account, model, purpose, task=self.name),
                request,
                case=case.call.request,
                failed_before=self._failed_before,
                only_run=True,
            )

        return paid if self.is_paying else cached

    def _quote_answer(self, plan: Plan, case: Case) -> None:
        usage, limit = case.call.usage, plan.prepared.output_limit
        request_bytes = len(orjson.dumps(case.call.request))
        read = usage.input_tokens or request_bytes // BYTES_A_TOKEN
        written = (
            usage.output_tokens
            or len(orjson.dumps(case.call.output or case.expected)) // BYTES_A_TOKEN
        )
        likely = plan.price.cost(Usage(read, output_tokens=min(written, limit))) or 0
        turns, worst = Recording(self.task, case.call.request).turns, plan.worst_case
        if self.task.replay == "trajectory":
            # Each turn may hold the whole recording, and all that the model wrote before.
            worst = sum(
                plan.price.worst_case(plan.most_input + request_bytes + turn * limit, limit)
                for turn in range(self.task.max_turns)
            )
        self._quote(plan.model, turns, turns * likely, worst)

    def _quote_opinion(self, plan: Plan) -> None:
        shown = len(orjson.dumps(plan.prepared.body)) // BYTES_A_TOKEN
        usage = Usage(shown, output_tokens=prompt.likely_usage(0).output_tokens)
        self._quote(plan.model, 1, plan.price.cost(usage) or 0, plan.worst_case)

    def _quote(self, model: str, calls: int, likely: int, worst: int) -> None:
        for column, amount in enumerate((calls, likely, worst), start=1):
            self._quoted[model][column] += amount


def distrust_of(connection: Connection, config: Config, task: str) -> str | None:
    judge = config.task(task).judge
    trust = judge and trust_in(connection, task, judge, judge_digest(config, judge))
    return trust if isinstance(trust, str) else None


def caveat_of(connection: Connection, config: Config, task: str) -> str | None:
    """Return the warning on scores that a judge gave, unless it is calibrated."""
    if (judge := config.task(task).judge) and is_forecast(config, task):
        return FORECAST.format(judge.model)
    distrust = distrust_of(connection, config, task)
    return distrust and as_preview(distrust)


def question_of(listed: Drawable, case: Case) -> Question:
    expected = None if listed.withdrawn else case.expected
    return Question(case.call.request, expected, is_trusted(listed.provenance))


def _drop_erased(connection: Connection, asked: dict[str, str]) -> None:
    """An answer that was on its way during an erasure has reached the cache since."""
    erased = asked.keys() - cases.existing(connection, asked)
    completions.remove_asked(connection, (asked[case] for case in erased))


def _load(connection: Connection, ids: list[str], borrowed: frozenset[str]) -> list[Case | None]:
    return list(map(open_calls.load(connection, ids, borrowed).get, ids))
