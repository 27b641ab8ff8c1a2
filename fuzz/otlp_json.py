"""An OTLP/JSON body is refused, or gives a request that can be written and read back."""

import json
from collections.abc import Iterator
from random import Random

from google.protobuf.json_format import MessageToDict

from fuzz.support import captures
from fuzz.support.mutation import Mutator
from spangate_collector.otlp.batch import response_to
from spangate_collector.otlp.json import decode_json
from spangate_collector.otlp.refusals import Refused
from spangate_collector.otlp.signals import METRICS, SIGNALS

_MUTATOR = Mutator("collector/spangate_collector/otlp", "tests/collector/otlp")
_POINT = {"as_int": 1, "exemplars": [{"trace_id": b"\x0a" * 16, "as_double": 0.5}]}
_METRIC = {"name": "tokens", "sum": {"data_points": [_POINT]}}


def seeds() -> Iterator[bytes]:
    yield from (file.read_bytes() for file in captures.FILES if file.suffix == ".json")
    requests = [captures.batch_in(file).request for file in captures.FILES[:12]]
    requests.append(METRICS.request(resource_metrics=[{"scope_metrics": [{"metrics": [_METRIC]}]}]))
    yield from (json.dumps(MessageToDict(request)).encode() for request in requests)


def mutate(data: bytes, rng: Random) -> bytes | None:
    return _MUTATOR.mutate(data, rng) if rng.random() < 0.7 else None


def check(data: bytes) -> None:
    for signal in SIGNALS.values():
        try:
            batch = decode_json(signal, data)
        except Refused as refused:
            str(refused).encode()
            continue
        batch.reject_bad_ids()
        response_to(batch.signal, batch.rejected).SerializeToString()
        signal.request.FromString(batch.request.SerializeToString())
