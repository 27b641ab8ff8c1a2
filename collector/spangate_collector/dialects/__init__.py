"""How each kind of instrumentation records a model call: one file a dialect, and a line here."""

from spangate_collector.dialects import (
    flattened,
    genai,
    google_adk,
    langfuse,
    litellm,
    logfire,
    mlflow,
    native,
    openinference,
    openlit,
    openllmetry,
    pydantic_ai,
    semantic_kernel,
    strands,
    vercel,
)
from spangate_collector.dialects.dialect import Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Attributes, Observation
from spangate_collector.dialects.shapes.values import as_object, as_text
from spangate_core.records.calls import Call, Message, Scalar

#: The first that claims a span reads it, so a dialect stands before those that it builds on.
_DIALECTS = [
    native.DIALECT,
    langfuse.DIALECT,
    openinference.DIALECT,
    google_adk.DIALECT,
    vercel.DIALECT,
    pydantic_ai.DIALECT,
    strands.DIALECT,
    logfire.DIALECT,
    litellm.DIALECT,
    openlit.DIALECT,
    mlflow.DIALECT,
    semantic_kernel.DIALECT,
    flattened.DIALECT,
    openllmetry.DIALECT,
    genai.DIALECT,
]

_REPEATS = [dialect.repeats for dialect in _DIALECTS if dialect.repeats]
_CONTENT = tuple(prefix for dialect in _DIALECTS for prefix in dialect.content)
# Most keys differ from every prefix early on, and need not be compared with each.
_START = min(map(len, _CONTENT))
_CONTENT_BY_START = {
    start: tuple(prefix for prefix in _CONTENT if prefix.startswith(start))
    for start in (prefix[:_START] for prefix in _CONTENT)
}
_CONVERSATION = [key for dialect in reversed(_DIALECTS) for key in dialect.conversation]


def is_call(span: Observation) -> bool:
    for dialect in reversed(_DIALECTS):
        if dialect.claims(span):
            return not is_repeat(span)
    return False


def is_repeat(span: Observation) -> bool:
    return any(repeats(span) for repeats in _REPEATS)


def read_call(span: Observation, trace: Trace | None = None) -> Call:
    dialect = next(dialect for dialect in _DIALECTS if dialect.claims(span))
    return dialect.read(span, trace or Trace()).call(span)


def expected_answer(stated: object) -> Message:
    """Read ``spangate.expected``: an answer's text, or a whole message that calls tools."""
    draft, message = CallDraft(), as_object(stated)
    if message.get("role") == "assistant" and message.get("tool_calls"):
        draft.answer([message])
    return draft.output or {"role": "assistant", "content": as_text(stated)}


def lent_by(span: Observation) -> Attributes:
    """Return the content of a span that is no call, as far as a call may need it."""
    keys = (key for dialect in _DIALECTS for key in dialect.lends(span))
    return {key: span.attributes[key] for key in keys if key in span.attributes}


def without_content(labels: dict[str, Scalar]) -> dict[str, Scalar]:
    return {
        key: value
        for key, value in labels.items()
        if not key.startswith(_CONTENT_BY_START.get(key[:_START], ()))
    }


def with_conversation(labels: dict[str, Scalar]) -> dict[str, Scalar]:
    """Copy a dialect's own conversation id to the attribute that the conventions have for it."""
    keys = _CONVERSATION
    if pydantic_ai.made_up_conversation(labels):
        keys = [key for key in keys if key != "gen_ai.conversation.id"]
    for key in keys:
        if (found := labels.get(key, "")) != "":
            return labels | {"gen_ai.conversation.id": found}
    return labels
