"""The traits of each maker's models: pydantic-ai's profile, and what that leaves out.

A version that is newer than the profiles know is taken to be like the newest.
"""

import re
from dataclasses import replace

from spangate_core.records.calls import EFFORTS
from spangate_gate.providers.adapt.profiles import profile_of
from spangate_gate.providers.adapt.traits import (
    PENALTIES,
    SAMPLING,
    TOOL_USE,
    USUAL,
    Schemas,
    StrictLimits,
    Thinking,
    Traits,
)

THREE_EFFORTS = "low", "medium", "high"
_OPENAI = re.compile(r"(?:^|(?<=[/.:]))(?:(?:chat)?gpt-(\d)(?:\.(\d+))?|o\d(?=-|$)).*")
_CLAUDE = re.compile(r"claude(?:(?:-[a-z]+)?-(\d+)(?:[-.](\d\d?)(?!\d))?)?.*")
_GEMINI = re.compile(r"gemini(?:-(\d+)(?:\.(\d+))?)?.*")
_GROK = re.compile(r"grok-.*")
_MISTRAL = re.compile(r"(mi[sx]|minis|magis|devs|codes)tral")
_NEWEST_OPENAI, _NEWEST_CLAUDE = "gpt-6.3-astra", "claude-opus-5-6"
_NEWEST_CLAUDE_VERSION, _UNNUMBERED = (5, 6), (99, 0)


def family_traits(name: str, api: str, thinking: str | None) -> Traits:
    """Gateways and clouds put their own words before the maker's name for a model."""
    if found := _OPENAI.search(name):
        return _openai(found[0], _version(found) if found[1] else None, api)
    if found := _CLAUDE.search(name):
        return _claude(found[0].replace(".", "-"), _version(found), api, thinking)
    if found := _GEMINI.search(name):
        return _gemini(found[0], api)
    if found := _GROK.search(name):
        return _grok(found[0])
    if _MISTRAL.search(name):
        return Traits(max_temperature=1.5, prefill=False, call_id=re.compile(r"[A-Za-z0-9]{9}"))
    return Traits(efforts=THREE_EFFORTS if "gpt-oss" in name else ())


def _openai(name: str, version: tuple[int, int] | None, api: str) -> Traits:
    params = USUAL - {"top_k"} | {"logit_bias"}
    traits = Traits(params, max_stops=4, lenient=True, speakers=True, schemas=Schemas.OPENAI)
    if (version and version < (5, 0)) or name.startswith("gpt-5-chat"):
        return traits
    profile = profile_of("openai", name)
    if not profile["supports_thinking"]:
        profile = profile_of("openai", _NEWEST_OPENAI)
    chat, optional = api in ("openai", "azure"), not profile["thinking_always_enabled"]
    unasked = profile["thinking_enabled_by_default"]
    efforts = set(profile.get("openai_reasoning_efforts") or THREE_EFFORTS)
    samples_at: tuple[str | None, ...] = ()
    if optional:
        efforts |= {"none", "xhigh"} if version and version >= (5, 2) else {"none"}
        samples_at = ("none",) if unasked else (None, "none")
    params = TOOL_USE | {"temperature", "top_p", "seed"}
    return replace(
        traits,
        params=params if version else params - {"parallel_tool_calls"},
        efforts=_in_order(efforts - {"max"} if chat else efforts),
        samples_at=samples_at,
        tools_need_no_effort=chat and optional and bool(version and version >= (5, 6)),
    )


def _claude(name: str, version: tuple[int, int], api: str, thinking: str | None) -> Traits:
    profile = profile_of("anthropic", name)
    unknown = version >= (4, 6) and not profile["anthropic_supports_adaptive_thinking"]
    if unknown or version > _NEWEST_CLAUDE_VERSION:
        profile = profile_of("anthropic", _NEWEST_CLAUDE)
    adaptive = profile["anthropic_supports_adaptive_thinking"]
    efforts = {"none", *THREE_EFFORTS} if version >= (3, 7) else set()
    if adaptive:
        efforts |= {"max", "xhigh"} if profile["anthropic_supports_xhigh_effort"] else {"max"}
    thinking_off = None
    if profile["thinking_always_enabled"]:
        efforts.discard("none")
    elif profile["thinking_enabled_by_default"]:
        between = profile["anthropic_disables_thinking_with_between_tools"]
        thinking_off = "between_tools" if between else "disabled"
    limits = StrictLimits(
        profile["anthropic_max_strict_tools"],
        profile["anthropic_max_strict_optional_parameters"],
        profile["anthropic_max_strict_union_parameters"],
    )
    unlimited = api == "anthropic" and version >= (5, 6) and "haiku" not in name
    samples = not (thinking or profile["anthropic_disallows_sampling_settings"])
    return Traits(
        params=TOOL_USE | {"stop"} | (SAMPLING if samples else set()),
        max_temperature=1,
        blank_stops=False,
        temperature_with_top_p=version < (4, 1),
        efforts=_in_order(efforts),
        thinking=(Thinking.ADAPTIVE if adaptive else Thinking.BUDGET) if efforts else None,
        thinking_off=thinking_off,
        prefill=not (adaptive or thinking),
        trims_prefill=True,
        forced_tools=profile["supports_forced_tool_choice"] and thinking != "enabled",
        schemas=Schemas.CLAUDE if profile["supports_json_schema_output"] else Schemas.NONE,
        strict_limits=None if unlimited else limits,
        json_mode=False,
        # The longest that Anthropic lists for tools is 804 tokens. It lists none for formats.
        preamble_tokens=1024,
        effort_path="output_config.effort",
    )


def _gemini(name: str, api: str) -> Traits:
    profile = profile_of("google", name)
    levels, efforts = profile["google_supports_thinking_level"], set[str]()
    if levels:
        listed = profile.get("google_thinking_levels") or ("minimal", *THREE_EFFORTS)
        efforts = {level.lower() for level in listed}
    elif profile["supports_thinking"]:
        efforts = {*THREE_EFFORTS} | (set() if profile["thinking_always_enabled"] else {"none"})
    return Traits(
        params=USUAL if profile["google_supports_penalties"] else USUAL - PENALTIES,
        max_stops=5,
        efforts=_in_order(efforts),
        effort_in_tokens=not levels,
        prefill=False,
        formats_with_tools=profile["google_supports_tool_combination"],
        # OpenRouter speaks to Gemini in its own API, and sees to this.
        thought_signature=levels and api != "openrouter",
    )


def _grok(name: str) -> Traits:
    profile = profile_of("grok", name)
    # Those that reason refuse penalties as they do stop.
    refused = set() if profile["grok_supports_stop_sequences"] else {"stop", *PENALTIES}
    return Traits(USUAL - refused, efforts=_in_order(profile["grok_reasoning_efforts"]))


def _in_order(efforts: set[str]) -> tuple[str, ...]:
    return tuple(each for each in EFFORTS if each in efforts)


def _version(found: re.Match[str]) -> tuple[int, int]:
    return (int(found[1]), int(found[2] or 0)) if found[1] else _UNNUMBERED
