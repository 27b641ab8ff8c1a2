from collections import defaultdict

import orjson
import pytest
import zstandard

from spangate_collector.assemble.extract import fragments_of
from spangate_collector.assemble.traces import assemble
from spangate_collector.curate.wholeness import make_whole
from spangate_core.config import Curation, Task
from spangate_core.store.intake.spool import Spooled
from tests.support.telemetry import signal_of


@pytest.fixture(scope="session")
def calls_in():
    """Return the calls in some requests, as the pipeline would but without a store."""

    def read(*requests):
        traces = defaultdict(dict)
        for arrival, request in enumerate(requests):
            body = zstandard.compress(request.SerializeToString())
            spooled = Spooled(arrival, signal_of(request), arrival, body)
            for each in fragments_of(spooled):
                stored = each._replace(content=orjson.loads(orjson.dumps(each.content)))
                traces[each.trace_id].setdefault((each.span_id, each.kind), stored)
        done = (assemble(list(t.values()), 0, Curation(), force=True) for t in traces.values())
        calls = [make_whole(call, Task()) for each in done for call in each.calls]
        return sorted(calls, key=lambda call: (call.started_at, len(call.request.messages)))

    return read
