"""What both transports do with a request: decode, redact, spool, and only then acknowledge."""

import asyncio
import contextlib
import functools
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from prometheus_client import CollectorRegistry, Counter

from spangate_collector.otlp.batch import response_to
from spangate_collector.otlp.prepare import Arrival, Redacted, prepare
from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_collector.otlp.refusals import Refusal, Refused
from spangate_collector.otlp.retries import SlowRequests
from spangate_collector.otlp.room import Room, RoomShare
from spangate_collector.otlp.signals import LOGS, METRICS, TRACES
from spangate_core.errors import StoreError
from spangate_core.net.access import INGEST_ROLES, Role, Tokens

log = logging.getLogger(__name__)

#: Makes all of a signal's request durable, or returns ``False`` when there is no room.
Spool = Callable[[str, Redacted], Awaitable[bool]]
TRANSPORTS = "grpc", "http"
#: Carries the fingerprint of the key that a sidecar redacted with.
KEY_HEADER = "spangate-redaction-key"
_REJECTED = "rejected part of a request; more of this kind are only counted"
OTHER_KEY = (
    "The sidecar and the hub have different redaction keys, so one value can get two "
    "placeholders. Give both the same SPANGATE_REDACTION_KEY."
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """All that a reload of the config can change."""

    redactor: OtlpRedactor
    fingerprint: str
    tokens: Tokens
    keeps_metrics: bool
    #: What a sidecar is told when it asks which tasks keep media.
    media_wishes: str = ""


class Ingest:
    def __init__(
        self,
        policy: Callable[[], Policy],
        spool: Spool,
        registry: CollectorRegistry,
        request_size: int,
    ) -> None:
        self.request_size = request_size
        self._policy = policy
        self._spool = spool
        self._room = Room(request_size)
        self._slow = SlowRequests(time.monotonic)
        self._explained: set[object] = set()
        # One thread: more would only share the interpreter lock, and each holds a decoded request.
        self._worker = ThreadPoolExecutor(1, "ingest")

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"spangate_{name}_total", meaning, labels, registry=registry)

        self._received = {
            TRACES: counter("spans_received", "Spans made durable.", "transport"),
            LOGS: counter("log_records_received", "Log records made durable.", "transport"),
        }
        self._rejected = counter("items_rejected", "Bad spans, log records and metrics.", "signal")
        self._other_key = counter("key_mismatches", "Requests redacted under another key.")
        self._refused = counter("requests_refused", "Whole requests refused.", "transport", "cause")
        for signal, received in self._received.items():
            self._rejected.labels(signal.name)
            for transport in TRANSPORTS:
                received.labels(transport)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    @contextlib.contextmanager
    def request(self, transport: str, headers: Mapping[str, str]) -> Iterator[RoomShare]:
        """Bracket one request, which must enter its place before it takes up memory.

        Whatever goes wrong inside comes out as ``Refused``.
        """
        place = RoomShare(self._room)
        try:
            tokens = self._policy().tokens
            if (
                tokens.guard(INGEST_ROLES)
                and tokens.role_of(headers.get("authorization")) is not Role.INGEST
            ):
                raise Refused(
                    Refusal.UNAUTHENTICATED, "send Authorization: Bearer, with an ingest token."
                )
            yield place
        except Exception as error:
            refusal = self._refuse(transport, error)
            _let_go(error)
            raise Refused(*refusal) from None
        finally:
            place.leave()

    async def export(
        self, arrival: Arrival, place: RoomShare, transport: str, headers: Mapping[str, str]
    ) -> Any:
        policy = self._policy()
        if (
            policy.media_wishes
            and not arrival.body
            and headers.get(KEY_HEADER) == policy.fingerprint
        ):
            return arrival.signal.response(partial_success={"error_message": policy.media_wishes})
        if arrival.signal is METRICS and not policy.keeps_metrics:
            # Accepted and dropped, so that one endpoint can serve an application's three exporters.
            return arrival.signal.response()
        keep = functools.partial(self._keep, arrival, place, policy, transport, headers)
        # A sender that hangs up frees no memory: the worker's queue or the spool's still holds it.
        return await place.see_through(self._slow.once(arrival, keep))

    async def _keep(
        self,
        arrival: Arrival,
        place: RoomShare,
        policy: Policy,
        transport: str,
        headers: Mapping[str, str],
    ) -> Any:
        signal = arrival.signal
        done = await asyncio.get_running_loop().run_in_executor(
            self._worker, prepare, arrival, policy.redactor, self.request_size
        )
        files = {each.id: each.encoded for each in done.media}
        place.resize(sum(map(len, (*done.parts, *files.values()))))
        if (done.parts or done.media) and not await self._spool(signal.name, done):
            raise Refused(Refusal.UNAVAILABLE, "the spool is full (limits.spool_size). Retry.")
        if signal in self._received:
            self._received[signal].labels(transport).inc(done.accepted)
        response = response_to(signal, done.rejected)
        if done.rejected:
            self._rejected.labels(signal.name).inc(done.rejected.total())
            if _REJECTED not in self._explained:  # SDKs pass over a partial success in silence.
                self._explained.add(_REJECTED)
                log.warning(_REJECTED, extra={"detail": response.partial_success.error_message})
        if headers.get(KEY_HEADER, policy.fingerprint) != policy.fingerprint:
            # Kept all the same: it is redacted, and a refusal would only lose it.
            self._other_key.inc()
            message = response.partial_success.error_message
            response.partial_success.error_message = f"{message} {OTHER_KEY}".lstrip()
            if OTHER_KEY not in self._explained:
                self._explained.add(OTHER_KEY)
                log.warning(OTHER_KEY)
        return response

    def _refuse(self, transport: str, error: Exception) -> tuple[Refusal, str]:
        if isinstance(error, Refused):
            refused = error
        elif isinstance(error, StoreError):
            refused = Refused(Refusal.UNAVAILABLE, "the store cannot be written. Retry.")
        else:
            log.error("a request could not be handled", exc_info=error)
            refused = Refused(Refusal.UNAVAILABLE, "an internal fault; see the collector's log.")
        cause = refused.refusal.name.lower()
        self._refused.labels(transport, cause).inc()
        if refused.refusal not in self._explained:
            self._explained.add(refused.refusal)
            note = "refused a request; more of this kind are only counted"
            log.warning(
                note,
                exc_info=error if isinstance(error, StoreError) else None,
                extra={"cause": cause, "detail": str(refused)},
            )
        return refused.refusal, str(refused)


def _let_go(error: BaseException | None) -> None:
    """A traceback holds the request in a cycle, which would stay until the next collection."""
    while error is not None:
        error.__traceback__ = None
        error = error.__context__
