"""Logfire's OpenAI and Anthropic integrations: the conventions, or in version 1 whole bodies."""

from spangate_collector.dialects import genai
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import INPUT_KEYS, CallDraft
from spangate_collector.dialects.observation import Observation
from spangate_collector.dialects.shapes.usage import usage_of
from spangate_collector.dialects.shapes.values import BROKEN, as_list, as_object, first, parsed

_REQUEST, _RESPONSE, _EVENTS = "request_data", "response_data", "events"
_ANSWERED = _RESPONSE, genai.OUTPUT, "gen_ai.response.id", "gen_ai.usage.input_tokens"


def claims(span: Observation) -> bool:
    attributes = span.attributes
    if _REQUEST not in attributes or "logfire.span_type" not in attributes:
        return False
    return genai.claims(span) or "messages" in as_object(attributes[_REQUEST])


def read(span: Observation, trace: Trace) -> CallDraft:
    attributes = span.attributes
    draft = genai.read(span, trace)
    draft.count(usage_of(attributes.get("gen_ai.usage.raw")))
    if attributes["logfire.span_type"] == "log" and type(attributes.get("duration")) is float:
        draft.lasted = attributes["duration"]
    if draft.operation != "chat":
        return draft
    request, response = as_object(attributes[_REQUEST]), as_object(attributes.get(_RESPONSE))
    whole = first(request, *INPUT_KEYS) is not None
    if whole:
        draft.request(request)
    else:
        draft.settings(request)
    if not draft.response(response) and (text := response.get("combined_chunk_content")):
        draft.answer([{"role": "assistant", "content": text}])
    if not (draft.asked and draft.output) and (events := as_list(attributes.get(_EVENTS))):
        _read_events(draft, events, answered=not span.failed)
    draft.lost |= not draft.asked and parsed(attributes[_REQUEST]) is BROKEN
    if not whole:
        draft.infer_format()
    return draft


def _read_events(draft: CallDraft, events: list[object], *, answered: bool) -> None:
    """Version 1 lists a Responses call's input and output together, as messages."""
    messages = [as_object(event) for event in events]
    messages = [message | {"tool_call_id": message.get("id")} for message in messages]
    end = len(messages)
    while answered and end and messages[end - 1].get("role") == "assistant":
        end -= 1
    if not draft.asked:
        draft.ask(messages[:end])
    draft.answer(messages[end:])


def repeats(span: Observation) -> bool:
    """A stream has a span that ends with the headers, and later a log that has everything."""
    attributes = span.attributes
    kind = attributes.get("logfire.span_type")
    if kind == "span" and _REQUEST in attributes and not span.failed:
        return not any(key in attributes for key in (*_ANSWERED, "error.type"))
    return kind == "pending_span"


DIALECT = Dialect(
    claims, read, content=(_REQUEST, _RESPONSE, "logfire.json_schema"), repeats=repeats
)
