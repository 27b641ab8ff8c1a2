"""Where a model's maker serves it in OpenAI's protocol."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from spangate_gate.explore.plan.sellers import gateway_of


@dataclass(frozen=True, slots=True)
class Maker:
    name: str
    base_url: str
    api_key_env: str


#: It loads, so that the rest of a snippet can be tried, and no request to it can arrive anywhere.
BLANK = Maker("your-provider", "https://YOUR-PROVIDER.invalid/v1", "YOUR_PROVIDER_API_KEY")
# Open weights and a cloud's own ids (gpt-oss, anthropic.claude, claude@date) are served elsewhere.
_BY_MODEL = {
    r"gpt-\d|chatgpt-|o\d\b|text-embedding-(3|ada)": Maker(
        "openai", "https://api.openai.com/v1", "OPENAI_API_KEY"
    ),
    r"claude-[^@]*$": Maker("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    r"gemini-": Maker(
        "google", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"
    ),
}


def maker_of(family: str, environment: Mapping[str, str]) -> Maker:
    """Behind a gateway, neither the key nor the prompts are meant for the maker."""
    maker = next((each for start, each in _BY_MODEL.items() if re.match(start, family)), BLANK)
    return BLANK if gateway_of(maker.name, environment) else maker
