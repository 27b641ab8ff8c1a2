"""Google's Agent Development Kit, whose ``call_llm`` span holds Gemini-shaped bodies."""

from spangate_collector.dialects import genai
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Observation
from spangate_collector.dialects.shapes.values import BROKEN, as_name, as_object, parsed

_PREFIX = "gcp.vertex.agent."
_REQUEST, _RESPONSE = f"{_PREFIX}llm_request", f"{_PREFIX}llm_response"


def claims(span: Observation) -> bool:
    """The spans of tools have an empty request too, but no model."""
    attributes = span.attributes
    ours = _REQUEST in attributes and "gen_ai.request.model" in attributes
    return ours and (span.operation is None or genai.claims(span))


def read(span: Observation, trace: Trace) -> CallDraft:
    draft = genai.read(span, trace)
    draft.provider = None  # It gives its own name.
    request, response = span.attributes[_REQUEST], span.attributes.get(_RESPONSE)
    draft.lost |= parsed(request) is BROKEN or parsed(response) is BROKEN
    draft.request(as_object(request))
    answered = as_object(response)
    if not draft.response(answered):
        draft.error = as_name(answered.get("error_code"))
    # Each piece of a stream overwrites the one before, so the last must be the whole.
    draft.lost |= answered.get("partial") is True
    # It leaves inline data out of the request, but the token counts still tell of it.
    details = as_object(answered.get("usage_metadata")).get("prompt_tokens_details")
    if isinstance(details, list):
        draft.media_lost |= any(as_object(d).get("modality", "TEXT") != "TEXT" for d in details)
    return draft


DIALECT = Dialect(
    claims,
    read,
    content=(_REQUEST, _RESPONSE, f"{_PREFIX}tool_call_args", f"{_PREFIX}tool_response"),
    conversation=(f"{_PREFIX}session_id",),
)
