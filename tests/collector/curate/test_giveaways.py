"""Calls whose task redaction has done are not cases, and ordinary ones still are."""

import json

import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from spangate_collector.curate import sorting, wholeness
from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_collector.pipeline import Pipeline
from spangate_core.config import Config
from spangate_core.records.calls import Reason
from spangate_core.records.digest import digest
from spangate_core.redact import Redactor
from spangate_core.store.cases import calls
from tests.support.telemetry import acknowledge, any_value, chat, logs, span, traces

SOLVED = Reason.SOLVED_BY_REDACTION
TOOLS = json.dumps([{"type": "function", "name": "look_up", "parameters": {"type": "object"}}])
THANKS = "Thank you for your patience. The link is on its way and is valid for one hour, at "


def calling(**arguments):
    part = {"type": "tool_call", "id": "c1", "name": "look_up", "arguments": arguments}
    return [{"role": "assistant", "parts": [part]}]


@pytest.fixture
def curated(store, clock):
    async def send(*requests):
        for request in requests:
            # Twice, as by a sidecar and its hub.
            for _ in range(2):
                OtlpRedactor(Redactor(b"k" * 32, Config())).redact(request)
            await acknowledge(store, request, clock())
        await Pipeline(Config(), store, clock).catch_up(force=True)
        return [each.filed for each in await store.read(calls.page, None, 0, 99)]

    return send


CALLS = [
    ("Fix (415) 555-0132", "+14155550132", SOLVED),
    ("Fix (415) 555-0132", THANKS + "+14155550132.", SOLVED),
    ("Fix (415) 555-0132", '{"number": "+14155550132", "country": "US"}', SOLVED),
    ("Fix (415) 555-0132", calling(number="+14155550132"), SOLVED),
    ("Fix Ada@Example.com", "It is ada@example.com.", SOLVED),
    ("Fix Ada@Example.com", '```json\n{"to": "ada@example.com", "ok": true}\n```', SOLVED),
    ("Which address is in: mail ada@example.com", "ada@example.com", SOLVED),
    ("Who? Ada Lovelace called.", '{"first_name": "Ada", "last_name": "Lovelace"}', SOLVED),
    ("Normalise +14155550132", '{"number": "+14155550132", "country": "US"}', SOLVED),
    ("I was born on 4 March 1990", '{"dob": "1990-03-04", "ok": true}', SOLVED),
    ("Find ada@example.com", calling(email="ada@example.com"), None),
    ("Find Ada@Example.com", calling(email="ada@example.com"), None),
    ("Ship to 12 Oak Street", calling(address="12 Oak Street"), None),
    ("my name is ada lovelace", "Hello, Ada!", None),
    ("Reset Ada@example.com", THANKS + "ada@example.com.", None),
    ("Refund ada@example.com", '{"intent": "refund", "to": "ada@example.com"}', None),
    ("Where do I write?", "help@example.com", None),
]


async def test_only_what_redaction_solved_is_no_case(curated, clock):
    offered = {"gen_ai.tool.definitions": TOOLS}
    spans = [span(chat(q, a) | offered, at=clock() + n) for n, (q, a, _) in enumerate(CALLS)]
    filed = sorted(await curated(traces(*spans)), key=lambda each: each.call.started_at)
    assert [(q, a, each.call.reason) for (q, a, _), each in zip(CALLS, filed, strict=True)] == CALLS
    assert [each.case is None for each in filed] == [bool(reason) for *_, reason in CALLS]


async def test_question_and_answer_may_be_log_records(curated, clock):
    call = span(chat(), at=clock())
    answer = {"index": 0, "finish_reason": "stop", "message": {"content": THANKS + "+14155550132"}}
    records = (
        LogRecord(
            trace_id=call.trace_id, span_id=call.span_id, event_name=name, body=any_value(body)
        )
        for name, body in [
            ("gen_ai.user.message", {"content": "Fix 415.555.0132"}),
            ("gen_ai.choice", answer),
        ]
    )
    assert [each.call.reason for each in await curated(logs(*records), traces(call))] == [SOLVED]


async def test_calls_that_are_already_stored_are_found(curated, clock, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(wholeness, "is_given_away", lambda _call: False)
        earlier.setattr(sorting, "digest", lambda *_: digest([]))
        (before,) = await curated(
            traces(span(chat("Fix (415) 555-0132", "+14155550132"), at=clock()))
        )
    assert before.case
    clock.advance(3600)
    (after,) = await curated()
    assert (after.call.reason, after.case, after.partition) == (SOLVED, None, before.partition)
