"""Fit a recorded request to a target, still in chat terms. Each API then gives it its own shape.

A change is noted as a fixed phrase, since the notes are shown even for sealed cases.
"""

from dataclasses import dataclass

from spangate_core.config import Model, Provider
from spangate_core.config.models import LIMIT_FIELDS
from spangate_core.records.calls import JsonObject, Request
from spangate_gate.providers.adapt.formats import ASK_FOR_JSON, FittedFormat, fit_format
from spangate_gate.providers.adapt.history import (
    HistoryTurn,
    fit_history,
    instruct,
    is_amid_tool_use,
)
from spangate_gate.providers.adapt.hosts import traits_of
from spangate_gate.providers.adapt.params import fit_params, output_limit
from spangate_gate.providers.adapt.thinking import budget_of, thinking_params
from spangate_gate.providers.adapt.tools import Tools, fit_choice, fit_tools
from spangate_gate.providers.adapt.traits import Schemas, Traits
from spangate_gate.providers.api import Prepared
from spangate_gate.providers.cut_prompts import least_tokens
from spangate_gate.providers.media import MediaRules
from spangate_gate.providers.values import as_object, nested, overlaid

_TOOL_USE = "tool_choice", "parallel_tool_calls"
#: These refuse their JSON mode to a conversation that never says the word.
_NEED_THE_WORD = Schemas.OPENAI, Schemas.JSON_ONLY
_KEPT_APART = {*LIMIT_FIELDS, "tools", "response_format"}


@dataclass(frozen=True, slots=True)
class Adapted:
    traits: Traits
    turns: list[HistoryTurn]
    tools: Tools
    response_format: JsonObject | None
    #: The recorded parameters, under the model's own as they were stated. ``None`` removes.
    params: JsonObject
    limit: int
    changes: set[str]

    def prepared(self, url: str, body: JsonObject, limit_field: str, media: MediaRules) -> Prepared:
        lacks = (media.lacks(each, turn.role) for turn in self.turns for each in turn.media)
        preambles = bool(self.tools.functions) + bool(self.response_format)
        return Prepared(
            url,
            overlaid(body, nested(limit_field, self.limit)),
            self.limit,
            limit_field,
            media=tuple(each for turn in self.turns for each in turn.media),
            no_place_for=next(filter(None, lacks), None),
            least_input=least_tokens([text for turn in self.turns for text in turn.texts]),
            changes=tuple(sorted(self.changes)),
            hidden_input_tokens=preambles * self.traits.preamble_tokens,
            tool_names=self.tools.names,
            prompt=tuple(
                (turn.role, text)
                for turn in self.turns
                if turn.role not in ("assistant", "tool")
                for text in turn.texts
            ),
        )


def adapt(request: Request, model: Model, provider: Provider) -> Adapted:
    stated, changes = model.params, set[str]()
    traits = traits_of(model, provider, stated)
    if implied := thinking_params(request.params, stated, traits, provider.api, changes):
        stated = stated | implied
        traits = traits_of(model, provider, stated)
    offered = [] if "tools" in stated else request.tools
    wanted = _format(request, stated, traits, tools=bool(offered))
    schema = as_object(as_object(wanted.enforced).get("json_schema")).get("schema")
    tools = fit_tools(offered, traits, schema)
    changes.update(tools.changes, wanted.changes)

    params = fit_params(request.params, stated, traits, changes, tools=bool(tools.functions))
    choose = fit_choice(params, tools, traits, changes) if tools.functions else None
    params |= {k: v for k, v in stated.items() if k not in _KEPT_APART}
    if not tools.functions:
        # Even if stated: they are meant for the cases with tools, and are refused without.
        changes.update(
            f"{name} dropped" for name in _TOOL_USE if params.pop(name, None) is not None
        )

    prefill = traits.prefill and not (wanted.enforced and traits.schemas is Schemas.CLAUDE)
    turns = fit_history(request.messages, traits, changes, prefill=prefill)
    for instruction in filter(None, (wanted.instruction, choose)):
        instruct(turns, instruction)
    needs_word = traits.schemas in _NEED_THE_WORD and wanted.enforced == {"type": "json_object"}
    if needs_word and not any("json" in text.lower() for turn in turns for text in turn.texts):
        instruct(turns, ASK_FOR_JSON)
        changes.add("JSON asked for in the system prompt")
    # With a budget, a turn that called a tool must come back with its signed thinking, which no
    # recording has. Adaptive thinking does not ask for it.
    budgeted = as_object(params.get("thinking")).get("type") == "enabled"
    if budgeted and provider.api in ("anthropic", "bedrock") and is_amid_tool_use(turns):
        del params["thinking"]
        changes.add("thinking turned off after a tool call")
    limit = output_limit(request.params, stated, budget_of(stated, traits), traits, changes)
    return Adapted(traits, turns, tools, wanted.enforced, params, limit, changes)


def _format(request: Request, stated: JsonObject, traits: Traits, *, tools: bool) -> FittedFormat:
    if "response_format" not in stated:
        return fit_format(request.response_format, traits, tools=tools)
    own = as_object(stated["response_format"])
    # It is stated in chat's terms, which Claude does not take as they are.
    return FittedFormat(own or None) if traits.json_mode else fit_format(own, traits, tools=tools)
