"""Fit a recorded request to a target, still in chat terms. Each API then gives it its own shape.

A change is noted as a fixed phrase, since the notes are shown even for sealed cases.
"""

from dataclasses import dataclass

from spangate_core.config import Model, Provider
from spangate_core.config.models import LIMIT_FIELDS
from spangate_core.records.calls import JsonObject, Request
from spangate_gate.providers.adapt.formats import ASK_FOR_JSON, FittedFormat, fit_format
from spangate_gate.providers.adapt.history import Turn, fit_history, instruct
from spangate_gate.providers.adapt.params import fit_params, output_limit
from spangate_gate.providers.adapt.tools import Tools, fit_choice, fit_tools
from spangate_gate.providers.adapt.traits import Schemas, Traits, traits_of
from spangate_gate.providers.api import Prepared
from spangate_gate.providers.values import as_object

_TOOL_USE = "tool_choice", "parallel_tool_calls"
_KEPT_APART = {*LIMIT_FIELDS, "tools", "response_format"}


@dataclass(frozen=True, slots=True)
class Adapted:
    traits: Traits
    turns: list[Turn]
    tools: Tools
    response_format: JsonObject | None
    #: The recorded parameters, under the model's own as they were stated. ``None`` removes.
    params: JsonObject
    limit: int
    changes: set[str]

    def prepared(self, url: str, body: JsonObject, limit_field: str) -> Prepared:
        preambles = bool(self.tools.functions) + bool(self.response_format)
        return Prepared(
            url,
            body | {limit_field: self.limit},
            self.limit,
            limit_field,
            changes=tuple(sorted(self.changes)),
            hidden_input_tokens=preambles * self.traits.preamble_tokens,
            tool_names=self.tools.names,
        )


def adapt(request: Request, model: Model, provider: Provider) -> Adapted:
    traits, stated = traits_of(model, provider), model.params
    tools = fit_tools([] if "tools" in stated else request.tools, traits)
    wanted = _format(request, stated, traits)
    changes = {*tools.changes, *wanted.changes}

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
    # OpenAI refuses its JSON mode to a conversation that never says the word.
    needs_word = traits.schemas is Schemas.OPENAI and wanted.enforced == {"type": "json_object"}
    if needs_word and not any("json" in text.lower() for turn in turns for text in turn.texts):
        instruct(turns, ASK_FOR_JSON)
        changes.add("JSON asked for in the system prompt")
    limit = output_limit(request.params, stated, traits, changes)
    return Adapted(traits, turns, tools, wanted.enforced, params, limit, changes)


def _format(request: Request, stated: JsonObject, traits: Traits) -> FittedFormat:
    if "response_format" not in stated:
        return fit_format(request.response_format, traits)
    own = as_object(stated["response_format"])
    # It is stated in chat's terms, which Claude does not take as they are.
    return FittedFormat(own or None) if traits.json_mode else fit_format(own, traits)
