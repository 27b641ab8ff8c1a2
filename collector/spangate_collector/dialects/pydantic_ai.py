"""Pydantic AI: the conventions, with the schema among its own request parameters."""

import re

from spangate_collector.dialects import genai
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Observation
from spangate_collector.dialects.shapes.tools import schema_format
from spangate_collector.dialects.shapes.values import BROKEN, as_list, as_object, parsed
from spangate_core.records.calls import Scalar, text_of

_PARAMETERS, _HISTORY = "model_request_parameters", "pydantic_ai.all_messages"
_UUID_7 = re.compile("[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")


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


def made_up_conversation(labels: dict[str, Scalar]) -> bool:
    """A run that is given no id gets a UUID of version 7, as its run id is."""
    ids = labels.get("gen_ai.conversation.id"), labels.get("gen_ai.agent.call.id")
    return all(ids) and all(_UUID_7.fullmatch(str(each)) for each in ids)


def lends(span: Observation) -> tuple[str, ...]:
    return (_HISTORY, genai.SYSTEM) if span.failed and _HISTORY in span.attributes else ()


DIALECT = Dialect(claims, read, content=(_PARAMETERS, _HISTORY, "final_result"), lends=lends)
