import json
import socket

import pytest

from spangate_core.records.calls import Request
from spangate_gate.providers import APIS
from spangate_gate.providers.api import Blame, Fault
from tests.support.provider import Raw, error
from tests.support.targets import ASKED

PROVIDER, MODEL, CASE, UNCLEAR = Blame.PROVIDER, Blame.MODEL, Blame.CASE, Blame.UNCLEAR
TOO_LARGE = "Request too large for model `m` in organization `o` on tokens per minute"
NOON = "Mon, 05 Jan 2026 12:00:00 GMT"


@pytest.mark.parametrize(
    ("status", "said", "blame", "cause"),
    [
        (401, {}, PROVIDER, "the key was refused"),
        (400, {"message": "API key not valid. Please"}, PROVIDER, "the key was refused"),
        (402, {}, PROVIDER, "there is no credit"),
        (429, {"code": "insufficient_quota"}, PROVIDER, "there is no credit"),
        (400, {"message": "Your credit balance is too low."}, PROVIDER, "there is no credit"),
        (400, {"type": "billing_error"}, PROVIDER, "there is no credit"),
        (307, {}, PROVIDER, "check base_url"),
        (403, {}, Blame.MODEL_OR_CASE, "may not use this model"),
        (404, {}, MODEL, "check model and base_url"),
        (400, {"message": "a/b is not a valid model ID"}, MODEL, "check model and base_url"),
        (404, {"message": "No endpoints found that satisfy the max price"}, MODEL, "own price"),
        (404, {"message": "No endpoints found for a/b."}, MODEL, "it lacks to null"),
        (429, {}, MODEL, "rate limited"),
        (400, {"code": "unsupported_value", "param": "top_p"}, MODEL, "set it to null"),
        (400, {"message": "`top_p` is deprecated for this model."}, MODEL, "set it to null"),
        (400, {"message": "top_p: Extra inputs are not permitted"}, MODEL, "set it to null"),
        (400, {"message": 'Invalid JSON. Unknown name "stream_options"'}, MODEL, "to false"),
        (400, {"message": "Streaming is not supported for this model"}, MODEL, "to false"),
        (400, {"message": "This model does not support streaming."}, MODEL, "to false"),
        (400, {"message": "Bad input: 'streaming is not supported'"}, UNCLEAR, "HTTP 400"),
        (400, {"message": "Unrecognized request argument supplied: top_p"}, MODEL, "to null"),
        (400, {"code": "unsupported_parameter", "param": "max_tokens"}, MODEL, "other one"),
        (400, {"message": "max_tokens: 4096 > 1024, which is"}, MODEL, "range under params"),
        (400, {"message": "library/m does not support tools"}, MODEL, "without tool calling"),
        (400, {"code": "context_length_exceeded"}, CASE, "context too long"),
        (400, {"type": "exceed_context_size_error"}, CASE, "context too long"),
        (400, {"message": "prompt is too long: 9 tokens > 8 maximum"}, CASE, "context too long"),
        (400, {"metadata": {"raw": '{"error":{"code":"content_filter"}}'}}, CASE, "filtered"),
        (413, {"message": f"{TOO_LARGE} (TPM): Limit 6000"}, MODEL, "or raise the plan"),
        (429, {"message": f"{TOO_LARGE} (TPM): Limit 6000"}, MODEL, "or raise the plan"),
        (400, {"message": "This model's maximum context length is 4096"}, MODEL, "under params"),
        (400, {"message": "This model's maximum context length is 32768"}, CASE, "too long"),
        (
            400,
            {"message": "Function tools are not supported, use /v1/responses"},
            MODEL,
            "responses",
        ),
        (400, {"message": "Invocation of model ID a with on-demand throughput"}, MODEL, "its id"),
        (413, {}, CASE, "context too long"),
        (400, {"code": "content_filter"}, CASE, "filtered"),
        (400, {"message": "Bad input: 'my credit balance, billing_issue'"}, UNCLEAR, "HTTP 400"),
        (400, {"code": "unsupported_value", "param": "word_of_the_prompt"}, UNCLEAR, "HTTP 400"),
        (400, "a bare string", UNCLEAR, "HTTP 400"),
        (408, {}, UNCLEAR, "HTTP 408"),
        (409, {}, UNCLEAR, "HTTP 409"),
        (500, {"code": "context_length_exceeded"}, UNCLEAR, "HTTP 500"),
        (503, {}, Blame.PASSING, "HTTP 503"),
    ],
)
async def test_whose_fault(ask, provider, status, said, blame, cause):
    if isinstance(said, dict):
        said = said | {"message": f"{said.get('message', '')} secret"}
    provider.answer = lambda _: Raw(status, {"error": said})
    fault = await ask(request=Request(ASKED, params={"top_p": 0.5}))
    assert (fault.blame, fault.billable) == (blame, status >= 500)
    assert fault.cause.endswith(cause)
    assert "secret" not in fault.cause
    assert fault.retry_after == (1 if cause == "rate limited" else None)
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        (error(529), 1),
        (error(498, "capacity_exceeded"), 1),
        (error(400, "rate_limit_exceeded", Retry_After=3), 3),
        (error(500, message="litellm.RateLimitError: slow down"), 1),
        (error(503, message="The model is overloaded."), 1),
        (Raw(503, {"error": {"status": "UNAVAILABLE"}}), 1),
        (Raw(429, {"error": {"details": [{}, {"retryDelay": "37s"}]}}), 37),
        (Raw(400, {}, {"x-amzn-ErrorType": "ServiceQuotaExceededException"}), 1),
    ],
)
async def test_being_busy_is_waited_out_whatever_the_status(ask, provider, answer, seconds):
    provider.answer = lambda _: answer
    fault = await ask()
    assert (fault.blame, fault.billable, fault.retry_after) == (MODEL, False, seconds)


@pytest.mark.parametrize(
    ("status", "kind", "blame", "billable"),
    [
        (403, "ExpiredTokenException", PROVIDER, False),
        (403, "AccessDeniedException", Blame.MODEL_OR_CASE, False),
        (424, "ModelErrorException", UNCLEAR, True),
        (408, "ModelTimeoutException", UNCLEAR, True),
    ],
)
async def test_bedrock_names_its_error_in_a_header(ask, provider, status, kind, blame, billable):
    provider.answer = lambda _: Raw(status, {"message": "secret"}, {"x-amzn-ErrorType": kind})
    fault = await ask("bedrock")
    assert (fault.blame, fault.billable) == (blame, billable)


@pytest.mark.parametrize(
    ("place", "cause"),
    [(["stream_options"], "stream to false"), (["response_format", "top_p"], "HTTP 422")],
)
async def test_a_field_that_pydantic_forbids(ask, provider, place, cause):
    found = [{"type": "extra_forbidden", "loc": ("body", *place), "input": "secret"}]
    for body in {"detail": found}, {"message": {"detail": found}}, {"message": str(found)}:
        provider.answer = lambda _, body=body: Raw(422, body)
        assert (await ask(request=Request(ASKED, params={"top_p": 0.5}))).cause.endswith(cause)


async def test_a_wrong_address_is_named_as_the_cause(ask, provider):
    assert (await ask(base_url=provider.root)).cause.endswith("base_url lacks /v1")
    provider.answer = lambda _: Raw(200, "<!doctype html>")
    assert (await ask()).cause.endswith("check base_url")
    with pytest.raises(ValueError, match="adds /chat/completions itself"):
        await ask(base_url=f"{provider.url}/chat/completions/")


async def test_an_error_in_a_list_as_gemini_sends_it(ask, provider):
    body = json.dumps([{"error": {"code": 400, "message": "API key not valid."}}])
    provider.answer = lambda _: Raw(400, body)
    assert (await ask()).blame is PROVIDER


@pytest.mark.parametrize("api", APIS)
async def test_an_error_inside_a_200(ask, provider, api):
    provider.answer = lambda _: error(200, 502, "secret")
    assert await ask(api) == Fault(UNCLEAR, "an error in the reply", billable=True)


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"retry_after_ms": 250, "Retry_After": 9}, 0.25),
        (429, {"retry_after_ms": "soon", "Retry_After": 9}, 9),
        (429, {"Retry_After": 0}, 0),
        (429, {"Retry_After": "nan"}, 1),
        (429, {"Retry_After": "Thu, 01 Jan 1970 00:00:01 GMT"}, 0),
        (503, {"Retry_After": 7}, 7),
        (408, {"Retry_After": 7}, 7),
        (400, {"Retry_After": 7}, None),
    ],
)
async def test_when_to_try_again(ask, provider, status, headers, seconds):
    provider.answer = lambda _: error(status, **headers)
    assert (await ask()).retry_after == seconds


async def test_a_date_to_try_again_at_is_read_by_the_servers_clock(ask, provider, monkeypatch):
    monkeypatch.setattr("http.server.BaseHTTPRequestHandler.date_time_string", lambda _: NOON)
    provider.answer = lambda _: error(429, Retry_After="Mon, 05 Jan 2026 12:00:30 GMT")
    assert (await ask()).retry_after == 30


async def test_a_missing_key_is_told_from_a_bad_one(ask, provider):
    provider.answer = lambda _: error(401)
    assert (await ask(key="")).cause == "HTTP 401: no key was sent; set api_key_env"
    provider.answer = lambda _: error(403)
    assert (await ask("gemini", key="")).cause == "HTTP 403: no key was sent; set api_key_env"


async def test_no_connection_costs_nothing_and_a_lost_one_may(ask, provider):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        fault = await ask(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert (fault.blame, fault.billable) == (PROVIDER, False)
    provider.answer = lambda _: Raw(None)
    assert await ask() == Fault(UNCLEAR, "disconnected", billable=True)
