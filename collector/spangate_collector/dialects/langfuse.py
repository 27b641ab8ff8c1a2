"""The Langfuse SDK. Its input and output hold whatever an integration or the application gave."""

from dataclasses import replace

from spangate_collector.dialects import free_form
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Observation
from spangate_collector.dialects.shapes.params import without_defaults
from spangate_collector.dialects.shapes.usage import counts_of, usage_of, with_cache, with_total
from spangate_collector.dialects.shapes.values import (
    as_name,
    as_object,
    first,
    json_or_text,
    under,
)
from spangate_core.records.calls import JsonObject, Usage, token_count

_PREFIX = "langfuse.observation."
_TYPE = f"{_PREFIX}type"
_OPERATIONS = {"generation": "chat", "embedding": "embeddings"}
# The rest of the metadata is the application's, and may use a request's words for anything.
_METADATA = "response_format", "tools", "tool_choice", "previous_response_id", "service_tier"
_MAX_ERROR_LENGTH = 200


def claims(span: Observation) -> bool:
    attributes = span.attributes
    if _TYPE not in attributes or str(attributes[_TYPE]).lower() not in _OPERATIONS:
        return False
    recorded_by_another = span.operation or "openinference.span.kind" in attributes
    return f"{_PREFIX}input" in attributes or not recorded_by_another


def read(span: Observation, trace: Trace) -> CallDraft:
    fields = under(span.attributes, _PREFIX)
    metadata = as_object(fields.get("metadata"))
    metadata = metadata | {k: json_or_text(v) for k, v in under(fields, "metadata.").items()}
    parameters = as_object(fields.get("model.parameters"))
    draft = CallDraft(
        operation=_OPERATIONS[str(fields["type"]).lower()],
        response_model=as_name(first(fields, "model.name", "model")),
        finish_reason=as_name(metadata.get("finish_reason") or parameters.get("finishReason")),
        usage=_usage(as_object(fields.get("usage_details"))),
    )
    if str(fields.get("level")).upper() == "ERROR":
        draft.error = (as_name(fields.get("status_message")) or "error")[:_MAX_ERROR_LENGTH]
    if draft.operation != "chat":
        return draft
    free_form.ask(draft, json_or_text(fields.get("input")))
    sent = draft.params
    # For the AI SDK, `system` here is the provider's name.
    draft.settings({key: value for key, value in parameters.items() if key != "system"})
    if metadata.get("object") == "response":  # A streamed one leaves its fields here.
        draft.response_id = as_name(metadata.get("id"))
        draft.settings(metadata)
    else:
        draft.settings({key: metadata.get(key) for key in _METADATA})
    draft.wants_tools = bool(parameters.get("toolChoice"))
    draft.params = without_defaults(draft.params) | sent
    free_form.answer(draft, fields.get("output"))
    draft.infer_format()
    return draft


def _usage(details: JsonObject) -> Usage:
    """Langfuse's own buckets should not overlap, but a total may show that they do."""
    if "input" not in details and "output" not in details:
        return usage_of(details)
    usage = counts_of(details)
    if token_count(details.get("total")) == (usage.input_tokens or 0) + (usage.output_tokens or 0):
        return usage
    if details.keys() == {"input", "output", "total"}:
        return with_total(usage, details["total"])
    # Names with a dot are OpenInference's, whose details are always part of their count.
    if not any(key.startswith("prompt_details.") for key in details):
        usage = with_cache(usage)
    if usage.output_tokens is not None and any(k.startswith("output_reasoning") for k in details):
        usage = replace(usage, output_tokens=usage.output_tokens + (usage.reasoning_tokens or 0))
    return usage


DIALECT = Dialect(
    claims,
    read,
    content=tuple(
        f"langfuse.{key}"
        for key in (
            *("observation.input", "observation.output", "trace.input", "trace.output"),
            "observation.metadata.instructions",
        )
    ),
    conversation=("langfuse.session.id",),
)
