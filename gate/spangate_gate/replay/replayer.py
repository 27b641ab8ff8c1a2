"""Ask a configured model: cache first, then reserve, call and settle."""

import asyncio
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from weakref import WeakValueDictionary

import orjson

from spangate_core.calls import Request
from spangate_core.clock import Clock, wait
from spangate_core.config import Config
from spangate_core.digest import digest
from spangate_core.prices import Price, Prices
from spangate_core.redact import Redactor
from spangate_core.store import Connection, Database, Lane, completions
from spangate_core.store.ledger import Account
from spangate_gate.held import Held, Lack, Stopping
from spangate_gate.providers.api import Blame, Fault, Prepared
from spangate_gate.providers.endpoint import Endpoint
from spangate_gate.replay.cap import Cap
from spangate_gate.replay.completion import Completion, fingerprint_of
from spangate_gate.replay.pause import Pause

# A token is at least a byte, and a chat template adds some of its own.
TEMPLATE_TOKENS = 1024
_RATE_LIMIT_RETRIES, _LONGEST_RETRY_SECONDS = 3, 60
_PROBE = [{"role": "user", "content": "Reply with the word OK."}]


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
    ) -> None:
        self._config = config
        self._store = store
        self._redactor = redactor
        self._clock = clock
        self._stop = stop
        self._prices = Prices(config)
        self._cap = Cap(config.budget, store, clock)
        self._endpoints = {
            name: Endpoint(name, provider, environment)
            for name, provider in config.providers.items()
        }
        self._pauses = {name: Pause(name, clock) for name in config.models}
        self._asking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.close()

    def require_ready(self, model: str) -> None:
        """Raise ``Held`` if no call to ``model`` could be made, whatever the request."""
        self._endpoint(model).require_key()
        if self._price(model).worst_case(1, 1):
            self._cap.require_budget()

    async def ask(
        self, account: Account, request: Request, *, sample: str = "", failed_before: bool = False
    ) -> Completion | Failed:
        """Return the answer of ``account.model``, or raise ``Held``."""
        pause = self._pauses[account.model]
        outcome = await self._cached_or_paid(account, request, sample)
        if isinstance(outcome, Completion):
            return outcome
        if outcome.blame is Blame.UNCLEAR and not failed_before:
            pause.note_fault(outcome.cause)
            return Failed(outcome.cause, certain=False)
        if outcome.blame is Blame.UNCLEAR:
            # The same parameters, so that a setting which the model refuses is not scored as 0.
            probe = Request(_PROBE, params=request.params)
            control = await self._cached_or_paid(account, probe, uuid.uuid4().hex)
            if isinstance(control, Fault):
                raise pause.begin(f"{control.cause}, even for a trivial prompt")
        return Failed(outcome.cause, certain=True)

    async def forget(self, *answers: Completion) -> None:
        fingerprints = [answer.fingerprint for answer in answers]
        await self._store.commit(Lane.GATES, completions.remove, fingerprints)

    async def _cached_or_paid(
        self, account: Account, request: Request, sample: str
    ) -> Completion | Fault:
        endpoint = self._endpoint(account.model)
        prepared = endpoint.api.prepare(
            request, self._config.models[account.model], endpoint.provider
        )
        fingerprint = fingerprint_of(prepared, sample)
        # Whoever wants the same answer meanwhile waits, and then finds it in the cache.
        async with self._asking.setdefault(fingerprint, asyncio.Lock()):
            if cached := await self._store.read(completions.find, fingerprint):
                return Completion.from_json(cached)
            retries = 0
            while True:
                outcome = await self._attempt(account, request, prepared, fingerprint)
                if isinstance(outcome, Completion) or outcome.blame in (Blame.CASE, Blame.UNCLEAR):
                    return outcome
                delay = outcome.retry_after
                if (
                    delay is None
                    or delay > _LONGEST_RETRY_SECONDS
                    or retries == _RATE_LIMIT_RETRIES
                ):
                    raise self._pauses[account.model].begin(outcome.cause, delay or 0)
                await wait(self._stop, delay * 2**retries)
                retries += 1

    async def _attempt(
        self, account: Account, request: Request, prepared: Prepared, fingerprint: str
    ) -> Completion | Fault:
        endpoint, price = self._endpoint(account.model), self._price(account.model)
        most_input = len(orjson.dumps(prepared.body)) + TEMPLATE_TOKENS
        worst_case = price.worst_case(most_input, prepared.output_limit)
        # Changing the field is the cure for an ignored limit, so it also lifts the halt.
        target = digest(prepared.url, prepared.body["model"], prepared.limit_field)
        async with endpoint.slot(prepared, self._stop) as client:
            if halt := await self._store.read(completions.halted, target):
                raise Held(Lack.PROVIDER, halt)
            self._require_running(account.model)
            async with self._cap.spend(account, worst_case, endpoint.provider.timeout) as bill:
                bill.cost = 0
                self._require_running(account.model)  # The reservation may have had to wait.
                bill.cost, started = None, time.monotonic()
                reply = await endpoint.send(client, prepared, "")
                if isinstance(reply, Fault):
                    bill.cost = None if reply.billable else 0
                    return reply
                bill.cost = price.cost(reply.usage)
                completion = Completion(
                    fingerprint=fingerprint,
                    message=self._redactor.json(reply.message),
                    failure=reply.failure,
                    usage=reply.usage,
                    cost=bill.cost if worst_case else 0,
                    seconds=time.monotonic() - started,
                    answered_by=reply.model and digest(prepared.url, reply.model),
                )
                overrun = _overrun(account.model, prepared, completion, worst_case)

                def keep(connection: Connection) -> None:
                    completions.save(connection, fingerprint, request, completion, self._clock())
                    if overrun:
                        completions.halt(connection, target, overrun, self._clock())

                bill.keep = keep
                if overrun:
                    self._pauses[account.model].begin(overrun)
                else:
                    self._pauses[account.model].note_success()
        return completion

    def _require_running(self, model: str) -> None:
        if self._stop.is_set():
            raise Stopping
        self._pauses[model].check()

    def _endpoint(self, model: str) -> Endpoint:
        return self._endpoints[self._config.models[model].provider]

    def _price(self, model: str) -> Price:
        return require_price(self._config, self._prices, model, self._clock())


def require_price(config: Config, prices: Prices, model: str, now: float) -> Price:
    if price := prices.of_model(model, now):
        return price
    raise config.fault(
        ("models", model),
        f'model "{model}" has no known price. '
        "Add price: {input: ..., output: ...} in USD per million tokens.",
    )


def _overrun(model: str, prepared: Prepared, completion: Completion, reserved: int) -> str | None:
    """Describe a paid call whose cost had no bound, since another like it could cross the cap."""
    usage, halted = completion.usage, f'model "{model}" is halted, since the cap cannot be kept'
    if reserved and (usage.output_tokens or 0) > prepared.output_limit:
        return (
            f"{halted}: it billed {usage.output_tokens} output tokens, with "
            f"{prepared.limit_field}={prepared.output_limit}. "
            "Set the provider's max_tokens_field to the one it obeys."
        )
    if (completion.cost or 0) > reserved:
        return (
            f"{halted}: it billed {usage.input_tokens} input tokens, more than the request can "
            "hold. Use an endpoint that adds nothing to the prompt."
        )
    return None
