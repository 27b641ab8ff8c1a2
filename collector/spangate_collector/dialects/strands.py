"""Strands Agents: content in span events, and tools on the spans of the agent and of their runs."""

from spangate_collector.dialects import genai
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Observation
from spangate_collector.dialects.shapes.values import as_list, as_object, first, under
from spangate_core.records.calls import JsonObject

_NAMES, _PROMPT = "gen_ai.agent.tools", "system_prompt"
_LENT = _NAMES, _PROMPT, genai.TOOLS, "gen_ai.tool.description", "gen_ai.tool.json_schema"


def claims(span: Observation) -> bool:
    return _is_ours(span) and span.operation == "chat"


def read(span: Observation, trace: Trace) -> CallDraft:
    draft = genai.read(span, trace)
    draft.provider = None  # It gives its own name.
    if agent := trace.agent(span):
        if draft.messages and draft.messages[0]["role"] != "system":
            draft.instruct(agent.attributes.get(_PROMPT))
        draft.offer(_tools(agent, trace))
    return draft


def lends(span: Observation) -> tuple[str, ...]:
    return _LENT if _is_ours(span) else ()


def _is_ours(span: Observation) -> bool:
    return str(first(span.attributes, "gen_ai.provider.name", "gen_ai.system")) == "strands-agents"


def _tools(agent: Observation, trace: Trace) -> list[JsonObject]:
    """A tool that is only named stays so, which shows that its definition is missing."""
    known = [{"name": name} for name in as_list(agent.attributes.get(_NAMES))]
    for cycle in trace.children(agent.span_id):
        for run in trace.children(cycle.span_id):
            tool = under(run.attributes, "gen_ai.tool.")
            if run.operation == "execute_tool" and "json_schema" in tool:
                known.append(tool | {"type": "function", "parameters": tool["json_schema"]})
    known += map(as_object, as_list(agent.attributes.get(genai.TOOLS)))
    return list({str(tool.get("name")): tool for tool in known}.values())


DIALECT = Dialect(claims, read, content=(_PROMPT, "gen_ai.tool.json_schema"), lends=lends)
