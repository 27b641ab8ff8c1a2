"""How each provider's API is spoken: one file an API, and a line here."""

from spangate_gate.providers import anthropic, azure, bedrock, gemini, openai, openrouter, responses
from spangate_gate.providers.api import Api

APIS: dict[str, Api] = {
    "openai": openai,
    "responses": responses,
    "azure": azure,
    "openrouter": openrouter,
    "anthropic": anthropic,
    "gemini": gemini,
    "vertex": gemini,
    "bedrock": bedrock,
}
