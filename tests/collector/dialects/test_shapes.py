"""Shapes and losses that no capture has, written as each library documents them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from spangate_collector.dialects.shapes.transcript import Transcript
from spangate_core.records.calls import Reason, Usage
from tests.support.clock import START
from tests.support.telemetry import chat, details, key_values, logs, span, traces

HI, BRIEF = {"role": "user", "content": "Hi"}, {"role": "system", "content": "Be brief."}
HELLO = {"role": "assistant", "content": "Hello"}
SCHEMA = {"type": "object", "properties": {"type": {"type": "string"}}}
FIND = {"type": "function", "function": {"name": "find", "parameters": SCHEMA}}
FUNCTION = {"name": "find", "arguments": '{"type":"a"}'}
CALLED = {
    "role": "assistant",
    "content": None,
    "tool_calls": [{"id": "call_1", "type": "function", "function": FUNCTION}],
}
RESULT = {"role": "tool", "tool_call_id": "call_1", "content": '{"n":1}'}
GEMINI = {
    "config": {
        "system_instruction": "Be brief.",
        "tools": [
            {
                "function_declarations": [
                    {
                        "name": "find",
                        "parameters": {
                            "type": "OBJECT",
                            "properties": {"type": {"type": "STRING"}},
                        },
                    }
                ]
            }
        ],
    },
    "contents": [
        {"role": "user", "parts": [{"text": "Hi"}]},
        {"role": "model", "parts": [{"function_call": {"name": "find", "args": {"type": "a"}}}]},
        {"role": "user", "parts": [{"function_response": {"name": "find", "response": {"n": 1}}}]},
    ],
}
GEMINI_ANSWER = {
    "content": {"role": "model", "parts": [{"text": "Hm", "thought": True}, {"text": "Hello"}]},
    "usage_metadata": {
        "prompt_token_count": 9,
        "candidates_token_count": 2,
        "thoughts_token_count": 3,
    },
}
ITEMS = [
    HI,
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "id": "fc_1", "call_id": "call_1"} | FUNCTION,
    {"type": "function_call_output", "call_id": "call_1", "output": '{"n":1}'},
]
ECHO = {
    "object": "response",
    "instructions": "Be brief.",
    "temperature": 1.0,
    "tools": [{"type": "function"} | FIND["function"]],
    "output": [{"role": "assistant", "content": [{"type": "output_text", "text": "Hello"}]}],
}
LANGCHAIN = [
    {"type": "system", "content": "Be brief."},
    {"type": "human", "data": {"content": "Hi"}},
    {
        "type": "ai",
        "content": "",
        "tool_calls": [{"id": "call_1", "name": "find", "args": {"type": "a"}}],
    },
    RESULT,
    {"role": "tool", "content": FIND},
]


def encoded(prefix="", **fields):
    return {prefix + k: v if isinstance(v, str) else json.dumps(v) for k, v in fields.items()}


def langfuse(asked=(HI,), answer="Hello", **fields):
    return encoded("langfuse.observation.", type="generation", input=asked, output=answer, **fields)


def openinference(asked, answer):
    values = {"input.value": asked, "output.value": answer}
    return encoded(**values) | {"openinference.span.kind": "LLM", "llm.model_name": "gpt-4o"}


def adk(asked, answer):
    own = encoded("gcp.vertex.agent.", llm_request=asked, llm_response=answer, session_id="s-1")
    return own | {"gen_ai.request.model": "gemini-2.5-flash"}


def native(**fields):
    return {"spangate.call": json.dumps({"messages": [HI], "output": HELLO} | fields)}


def flat(*indexes):
    prompts = {f"gen_ai.prompt.{n}.{key}": value for n in indexes for key, value in HI.items()}
    return prompts | {"gen_ai.response.model": "gpt-4o", "gen_ai.completion.0.content": "Hello"}


def scoped(scope, *spans):
    request = traces(*spans)
    request.resource_spans[0].scope_spans[0].scope.name = scope
    return request


@pytest.mark.parametrize(
    "attributes",
    [
        adk(GEMINI, GEMINI_ANSWER),
        langfuse(GEMINI, {"candidates": [GEMINI_ANSWER]}),
        langfuse(ITEMS, ECHO),
        langfuse(LANGCHAIN, HELLO),
        openinference(ITEMS, ECHO),
        native(messages=[BRIEF, HI, CALLED, RESULT], tools=[FIND], params={"n": 100}),
    ],
)
def test_one_request_reads_alike_in_every_shape(calls_in, attributes):
    [call] = calls_in(traces(span(attributes)))
    assert call.request.messages == [BRIEF, HI, CALLED, RESULT]
    assert (call.request.tools, call.request.params) == ([FIND], {})
    assert (call.output, call.reason) == (HELLO, None)


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        (flat(0, 1), None),
        (flat(0, 2), Reason.CONTENT_LOST),
        (flat(11, 12), Reason.CONTENT_LOST),
        (adk({}, {}), Reason.NO_CONTENT),
        (adk(json.dumps(GEMINI)[:-9], GEMINI_ANSWER), Reason.CONTENT_LOST),
        (adk(GEMINI, GEMINI_ANSWER | {"partial": True}), Reason.CONTENT_LOST),
        (
            adk(GEMINI | {"response_mime_type": "application/json"}, GEMINI_ANSWER),
            Reason.SCHEMA_MISSING,
        ),
        (langfuse({"args": ["Hi"], "kwargs": {}}), Reason.CONTENT_LOST),
        (langfuse({"content": "role"}), Reason.CONTENT_LOST),
        (langfuse(json.dumps([HI])[:-3]), Reason.CONTENT_LOST),
        (langfuse([HI], ECHO | {"previous_response_id": "resp_1"}), Reason.CONTENT_LOST),
        (langfuse([HI, {"type": "web_search_call"}]), Reason.UNSUPPORTED_CONTENT),
        (
            langfuse({"messages": [HI], "tools": [{"google_search": {}}]}),
            Reason.UNSUPPORTED_CONTENT,
        ),
        (langfuse("See <MEDIA_0a1b2c3d4e5f>"), Reason.UNSUPPORTED_CONTENT),
        (langfuse(level="ERROR"), Reason.CALL_FAILED),
        (langfuse([HI], {"role": "admin"}), Reason.SCHEMA_MISSING),
        (langfuse("Answer in JSON.", {"role": "admin"}), None),
        (openinference("__REDACTED__", "__REDACTED__"), Reason.NO_CONTENT),
        (openinference("__REDACTED__", "Hello"), Reason.CONTENT_LOST),
        (chat("[Scrubbed due to 'password']", "Hello"), Reason.CONTENT_LOST),
        (native(messages=[HI | {"content": [{"type": "redacted"}]}]), Reason.CONTENT_LOST),
        *((native(reason=reason), reason) for reason in Reason if reason != "media"),
        # An export without its images is not one that keep_media could open.
        (native(reason="media"), Reason.MEDIA_LOST),
    ],
)
def test_a_loss_has_its_reason(calls_in, attributes, reason):
    assert [call.reason for call in calls_in(traces(span(attributes)))] == [reason]


@pytest.mark.parametrize(
    ("details", "usage"),
    [
        ({"input": 5, "input_cached_tokens": 20, "output": 3, "total": 28}, Usage(25, 20, None, 3)),
        ({"input": 25, "input_cache_read": 20, "output": 3, "total": 28}, Usage(25, 20, None, 3)),
        ({"input": 5, "output": 9, "output_reasoning": 4}, Usage(5, None, None, 13, 4)),
        (
            {"input": "5", "output": 9, "completion_details.reasoning": 4, "total": 18},
            Usage(5, None, None, 9, 4),
        ),
        ({"input_tokens": 50, "cache_read_input_tokens": 20}, Usage(70, 20)),
        ({"input": 0, "output": 0}, Usage()),
    ],
)
def test_langfuse_tokens_count_once(calls_in, details, usage):
    assert calls_in(traces(span(langfuse(usage_details=details))))[0].usage == usage


def test_three_layers_of_an_agent_are_one_call_in_its_conversation(calls_in):
    outer = span(adk(GEMINI, GEMINI_ANSWER))
    middle = span({"gen_ai.operation.name": "generate_content"}, parent=outer)
    tool = span(encoded("gcp.vertex.agent.", llm_request={}), parent=outer)
    [call] = calls_in(traces(outer, middle, span(flat(0), parent=middle), tool))
    assert (len(call.request.messages), call.usage) == (4, Usage(9, None, None, 5, 3))
    assert call.attributes["gen_ai.conversation.id"] == "s-1"


def test_a_wrappers_summary_does_not_stand_in_for_a_broken_request(calls_in):
    outer = span(langfuse("Hi"))
    [call] = calls_in(traces(outer, span(langfuse([BRIEF, HI, {"role": "user"}]), parent=outer)))
    assert call.reason is Reason.CONTENT_LOST


@pytest.mark.parametrize(
    ("scope", "model", "delay", "count"),
    [
        ("sdk", "gpt-4o", 0.1, 2),
        ("own", "gpt-4o", 0.1, 4),
        ("sdk", "o3", 0.1, 4),
        ("sdk", "gpt-4o", 2, 4),
    ],
)
def test_failures_without_an_id_pair_up_across_libraries(calls_in, scope, model, delay, count):
    root, failed = span(), {"error.type": "429"}
    ours = [span(chat("Hi") | failed, parent=root) for _ in range(2)]
    theirs = [span(chat(model=model) | failed, parent=root, at=START + delay) for _ in range(2)]
    assert len(calls_in(scoped("own", root, *ours), scoped(scope, *theirs))) == count


def test_a_scrubbed_session_is_no_conversation(calls_in):
    [call] = calls_in(traces(span(chat() | {"session.id": "[Scrubbed due to 'session']"})))
    assert call.attributes.keys().isdisjoint({"session.id", "gen_ai.conversation.id"})


def test_an_untraced_openlit_record_is_no_second_call(calls_in):
    attributes = chat("Hi", "Hello") | {"openlit.agent.version_hash": "1"}
    assert len(calls_in(traces(span(attributes)), logs(details(Span(), attributes)))) == 1


def test_dropped_message_events_are_lost_content(calls_in):
    events = [
        Span.Event(name="gen_ai.user.message", attributes=key_values({"content": "Hi"})),
        Span.Event(name="gen_ai.choice", attributes=key_values({"message": "Hello"})),
    ]
    spans = (span(chat(), events=events, dropped_events_count=n, at=START + n) for n in (0, 1))
    assert [call.reason for call in calls_in(traces(*spans))] == [None, Reason.CONTENT_LOST]


def test_parallel_results_without_ids_are_not_linked_by_a_guess(calls_in):
    both = CALLED | {"tool_calls": [{"id": name, "function": FUNCTION} for name in "ab"]}
    result = {"role": "tool", "content": "1"}
    histories = [HI, CALLED, result], [HI, both, result, result]
    calls = calls_in(traces(*(span(native(messages=each, tools=[FIND])) for each in histories)))
    assert [call.reason for call in calls] == [None, Reason.TOOL_HISTORY_BROKEN]


TEXTS = st.sampled_from(["", "Hi", "<elided>", "a [Scrubbed due to b", "<MEDIA_1>", None, 1])
BLOCKS = st.fixed_dictionaries(
    {"type": st.sampled_from(["text", "tool_call", "image"])},
    optional={"content": TEXTS, "text": TEXTS},
)
CONTENTS = TEXTS | st.lists(BLOCKS, max_size=2)
MESSAGES = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant", "system", "tool", "AI"])},
    optional={"parts": CONTENTS, "content": CONTENTS, "name": TEXTS},
)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(MESSAGES, max_size=4))
def test_the_short_cut_for_plain_messages_changes_nothing(messages):
    # A key that nothing reads takes a message the long way.
    short, long = Transcript(messages), Transcript([each | {"unread": 1} for each in messages])
    assert (short.messages, short.lost, short.media) == (long.messages, long.lost, long.media)


def test_a_great_many_tool_calls_are_joined_and_linked():
    """At a cost that grows with the square of the calls, this would take a quarter of an hour."""
    names = [str(n) for n in range(50_000)]
    called = [
        HELLO | {"tool_calls": [{"id": f"c{name}", "function": FUNCTION | {"name": name}}]}
        for name in names
    ]
    results = [{"role": "tool", "name": name, "content": "1"} for name in reversed(names)]
    joined, *answered = Transcript(called + results).messages
    assert len(joined["content"]) == len(joined["tool_calls"]) == len(names)
    assert [each["tool_call_id"] for each in answered] == [f"c{n}" for n in reversed(names)]
