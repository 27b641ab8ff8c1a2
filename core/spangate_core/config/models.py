"""Providers, and the models that are replayed on them."""

# pydantic copies mutable defaults.
# ruff: noqa: RUF012

from typing import Literal

from pydantic import Field, field_validator

from spangate_core.config.prompts import SystemPrompt
from spangate_core.config.section import KeyFault, Section
from spangate_core.config.values import Duration, JsonMap, Url, Usd, Variable


class Provider(Section):
    api: Literal["openai"] = "openai"
    base_url: Url = "https://api.openai.com/v1"
    api_key_env: Variable | None = None
    concurrency: int = Field(default=8, ge=1, le=1024)
    timeout: Duration = Field(default=120, gt=0)
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None


class StatedPrice(Section):
    """USD per million tokens."""

    input: Usd
    output: Usd
    cached_input: Usd | None = None
    cache_write: Usd | None = None


class Model(Section):
    provider: str
    model: str = Field(min_length=1)
    price: StatedPrice | None = None
    params: JsonMap = {}
    system_prompt: SystemPrompt | None = None

    @field_validator("params")
    @classmethod
    def _keeps_the_cost_bounded(cls, params: JsonMap) -> JsonMap:
        for key in ("model", "messages", "stream", "n", "best_of", "n_predict"):
            if key in params:
                raise KeyFault((key,), "replay sets this itself, to bound the cost. Remove it.")
        limits = [key for key in ("max_tokens", "max_completion_tokens") if key in params]
        for key in limits:
            limit = params[key]
            if type(limit) is not int or limit < 1 or len(limits) > 1:
                raise KeyFault((key,), "give one output limit, as a whole number from 1.")
        return params
