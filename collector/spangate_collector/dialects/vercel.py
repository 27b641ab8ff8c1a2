"""Vercel's AI SDK: its own ``ai.*`` attributes up to version 6, and the conventions since."""

from spangate_collector.dialects import genai
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Observation
from spangate_collector.dialects.shapes.params import params_of
from spangate_collector.dialects.shapes.tiers import tier_in
from spangate_collector.dialects.shapes.tools import schema_format
from spangate_collector.dialects.shapes.usage import counts_of, with_total
from spangate_collector.dialects.shapes.values import as_name, as_object, first, parsed, under

_SCHEMA = "ai.schema"
# The spans around these repeat their content and usage.
_STEPS = {"doGenerate": "chat", "doStream": "chat", "doEmbed": "embeddings"}


def claims(span: Observation) -> bool:
    return _step(span) is not None or (span.scope == "gen_ai" and genai.claims(span))


def read(span: Observation, trace: Trace) -> CallDraft:
    draft = genai.read(span, trace)
    if operation := _step(span):
        draft.operation = operation
        _read_own(draft, span)
    elif agent := trace.agent(span):  # Only this has the seed.
        draft.params = (
            params_of({"seed": agent.attributes.get("gen_ai.request.seed")}) | draft.params
        )
    owner = trace.agent(span) if not operation else next(trace.ancestors(span), None)
    about = (owner.attributes if owner else {}) | span.attributes
    if schema := as_object(about.get(_SCHEMA)):
        draft.wants_json = True
        draft.response_format = schema_format(schema, under(about, f"{_SCHEMA}."))
    draft.infer_format()
    return draft


def _step(span: Observation) -> str | None:
    operation = span.attributes.get("ai.operationId")
    return _STEPS.get(operation.rpartition(".")[2]) if isinstance(operation, str) else None


def _read_own(draft: CallDraft, span: Observation) -> None:
    own = under(span.attributes, "ai.")
    provider = as_name(own.get("model.provider")) or draft.provider
    draft.provider = provider and provider.partition(".")[0]
    draft.model = draft.model or as_name(own.get("model.id"))
    draft.response_id = draft.response_id or as_name(own.get("response.id"))
    draft.finish_reason = draft.finish_reason or as_name(own.get("response.finishReason"))
    draft.count(with_total(counts_of(own, "usage."), own.get("usage.totalTokens")))
    for about in as_object(own.get("response.providerMetadata")).values():
        draft.tier_served = tier_in(as_object(about)) or draft.tier_served
    draft.ask(parsed(own.get("prompt.messages")))
    draft.offer(own.get("prompt.tools"))
    settings = under(own, "settings.") | {"toolChoice": own.get("prompt.toolChoice")}
    draft.tune(settings)
    draft.wants_json = "Object." in str(own["operationId"])
    text, calls = first(own, "response.object", "response.text"), own.get("response.toolCalls")
    if text or calls:
        draft.answer([{"role": "assistant", "content": text, "tool_calls": calls}])


DIALECT = Dialect(
    claims,
    read,
    content=(
        *("ai.prompt", "ai.response.text", "ai.response.object", "ai.response.toolCalls"),
        *("ai.response.reasoning", "ai.toolCall.", "ai.value", "ai.embedding", _SCHEMA),
    ),
    conversation=tuple(
        f"ai.telemetry.metadata.{key}"
        for key in ("conversationId", "sessionId", "session_id", "threadId", "chatId")
    ),
    lends=lambda span: (_SCHEMA, f"{_SCHEMA}.name", f"{_SCHEMA}.description"),
)
