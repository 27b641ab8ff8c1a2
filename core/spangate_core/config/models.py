"""Providers, and the models that are replayed on them."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from spangate_core.config.prompts import SystemPrompt
from spangate_core.config.section import KeyFault, Section
from spangate_core.config.values import Duration, JsonMap, Url, Usd, Variable

#: The output limit under the name of each API. A model may use any, whatever its provider.
LIMIT_FIELDS = "max_tokens", "max_completion_tokens", "max_output_tokens"

_BASE_URLS = {
    "openai": "https://api.openai.com/v1",
    "responses": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "anthropic": "https://api.anthropic.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta",
}
_AZURE_MODELS = re.compile(
    r"https://[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us)(/|$)"
)
_PATHS = "/chat/completions", "/responses", "/messages"

# One table for all APIs, since a gateway takes the parameters of whatever stands behind it.
_REFUSED = {
    "replay sets this itself, to bound the cost": """
        model messages input prompt system instructions tools functions stream stream_options
        n best_of n_predict n_cmpl num_predict max_new_tokens candidate_count use_beam_search
        generation_config generationConfig prediction reasoning.mode provider.max_price
        contents systemInstruction system_instruction inferenceConfig toolConfig max_gen_len""",
    "this can add fees that the price leaves out": """
        web_search_options search_parameters enable_search plugins mcp_servers data_sources
        container audio modalities image_config cache_control cacheControl guardrailConfig
        modelArmorConfig""",
    "this can make further calls, or call another model": """
        models route preset fallbacks context_window_fallback_dict num_retries max_retries
        fallback_credit_token compaction context_management transforms api_base base_url""",
    "this keeps or uses state at the provider": """
        store background background_options previous_response_id conversation thread resumption
        cached_content cachedContent google.cached_content reasoning.experimental""",
}
_WHY_REFUSED = {name: why for why, names in _REFUSED.items() for name in names.split()}
_HARMLESS: dict[str, tuple[JsonValue, ...]] = {
    "tools": (None,),
    "store": (False,),
    "reasoning.mode": ("standard",),
}
#: Parameters that change the rate, with the values that leave it as listed.
_RATED: dict[str, tuple[JsonValue, ...]] = {
    "service_tier": ("default", "standard_only"),
    "serviceTier": (None,),
    "speed": ("standard", None),
    "inference_geo": ("global", None),
    "prompt_cache_options.ttl": ("30m", None),
    "performanceConfig": (None,),
    "billing_policy": (None,),
}
#: Gateways and Bedrock spread what is in these over the model's own request.
_SPREAD = "extra_body", "additionalModelRequestFields"
_ROUTING = "provider.only", "provider.order", "provider.allow_fallbacks"


class Provider(Section):
    api: Literal[
        "openai", "responses", "azure", "openrouter", "anthropic", "gemini", "vertex", "bedrock"
    ] = Field(default="openai", description="What it [speaks](providers.md).")
    base_url: Url = Field(
        default=_BASE_URLS["openai"],
        description="Without credentials, a query, or the `/chat/completions`, `/responses` or "
        "`/messages` that Spangate adds. Default: by `api`.",
    )
    api_key_env: Variable | None = Field(default=None, description="Holds the key.")
    identity: Literal["aws", "azure", "google"] | None = Field(
        default=None,
        description="Sign in with a [cloud identity](providers.md#cloud-identities). Default: that "
        "of Bedrock, Vertex or Azure OpenAI, if there is no `api_key_env`.",
    )
    region: str | None = Field(
        default=None,
        pattern=r"^[a-z0-9-]+$",
        description="The AWS region, or on `vertex` the location, which is `global` by default.",
    )
    project: str | None = Field(
        default=None, pattern=r"^[a-z0-9.:-]+$", description="On `vertex`, the project's id."
    )
    bearer: bool = Field(
        default=False,
        description="Send the key as a bearer token, where the API has a header of its own.",
    )
    api_version: str | None = Field(
        default=None,
        pattern=r"^\d{4}-\d\d-\d\d(-preview)?$",
        description="On `azure`, use the classic path with this version.",
    )
    concurrency: int = Field(
        default=8, ge=1, le=1024, description="Requests in flight from one process."
    )
    requests_per_minute: float | None = Field(
        default=None, gt=0, description="A [rate limit](providers.md) for one process."
    )
    tokens_per_minute: float | None = Field(default=None, gt=0, description="The same, in tokens.")
    timeout: Duration = Field(
        default=120, gt=0, description="For one request, to the end of its reply."
    )
    stream: bool = Field(default=True, description="Ask for [streamed](providers.md) replies.")
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = Field(
        default=None,
        description="The field that carries the output limit. Only for Chat Completions. "
        "Default: `max_completion_tokens` at OpenAI and Azure, else `max_tokens`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _defaults_by_api(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = {key: value for key, value in data.items() if key != "base_url" or value is not None}
        api = str(data.get("api"))
        if api == "vertex":
            data = {"region": "global"} | data
        if "base_url" not in data:
            data["base_url"] = _default_address(api, data.get("region"))
        if not data.get("api_key_env"):
            # A proxy in front of Azure may add the key itself.
            cloud = "azure" if _AZURE_MODELS.match(str(data["base_url"])) else None
            data = {"identity": {"bedrock": "aws", "vertex": "google"}.get(api, cloud)} | data
        return data

    @field_validator("base_url")
    @classmethod
    def _stops_before_the_path(cls, url: str) -> str:
        for path in _PATHS:
            if urlsplit(url).path.endswith(path):
                raise ValueError(f"Spangate adds {path} itself. Remove it.")
        return url

    @model_validator(mode="after")
    def _keys_fit_the_api(self) -> Self:
        if self.api_version and self.api != "azure":
            raise KeyFault(("api_version",), "only azure has this. Add api: azure, or remove it.")
        if self.max_tokens_field and self.api not in ("openai", "azure", "openrouter"):
            raise KeyFault(("max_tokens_field",), f"{self.api} has only one such field. Remove it.")
        if self.identity and self.api_key_env:
            raise KeyFault(("identity",), "api_key_env signs in too. Remove one of the two.")
        if self.identity == "aws" and not self.region:
            raise KeyFault(("region",), "AWS signs for a region. Add one, such as us-east-1.")
        if self.region and self.api not in ("bedrock", "vertex") and self.identity != "aws":
            raise KeyFault(("region",), "only bedrock and vertex have this. Remove it.")
        if self.project and self.api != "vertex":
            raise KeyFault(("project",), "only vertex has this. Add api: vertex, or remove it.")
        if self.api == "vertex" and not (self.project or self.api_key_env):
            raise KeyFault(("project",), "vertex needs the id of your Google Cloud project.")
        return self


class StatedPrice(Section):
    """USD per million tokens."""

    input: Usd = Field(description="For a million input tokens.")
    output: Usd = Field(description="For a million output tokens.")
    cached_input: Usd | None = Field(
        default=None,
        description="For a million read from the provider's cache. Default: as `input`.",
    )
    cache_write: Usd | None = Field(
        default=None, description="For a million written to it. Default: as `input`."
    )
    request: Usd = Field(default=Decimal(0), description="For each call, on top of its tokens.")


class Model(Section):
    provider: str = Field(description="A name under `providers`.")
    model: str = Field(
        min_length=1, description="The model's id. It decides the listed price and what is adapted."
    )
    deployment: str | None = Field(
        default=None,
        min_length=1,
        description="The name to send: an Azure deployment, or a gateway's alias. Default: as "
        "`model`.",
    )
    host: str | None = Field(
        default=None,
        min_length=1,
        description="On `openrouter`, the one host to use. Default: any.",
    )
    price: StatedPrice | None = Field(
        default=None, description="What it costs. Default: the [listed price](money.md#prices)."
    )
    params: JsonMap = Field(
        default={},
        description="Request parameters, which replace the recorded ones. `null` removes one. "
        "[Some are refused](providers.md#parameters-that-are-refused).",
    )
    system_prompt: SystemPrompt | None = Field(
        default=None,
        description="A [change to the recorded prompt](experiments.md#changing-the-prompt). "
        "Text alone is short for `text`.",
    )

    @property
    def sent_as(self) -> str:
        return self.deployment or self.model

    def require_fit(self, name: str, provider: Provider) -> None:
        """Check what this section cannot know alone. Paths are from the top of the config."""
        if self.host and provider.api != "openrouter":
            raise KeyFault(
                ("models", name, "host"),
                f'only openrouter has hosts, and "{self.provider}" is {provider.api}. Remove it.',
            )

    @field_validator("model", "deployment")
    @classmethod
    def _names_only_a_model(cls, name: str) -> str:
        for suffix in (":online", "@preset/"):
            if suffix in name.lower():
                raise ValueError(f"{suffix} can add fees that the price leaves out. Remove it.")
        return name

    @field_validator("params")
    @classmethod
    def _keeps_the_cost_bounded(cls, params: JsonMap) -> JsonMap:
        for path, name, value in _settings(params):
            if name in _WHY_REFUSED and value not in _HARMLESS.get(name, ()):
                raise KeyFault(path, f"{_WHY_REFUSED[name]}. Remove it.")
            if name in LIMIT_FIELDS and len(path) > 1:
                raise KeyFault(path, "give the output limit directly under params.")
        limits = [key for key in LIMIT_FIELDS if key in params]
        for key in limits:
            limit = params[key]
            if type(limit) is not int or not 1 <= limit < 10**9 or len(limits) > 1:
                raise KeyFault((key,), "give one output limit, as a whole number from 1.")
        return params

    @model_validator(mode="after")
    def _params_agree(self) -> Self:
        for path, name, value in _settings(self.params):
            if name in _RATED and value not in _RATED[name] and self.price is None:
                raise KeyFault(
                    ("params", *path),
                    "this can change what a token costs. "
                    "Add price: {input: ..., output: ...} in USD per million tokens.",
                )
            if name in _ROUTING and self.host:
                raise KeyFault(("params", *path), "host sets this. Remove one of the two.")
        return self


def _default_address(api: str, region: object) -> str:
    if api == "azure":
        raise KeyFault(("base_url",), "azure needs this: https://RESOURCE.openai.azure.com.")
    if api == "bedrock":
        if not region:
            raise KeyFault(("region",), "bedrock needs this, such as us-east-1.")
        return f"https://bedrock-runtime.{region}.amazonaws.com"
    if api == "vertex":
        if region in ("us", "eu"):
            return f"https://aiplatform.{region}.rep.googleapis.com/v1"
        return f"https://{'' if region == 'global' else f'{region}-'}aiplatform.googleapis.com/v1"
    return _BASE_URLS.get(api, _BASE_URLS["openai"])


def _settings(params: JsonMap, *above: str) -> Iterator[tuple[tuple[str, ...], str, JsonValue]]:
    """Yield each setting's path, its dotted name as the server would read it, and its value."""
    for key, value in params.items():
        path = *above, key
        yield path, ".".join(part for part in path if part not in _SPREAD), value
        if isinstance(value, dict):
            yield from _settings(value, *path)
