"""Any spans and log records give calls that can be serialised and read back. Needs no store."""

from collections import defaultdict
from collections.abc import Iterable

import orjson
import zstandard

from fuzz.support import captures
from spangate_collector.assemble.extract import fragments_of
from spangate_collector.assemble.traces import assemble
from spangate_collector.curate.wholeness import make_whole
from spangate_collector.feedback.extract import feedback_of
from spangate_core.config import Curation, Task
from spangate_core.records.calls import Call, text_of
from spangate_core.store.intake.spool import Spooled

_SETTINGS, _TASK = Curation(), Task()

seeds, mutate = captures.scenarios, captures.MUTATOR.mutate


def check(data: bytes) -> None:
    batches = captures.batches_in(data)
    check_requests((batch.signal.name, batch.request.SerializeToString()) for batch in batches)


def check_requests(requests: Iterable[tuple[str, bytes]]) -> None:
    traces = defaultdict(dict)
    for arrival, (signal, body) in enumerate(requests, start=1):
        spooled = Spooled(arrival, signal, arrival, zstandard.compress(body, level=1))
        fragments = fragments_of(spooled)
        orjson.dumps(feedback_of(spooled, fragments, {}))
        for each in fragments:
            stored = each._replace(content=orjson.loads(orjson.dumps(each.content)))
            traces[each.trace_id].setdefault((each.span_id, each.kind), stored)
    for trace in traces.values():
        for call in assemble(list(trace.values()), 0, _SETTINGS, force=True).calls:
            stored = Call.from_json(orjson.loads(orjson.dumps(make_whole(call, _TASK))))
            for message in (*stored.request.messages, stored.output or {}, stored.expected or {}):
                text_of(message).encode()
