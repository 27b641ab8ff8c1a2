"""Only an answer that is known to be complete, to a prompt that was read whole, is graded."""

import pytest

from spangate_core.records.calls import Request, Usage
from spangate_gate.providers.api import Blame, Reply
from tests.support import wire_bedrock
from tests.support.provider import Raw, Stream, completion, error
from tests.support.targets import says

PROSE = "The parcel left our warehouse on Monday, and should reach you within three days. "


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("api", "reason", "failure"),
    [
        ("openai", "eos_token", None),
        ("openai", "STOP", None),
        ("openai", "repetition", "unfinished"),
        ("openai", "a secret word", "unfinished"),
        ("openai", "content_filter: PROHIBITED_CONTENT", "filtered"),
        ("openai", "function_call_filter: MALFORMED_FUNCTION_CALL", "bad tool call"),
        ("anthropic", "stop_sequence", None),
        ("anthropic", "schema_enforcement_failed", "off the schema"),
        ("anthropic", "something_new", "unfinished"),
        ("gemini", "RECITATION", "filtered"),
        ("gemini", "MALFORMED_FUNCTION_CALL", "bad tool call"),
        ("gemini", "OTHER", "unfinished"),
        ("bedrock", "malformed_tool_use", "bad tool call"),
        ("bedrock", "malformed_model_output", "unfinished"),
    ],
)
async def test_an_ending(ask, provider, stream, api, reason, failure):
    provider.answer = lambda _: completion("yes", finish_reason=reason)
    reply = await ask(api, stream=stream)
    assert (reply.failure, reply.usage.output_tokens) == (failure, 10)


@pytest.mark.parametrize("stream", [True, False])
async def test_an_abort_is_the_servers_and_is_tried_again(ask, provider, stream):
    provider.answer = lambda _: completion("ye", finish_reason="abort")
    fault = await ask(stream=stream)
    assert (fault.blame, fault.billable, fault.retry_after) == (Blame.MODEL, True, 1)


@pytest.mark.parametrize(
    ("api", "answer", "failure"),
    [
        ("openai", error(400, "tool_use_failed"), "bad tool call"),
        ("openai", Stream([{"error": {"code": "tool_use_failed"}}]), "bad tool call"),
        ("openai", error(500, message="error parsing tool call: raw='x'"), "bad tool call"),
        ("openai", error(400, "json_validate_failed"), "off the schema"),
        (
            "openrouter",
            Stream(
                [
                    {
                        "choices": [
                            {
                                "finish_reason": "error",
                                "native_finish_reason": "MALFORMED_FUNCTION_CALL",
                            }
                        ]
                    }
                ]
            ),
            "bad tool call",
        ),
        (
            "bedrock",
            Raw(424, {"message": "Model produced invalid sequence as part of ToolUse."}),
            "bad tool call",
        ),
        ("gemini", Raw(200, {"promptFeedback": {"blockReason": "SAFETY"}}), "filtered"),
    ],
)
async def test_an_error_that_is_the_models_own_answer(ask, provider, api, answer, failure):
    provider.answer = lambda _: answer
    reply = await ask(api)
    assert (reply.failure, reply.usage) == (failure, Usage())


@pytest.mark.parametrize(
    ("last", "blame", "cause"),
    [
        (wire_bedrock.frame("throttlingException", {}, "exception"), Blame.MODEL, "rate limited"),
        (wire_bedrock.frame("internalServerException", {}, "exception"), Blame.UNCLEAR, "reply"),
        (
            wire_bedrock.frame("messageStop", {"stopReason": "end_turn"})[:-1],
            Blame.UNCLEAR,
            "early",
        ),
        (wire_bedrock.frame("messageStop", [])[:-1] + b"x", Blame.UNCLEAR, "disconnected"),
    ],
)
async def test_a_broken_stream_from_bedrock(ask, provider, last, blame, cause):
    begun = wire_bedrock.frame("contentBlockDelta", {"delta": {"text": "ye"}})
    chunks = [begun[:5], begun[5:], last]
    provider.answer = lambda _: Stream(chunks, content_type=wire_bedrock.CONTENT_TYPE)
    fault = await ask("bedrock")
    assert (fault.blame, fault.billable, fault.cause.endswith(cause)) == (blame, True, True)


@pytest.mark.parametrize(
    ("text", "read", "cut"),
    [
        (PROSE * 600, 2050, True),
        (PROSE * 260, 2050, True),
        (PROSE * 600, 9000, False),
        (PROSE * 90, 100, False),
        ("包裹周一离开仓库。" * 1500, 2050, True),
        (" " * 50_000 + "Why?", 400, False),
    ],
    ids=["far past", "just past", "whole", "short", "Chinese", "spaces"],
)
async def test_a_prompt_that_the_server_cut(ask, provider, text, read, cut):
    provider.answer = lambda _: completion("yes", usage=(read, 1))
    outcome = await ask(request=Request([says("user", text)]))
    if cut:
        assert (outcome.blame, outcome.billable) == (Blame.MODEL, True)
        assert outcome.cause.endswith("OLLAMA_CONTEXT_LENGTH")
    else:
        assert isinstance(outcome, Reply)
