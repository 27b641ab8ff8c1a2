"""LiteLLM's OpenTelemetry integrations, and the provider's bodies on their ``raw`` child span."""

from spangate_collector.dialects import flattened, genai
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import INPUT_KEYS, CallDraft
from spangate_collector.dialects.observation import Observation
from spangate_collector.dialects.shapes.usage import usage_of
from spangate_collector.dialects.shapes.values import BROKEN, indexed, literal, under
from spangate_core.records.calls import token_count

_RAW = "raw_gen_ai_request"
_PROVIDERS = "openai", "azure", "anthropic", "gemini", "vertex_ai", "bedrock", "openrouter"


def claims(span: Observation) -> bool:
    if span.name == _RAW:
        return _provider(span) is not None
    ours = span.scope == "litellm" or "litellm.call_id" in span.attributes
    return ours and (genai.claims(span) or flattened.claims(span))


def read(span: Observation, trace: Trace) -> CallDraft:
    if span.name == _RAW:
        return _read_raw(span)
    attributes = span.attributes
    draft = (flattened.read if flattened.claims(span) else genai.read)(span, trace)
    draft.offer(indexed(attributes, "gen_ai.tool"))
    flattened.read_settings(draft, attributes)
    declared = token_count(attributes.get("litellm.request.tools.declared")) or 0
    if declared > len(draft.tools):  # It records only so many.
        draft.tools, draft.wants_tools = [], True
    # On the caller's span, an earlier call's tool calls outlive it.
    calls = [under(entry, "function_call.") for entry in indexed(attributes, "gen_ai.completion")]
    called = draft.finish_reason == "tool_calls" or not draft.output
    if any(calls) and called and "tool_calls" not in (draft.output or {}):
        draft.answer([(draft.output or {}) | {"role": "assistant", "tool_calls": calls}])
    draft.count(usage_of(literal(attributes.get("metadata.usage_object"))))
    draft.infer_format()
    return draft


def _read_raw(span: Observation) -> CallDraft:
    """The fields of the request and then those of the response, all under one prefix."""
    draft = CallDraft(provider=_provider(span))
    fields = under(span.attributes, f"llm.{draft.provider}.")
    body = {key: literal(value) for key, value in fields.items()}
    if body.get("system") is BROKEN and not fields["system"].startswith("[{"):
        body["system"] = fields["system"]
    draft.lost = any(value is BROKEN for value in body.values())
    body = {key: value for key, value in body.items() if value is not BROKEN}
    if "input" in body and "output" not in body:
        draft.operation = "embeddings"
        draft.count(usage_of(body.get("usage")))
    else:
        draft.request(body)
        draft.response(body)
    return draft


def _provider(span: Observation) -> str | None:
    keys = (key.split(".") for key in span.attributes if key.startswith("llm."))
    return next((key[1] for key in keys if len(key) == 3 and key[2] in INPUT_KEYS), None)


DIALECT = Dialect(claims, read, content=tuple(f"llm.{name}." for name in _PROVIDERS))
