"""When a call is ready and what it is made of, read as timelines."""

import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK, Span

from spangate_core.records.calls import Reason
from tests.support.clock import START
from tests.support.telemetry import any_value, chat, details, key_values, logs, span, traces

MADE_UP = "01a2abba-a017-71ef-933b-f74154c35a47"
CONTENT = chat("Hi", "Hello", structured=True)
ASKED = [{"role": "user", "content": "Hi"}]


def expected(filed):
    return [each.call.expected and each.call.expected["content"] for each in filed]


@pytest.mark.parametrize("event_first", [True, False])
async def test_a_span_and_its_event_join_in_either_order(timeline, event_first):
    call = span(chat(), seconds=2)
    requests = [traces(call), logs(details(call, CONTENT))]
    await timeline.send(requests.pop(event_first))
    assert await timeline.after(9) == 0
    await timeline.send(requests.pop())
    assert await timeline.after(9) == 0
    assert await timeline.after(1) == 1
    [filed] = await timeline.filed()
    assert (filed.call.request.messages, filed.call.output["content"]) == (ASKED, "Hello")
    assert (filed.call.started_at, filed.call.duration, filed.call.reason) == (START, 2, None)


@pytest.mark.parametrize("delay", [20, 700])
@pytest.mark.parametrize("error", [None, "error"])
async def test_a_late_event_completes_its_call_and_counts_nothing_twice(timeline, delay, error):
    root = span({"spangate.task": "route", "session.id": "s-1", "spangate.expected": "Hey"})
    call = span(chat(), parent=root, status={"code": 2 if error else 0})
    await timeline.curate(call, root)
    reason = "call_failed" if error else "no_content"
    assert await timeline.metric("calls_not_replayable") == {("route", reason): 1}
    await timeline.after(delay)

    content = {key: value for key, value in CONTENT.items() if "usage" not in key}
    await timeline.send(logs(details(call, content)))
    assert await timeline.after(600) == 0
    [filed] = await timeline.filed()
    assert (filed.task, filed.conversation, expected([filed])) == ("route", "s-1", ["Hey"])
    assert (filed.call.request.messages, filed.call.error) == (ASKED, error)
    assert (filed.cost, len(await timeline.cases())) == (350_000, 0 if error else 1)
    still = {("route", reason): 1} if error else {}
    assert await timeline.metric("calls_not_replayable") == still
    assert await timeline.metric("calls_total") == {("route",): 1}
    assert await timeline.metric("traffic_cost_usd_total") == {("route", "gpt-4o"): 0.00035}


async def test_a_late_event_does_not_mend_a_span_that_was_cut(timeline):
    call = span(chat() | {"gen_ai.input.messages": '[{"role": "us'})
    await timeline.curate(call)
    await timeline.after(600)
    await timeline.send(logs(details(call, CONTENT)))
    await timeline.after(600)
    assert [each.call.reason for each in await timeline.filed()] == [Reason.CONTENT_LOST]


@pytest.mark.parametrize(
    ("on_span", "on_event", "reason"),
    [(chat(), CONTENT, None), (CONTENT, chat(), Reason.CONTENT_LOST)],
)
async def test_only_an_event_with_content_makes_up_for_dropped_attributes(
    timeline, on_span, on_event, reason
):
    call = span(on_span, dropped_attributes_count=1)
    await timeline.send(logs(details(call, on_event)))
    assert [each.call.reason for each in await timeline.curate(call)] == [reason]


async def test_details_may_be_a_span_event_or_a_record_without_a_trace(timeline):
    untraced = details(Span(), CONTENT)
    event = Span.Event(name=untraced.event_name, attributes=key_values(CONTENT))
    other = details(Span(), chat("Other", "Event"))
    other.event_name = "audit"
    await timeline.send(logs(untraced, other), logs(untraced))
    filed = await timeline.curate(span(chat(), events=[event]))
    assert [each.call.request.messages for each in filed] == [ASKED, ASKED]


async def test_a_call_waits_for_its_root_and_takes_from_its_ancestors(timeline):
    root = span({"spangate.task": "far", "session.id": "s-1", "spangate.expected": {"queue": 1}})
    step = span({"spangate.task": "near"}, parent=root)
    await timeline.send(traces(span(CONTENT, parent=step), step))
    assert await timeline.after(300) == 0
    await timeline.send(traces(root))
    assert await timeline.after(9) == 0
    timeline.restart()
    assert await timeline.after(1) == 1
    [filed] = await timeline.filed()
    assert (filed.task, filed.conversation, expected([filed])) == ("near", "s-1", ['{"queue":1}'])


async def test_without_a_root_it_waits_for_conversation_idle(timeline):
    remote = span(CONTENT, parent=span(), flags=SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK)
    await timeline.send(traces(remote, span(CONTENT, parent=span())))
    await timeline.send(logs(details(span(), CONTENT)))
    assert [await timeline.after(seconds) for seconds in (10, 589, 1)] == [1, 0, 2]
    assert await timeline.waiting() == 0


async def test_a_cycle_of_parents_ends(timeline):
    one = span(CONTENT)
    other = span(parent=one)
    one.parent_span_id = other.span_id
    await timeline.send(traces(one, other))
    assert await timeline.after(600) == 1


async def test_an_ancestors_answer_belongs_to_the_last_call_beneath_it(timeline):
    root = span({"spangate.expected": "final"})
    filed = await timeline.curate(
        span(chat("Plan", "a"), parent=root),
        span(chat("Step", "b", expected="own"), parent=root, at=START + 1),
        span(chat("Answer", "c"), parent=root, at=START + 2),
        span({"gen_ai.operation.name": "embeddings"}, parent=root, at=START + 3),
        root,
    )
    assert expected(filed) == [None, "own", "final", None]


async def test_an_earlier_call_that_arrives_late_does_not_take_the_answer(timeline):
    root = span({"spangate.expected": "final"})
    await timeline.curate(span(chat("Answer", "b"), parent=root, at=START + 1), root)
    assert expected(await timeline.curate(span(chat("Plan", "a"), parent=root))) == ["final", None]


def message(of_span, name, moment, **body):
    return LogRecord(
        trace_id=of_span.trace_id,
        span_id=of_span.span_id,
        event_name=f"gen_ai.{name}",
        observed_time_unix_nano=int(START * 1e9) + moment,
        body=any_value(body),
    )


async def test_message_records_join_in_the_order_written_and_are_waited_for(timeline):
    call = span(chat())
    first = logs(message(call, "system.message", 0, content="Be brief."))
    twice = logs(*(message(call, "user.message", 1, content="Hi") for _ in range(2)))
    await timeline.send(twice, traces(call), first, twice)
    assert await timeline.after(60) == 0
    await timeline.send(logs(message(call, "choice", 2, message={"content": "Hello"})))
    assert await timeline.after(10) == 1
    [filed] = await timeline.filed()
    system = {"role": "system", "content": "Be brief."}
    assert (filed.call.request.messages, filed.call.reason) == ([system, *ASKED, *ASKED], None)


@pytest.mark.parametrize(
    ("own", "session", "wanted"),
    [(MADE_UP, "s-1", "s-1"), (MADE_UP, "", MADE_UP), ("given", "s-1", "given")],
)
async def test_an_id_that_pydantic_ai_made_up_gives_way_to_the_session(
    timeline, own, session, wanted
):
    root = span({"session.id": session})
    ids = {"gen_ai.conversation.id": own, "gen_ai.agent.call.id": MADE_UP[:-1] + "0"}
    [filed] = await timeline.curate(root, span(CONTENT | ids, parent=root))
    assert filed.conversation == wanted
