"""OpenLIT: the conventions, with parameters that were never sent and gaps in tool history."""

from spangate_collector.dialects import genai
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Observation
from spangate_collector.dialects.shapes.params import without_defaults
from spangate_collector.dialects.shapes.responses import is_response_id
from spangate_collector.dialects.shapes.usage import with_cache
from spangate_core.records.media import media_in


def claims(span: Observation) -> bool:
    if not _is_ours(span):
        return False
    # A failed Anthropic call has little more than its name.
    return genai.claims(span) or (not span.operation and span.name.startswith("chat "))


def read(span: Observation, trace: Trace) -> CallDraft:
    draft = genai.read(span, trace)
    draft.model = draft.model or span.name.partition(" ")[2] or None
    draft.params = without_defaults(draft.params, top_k=1, seed=0)
    if draft.provider == "anthropic":
        draft.usage = with_cache(draft.usage)
    if is_response_id(draft.response_id):
        # Here it keeps only the last tool call of an answer, and none of those in the input.
        draft.lost |= draft.asked and (_called_tools(span) or _follows_tools(span, trace))
    # It records a link and drops inline bytes without a sign, so a link may have had company.
    draft.media_lost |= bool(media_in(draft.messages))
    draft.infer_format()
    return draft


def repeats(span: Observation) -> bool:
    """A stream's record is written after its span, and so may have no trace to join it by."""
    return span.untraced and _is_ours(span)


def _is_ours(span: Observation) -> bool:
    return span.scope.startswith("openlit") or "openlit.agent.version_hash" in span.attributes


def _called_tools(span: Observation) -> bool:
    return bool(span.attributes.get("gen_ai.tool.name"))


def _follows_tools(span: Observation, trace: Trace) -> bool:
    """Whether an earlier call beside it began with the same input and was answered with tools."""
    asked = str(span.attributes.get(genai.INPUT))
    return any(
        asked.startswith(str(other.attributes.get(genai.INPUT)).removesuffix("]"))
        for other in trace.children(span.parent_id)
        if other.started_at < span.started_at and _called_tools(other)
    )


DIALECT = Dialect(claims, read, content=("gen_ai.tool.args",), repeats=repeats)
