"""A model's traits, narrowed to what its API and its host take."""

import functools
import re
from dataclasses import replace
from urllib.parse import urlsplit

from spangate_core.config import Model, Provider
from spangate_core.records.calls import JsonObject
from spangate_gate.providers.adapt.families import THREE_EFFORTS, family_traits
from spangate_gate.providers.adapt.profiles import bedrock_profile_of
from spangate_gate.providers.adapt.traits import (
    PENALTIES,
    SAMPLING,
    TOOL_USE,
    USUAL,
    Schemas,
    Traits,
)
from spangate_gate.providers.values import as_object

_BY_API = {
    "responses": TOOL_USE | {"temperature", "top_p"},
    "anthropic": TOOL_USE | SAMPLING | {"stop"},
    "bedrock": SAMPLING | {"stop", "tool_choice"},
    "gemini": USUAL - PENALTIES - {"parallel_tool_calls"},
    "vertex": USUAL - {"parallel_tool_calls"},
    # Few hosts declare it, and one that does not is passed over.
    "openrouter": (USUAL | {"logit_bias"}) - {"parallel_tool_calls"},
}
#: In Chat Completions.
_REFUSED_BY_HOST = {
    ".openai.com": {"top_k"},
    ".azure.com": {"top_k"},
    ".amazonaws.com": {"top_k"},
    ".groq.com": {"top_k"},
    ".cerebras.ai": {"top_k"},
    ".mistral.ai": {"top_k", "seed"},
    ".googleapis.com": {"top_k", "seed", "parallel_tool_calls", *PENALTIES},
}
#: DeepSeek's own ids, by which it is known behind a gateway too.
_DEEPSEEK = re.compile(r"(deepseek/)?deepseek-(chat|reasoner|flash|v4[\w.-]*)")
#: By the kind of reasoning in a Bedrock profile: where the effort goes, and its levels.
_BEDROCK_EFFORTS = {
    "openai": ("reasoning_effort", THREE_EFFORTS),
    "deepseek": ("reasoning_effort", ("none", "high")),
    "zai": ("reasoning_effort", ("none", "high")),
    "zai_effort": ("reasoning_effort", THREE_EFFORTS),
    "qwen": ("reasoning_config", ("none", "low", "high")),
    "xai": ("reasoning.effort", THREE_EFFORTS),
    "openai_responses": ("reasoning.effort", ()),
}


def traits_of(model: Model, provider: Provider, stated: JsonObject) -> Traits:
    thinking = _thinking(stated, provider.api)
    return _traits(provider.api, host_of(provider.base_url), model.model.lower(), thinking)


@functools.lru_cache(maxsize=256)
def host_of(base_url: str) -> str:
    return urlsplit(base_url).hostname or ""


def _thinking(params: JsonObject, api: str) -> str | None:
    """Return the type of thinking that these switch on or off."""
    own = as_object(params.get("additionalModelRequestFields")) | params
    mode = as_object(own.get("thinking")).get("type")
    effort = params.get("reasoning") or params.get("reasoning_effort")
    if mode is None and effort and api not in ("anthropic", "bedrock"):
        return "disabled" if effort == "none" else "enabled"  # As gateways take it.
    return None if mode is None else str(mode)


@functools.lru_cache(maxsize=256)
def _traits(api: str, host: str, name: str, thinking: str | None) -> Traits:
    off = thinking in ("disabled", "between_tools")
    traits = family_traits(name, api, None if off else thinking)
    if host.endswith(".deepseek.com") or (api == "openai" and _DEEPSEEK.fullmatch(name)):
        traits = _at_deepseek(traits, name, api, thinks=not off if thinking else None)
    params = traits.params & _BY_API.get(api, traits.params)
    if api not in ("bedrock", "gemini", "vertex"):
        params -= next(
            (each for end, each in _REFUSED_BY_HOST.items() if host.endswith(end)), set()
        )
    traits = replace(traits, params=params)
    if api == "responses":
        return replace(traits, least_output=16, speakers=False)
    if api in ("gemini", "vertex"):
        return replace(traits, lenient=False, speakers=False, prefill=False)
    if api in ("anthropic", "bedrock"):
        schemas = traits.schemas if traits.schemas is Schemas.CLAUDE else Schemas.NONE
        traits = replace(traits, max_temperature=1, lenient=False, speakers=False)
        traits = replace(traits, schemas=schemas, json_mode=False)
    return _at_bedrock(traits, name) if api == "bedrock" else traits


def _at_deepseek(traits: Traits, name: str, api: str, *, thinks: bool | None) -> Traits:
    """Its profile cannot be imported without OpenAI's SDK."""
    chat = name.endswith("-chat")
    return replace(
        traits,
        efforts=() if chat or name.endswith("-reasoner") else ("low", "high", "max"),
        forced_tools=chat if thinks is None else not thinks,
        schemas=traits.schemas if api == "responses" else Schemas.JSON_ONLY,
        reasoning_content=True,
    )


def _at_bedrock(traits: Traits, name: str) -> Traits:
    profile, refused = bedrock_profile_of(name), set[str]()
    if not profile:  # Without its maker's prefix, as beside an inference profile's ARN.
        profile = bedrock_profile_of(f"anthropic.{name}") if "claude" in name else {}
    if not profile.get("bedrock_supports_stop_sequences", True):
        refused.add("stop")
    if profile.get("bedrock_disallows_sampling_settings"):
        refused |= SAMPLING
    if not (top_k := profile.get("bedrock_top_k_variant")):
        refused.add("top_k")
    variant = profile.get("bedrock_thinking_variant") if profile.get("supports_thinking") else None
    if variant in _BEDROCK_EFFORTS:
        path, efforts = _BEDROCK_EFFORTS[variant]
        traits = replace(traits, effort_path=path, efforts=efforts or traits.efforts)
    return replace(
        traits,
        params=traits.params - refused,
        prefill=traits.prefill and top_k is not None,  # Claude and Nova.
        forced_tools=traits.forced_tools and bool(profile.get("bedrock_supports_tool_choice")),
        barred_tools=False,
        # Bedrock holds every model to the subset that Claude has.
        schemas=Schemas.CLAUDE if profile.get("supports_json_schema_output") else Schemas.NONE,
        top_k_path="inferenceConfig.topK" if top_k == "nova" else "top_k",
        preamble_tokens=max(traits.preamble_tokens, 1024),
    )
