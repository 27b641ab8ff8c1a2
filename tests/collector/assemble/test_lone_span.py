"""A trace of one fragment takes a short cut through assembly, which must change nothing."""

import random

import zstandard

from spangate_collector.assemble.extract import fragments_of
from spangate_collector.assemble.traces import assemble
from spangate_core.config import Curation
from spangate_core.store.intake.spool import Spooled
from tests.support.clock import START
from tests.support.telemetry import chat, details, logs, signal_of, span, traces


class TheLongWay(list):
    def __len__(self):
        return 2


def any_request(rng):
    def some(options):
        return dict(rng.sample(sorted(options.items()), rng.randint(0, len(options))))

    content = rng.choice([None, "Hi"]), rng.choice([None, "Hello"])
    attributes = chat(*content, expected=rng.choice([None, "", "Hey", 7])) | some(
        {"session.id": "s-1", "spangate.task": "route", "gen_ai.response.id": "r-1"}
    )
    if rng.random() < 0.2:
        attributes["gen_ai.operation.name"] = rng.choice(["embeddings", "execute_tool"])
    own = rng.randbytes(8)
    fields = {"parent_span_id": rng.choice([own, b"a parent"]), "flags": 0x300}
    one = span(attributes, span_id=own, status={"code": rng.choice([0, 0, 2])}, **some(fields))
    if rng.random() < 0.7:
        return traces(one)
    record = details(one, attributes)
    if rng.random() < 0.5:
        record.trace_id = b""
    return logs(record)


def test_the_short_cut_agrees_with_the_long_way():
    rng, given = random.Random(1), 0
    for _ in range(500):
        request = any_request(rng)
        body = zstandard.compress(request.SerializeToString())
        [piece] = fragments_of(
            Spooled(id=1, signal=signal_of(request), received_at=START, request=body)
        )
        piece = piece._replace(used=rng.random() < 0.1)
        settings = Curation(settle="10s", conversation_idle=rng.choice(["5s", "10m", "10m"]))
        now, force = START + rng.choice([0, 9, 10, 11, 599, 600, 601]), rng.random() < 0.3
        short = assemble([piece], now, settings, force=force)
        assert short == assemble(TheLongWay([piece]), now, settings, force=force)
        given += bool(short.calls and short.used and not force)
    assert given > 25
