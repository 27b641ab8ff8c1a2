"""What a target accepts, told from its API, its host and its model's name.

A version that is newer than any named here is taken to be like the newest.
"""

import functools
import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from urllib.parse import urlsplit

from spangate_core.config import Model, Provider
from spangate_core.records.calls import JsonObject
from spangate_gate.providers.values import as_object

SAMPLING = frozenset({"temperature", "top_p", "top_k"})
_PENALTIES = frozenset({"frequency_penalty", "presence_penalty"})
_TOOL_USE = frozenset({"tool_choice", "parallel_tool_calls"})
# Not logit_bias: its token ids mean something else to another tokenizer.
_USUAL = SAMPLING | _PENALTIES | _TOOL_USE | {"seed", "stop"}
_BY_API = {
    "responses": _TOOL_USE | {"temperature", "top_p"},
    "anthropic": _TOOL_USE | SAMPLING | {"stop"},
    # Few hosts declare it, and one that does not is passed over.
    "openrouter": (_USUAL | {"logit_bias"}) - {"parallel_tool_calls"},
}
_REFUSED_BY_HOST = {
    ".openai.com": {"top_k"},
    ".azure.com": {"top_k"},
    ".amazonaws.com": {"top_k"},
    ".groq.com": {"top_k"},
    ".cerebras.ai": {"top_k"},
    ".mistral.ai": {"top_k", "seed"},
    ".googleapis.com": {"top_k", "seed", "parallel_tool_calls", *_PENALTIES},
}
_THREE_EFFORTS = "low", "medium", "high"

_GPT = re.compile(r"(?:^|[/.:])(?:chat)?gpt-(\d)(?:\.(\d+))?")
_O_SERIES = re.compile(r"(?:^|[/:])o\d(?:-|$)")
_CLAUDE = re.compile(r"claude(?:-[a-z]+)?-(\d+)(?:[-.](\d\d?)(?!\d))?")
_GEMINI = re.compile(r"gemini-(\d+)(?:\.(\d+))?")
_MISTRAL = re.compile(r"(mi[sx]|minis|magis|devs|codes)tral")
_NEWEST = 99, 0


class Schemas(Enum):
    """Which JSON schemas a target can hold its output to."""

    ANY = auto()
    OPENAI = auto()
    CLAUDE = auto()
    NONE = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Traits:
    """The defaults are for an open model, whose chat template may be strict."""

    params: frozenset[str] = _USUAL
    max_temperature: float = 2
    max_stops: int | None = None
    blank_stops: bool = True
    temperature_with_top_p: bool = True
    efforts: tuple[str, ...] = ()
    #: The efforts at which it takes sampling parameters, if not all. ``None`` is its default.
    samples_at: tuple[str | None, ...] | None = None
    #: Whether it takes tools and a reasoning effort together, and the effort it then needs if not.
    reasons_with_tools: bool = True
    effort_with_tools: str | None = None
    least_output: int = 1
    #: Whether it takes messages in any order and with any content, and their speakers' names.
    lenient: bool = False
    speakers: bool = False
    #: Whether the last message may be the assistant's, and whether it may then end in a space.
    prefill: bool = True
    trims_prefill: bool = False
    forced_tools: bool = True
    call_id: re.Pattern[str] = re.compile(r"[A-Za-z0-9_-]{1,40}")
    schemas: Schemas = Schemas.ANY
    json_mode: bool = True
    #: What must stand in for the reasoning that led to an earlier tool call.
    thought_signature: bool = False
    reasoning_content: bool = False
    #: Input tokens that it adds to explain tools or a response format.
    preamble_tokens: int = 0


def traits_of(model: Model, provider: Provider) -> Traits:
    return _traits(provider.api, provider.base_url, model.model.lower(), _thinking(model.params))


@functools.lru_cache(maxsize=256)
def host_of(base_url: str) -> str:
    return urlsplit(base_url).hostname or ""


def _thinking(params: JsonObject) -> str | None:
    """Return the mode of thinking that a model's own params switch on for Claude."""
    mode = as_object(params.get("thinking")).get("type")
    if mode is None and (params.get("reasoning") or params.get("reasoning_effort")):
        return "by effort"
    return None if mode in (None, "disabled") else str(mode)


@functools.lru_cache(maxsize=256)
def _traits(api: str, base_url: str, name: str, thinking: str | None) -> Traits:
    host = host_of(base_url)
    if _GPT.search(name) or _O_SERIES.search(name):
        traits = _openai(name, api)
    elif "claude" in name:
        traits = _claude(_version(_CLAUDE, name), api, thinking)
    elif "gemini" in name:
        version = _version(_GEMINI, name)
        traits = Traits(
            max_stops=5,
            efforts=_THREE_EFFORTS if version >= (2, 5) else (),
            prefill=False,
            # OpenRouter speaks to Gemini in its own API, and sees to this.
            thought_signature=version >= (3, 0) and api != "openrouter",
        )
    elif _MISTRAL.search(name):
        traits = Traits(max_temperature=1.5, prefill=False, call_id=re.compile(r"[A-Za-z0-9]{9}"))
    else:
        traits = Traits(
            efforts=_THREE_EFFORTS if "gpt-oss" in name else (),
            reasoning_content=host.endswith(".deepseek.com"),
        )

    refused = next((names for end, names in _REFUSED_BY_HOST.items() if host.endswith(end)), ())
    params = traits.params.difference(refused) & _BY_API.get(api, traits.params)
    traits = replace(traits, params=params)
    if api == "responses":
        return replace(traits, least_output=16, speakers=False)
    if api == "anthropic":
        schemas = traits.schemas if traits.schemas is Schemas.CLAUDE else Schemas.NONE
        return replace(
            traits,
            max_temperature=1,
            lenient=False,
            speakers=False,
            schemas=schemas,
            json_mode=False,
        )
    return traits


def _openai(name: str, api: str) -> Traits:
    params = _USUAL - {"top_k"} | {"logit_bias"}
    traits = Traits(params, max_stops=4, lenient=True, speakers=True, schemas=Schemas.OPENAI)
    version = _version(_GPT, name) if _GPT.search(name) else None
    if (version and version < (5, 0)) or "gpt-5-chat" in name:
        return traits
    params = _TOOL_USE | {"temperature", "top_p", "seed"}
    traits = replace(traits, params=params, efforts=_THREE_EFFORTS, samples_at=())
    if version is None:
        return replace(traits, params=params - {"parallel_tool_calls"})
    if "-chat" in name or "-pro" in name:
        return replace(traits, efforts=())
    if "-codex" in name:
        return traits
    if version == (5, 0):
        return replace(traits, efforts=("minimal", *_THREE_EFFORTS))
    least = () if "-astra" in name else ("none",)
    chat = api in ("openai", "azure")
    return replace(
        traits,
        efforts=(*least, *_THREE_EFFORTS, *(("xhigh",) if version >= (5, 2) else ())),
        samples_at=(None, "none") if version < (5, 5) else (),
        reasons_with_tools=not chat or version < (5, 4),
        effort_with_tools="none" if chat and version >= (5, 6) else None,
    )


def _claude(version: tuple[int, int], api: str, thinking: str | None) -> Traits:
    native = api == "anthropic"
    if native and thinking == "by effort":
        thinking = None  # Only gateways turn an effort into thinking.
    params = _TOOL_USE | {"stop"}
    efforts = (*_THREE_EFFORTS, *(("xhigh",) if version >= (4, 7) else ()), "max")
    return Traits(
        params=params | SAMPLING if version < (4, 7) and not thinking else params,
        max_temperature=1,
        blank_stops=False,
        temperature_with_top_p=version < (4, 1),
        efforts=efforts if native and version >= (4, 6) else (),
        prefill=version < (4, 6) and not thinking,
        trims_prefill=True,
        forced_tools=version < (5, 1) and thinking in (None, "adaptive"),
        schemas=Schemas.CLAUDE if version >= (4, 5) else Schemas.NONE,
        json_mode=False,
        # The longest that Anthropic lists for tools is 804 tokens. It lists none for formats.
        preamble_tokens=1024,
    )


def _version(pattern: re.Pattern[str], name: str) -> tuple[int, int]:
    found = pattern.search(name)
    return (int(found[1]), int(found[2] or 0)) if found else _NEWEST
