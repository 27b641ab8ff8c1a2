"""OpenLLMetry on the current conventions, to which it adds the schema."""

from spangate_collector.dialects import flattened, genai
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Observation

# Its scopes are named like the official ones, which have neither attribute.
_OWN = "gen_ai.is_streaming", flattened.SCHEMA
_SCOPES = "opentelemetry.instrumentation.openai.v1", "opentelemetry.instrumentation.anthropic"


def claims(span: Observation) -> bool:
    ours = span.scope in _SCOPES or not span.attributes.keys().isdisjoint(_OWN)
    return ours and genai.claims(span)


def read(span: Observation, trace: Trace) -> CallDraft:
    draft = genai.read(span, trace)
    flattened.read_settings(draft, span.attributes)
    # An inline image costs it all the input, though capture is on.
    draft.lost |= not draft.asked and genai.OUTPUT in span.attributes
    draft.infer_format()
    return draft


DIALECT = Dialect(claims, read, content=(flattened.SCHEMA,))
