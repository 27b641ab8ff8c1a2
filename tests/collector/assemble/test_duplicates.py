"""One provider request is one call, whichever of its spans arrives when."""

import pytest

from tests.support.clock import START
from tests.support.telemetry import chat, span, traces

WHOLE = chat("Hi", "Hello")
ID = {"gen_ai.response.id": "chatcmpl-1"}


def tokens(count):
    return {"gen_ai.usage.input_tokens": count}


async def counted(timeline):
    return sorted(each.call.usage.input_tokens for each in await timeline.filed())


async def test_a_nest_has_the_fuller_content_and_the_inner_usage(timeline):
    outer = span(WHOLE | tokens(999) | {"spangate.task": "route"})
    between = span(parent=outer)
    [filed] = await timeline.curate(span(chat(), parent=between), between, outer)
    assert (filed.task, filed.call.output["content"]) == ("route", "Hello")
    assert await timeline.metric("traffic_cost_usd_total") == {("route", "gpt-4o"): 0.00035}


@pytest.mark.parametrize("rooted", [True, False])
@pytest.mark.parametrize("gap", [5, 60])
@pytest.mark.parametrize("inner_first", [True, False])
async def test_a_nest_is_one_call_across_requests(timeline, rooted, gap, inner_first):
    outer = span(WHOLE, parent=None if rooted else span())
    requests = [traces(outer), traces(span(WHOLE, parent=outer))]
    for request in requests[:: -1 if inner_first else 1]:
        await timeline.send(request)
        await timeline.after(gap)
    for seconds in (1, 535 - gap, 55, 600):
        await timeline.after(seconds)
    assert await counted(timeline) == [100]

    for request in requests:
        await timeline.send(request)
        assert await timeline.after(600) == 0
    assert await timeline.waiting() == 0


@pytest.mark.parametrize(
    ("inner", "want"),
    [
        pytest.param([WHOLE | tokens(1), WHOLE | tokens(2)], [1, 2], id="a loop"),
        pytest.param([chat() | tokens(0) | {"error.type": "429"}, WHOLE], [0, 100], id="a retry"),
        pytest.param([{"gen_ai.operation.name": "embeddings"} | tokens(5)], [5, 999], id="lookup"),
    ],
)
async def test_other_requests_inside_a_span_stay_calls(timeline, inner, want):
    outer = span(WHOLE | tokens(999) | {"spangate.task": "route"})
    await timeline.curate(*(span(each, parent=outer) for each in inner), outer)
    assert await counted(timeline) == want
    assert await timeline.metric("calls_total") == {("route",): 2}


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("attributes", "start", "calls"),
    [
        pytest.param(WHOLE | ID, 0.5, 1, id="one request"),
        pytest.param(WHOLE | ID, 2, 2, id="served from a cache"),
        pytest.param(chat("Bye", "Hello") | ID, 0.5, 2, id="a server with one id"),
        pytest.param(WHOLE, 0.5, 2, id="no id"),
    ],
)
async def test_siblings_are_one_call_by_response_id(timeline, together, attributes, start, calls):
    root = span()
    first, second = span(WHOLE | ID, parent=root), span(attributes, parent=root, at=START + start)
    await timeline.send(traces(first, root))
    await timeline.after(0 if together else 20)
    assert len(await timeline.curate(second)) == calls
