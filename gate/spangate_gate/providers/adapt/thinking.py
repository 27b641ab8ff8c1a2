"""A reasoning effort in Claude's terms, where thinking is switched on apart from the effort."""

from spangate_core.records.calls import JsonObject, token_count
from spangate_gate.providers.adapt.params import limit_in, nearest_effort
from spangate_gate.providers.adapt.traits import Thinking, Traits
from spangate_gate.providers.values import as_object

_BUDGETS = {"low": 2048, "medium": 8192, "high": 16384}
_LEAST_BUDGET = 1024
_OWN_SAY = {"thinking", "reasoning", "output_config", "additionalModelRequestFields"}


def thinking_params(
    recorded: JsonObject, stated: JsonObject, traits: Traits, api: str, changes: set[str]
) -> JsonObject:
    """Return what to send as though the model's own params said it. ``None`` removes."""
    wanted = (recorded | stated).get("reasoning_effort")
    if not (traits.thinking and wanted):
        return {}
    adaptive = traits.thinking is Thinking.ADAPTIVE
    own_api = api in ("anthropic", "bedrock")
    if "reasoning_effort" in stated and (not own_api or (adaptive and wanted != "none")):
        return {}
    # A budget is much thinking for one who asked for next to none.
    effort = "none" if wanted == "minimal" and not adaptive else nearest_effort(wanted, traits)
    if effort != wanted:
        changes.add(f"reasoning_effort {'brought into range' if effort else 'dropped'}")
    if _OWN_SAY & stated.keys():
        return {} if own_api and adaptive and effort != "none" else {"reasoning_effort": None}
    if effort in (None, "none"):
        off = {"thinking": {"type": traits.thinking_off}} if traits.thinking_off and own_api else {}
        return off | {"reasoning_effort": None}
    if adaptive and own_api:
        # Claude samples only while it does not think, so such a recording had the effort alone.
        sampled = recorded.get("temperature") not in (None, 1) and "temperature" in traits.params
        return {"reasoning_effort": effort} | (
            {} if sampled else {"thinking": {"type": "adaptive"}}
        )

    budget = _BUDGETS.get(effort, _BUDGETS["high"])
    if limit := limit_in(stated):
        budget = min(budget, limit // 2)
    # Claude refuses a budget together with a forced tool, and the tool matters more.
    forced = (recorded | stated).get("tool_choice") not in (None, "auto", "none")
    if budget < _LEAST_BUDGET or forced:
        changes.add("reasoning_effort dropped")
        return {"reasoning_effort": None}
    if not own_api:
        return {"reasoning_effort": effort}
    changes.add("reasoning_effort sent as a thinking budget")
    return {"thinking": {"type": "enabled", "budget_tokens": budget}, "reasoning_effort": None}


def budget_of(stated: JsonObject, traits: Traits) -> int:
    """Return the tokens of the output limit that thinking is to be given."""
    own = as_object(stated.get("additionalModelRequestFields")) | stated
    if "thinking" in own:
        return token_count(as_object(own["thinking"]).get("budget_tokens")) or 0
    # A gateway makes a budget of the effort.
    by_budget = traits.thinking is Thinking.BUDGET
    return _BUDGETS.get(str(stated.get("reasoning_effort")), 0) if by_budget else 0
