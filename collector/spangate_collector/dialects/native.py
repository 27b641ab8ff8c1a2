"""Our own: ``spangate.call`` holds a call as ``spangate calls --json`` prints it."""

from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Observation
from spangate_collector.dialects.shapes.tools import format_of
from spangate_collector.dialects.shapes.usage import usage_of
from spangate_collector.dialects.shapes.values import as_name, as_object, as_text
from spangate_core.records.calls import Reason
from spangate_core.records.media import media_in

_CALL = "spangate.call"
#: The provider's request body, where it comes apart from the rest. Else it is the key ``request``.
REQUEST = f"{_CALL}.request"


def claims(span: Observation) -> bool:
    return _CALL in span.attributes


def read(span: Observation, trace: Trace) -> CallDraft:
    call = as_object(span.attributes[_CALL])
    draft = CallDraft(
        operation="embeddings" if call.get("operation") in ("embeddings", "embedding") else "chat",
        provider=as_name(call.get("provider")),
        model=as_name(call.get("model")),
        response_model=as_name(call.get("response_model")),
        response_id=as_name(call.get("response_id")),
        finish_reason=as_name(call.get("finish_reason")),
        usage=usage_of(call.get("usage")),
        error=as_text(call["error"]) if call.get("error") else None,
        lost=not call,
    )
    draft.ask(call.get("messages") or None)
    draft.offer(call.get("tools"))
    draft.wants_json, draft.response_format = format_of(call)
    request = as_object(span.attributes.get(REQUEST) or call.get("request"))
    # Only known parameters are kept: in a paid request, `n` would multiply the cost.
    if draft.asked:
        draft.settings(request | as_object(call.get("params")))
    else:
        draft.request(request | as_object(call.get("params")))
    if (output := call.get("output")) and not draft.response(output):
        message = output if isinstance(output, dict) else {"content": output}
        if message.get("content") is not None or message.get("tool_calls"):
            draft.answer([message | {"role": "assistant"}])
    # These two are found again by the same rule as before, so that a task can still mend them.
    match reason := call.get("reason"):
        case Reason.SCHEMA_MISSING if not draft.response_format:
            draft.wants_json = True
        case Reason.TOOLS_MISSING if not draft.tools:
            draft.wants_tools = True
        case Reason.MEDIA:  # Curation finds it again, unless the export has left the media out.
            draft.media_lost |= not media_in(draft.messages)
        case str() if reason:
            draft.reason = Reason(reason) if reason in list(Reason) else Reason.CONTENT_LOST
    return draft


DIALECT = Dialect(claims, read, content=(_CALL,))
