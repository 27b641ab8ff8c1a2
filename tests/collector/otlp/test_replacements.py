"""What is found in one part of a call is replaced in its other parts."""

import json
import re

import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_core.config import Config
from spangate_core.redact import Redactor
from tests.support.telemetry import any_value, chat, logs, span, traces


@pytest.fixture
def redact():
    redactor = OtlpRedactor(Redactor(b"k" * 32, Config()))

    def run(request):
        redactor.redact(request)
        return request.SerializeToString()

    return run


def said(of_span, event, content):
    body = any_value({"content": content})
    return LogRecord(
        trace_id=of_span.trace_id, span_id=of_span.span_id, event_name=event, body=body
    )


def test_a_support_chat_keeps_nothing_of_its_customer(redact):
    asked = (
        "I'm Maria Souza, born on 12/04/1987, of 742 Evergreen Terrace. "
        "Passport FZ123456, CPF 529.982.247-25."
    )
    answer = "Maria, FZ123456 and 12/04/1987 match. Souza, 742 Evergreen Terrace: noted."
    about = {"user.name": "msouza7", "gen_ai.conversation.id": "5511987654321"}
    request = traces(span(chat(asked, answer) | about))
    once = redact(request)
    assert not re.search(rb"Maria|[Ss]ouza|1987|Evergreen|FZ123|529\.|98765", once)
    assert redact(request) == once


def test_a_name_on_a_parent_is_replaced_in_its_trace_and_nowhere_else(redact):
    root = span({"user.name": "Ada Lovelace"})
    stays = {"gen_ai.conversation.id": "Ada-1", "gen_ai.agent.name": "Ada"}
    stays["gen_ai.tool.definitions"] = json.dumps([{"description": "Such as Ada"}])
    # Often enough for this answer to be remembered as clean.
    others = [span(chat("Who?", "Ada did.")) for _ in range(3)]
    request = traces(*others, span(chat("Who?", "Ada did.") | stays, parent=root), root)
    redact(request)
    *unrelated, child, _ = request.resource_spans[0].scope_spans[0].spans
    left = {each.key: each.value.string_value for each in child.attributes}
    assert unrelated == others
    assert "Ada" not in left["gen_ai.output.messages"]
    assert left.items() >= stays.items()


@pytest.mark.parametrize("together", [True, False])
def test_a_name_is_replaced_in_an_answer_that_is_logged_apart(redact, together):
    call = span()
    records = (
        said(call, "gen_ai.user.message", "My name is Ada."),
        said(call, "gen_ai.choice", "Ada it is."),
    )
    sent = redact(logs(*records)) if together else b"".join(redact(logs(each)) for each in records)
    assert b"Ada" not in sent
    assert len(set(re.findall(rb"<NAME_\w+>", sent))) == 1
    assert b"Ada" in redact(logs(said(span(), "gen_ai.choice", "Ada it is.")))
