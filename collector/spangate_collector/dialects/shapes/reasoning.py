"""How hard a request asks the model to think, as OpenAI's ``reasoning_effort``."""

from typing import Any

from spangate_collector.dialects.shapes.values import as_object, first, parsed
from spangate_core.records.calls import EFFORTS, JsonObject, token_count

#: In order of preference. A level is the best, since only a level can be replayed on any model.
KEYS = (
    *("reasoning_effort", "reasoningEffort", "reasoning.level", "reasoning.effort", "reasoning"),
    *("output_config", "thinking_level", "thinking_config", "thinkingConfig"),
    *("reasoning_config", "reasoningConfig", "thinking", "think", "thinking_budget"),
    *("enable_thinking", "chat_template_kwargs"),
)
_LEVELS = (
    *("effort", "reasoning_effort", "level"),
    *("thinking_level", "thinkingLevel", "maxReasoningEffort"),
)
_BUDGETS = "budget_tokens", "budgetTokens", "thinking_budget", "thinkingBudget", "max_tokens"
_SWITCHES = "type", "enabled", "enable_thinking", "thinking"
# Google gives its levels budgets of 1,024, 8,192 and 24,576 tokens.
_MOST_TOKENS = {"none": 0, "low": 4095, "medium": 16_383}


def effort_of(given: JsonObject) -> tuple[str | None, str | None]:
    """Return the effort that the values of ``KEYS`` stand for, and what it cannot express."""
    settings: JsonObject = {}
    for key in reversed(KEYS):
        if key in given:
            settings |= _settings(key, given[key])
    level = str(first(settings, *_LEVELS)).lower().rpartition(".")[2]
    budget, switch = token_count(first(settings, *_BUDGETS)), first(settings, *_SWITCHES)
    exact = f"a budget of {budget} tokens" if budget else None
    if first(settings, *_LEVELS) and level in EFFORTS:
        return level, exact
    if budget is not None:
        return next((name for name, most in _MOST_TOKENS.items() if budget <= most), "high"), exact
    if switch in ("disabled", False):
        return "none", None
    if switch == "adaptive":
        return "high", None  # Anthropic's default.
    if first(settings, *_LEVELS):
        return None, "an unknown level"
    return None, "switched on, without a level" if switch in ("enabled", True) else None


def _settings(key: str, value: Any) -> JsonObject:
    if nested := as_object(value):
        return {name: each for name, each in nested.items() if each is not None}
    if key == "thinking_budget":
        return {key: value}
    if isinstance(switch := parsed(str(value).lower()), bool):
        return {"enabled": switch}
    return {"effort": value} if isinstance(value, str) and value.isidentifier() else {}
