"""Pydantic AI: the conventions, with the schema among its own request parameters."""

from spangate_collector.dialects import genai
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Observation
from spangate_collector.dialects.shapes.tools import schema_format
from spangate_collector.dialects.shapes.values import BROKEN, as_list, as_object, parsed
from spangate_core.records.calls import text_of

_PARAMETERS, _HISTORY = "model_request_parameters", "pydantic_ai.all_messages"


def claims(span: Observation) -> bool:
    return _PARAMETERS in span.attributes and genai.claims(span)


def read(span: Observation, trace: Trace) -> CallDraft:
    draft = genai.read(span, trace)
    parameters = as_object(span.attributes[_PARAMETERS])
    draft.lost |= parsed(span.attributes[_PARAMETERS]) is BROKEN
    if span.failed and not draft.asked and (agent := trace.agent(span)):
        # A failed call has no messages, but the run that it ended has them.
        draft.ask(parsed(agent.attributes.get(_HISTORY)))
        draft.instruct(as_list(agent.attributes.get(genai.SYSTEM)))
    draft.offer(as_list(parameters.get("function_tools")) + as_list(parameters.get("output_tools")))
    draft.media |= bool(parameters.get("native_tools") or parameters.get("builtin_tools"))
    if draft.tools and parameters.get("allow_text_output") is False:
        draft.params.setdefault("tool_choice", "required")
    output = as_object(parameters.get("output_object"))
    schema = as_object(output.get("json_schema"))
    if parameters.get("output_mode") == "native":
        draft.wants_json = True
        draft.response_format = schema_format(schema, output) if schema else None
    elif parameters.get("output_mode") == "prompted" and draft.asked:
        # The schema is added to the instructions, in some versions after they are recorded.
        draft.lost |= not any('"properties"' in text_of(message) for message in draft.messages)
    return draft


def lends(span: Observation) -> tuple[str, ...]:
    return (_HISTORY, genai.SYSTEM) if span.failed and _HISTORY in span.attributes else ()


DIALECT = Dialect(claims, read, content=(_PARAMETERS, _HISTORY, "final_result"), lends=lends)
