"""Request fields that a known API defines, that can change the answer, and that no replay sends.

Left out on purpose are those that only choose among answers, block one, or make it come faster:
``n``, ``safetySettings``, ``prediction``.
"""

from typing import Any

from spangate_collector.dialects.shapes.values import (
    BROKEN,
    Spellings,
    as_list,
    as_object,
    first,
    parsed,
)
from spangate_core.records.calls import JsonObject

_TEXT = ["text"], ["TEXT"]
#: Each with the values, besides empty ones, that ask for nothing.
FIELDS: dict[str, tuple[Any, ...]] = {
    # OpenAI and Azure
    "web_search_options": (),
    "verbosity": ("medium",),
    "modalities": _TEXT,
    "audio": (),
    "suffix": (),
    "best_of": (1,),
    "data_sources": (),
    # Anthropic
    "mcp_servers": (),
    "container": (),
    "context_management": ({"applied_edits": []},),
    # Gemini and Bedrock
    "response_modalities": _TEXT,
    "responseModalities": _TEXT,
    "guardrailConfig": (),
    "promptVariables": (),
    # Cohere, Mistral, xAI, Perplexity, Qwen and OpenRouter
    "documents": (),
    "chat_history": (),
    "connectors": (),
    "safe_prompt": (),
    "search_parameters": ({"mode": "off"},),
    "search_domain_filter": (),
    "search_recency_filter": (),
    "enable_search": (),
    "plugins": (),
    # vLLM, llama.cpp and Ollama
    "guided_choice": (),
    "guided_regex": (),
    "guided_grammar": (),
    "structured_outputs": (),
    "grammar": (),
    "chat_template": (),
    "repetition_penalty": (1,),
    "repeat_penalty": (1,),
    "min_p": (),
    "typical_p": (1,),
    "mirostat": (),
    "min_tokens": (),
    "bad_words": (),
    "stop_token_ids": (),
    "images": (),
}
_KEYS = {name: (name,) for name in (*FIELDS, "text")} | {
    "choice": ("tool_choice", "function_calling_config", "functionCallingConfig")
}
_SPELLINGS = {prefix: Spellings(_KEYS, prefix) for prefix in ("", "gen_ai.request.")}


def unsupported_in(body: JsonObject, prefix: str = "") -> set[str]:
    if not (given := _SPELLINGS[prefix].read(body)):
        return set()
    given.setdefault("verbosity", as_object(given.pop("text", None)).get("verbosity"))
    found = {name for name in given.keys() & FIELDS if _asks(name, given[name])}
    choice = as_object(given.get("choice"))
    allowed = as_list(first(choice, "allowed_function_names", "allowedFunctionNames"))
    if choice.get("type") == "allowed_tools" or len(allowed) > 1:
        found.add("allowed_tools")
    return found


def _asks(name: str, recorded: Any) -> bool:
    value = recorded if (found := parsed(recorded)) is BROKEN else found
    if name == "web_search_options" and value == {}:
        return True  # A search with the default options.
    if name == "container" and isinstance(value, str):
        return value.startswith("container_")  # Many a log names the one that wrote it.
    return bool(value) and value not in FIELDS[name] and value not in ("False", "FALSE")
