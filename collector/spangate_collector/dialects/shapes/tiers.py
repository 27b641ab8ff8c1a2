"""The service tier of a call, which sets its price."""

import re
from typing import Any

from spangate_collector.dialects.shapes.values import as_object, first
from spangate_core.records.calls import JsonObject, service_tier

TIER, STANDARD = "spangate.service_tier", "standard"
_KEYS = "service_tier", "serviceTier", "traffic_type", "trafficType"
_NAME = re.compile(r"(?:service_tier_|traffic_type_)?([a-z_]{1,30})")
_OWNERS = "openai", "gen_ai.openai", "gen_ai", "anthropic"
ASKED = tuple(f"{owner}.request.service_tier" for owner in _OWNERS)
SERVED = (*(f"{owner}.response.service_tier" for owner in _OWNERS), "gen_ai.usage.service_tier")


def tier_named(value: Any) -> str | None:
    name = value.get("type") if isinstance(value, dict) else value  # Bedrock wraps it.
    if not (found := isinstance(name, str) and _NAME.fullmatch(name.strip().lower())):
        return None
    return None if found[1] == "unspecified" else service_tier(found[1]) or STANDARD


def tier_in(body: JsonObject) -> str | None:
    """Look in a request, a response, or the usage of one."""
    usage = as_object(first(body, "usage", "usage_metadata", "usageMetadata"))
    return tier_named(first(usage, *_KEYS) or first(body, *_KEYS))
