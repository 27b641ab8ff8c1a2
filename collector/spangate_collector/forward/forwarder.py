"""Empty one destination's queue. A request leaves it only once the destination has answered.

Delivery is at least once, and a hub counts a resent call once. A wrong token is retried, though
OTLP says to drop the request, since it is no fault of the data. Small requests are sent as one; if
that is refused they are sent singly, so that a bad one costs only itself.
"""

import asyncio
import logging
import random
import re
import sys
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence

import zstandard

from spangate_collector.forward.outbox import BATCH_ROWS, Outbox, Queued
from spangate_collector.forward.sender import Sender, SendOutcome, SendResult
from spangate_collector.forward.series import ForwardSeries
from spangate_collector.forward.suspects import Suspect, Suspects
from spangate_collector.otlp.ingest import KEY_HEADER, OTHER_KEY
from spangate_collector.otlp.signals import SIGNALS
from spangate_collector.otlp.wire import split
from spangate_core.clock import wait
from spangate_core.config.network import Destination
from spangate_core.errors import StoreError
from spangate_core.net.access import bearer_from, header_from
from spangate_core.pulse import watched

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
# A call costs the same whatever it holds, so small requests wait a moment and go as one. The
# size is well under what receivers and proxies take by default.
_LINGER_SECONDS, _JOINED_BYTES = 0.05, 2**18
_FIRST_BACK_OFF, _LONGEST_BACK_OFF, _LONGEST_RETRY_AFTER = 0.25, 10, 300
# After this long without a refusal for size, requests go whole again: the limit may have risen.
_SPLITTING_SECONDS = 600
_TOO_LARGE = (
    "a single span or record is too large for the destination. Raise limits.request_size at the "
    "destination, or the size limit of the proxy or other backend that is there."
)
_HINTS = {
    "UNAUTHENTICATED|PERMISSION_DENIED|HTTP 40[137]": (
        "Give it an ingest token: in SPANGATE_TOKEN for --forward, or else through token_env."
    ),
    "CERTIFICATE_VERIFY_FAILED|verification": (
        "Use a name on its certificate, and give its CA: in SPANGATE_CA_FILE, or else as ca_file."
    ),
    "UNIMPLEMENTED|HTTP (30.|40[45]|415)": "No OTLP is served there. Check the port and the path.",
    "ALPN|HTTP/1|Socket closed|reset|SSL|ProtocolError|ReadError": (
        "Check that the port speaks this protocol (gRPC 4317, HTTP 4318), and https:// for TLS."
    ),
}


def headers_of(destination: Destination, environment: Mapping[str, str]) -> dict[str, str]:
    secret = {name: header_from(environment, env) for name, env in destination.headers_env.items()}
    if destination.token_env:
        secret["authorization"] = bearer_from(environment, destination.token_env)
    return destination.headers | secret


def connect(destination: Destination, environment: Mapping[str, str], fingerprint: str) -> Sender:
    """Import only the transport in use, since a sidecar's memory is paid for in every pod."""
    headers = headers_of(destination, environment) | {KEY_HEADER: fingerprint}
    if destination.speaks == "http":
        from spangate_collector.forward.http import HttpSender

        return HttpSender(destination, headers)
    from spangate_collector.forward.grpc import GrpcSender

    return GrpcSender(destination, headers)


class Forwarder:
    def __init__(
        self,
        destination: Destination,
        sender: Sender,
        outbox: Outbox,
        series: ForwardSeries,
        rng: random.Random,
    ) -> None:
        self._destination = destination
        self._name = destination.label
        self._sender = sender
        self._outbox = outbox
        self._series = series
        self._rng = rng
        self._failures = 0
        self._suspects = Suspects()
        #: The request that stopped the last batch, if it may be the cause.
        self._suspect: Suspect | None = None
        self._linger = 0.0
        #: The size to which requests are split, and until when.
        self._splitting = 0, 0.0
        #: The request on its way, and its parts that are left. A retry does not send the others.
        self._unfinished = b"", deque[bytes]()
        self._said: set[str] = set()

    async def run(self, until: asyncio.Event) -> None:
        with watched(f"forwarding to {self._name}"):
            while not until.is_set():
                delay = await self.step()
                await wait(until, _POLL_SECONDS if delay is None else delay or self._linger)

    async def drain(self) -> None:
        """Send until nothing is left. The caller sets the deadline."""
        self._failures = 0
        while (delay := await self.step(longest_back_off=1)) is not None:
            if delay and self._destination.best_effort:
                return
            await asyncio.sleep(delay)

    async def step(self, longest_back_off: float = _LONGEST_BACK_OFF) -> float | None:
        """Send a batch, and return the seconds to wait before the next; ``None`` if none waits."""
        try:
            batch = await self._outbox.take(self._name, 2 * self._destination.timeout)
            if not batch:
                return None
            ids, size = [key for key, _, _ in batch], sum(len(each) for _, _, each in batch)
            self._linger = _LINGER_SECONDS if len(ids) < BATCH_ROWS and size < _JOINED_BYTES else 0
            done, failed = await self._deliver(batch)
            suspect, self._suspect = self._suspect, None
            await self._outbox.finish(self._name, ids[:done], ids[done:])
            if suspect and suspect.gives_way:
                await self._outbox.put_last(ids[done])
                if suspect.strikes:
                    longest_back_off = _FIRST_BACK_OFF
        except StoreError as error:
            failed = SendResult(SendOutcome.LATER, str(error))
        return self._back_off(failed, longest_back_off) if failed else 0

    async def _deliver(self, batch: Sequence[Queued]) -> tuple[int, SendResult | None]:
        """Return how many of the requests are done with, and what stopped the rest."""
        done = 0
        # After a failure they go singly, in case that it was the size.
        for signal, requests in _runs(
            batch, 0 if self._failures else min(_JOINED_BYTES, self._largest)
        ):
            if len(requests) > 1:
                # Protobuf reads requests laid end to end as one that holds all their resources.
                result = await self._sender.send(SIGNALS[signal], b"".join(requests))
                # Any other answer may be the fault of one, which must not cost the others.
                if result.outcome in (SendOutcome.SENT, SendOutcome.LATER):
                    if not self._is_final(result, signal, len(requests)):
                        return done, result
                    done += len(requests)
                    continue
                if result.too_large:
                    self._split_below(sum(map(len, requests)))
            for request in requests:
                if failed := await self._send_in_parts(signal, request):
                    return done, failed
                done += 1
        return done, None

    async def _send_in_parts(self, signal: str, request: bytes) -> SendResult | None:
        """Halve what is too large until it fits or is one item. Return what stopped it."""
        begun, parts = self._unfinished
        if not parts or begun != request:
            parts = deque([request])
            self._unfinished = request, parts
        while parts:
            parts.extendleft(reversed(list(split(parts.popleft(), self._largest))))
            if not parts:  # It had resources, but no item.
                break
            result = await self._send(signal, parts[0])
            if result.too_large and len(list(split(parts[0], len(parts[0]) // 2))) > 1:
                self._split_below(len(parts[0]))
            elif self._is_final(self._weighed(result, signal, parts[0]), signal):
                self._suspects.drop(parts.popleft())
            else:
                return result
        self._unfinished = b"", parts
        return None

    @property
    def _largest(self) -> int:
        size, until = self._splitting
        return size if time.monotonic() < until else sys.maxsize

    def _split_below(self, refused: int) -> None:
        self._splitting = refused // 2, time.monotonic() + _SPLITTING_SECONDS
        self._say_once("the destination refuses large requests, so they are sent in parts")

    async def _send(self, signal: str, request: bytes) -> SendResult:
        result = await self._sender.send(SIGNALS[signal], request)
        if result.outcome is not SendOutcome.UNSERVED:
            return result
        # A wrong port must not eat the backlog. Empty requests show whether any OTLP is served.
        for other in dict.fromkeys([signal, *self._destination.signals]):
            if (await self._sender.send(SIGNALS[other], b"")).outcome is SendOutcome.SENT:
                outcome = SendOutcome.DOUBTFUL if other == signal else SendOutcome.REFUSED
                return SendResult(outcome, result.cause)
        return SendResult(SendOutcome.LATER, result.cause)

    def _weighed(self, result: SendResult, signal: str, request: bytes) -> SendResult:
        """An internal error is a refusal only once the request is shown to be its cause."""
        if result.outcome is SendOutcome.DOUBTFUL:
            if (suspect := self._suspects.note_failure(signal, request)).is_the_cause:
                return SendResult(SendOutcome.REFUSED, result.cause)
            self._suspect = suspect
        return result

    def _is_final(self, result: SendResult, signal: str, requests: int = 1) -> bool:
        if result.outcome in (SendOutcome.DOUBTFUL, SendOutcome.LATER):
            self._series.count(self._name, "retried")
            return False
        if self._failures:
            log.info("forwarding works again", extra={"destination": self._name})
        self._failures = 0
        if result.outcome is SendOutcome.SENT:
            self._suspects.note_taken(signal)
            self._series.count(self._name, "sent", requests=requests, rejected=result.rejected)
            if result.other_key:
                self._say_once(OTHER_KEY)
        else:
            self._series.count(self._name, "refused")
            said = f"{signal} were refused for good ({result.cause}), and are passed over"
            self._say_once(f"{said}: {_TOO_LARGE}" if result.too_large else said)
        return True

    def _back_off(self, failed: SendResult, longest: float) -> float:
        if not self._failures:
            fields = {"destination": self._name, "cause": failed.cause, "hint": _hint(failed.cause)}
            log.warning("cannot forward; the spool keeps the data", extra=fields)
        # Jittered, or every sidecar would come back to a restarted hub at the same moment.
        delay = min(_FIRST_BACK_OFF * 2.0 ** min(self._failures, 16), longest)
        self._failures += 1
        asked = min(failed.retry_after or 0, _LONGEST_RETRY_AFTER)
        return max(delay * self._rng.uniform(0.5, 1), asked)

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning(message, extra={"destination": self._name})


def _runs(batch: Sequence[Queued], limit: int) -> Iterator[tuple[str, list[bytes]]]:
    """Yield the requests in order, with neighbours of one signal together up to ``limit`` bytes."""
    run: list[bytes] = []
    current, size = "", 0
    for _, signal, compressed in batch:
        request = zstandard.decompress(compressed)
        if run and (signal != current or size + len(request) > limit):
            yield current, run
            run, size = [], 0
        run.append(request)
        current, size = signal, size + len(request)
    yield current, run


def _hint(cause: str) -> str:
    fitting = (hint for pattern, hint in _HINTS.items() if re.search(pattern, cause))
    return next(fitting, "It is tried again until it works.")
