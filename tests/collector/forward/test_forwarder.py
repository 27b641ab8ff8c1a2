"""One step at a time: what each answer of a destination does to the queue."""

import contextlib
import random
import time
from email.utils import formatdate

import pytest
import zstandard
from grpc import StatusCode
from prometheus_client import CollectorRegistry

from spangate_collector.forward.forwarder import Forwarder, connect
from spangate_collector.forward.local import open_local
from spangate_collector.forward.series import ForwardSeries
from spangate_collector.forward.stored import StoredOutbox
from spangate_core.config import Config
from tests.support.backend import DOWN, Answer
from tests.support.telemetry import logs, signal_of, span, traces

# Too large to be joined.
FIRST, SECOND = (traces(span({"padding": "x" * 140_000})) for _ in range(2))
SMALL = [traces(span()) for _ in range(3)]


@pytest.fixture(params=["grpc", "http"])
def protocol(request):
    return request.param


@pytest.fixture
async def start(tmp_path, backend, protocol):
    """Return a forwarder with requests waiting, and a count of its outcomes."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(environment=None, waiting=(FIRST, SECOND), **keys):
            config = Config(forward=[{"endpoint": backend.urls[protocol], "name": "d"} | keys])
            outbox, registry = (
                await stack.enter_async_context(open_local(tmp_path)),
                CollectorRegistry(),
            )
            for request in waiting:
                body = zstandard.compress(request.SerializeToString())
                await outbox.push(config, signal_of(request), body)
            sender = connect(config.forward[0], environment or {}, "fingerprint")
            stack.push_async_callback(sender.close)

            def counts():
                samples = (sample for each in registry.collect() for sample in each.samples)
                totals = (s for s in samples if s.name.endswith("_total") and s.value)
                return {s.labels.get("outcome", "items rejected"): s.value for s in totals}

            series = ForwardSeries(registry)
            return Forwarder(config.forward[0], sender, outbox, series, random.Random(1)), counts

        yield start


async def test_requests_arrive_in_order_with_their_headers(start, backend):
    forwarder, counts = await start(
        {"TOKEN": "from-token, the-next", "TEAM": "from-variable"},
        token_env="TOKEN",
        headers={"X-Plain": "stated"},
        headers_env={"X-Team": "TEAM"},
        compression="gzip",
    )
    assert [await forwarder.step(), await forwarder.step()] == [0, None]
    assert (backend.received, counts()) == ([FIRST, SECOND], {"sent": 2})
    sent = [backend.headers[0][name] for name in ("authorization", "x-plain", "x-team")]
    assert sent == ["Bearer from-token", "stated", "from-variable"]


@pytest.mark.parametrize(
    "answer",
    [
        DOWN,
        Answer(502, StatusCode.ABORTED),
        Answer(504, StatusCode.DEADLINE_EXCEEDED),
        Answer(401, StatusCode.UNAUTHENTICATED),
        Answer(403, StatusCode.PERMISSION_DENIED),
    ],
    ids=lambda answer: answer.status,
)
async def test_an_outage_backs_off_and_loses_nothing(start, backend, answer):
    forwarder, counts = await start()
    backend.answers = [Answer(), *[answer] * 8]
    delays = [await forwarder.step() for _ in range(8)]
    ceilings = [0.25, 0.5, 1, 2, 4, 8, 10, 10]
    assert all(top / 2 <= delay <= top for delay, top in zip(delays, ceilings, strict=True))
    assert await forwarder.step() == 0
    assert (backend.received, counts()) == ([FIRST, SECOND], {"sent": 2, "retried": 8})


async def test_a_wait_that_is_asked_for_is_kept_within_reason(start, backend):
    forwarder, _ = await start()
    backend.answers = [Answer(429, StatusCode.RESOURCE_EXHAUSTED, wait) for wait in (42, 10**6)]
    assert [await forwarder.step(), await forwarder.step()] == [42, 300]


@pytest.mark.parametrize("protocol", ["http"])
async def test_retry_after_may_be_a_date_or_nonsense(start, backend):
    forwarder, _ = await start()
    tomorrow = formatdate(time.time() + 86400, usegmt=True)
    backend.answers = [Answer(503, retry_after=wait) for wait in (tomorrow, "soon")]
    assert await forwarder.step() == 300
    assert 0 < await forwarder.step() <= 0.5


@pytest.mark.parametrize(
    "answer", [Answer(400, StatusCode.INVALID_ARGUMENT), Answer(413, StatusCode.RESOURCE_EXHAUSTED)]
)
async def test_a_request_refused_for_good_is_counted_and_passed_over(start, backend, answer):
    forwarder, counts = await start()
    backend.answers = [answer]
    await forwarder.step()
    assert (backend.received, counts()) == ([SECOND], {"refused": 1, "sent": 1})
    assert await forwarder.step() is None


async def test_an_outage_of_internal_errors_loses_nothing(start, backend):
    forwarder, counts = await start()
    backend.answers = [Answer(500, StatusCode.INTERNAL)] * 30
    while await forwarder.step() is not None:
        pass
    assert backend.received in ([FIRST, SECOND], [SECOND, FIRST])
    assert counts() == {"retried": 30, "sent": 2}


@pytest.mark.parametrize("queue", ["sidecar", "hub"])
@pytest.mark.parametrize("protocol", ["http"])
async def test_a_request_is_given_up_only_if_it_fails_while_others_are_taken(
    tmp_path, store, clock, backend, protocol, queue
):
    config = Config(forward=[{"endpoint": backend.urls[protocol], "name": "d"}])
    backend.fails_on, registry = b"poison", CollectorRegistry()
    async with open_local(tmp_path / "sidecar") as local:
        outbox = local if queue == "sidecar" else StoredOutbox(store, clock)
        sender = connect(config.forward[0], {}, "fingerprint")
        series = ForwardSeries(registry)
        forwarder = Forwarder(config.forward[0], sender, outbox, series, random.Random(1))

        async def refused_after(request, steps):
            await outbox.push(config, "traces", zstandard.compress(request.SerializeToString()))
            for _ in range(steps):
                await forwarder.step()
            labels = {"destination": "d", "outcome": "refused"}
            return registry.get_sample_value("spangate_forward_requests_total", labels) or 0

        assert await refused_after(traces(span({"is": "poison"})), 16) == 0
        good = [traces(span()) for _ in range(10)]
        assert [await refused_after(each, 2) for each in good] == [0] * 9 + [1]
        assert (backend.received, await outbox.sizes()) == (good, {"d": 0})
        await sender.close()


async def test_a_refusal_for_size_names_the_limit_and_no_other_does(start, backend, caplog):
    forwarder, _ = await start()
    backend.answers = [
        Answer(413, StatusCode.RESOURCE_EXHAUSTED),
        Answer(400, StatusCode.INVALID_ARGUMENT),
    ]
    await forwarder.drain()
    large, other = (line for line in caplog.messages if "refused for good" in line)
    assert "too large for the destination. Raise limits.request_size at the destination" in large
    assert "size" not in other


async def test_what_is_too_large_goes_in_parts_and_only_a_span_that_cannot_fit_is_lost(
    start, backend
):
    fitting = [span({"padding": "x" * 1000}) for _ in range(40)]
    whole = traces(*fitting[:25], span({"padding": "x" * 9000}), *fitting[25:])
    forwarder, counts = await start(waiting=[whole])
    backend.largest = 8000
    # An outage halfway does not make it start over.
    backend.answers = [Answer(), Answer(), DOWN]
    assert await forwarder.step() > 0
    assert [await forwarder.step(), await forwarder.step()] == [0, None]
    arrived = [s for each in backend.received for s in each.resource_spans[0].scope_spans[0].spans]
    assert arrived == fitting
    assert {
        each.resource_spans[0].resource == whole.resource_spans[0].resource
        for each in backend.received
    } == {True}
    assert counts() == {"sent": len(backend.received), "retried": 1, "refused": 1}
    # Three halvings find a size that fits, and the rest is cut to that.
    assert len(backend.headers) == len(backend.received) + 2 + 3


async def test_a_wrong_address_keeps_the_data_but_a_missing_signal_is_passed_over(
    start, backend, caplog
):
    forwarder, counts = await start()
    backend.otherwise = unserved = Answer(404, StatusCode.UNIMPLEMENTED)
    for _ in range(10):
        await forwarder.step()
    assert counts() == {"retried": 10}
    assert [record.hint for record in caplog.records] == [
        "No OTLP is served there. Check the port and the path."
    ]
    # Traces are not served, whether full or empty, and logs are.
    backend.answers = [unserved, unserved, Answer()] * 2
    assert await forwarder.step() == 0
    assert counts() == {"retried": 10, "refused": 2}


async def test_a_partial_success_is_counted_and_not_resent(start, backend):
    forwarder, counts = await start()
    backend.answers = [Answer(partial={"rejected_spans": 3})]
    await forwarder.drain()
    assert (len(backend.received), counts()) == (2, {"sent": 2, "items rejected": 3})


async def test_a_dead_best_effort_destination_does_not_delay_a_stop(start, backend):
    forwarder, counts = await start(best_effort=True)
    backend.otherwise = DOWN
    await forwarder.drain()
    assert counts() == {"retried": 1}


async def test_small_neighbours_of_one_signal_go_as_one_request(start, backend):
    waiting = [*SMALL, logs({"event_name": "between"}), SMALL[0], FIRST, SECOND]
    forwarder, counts = await start(waiting=waiting)
    await forwarder.drain()
    assert (backend.received, len(backend.headers), counts()) == (waiting, 4, {"sent": 7})


@pytest.mark.parametrize(
    "refusal", [Answer(400, StatusCode.INVALID_ARGUMENT), Answer(500, StatusCode.INTERNAL)]
)
async def test_a_bad_request_does_not_cost_those_it_was_joined_to(start, backend, refusal):
    forwarder, counts = await start(waiting=SMALL)
    backend.answers = [refusal, Answer(), Answer(400, StatusCode.INVALID_ARGUMENT)]
    await forwarder.drain()
    assert (backend.received, counts()) == (SMALL[::2], {"sent": 2, "refused": 1})


async def test_after_a_failure_requests_go_singly(start, backend):
    forwarder, counts = await start(waiting=SMALL)
    backend.answers = [DOWN]
    assert await forwarder.step() > 0
    assert await forwarder.step() == 0
    assert (backend.received, len(backend.headers)) == (SMALL, 4)
    assert counts() == {"retried": 1, "sent": 3}
