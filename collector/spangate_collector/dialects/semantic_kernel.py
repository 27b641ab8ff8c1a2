"""Semantic Kernel: the conventions of its day, under its own names for operations."""

from spangate_collector.dialects import genai
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Observation
from spangate_collector.dialects.shapes.usage import counts_of

_OPERATIONS = {
    *("chat.completions", "chat.streaming_completions"),
    *("text.completions", "text.streaming_completions", "text_completions"),
}


def claims(span: Observation) -> bool:
    return span.operation in _OPERATIONS


def read(span: Observation, trace: Trace) -> CallDraft:
    draft = genai.read(span, trace)
    draft.count(counts_of(span.attributes, "gen_ai.response."))
    draft.infer_format()
    return draft


DIALECT = Dialect(claims, read)
