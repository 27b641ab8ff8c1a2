"""Streams that are odd, broken or endless."""

import itertools
import json
import threading
from dataclasses import replace

import pytest

from spangate_core.records.calls import Usage
from spangate_gate.providers import APIS, reading
from spangate_gate.providers import endpoint as endpoints
from spangate_gate.providers.api import Blame, Fault, Prepared, Reply
from tests.support import wire_anthropic, wire_bedrock, wire_chat, wire_gemini, wire_responses
from tests.support.provider import Raw, Stream, completion, framed
from tests.support.targets import call, calls

WIRES = {"openai": wire_chat, "responses": wire_responses, "anthropic": wire_anthropic}
FEW_TOKENS = {"params": {"max_tokens": 16}}
PREPARED = Prepared("", {}, 9, "max_tokens")
each_wire = pytest.mark.parametrize("api", WIRES)


def events(api, text="Ça va", **more):
    asked = {"stream_options": {"include_usage": True}}
    return list(WIRES[api].events(completion(text, **more).body | {"model": "m"}, asked))


def delta(finish_reason=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish_reason}]}


def text_event(api, text):
    return {
        "openai": delta(content=text),
        "responses": {"type": "response.output_text.delta", "delta": text},
        "anthropic": {"type": "content_block_delta", "delta": {"text": text}},
    }[api]


@each_wire
async def test_a_byte_at_a_time_with_comments_and_crlf(ask, provider, api):
    sent = b": processing\n\n" + b"".join(map(framed, events(api)))
    sent = sent.replace(b"\n", b"\r\n").replace(b"data: ", b"data:").rstrip()
    provider.answer = lambda _: Stream(sent[n : n + 1] for n in range(len(sent)))
    reply = await ask(api)
    assert (reply.message["content"], reply.usage.output_tokens) == ("Ça va", 10)


@each_wire
@pytest.mark.parametrize("dropped", [False, True])
async def test_a_stream_that_ends_early_is_a_billable_fault(ask, provider, api, dropped):
    cause = "disconnected" if dropped else "the stream ended early"
    for last in ([], [b'data: {"cho']):
        provider.answer = lambda _, last=last: Stream(events(api)[:3] + last, dropped)
        assert await ask(api) == Fault(Blame.UNCLEAR, cause, billable=True)


async def test_done_does_not_make_half_an_answer_whole(ask, provider):
    provider.answer = lambda _: Stream([delta(content="Ha"), "[DONE]"])
    assert (await ask()).cause == "the stream ended early"


async def test_running_totals_are_not_taken_for_the_bill(ask, provider):
    early = delta(content="a") | {"usage": {"prompt_tokens": 9, "completion_tokens": 1}}
    provider.answer = lambda _: Stream([early, delta("stop", content="b c d")])
    assert (await ask()).usage == Usage()


@pytest.mark.parametrize(
    ("api", "event", "blame"),
    [
        ("openai", {"error": {"message": "secret", "type": "server_error"}}, Blame.UNCLEAR),
        ("openai", delta("error"), Blame.UNCLEAR),
        ("openai", {"error": {"code": 429, "message": "secret"}} | delta("error"), Blame.MODEL),
        ("openai", {"choices": [{"error": {"code": 402}}]}, Blame.PROVIDER),
        ("openai", "secret, and not JSON", Blame.UNCLEAR),
        ("responses", {"type": "error", "code": "context_length_exceeded"}, Blame.CASE),
        (
            "responses",
            {"type": "response.failed", "response": {"status": "failed", "error": None}},
            Blame.UNCLEAR,
        ),
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error"}}, Blame.MODEL),
    ],
)
async def test_an_error_in_mid_stream_is_a_billable_fault(ask, provider, api, event, blame):
    usual = events(api)
    provider.answer = lambda _: Stream([*usual[:3], event, *usual[3:]])
    fault = await ask(api)
    assert (fault.blame, fault.billable) == (blame, True)
    assert (fault.retry_after is not None) == (blame is Blame.MODEL)
    assert "secret" not in fault.cause


@each_wire
@pytest.mark.parametrize("piece", ["word " * 20, "字" * 1000])
async def test_an_endless_stream_is_cut_and_keeps_what_came(ask, endpoint, provider, api, piece):
    on = endpoint(api, concurrency=1)
    endless = itertools.repeat(text_event(api, piece))
    provider.answer = lambda _: Stream(itertools.chain(events(api)[:1], endless))
    reply = await ask(on=on, model=FEW_TOKENS)
    assert (reply.overran, reply.failure, reply.usage) == (True, "truncated", Usage())
    assert reply.message["content"].startswith(piece)
    provider.answer = lambda _: "OK"
    assert (await ask(on=on)).message["content"] == "OK"


@pytest.mark.parametrize("token", [" word", "字" * 8, "1234", '","key'])
def test_a_stream_is_left_soon_after_it_has_passed_its_limit(clock, token):
    read = reading.ReplyReader(APIS["openai"], replace(PREPARED, output_limit=4000), clock)
    taken = next(n for n in itertools.count(1) if not read.feed(framed(delta(content=token))))
    assert 4000 < taken < 4400


@pytest.mark.parametrize("token", [" " * 512, "=" * 512, "} ) ; } ", "word "])
async def test_the_longest_tokens_in_the_smallest_pieces_are_no_overrun(ask, provider, token):
    pieces = [b"".join(framed(delta(content=character)) for character in token)] * 16
    provider.answer = lambda _: Stream([*pieces, delta("length"), "[DONE]"])
    reply = await ask(model=FEW_TOKENS)
    assert (reply.overran, reply.message["content"]) == (False, token * 16)


@pytest.mark.parametrize("opening", [b'{"choices": "', b'data: {"choices": "'])
async def test_an_endless_body_or_event_is_cut(ask, provider, monkeypatch, opening):
    monkeypatch.setattr(reading, "MOST_BYTES", 2**18)
    provider.answer = lambda _: Stream(itertools.chain([opening], itertools.repeat(b"a" * 2**14)))
    fault = await ask()
    assert (fault.cause, fault.billable) == ("the reply was over 32 MiB", True)


@each_wire
@pytest.mark.parametrize("finished", [True, False])
async def test_a_server_that_falls_silent(ask, provider, monkeypatch, api, finished):
    monkeypatch.setattr(endpoints, "_LINGER_SECONDS", 0.01)
    over = threading.Event()

    def then_silent():
        yield from events(api)[: None if finished else 3]
        over.wait()

    provider.answer = lambda _: Stream(then_silent())
    outcome = await ask(api, timeout="1h" if finished else "200ms")
    over.set()
    if finished:
        assert outcome.usage.output_tokens == 10
    else:
        assert outcome == Fault(Blame.UNCLEAR, "timed out", billable=True)


def test_the_first_token_is_the_first_with_content(clock):
    read = reading.ReplyReader(APIS["openai"], PREPARED, clock)
    for event in events("openai"):
        clock.advance(1)
        read.feed(framed(event))
    assert read.outcome({}).first_token == 2


@pytest.mark.parametrize(("gap", "reasoning", "seconds"), [(1, 0, 3), (1, 2, 1), (0, 0, None)])
def test_only_the_tokens_that_are_counted_are_timed(clock, gap, reasoning, seconds):
    read = reading.ReplyReader(APIS["openai"], PREPARED, clock)
    for event in [delta(reasoning="hm")] * 2 + [delta(content="a")] * 2:
        clock.advance(gap)
        read.feed(framed(event))
    clock.advance(9)
    usage = {"completion_tokens": 4, "completion_tokens_details": {"reasoning_tokens": reasoning}}
    read.feed(framed(delta("stop") | {"usage": usage}))
    assert read.outcome({}).writing == seconds


@pytest.mark.parametrize("ids", [("a", "b"), (None, None)])
async def test_whole_calls_that_all_claim_one_index(ask, provider, ids):
    sent = [delta(tool_calls=[call(each) | {"index": 0}]) for each in ids]
    provider.answer = lambda _: Stream([*sent, delta("stop")])
    assert (await ask()).message == calls(call(ids[0] or "call_1"), call(ids[1] or "call_2"))


async def test_pieces_of_a_call_that_repeat_its_name(ask, provider):
    sent = [delta(tool_calls=[call("a", arguments=piece)]) for piece in ('{"q"', ":1}")]
    provider.answer = lambda _: Stream([*sent, delta("tool_calls")])
    assert (await ask()).message == calls(call("a"))


def spoiled(value, junk):
    """Yield copies with each value in turn replaced."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for other in (junk, *spoiled(value[key], junk)):
                copy = value.copy()
                copy[key] = other
                yield copy


@each_wire
@pytest.mark.parametrize("junk", [None, -1, "x", [[]], {"a": {}}])
def test_no_shape_of_reply_raises(clock, api, junk):
    whole = WIRES[api].body(completion("a", tool_calls=[call("1")]).body | {"model": "m"})
    bodies = [json.dumps(each).encode() for each in spoiled(whole, junk)]
    for stream in spoiled(events(api, "a", tool_calls=[call("1")]), junk):
        bodies.append("".join(f"data: {json.dumps(each)}\n\n" for each in stream).encode())
    for body in bodies:
        read = reading.ReplyReader(APIS[api], PREPARED, clock)
        read.feed(body)
        assert isinstance(read.outcome({}), Reply | Fault)


@pytest.mark.parametrize(("api", "wire"), [("gemini", wire_gemini), ("bedrock", wire_bedrock)])
@pytest.mark.parametrize("junk", [None, -1, "x", [[]], {"a": {}}])
def test_no_shape_of_a_clouds_reply_raises(clock, api, wire, junk):
    whole = wire.body(completion("a", tool_calls=[call("1")]).body | {"model": "m"})
    for body in spoiled(whole, junk):
        read = reading.ReplyReader(APIS[api], PREPARED, clock)
        read.feed(json.dumps(body).encode())
        assert isinstance(read.outcome({}), Reply | Fault)


@pytest.mark.parametrize("stream", [True, False])
async def test_a_reply_nested_too_deep_to_store_is_a_fault(ask, provider, stream):
    content = json.loads('{"a":' * 300 + "1" + "}" * 300)
    provider.answer = lambda _: completion(content)
    assert (await ask(stream=stream)).blame is Blame.UNCLEAR


@pytest.mark.parametrize("text", ["{}", "[]", ""])
async def test_a_200_that_is_no_completion(ask, provider, text):
    provider.answer = lambda _: Raw(200, text)
    assert await ask() == Fault(Blame.UNCLEAR, "the reply was not a chat completion", True)


@pytest.mark.parametrize("shape", [b"%b", b"data: %b\n\n"])
async def test_a_reply_is_utf8_with_or_without_a_mark(ask, provider, shape):
    choice = '{"choices":[{"message":M,"delta":M,"finish_reason":"stop"}]}'
    text = choice.replace("M", '{"content":"Ça"}')
    provider.answer = lambda _: Stream([b"\xef", b"\xbb\xbf" + shape % text.encode()])
    assert (await ask()).message["content"] == "Ça"
    provider.answer = lambda _: Stream([shape % text.encode("latin-1")])
    assert (await ask()).blame is Blame.UNCLEAR
