"""Ask a configured model: cache first, then reserve, call and settle."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from spangate_core.clock import Clock, wait
from spangate_core.config import Config
from spangate_core.records.calls import JsonObject, Request
from spangate_core.records.digest import digest
from spangate_core.records.own_calls import CallMarks
from spangate_core.redact import Redactor
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.engine.names import tidy
from spangate_core.store.spend import completions, halts
from spangate_core.store.spend.halts import Halt
from spangate_core.store.spend.ledger import Account
from spangate_gate.holds import Busy, Held, Lack, Stopping
from spangate_gate.providers.api import Blame, Fault, Reply
from spangate_gate.replay.attachments import with_bytes
from spangate_gate.replay.batch import Batch
from spangate_gate.replay.cache import Cache
from spangate_gate.replay.cap import Bill, Cap
from spangate_gate.replay.completion import Completion
from spangate_gate.replay.limit_check import COUNTING, LimitCheck
from spangate_gate.replay.overrun import cost_of, overrun
from spangate_gate.replay.pause import Pause
from spangate_gate.replay.plan import Plan, Planner
from spangate_gate.replay.probes import Probe, probes_for
from spangate_gate.replay.recipients import Recipients
from spangate_gate.replay.spans import Spans

_RETRIES, _LONGEST_RETRY_SECONDS = 3, 60


@dataclass(frozen=True, slots=True)
class Failed:
    """The model gave no answer to this request."""

    cause: str
    #: Whether the request is known to be the cause, and not a passing fault of the endpoint.
    certain: bool


class Replayer:
    def __init__(
        self,
        config: Config,
        environment: Mapping[str, str],
        store: Database,
        redactor: Redactor,
        clock: Clock,
        stop: asyncio.Event,
        run_cap: int | None = None,
    ) -> None:
        self._config = config
        self._store = store
        self._redactor = redactor
        self._clock = clock
        self._stop = stop
        self.planner = Planner(config, environment, clock)
        self.cap = Cap(config, store, clock, stop, run_cap)
        self._spans = Spans(environment)
        self._outages = {name: Pause(f'provider "{name}"', clock) for name in config.providers}
        self._pauses = {name: Pause(f'model "{name}"', clock) for name in config.models}
        #: By the monotonic clock: when a model that has asked us to wait may be called again.
        self._quiet_until = dict.fromkeys(config.models, 0.0)
        #: Those that this process has caused, while they may not be in the store yet.
        self._halts: dict[str, str] = {}
        #: The last of them, for a command that ends without having met it.
        self.halted: Held | None = None
        self._asking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.cache = Cache(store)
        self.recipients = Recipients(config, store, redactor, self.planner, clock)
        self._limit_check = LimitCheck(
            self.planner, self.cap, lambda account, plan: self._paid(account, plan, COUNTING)
        )
        self._checking = Batch[str, bool](lambda targets: store.read(_are_halted, targets))

    async def close(self) -> None:
        self.recipients.close()
        await self.cap.close()
        await self.cache.close()
        await self._checking.drain()
        for endpoint in self.planner.endpoints.values():
            await endpoint.close()
        await self._spans.close()

    def require_ready(self, *models: str) -> None:
        """Raise ``Held`` if no call to one of them could be made, whatever the request."""
        for model in models:
            self.planner.endpoint(model).credential.require()
            if self.planner.price(model).worst_case(1, 1):
                self.cap.require_budget()

    async def cached(self, plan: Plan) -> Completion | None:
        return (await self.cache.find(plan))[1]

    async def ask(
        self,
        account: Account,
        request: Request,
        *,
        case: Request | None = None,
        sample: str = "",
        failed_before: bool = False,
        only_run: bool = False,
    ) -> Completion | Failed:
        """Return the answer of ``account.model``, or raise ``Held``.

        ``case`` is the recorded request that this one was made from, if it is not that itself.
        With ``only_run`` no later run will know what failed, and would pause at the same cases.
        """
        plan = self.planner.plan(account.model, request, sample)
        outcome = await self._cached_or_paid(account, plan, request, case or request)
        if isinstance(outcome, Completion):
            return outcome
        if outcome.blame is Blame.CASE:
            return Failed(outcome.cause, certain=True)
        pause = self._pauses[account.model]
        if failed_before or outcome.blame is Blame.MODEL_OR_CASE:
            await self._require_working(account, request, plan)
            if outcome.blame is Blame.PASSING:
                raise Busy(pause.begin(outcome.cause), account.model, outcome.cause)
        elif row := pause.note_fault():
            # Refusals cost nothing, and the probes can name what is refused.
            if only_run or not outcome.billable:
                await self._require_working(account, request, plan)
            else:
                pause.begin(f"{outcome.cause}, {row} times in a row")
        return Failed(outcome.cause, certain=failed_before)

    async def require_answering(self, account: Account, like: Request) -> None:
        """Raise ``Held`` unless a trivial prompt, with the parameters of this one, is answered."""
        bare = probes_for(like, ())[0].request
        try:
            await self._require_working(account, bare, self.planner.plan(account.model, bare))
        except Busy as busy:
            raise Held(busy.cause, str(busy)) from None

    async def forget(self, *answers: Completion) -> None:
        fingerprints = [answer.fingerprint for answer in answers]
        await self._store.commit(Lane.GATES, completions.remove, fingerprints)

    async def _require_working(self, account: Account, failed: Request, plan: Plan) -> None:
        """Raise ``Held`` if it is not what the request says that the model fails on."""

        async def fault_of(probe: Probe) -> Fault | None:
            trivial = self.planner.plan(account.model, probe.request, uuid.uuid4().hex)
            outcome = await self._paid(account, trivial, None)
            return outcome if isinstance(outcome, Fault) else None

        *lesser, refused = probes_for(failed, plan.endpoint.media_taken(plan.prepared))
        if not (fault := await fault_of(refused)):
            return
        # One caller narrows it down, and the others then meet the pause.
        async with self._asking.setdefault(account.model, asyncio.Lock()):
            for probe in lesser:
                if sooner := await fault_of(probe):
                    refused, fault = probe, sooner
                    break
            raise self._pauses[account.model].begin(refused.told(fault, plan.endpoint.provider))

    async def _cached_or_paid(
        self, account: Account, plan: Plan, request: Request, case: Request
    ) -> Completion | Fault:
        # Whoever wants the same answer meanwhile waits, and then finds it in the cache.
        async with self._asking.setdefault(plan.fingerprint, asyncio.Lock()):
            plan, found = await self.cache.find(plan)
            if found:
                return found
            plan = await self.recipients.cleared(account.task, plan, request)
            await self._limit_check.before(account, plan)
            return await self._paid(account, plan, case)

    async def _paid(self, account: Account, plan: Plan, case: Request | None) -> Completion | Fault:
        """The answer is cached only if there is a ``case``, through which erasure can find it."""
        retries = 0
        while True:
            self._require_running(plan)
            if quiet := self._quiet_for(plan):
                await wait(self._stop, quiet)
            elif outcome := await self._attempt(account, plan, case, retries):
                if isinstance(outcome, Completion) or not _is_retried(outcome, retries):
                    return outcome
                retries += 1

    async def _attempt(
        self, account: Account, plan: Plan, case: Request | None, retries: int
    ) -> Completion | Fault | None:
        """Return ``None``, with nothing sent, if it must wait or ask again first."""
        # The turn is given up first, so that the next call need not wait for this one's commit.
        async with (
            contextlib.AsyncExitStack() as settling,
            plan.endpoint.turn(plan.prepared, self._stop),
            contextlib.AsyncExitStack() as calling,
        ):
            if not self._may_call(plan):
                return None
            whole = await with_bytes(self._store, plan.prepared)
            if isinstance(whole, Fault):
                return whole
            halted = self.halted
            spending = self.cap.spend(account, plan, self._marks(plan))
            bill = await settling.enter_async_context(spending)
            if isinstance(bill, Completion):
                return bill
            waits = plan.endpoint.is_busy
            client = await calling.enter_async_context(plan.endpoint.connection())
            # Its reservation may be a whole call old, and another process may have halted it since.
            if waits and await self._checking.submit(plan.target):
                return None
            # It may have had to wait, and the ledger must be asked again after any halt.
            if not self._may_call(plan) or self.halted is not halted:
                return None
            with self._spans.around(account, plan, self._config.models[plan.model].model) as span:
                bill.sent, started = True, time.monotonic()
                reply = await plan.endpoint.send(client, whole, span.traceparent)
                if isinstance(reply, Fault):
                    bill.cost, span.outcome = None if reply.billable else 0, reply
                    # While the connection is held, or the next in line would run into the same.
                    self._heed(reply, plan, retries)
                else:
                    span.outcome = self._take(reply, time.monotonic() - started, plan, bill)
                    bill.cached = self._to_cache(plan, case, span.outcome)
        if bill.halt:
            self._halts.pop(plan.target, None)  # From now on `spangate resume` can lift it.
        return span.outcome

    def _marks(self, plan: Plan) -> CallMarks:
        """Redacted as a gateway's trace of it will be: a model's own prompt has not been yet."""
        said = ((role, self._redactor.text(text)) for role, text in plan.prepared.prompt)
        settings = self._config.models[plan.model]
        asked = CallMarks.of_request(said, outlined=True)
        asked = asked.with_media(each.url for each in plan.prepared.media)
        return asked.with_models(settings.model, settings.sent_as)

    def _to_cache(self, plan: Plan, case: Request | None, answer: Completion) -> list[JsonObject]:
        now, rows = self._clock(), []
        if case:
            rows.append(completions.row_of(plan.fingerprint, case, answer, now))
        if self._limit_check.is_given_up(plan) and plan.target not in self.cap.obedient:
            rows.append(completions.row_of(plan.target, COUNTING, replace(answer, message={}), now))
        return rows

    def _heed(self, fault: Fault, plan: Plan, retries: int) -> None:
        """Keep every caller away, and raise ``Held`` if waiting a little will not help."""
        delay = fault.retry_after or 0
        if delay <= _LONGEST_RETRY_SECONDS:
            until = time.monotonic() + min(delay * 2**retries, _LONGEST_RETRY_SECONDS)
            self._quiet_until[plan.model] = max(self._quiet_until[plan.model], until)
        if _is_retried(fault, retries):
            return
        if fault.blame is Blame.PROVIDER:
            raise self._outages[plan.endpoint.name].begin(fault.cause)
        # What a model refuses of the small call may be only its limit.
        refused = fault.blame is Blame.MODEL and not (
            plan.checks_limit and fault.retry_after is None
        )
        if refused or delay > _LONGEST_RETRY_SECONDS:
            held = self._pauses[plan.model].begin(fault.cause, delay)
            raise held if fault.retry_after is None else Busy(held, plan.model, fault.cause)

    def _take(self, reply: Reply, seconds: float, plan: Plan, bill: Bill) -> Completion:
        bill.cost = cost_of(plan, reply)
        if reason := overrun(plan, reply, bill.cost):
            self._halts[plan.target], self.halted = reason, Held(Lack.HALT, reason)
            bill.halt = Halt(
                endpoint=plan.target, model=plan.model, at=self._clock(), reason=reason
            )
        self._outages[plan.endpoint.name].note_success()
        self._pauses[plan.model].note_success()
        message = self._redactor.json(reply.message)
        if call := bill.call:
            call.marks = call.marks.with_models(reply.model).with_reply(
                message, reply.id, reply.usage
            )
        return Completion(
            fingerprint=plan.fingerprint,
            message=self.recipients.received(plan, reply.message, message),
            failure=reply.failure,
            usage=reply.usage,
            cost=bill.cost,
            seconds=seconds,
            first_token=reply.first_token,
            writing=reply.writing,
            version=reply.model and tidy(self._redactor.text(reply.model)),
            answered_by=reply.model and digest(plan.prepared.url, reply.model),
            changes=plan.changes,
        ).without_reasoning()

    def _quiet_for(self, plan: Plan) -> float:
        return max(self._quiet_until[plan.model] - time.monotonic(), 0)

    def _may_call(self, plan: Plan) -> bool:
        self._require_running(plan)
        return not self._quiet_for(plan)

    def _require_running(self, plan: Plan) -> None:
        if self._stop.is_set():
            raise Stopping
        if self._halts and (reason := self._halts.get(plan.target)):
            raise Held(Lack.HALT, reason)
        self._outages[plan.endpoint.name].check()
        self._pauses[plan.model].check()


def _is_retried(fault: Fault, retries: int) -> bool:
    delay = fault.retry_after
    return delay is not None and delay <= _LONGEST_RETRY_SECONDS and retries < _RETRIES


def _are_halted(connection: Connection, targets: list[str]) -> list[bool]:
    halted = {halt.endpoint for halt in halts.in_force(connection)}
    return [target in halted for target in targets]
