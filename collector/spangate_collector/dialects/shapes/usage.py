"""Token counts. Ours include cached and reasoning tokens; not every source's do."""

import functools
from dataclasses import replace
from typing import Any

from spangate_collector.dialects.shapes.values import Spellings, as_object
from spangate_core.records.calls import JsonObject, Usage, token_count

_GEMINI_INPUT = "prompt_token_count", "promptTokenCount"
_INPUT = (
    *("input_tokens", "prompt_tokens", "inputTokens", "promptTokens", "prompt", "input", "tokens"),
    *(*_GEMINI_INPUT, "inputTokenCount", "inputTextTokenCount"),
    *("prompt_eval_count", "tokens_evaluated", "billed_units.input_tokens", "tokens.input_tokens"),
)
_OUTPUT = (
    *("output_tokens", "completion_tokens", "outputTokens", "completionTokens"),
    *("completion", "output", "outputTokenCount", "generation_token_count", "eval_count"),
    *("tokens_predicted", "billed_units.output_tokens", "tokens.output_tokens"),
)
# Beside these, Anthropic's and Bedrock's input count leaves the cached tokens out.
_READ_APART = "cacheReadInputTokens", "cacheReadInputTokenCount"
_WRITTEN_APART = "cacheWriteInputTokens", "cacheWriteInputTokenCount"
_APART = {*_READ_APART, *_WRITTEN_APART, "cache_read_input_tokens", "cache_creation_input_tokens"}
_READ = (
    *("cache_read.input_tokens", "cache_read_input_tokens", "cached_input_tokens"),
    *("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens"),
    *("input_token_details.cache_read", "prompt_details.cache_read", "details.cache_read_tokens"),
    *("cachedInputTokens", "inputTokenDetails.cacheReadTokens"),
    *("input_cached_tokens", "input_cache_read", "prompt_cache_hit_tokens", "cached_tokens"),
    *("cached_content_token_count", "cachedContentTokenCount", *_READ_APART),
)
_WRITTEN = (
    *("cache_write.input_tokens", "cache_creation.input_tokens", "cache_write_tokens"),
    *("cache_creation_input_tokens", "cache_write_input_tokens", "details.cache_write_tokens"),
    *("prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens"),
    *("input_token_details.cache_creation", "prompt_details.cache_write"),
    *("inputTokenDetails.cacheWriteTokens", "input_cache_creation", "input_cache_write"),
    *("prompt_tokens_details.cache_creation_tokens", *_WRITTEN_APART),
)
_REASONING = (
    *("reasoning.output_tokens", "reasoning_tokens", "details.reasoning_tokens"),
    *("completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens"),
    *("output_tokens_details.thinking_tokens", "output_token_details.reasoning"),
    *("completion_details.reasoning", "reasoningTokens", "outputTokenDetails.reasoningTokens"),
    *("output_reasoning_tokens", "output_reasoning", "thoughts_token_count", "thoughtsTokenCount"),
)
_ANSWERED = "candidates_token_count", "candidatesTokenCount"
_TOOL_RESULTS = "tool_use_prompt_token_count", "toolUsePromptTokenCount"
_TOTAL = "total_tokens", "totalTokens", "total_token_count", "totalTokenCount"
_KEYS = {
    "input_tokens": _INPUT,
    "cached_input_tokens": _READ,
    "cache_write_tokens": _WRITTEN,
    "output_tokens": _OUTPUT,
    "reasoning_tokens": _REASONING,
}
#: The names that can only be counts, wherever they stand.
COUNT_NAMES = tuple(
    name
    for names in (*_KEYS.values(), _ANSWERED, _TOOL_RESULTS, _TOTAL)
    for name in names
    if name != "tokens" and "." not in name and ("token" in name.lower() or "count" in name)
)


def counts_of(counts: JsonObject, prefix: str = "") -> Usage:
    """Read flat counts as they stand."""
    return Usage(**_spellings(prefix).read(counts, token_count))


@functools.cache
def _spellings(prefix: str) -> Spellings:
    return Spellings(_KEYS, prefix)


def usage_of(recorded: Any) -> Usage:
    """Read a provider's own usage object."""
    counts = dict(as_object(recorded))
    for key, value in list(counts.items()):
        if isinstance(value, dict):
            counts |= {f"{key}.{name}": count for name, count in value.items()}
    usage, total = counts_of(counts), _count(counts, *_TOTAL)
    if usage.output_tokens is None and (asked := _count(counts, *_GEMINI_INPUT)) is not None:
        written = (_count(counts, *_ANSWERED) or 0) + (usage.reasoning_tokens or 0)
        asked += _count(counts, *_TOOL_RESULTS) or 0
        usage = replace(usage, input_tokens=asked, output_tokens=written)
    apart = not _APART.isdisjoint(counts) and "prompt_tokens" not in counts
    if apart and total != (usage.input_tokens or 0) + (usage.output_tokens or 0):
        usage = with_cache(usage)
    return with_total(usage, total)


def with_total(usage: Usage, total: Any) -> Usage:
    """Count what only the total shows: cached input, or else thinking, which is paid as output."""
    if not usage.input_tokens or usage.output_tokens is None:
        return usage
    hidden = (token_count(total) or 0) - usage.input_tokens - usage.output_tokens
    if hidden <= 0:
        return usage
    if hidden in (_cached(usage), usage.cached_input_tokens, usage.cache_write_tokens):
        return replace(usage, input_tokens=usage.input_tokens + hidden)
    reasoning = usage.reasoning_tokens or hidden
    return replace(usage, output_tokens=usage.output_tokens + hidden, reasoning_tokens=reasoning)


def with_cache(usage: Usage) -> Usage:
    """Add the cached tokens to an input count that leaves them out."""
    if usage.input_tokens is None:
        return usage
    return replace(usage, input_tokens=usage.input_tokens + _cached(usage))


def inclusive(usage: Usage) -> Usage:
    """A count that is less than its own part must have left that part out."""
    if usage.output_tokens is not None and (usage.reasoning_tokens or 0) > usage.output_tokens:
        usage = replace(usage, output_tokens=usage.output_tokens + (usage.reasoning_tokens or 0))
    return with_cache(usage) if _cached(usage) > (usage.input_tokens or 0) else usage


def _cached(usage: Usage) -> int:
    return (usage.cached_input_tokens or 0) + (usage.cache_write_tokens or 0)


def _count(counts: JsonObject, *keys: str) -> int | None:
    for key in keys:
        if key in counts and (count := token_count(counts[key])) is not None:
            return count
    return None
