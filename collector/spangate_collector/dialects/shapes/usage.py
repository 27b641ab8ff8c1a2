"""Token counts. Ours include cached and reasoning tokens; not every source's do."""

import functools
from dataclasses import replace
from typing import Any

from spangate_collector.dialects.shapes.values import Spellings, as_object
from spangate_core.records.calls import JsonObject, Usage, token_count

_INPUT = "input_tokens", "prompt_tokens", "inputTokens", "promptTokens", "prompt", "input", "tokens"
_OUTPUT = (
    *("output_tokens", "completion_tokens", "outputTokens", "completionTokens"),
    *("completion", "output"),
)
_READ = (
    *("cache_read.input_tokens", "cache_read_input_tokens", "cached_input_tokens"),
    *("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens"),
    *("input_token_details.cache_read", "prompt_details.cache_read", "details.cache_read_tokens"),
    *("cachedInputTokens", "inputTokenDetails.cacheReadTokens"),
    *("input_cached_tokens", "input_cache_read"),
)
_WRITTEN = (
    *("cache_write.input_tokens", "cache_creation.input_tokens", "cache_write_tokens"),
    *("cache_creation_input_tokens", "cache_write_input_tokens", "details.cache_write_tokens"),
    *("prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens"),
    *("input_token_details.cache_creation", "prompt_details.cache_write"),
    *("inputTokenDetails.cacheWriteTokens", "input_cache_creation", "input_cache_write"),
)
_REASONING = (
    *("reasoning.output_tokens", "reasoning_tokens", "details.reasoning_tokens"),
    *("completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens"),
    *("output_tokens_details.thinking_tokens", "output_token_details.reasoning"),
    *("completion_details.reasoning", "reasoningTokens", "outputTokenDetails.reasoningTokens"),
    *("output_reasoning_tokens", "output_reasoning"),
)
_KEYS = {
    "input_tokens": _INPUT,
    "cached_input_tokens": _READ,
    "cache_write_tokens": _WRITTEN,
    "output_tokens": _OUTPUT,
    "reasoning_tokens": _REASONING,
}


def counts_of(counts: JsonObject, prefix: str = "") -> Usage:
    """Read flat counts as they stand."""
    return Usage(**_spellings(prefix).read(counts, token_count))


@functools.cache
def _spellings(prefix: str) -> Spellings:
    return Spellings(_KEYS, prefix)


def usage_of(recorded: Any) -> Usage:
    """Read a provider's own usage object."""
    counts = dict(as_object(recorded))
    if (asked := _count(counts, "prompt_token_count", "promptTokenCount")) is not None:
        thoughts = _count(counts, "thoughts_token_count", "thoughtsTokenCount")
        answered = _count(counts, "candidates_token_count", "candidatesTokenCount")
        cached = _count(counts, "cached_content_token_count", "cachedContentTokenCount")
        return Usage(asked, cached, None, (answered or 0) + (thoughts or 0), thoughts)
    for key, value in list(counts.items()):
        if isinstance(value, dict):
            counts |= {f"{key}.{name}": count for name, count in value.items()}
    usage = counts_of(counts)
    anthropic = {"cache_read_input_tokens", "cache_creation_input_tokens"} & counts.keys()
    return with_cache(usage) if anthropic and "prompt_tokens" not in counts else usage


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
