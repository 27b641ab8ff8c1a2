"""Send the workload as exporters do: each sender waits for its answer, and retries a refusal."""

import contextlib
import http.client
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc

from benchmarks import workload

SERVICE = "opentelemetry.proto.collector.trace.v1.TraceService"
_SENDERS, _ATTEMPTS, _PATIENCE = 4, 100, 300
_WARM_UP_REQUESTS = 2

#: Sends one request, and says whether it was taken.
Export = Callable[[bytes], bool]
Connect = Callable[[str], contextlib.AbstractContextManager[Export]]


@dataclass(frozen=True)
class Load:
    """Serialised beforehand, so that the senders take little from the measured process."""

    size: int
    warm_up: list[bytes]
    measured: list[bytes]

    @classmethod
    def of(
        cls, spans: int, size: int, seed: int, warm: int = _WARM_UP_REQUESTS, tangled: bool = False
    ) -> "Load":
        count = max(1, spans // size)
        endless = workload.requests(size, seed, time.time_ns(), tangled=tangled)
        made = itertools.islice(endless, warm + count)
        bodies = [request.SerializeToString() for request in made]
        return cls(size, bodies[:warm], bodies[warm:])

    @property
    def spans(self) -> int:
        return self.size * len(self.measured)

    @property
    def warm_spans(self) -> int:
        return self.size * len(self.warm_up)

    @property
    def all_spans(self) -> int:
        return self.spans + self.warm_spans


@contextlib.contextmanager
def over_grpc(address: str) -> Iterator[Export]:
    # A subchannel pool of its own gives each sender its own connection.
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(address, options) as channel:
        call = channel.unary_unary(f"/{SERVICE}/Export")

        def export(body: bytes) -> bool:
            try:
                call(body, timeout=_PATIENCE)
            except grpc.RpcError as error:
                if error.code() is not grpc.StatusCode.UNAVAILABLE:
                    raise
                return False
            return True

        yield export


@contextlib.contextmanager
def over_http(address: str, headers: dict[str, str] | None = None) -> Iterator[Export]:
    headers = {"Content-Type": "application/x-protobuf"} | (headers or {})
    with contextlib.closing(http.client.HTTPConnection(address, timeout=_PATIENCE)) as connection:

        def export(body: bytes) -> bool:
            connection.request("POST", "/v1/traces", body, headers)
            response = connection.getresponse()
            said = response.read()
            if response.status not in (200, 429, 503):
                raise RuntimeError(f"{address} answered {response.status}: {said[:200]!r}")
            return response.status == 200

        yield export


TRANSPORTS: dict[str, Connect] = {"grpc": over_grpc, "http": over_http}


def send(connect: Connect, addresses: Sequence[str], bodies: Sequence[bytes]) -> None:
    """Return once every request is acknowledged. The addresses get equal shares."""

    def sender(number: int) -> None:
        address = addresses[number % len(addresses)]
        with connect(address) as export:
            for body in bodies[number::_SENDERS]:
                for _ in range(_ATTEMPTS):
                    if export(body):
                        break
                    time.sleep(0.1)
                else:
                    raise RuntimeError(f"{address} refused a request {_ATTEMPTS} times.")

    with ThreadPoolExecutor(_SENDERS) as pool:
        list(pool.map(sender, range(_SENDERS)))
