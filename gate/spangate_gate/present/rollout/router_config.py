"""The canary and the rollback as a ``model_list`` for LiteLLM's router or proxy."""

import yaml

from spangate_core.records.calls import JsonObject, model_family
from spangate_gate.present.rollout.tested import CANARY_PERCENT, Deployment, Tested, for_sdk

#: LiteLLM's prefix for each API, and for each provider as telemetry names it.
_PREFIXES = {
    "openai": "openai/",
    "responses": "openai/responses/",
    "azure": "azure/",
    "azure.ai.openai": "azure/",
    "openrouter": "openrouter/",
    "anthropic": "anthropic/",
    "gemini": "gemini/",
    "gcp.gemini": "gemini/",
    "vertex": "vertex_ai/",
    "gcp.vertex_ai": "vertex_ai/",
    "bedrock": "bedrock/converse/",
    "aws.bedrock": "bedrock/converse/",
}


def why_code_is_needed(tested: Tested) -> str | None:
    """Say what a router's weights cannot do, if anything."""
    if tested.system_prompt:
        return "A router cannot change the prompt"
    if tested.where:
        return "A router cannot tell which calls were tested"
    if tested.overridden:
        return f"The {', '.join(tested.overridden)} that you send would override a router's"
    if model_family(tested.current.model) == model_family(tested.candidate.model):
        return "Both arms have the same model"
    return None


def canary(tested: Tested, group: str) -> str:
    current, candidate = _params(tested.current), _params(tested.candidate)
    if why_code_is_needed(tested):
        arms = tested.arms
        return _as_config((arms["current"], current), (arms["candidate"], candidate))
    candidate |= for_sdk(tested)
    if tested.without:
        candidate["additional_drop_params"] = tested.without
    return _as_config(
        (group, current | {"weight": 100 - CANARY_PERCENT}),
        (group, candidate | {"weight": CANARY_PERCENT}),
    )


def rollback(tested: Tested, group: str) -> str | None:
    """Where code picks the arm, the rollback is there too."""
    return None if why_code_is_needed(tested) else _as_config((group, _params(tested.current)))


def _params(deployment: Deployment) -> JsonObject:
    api, address, key = deployment.api, deployment.base_url, deployment.api_key_env
    params: JsonObject = {"model": f"{_PREFIXES.get(api, '')}{deployment.model}"}
    if address is None:
        # LiteLLM would read a bare name that starts with os.environ/ from the environment.
        return {"model": params["model"].replace("os.environ/", "")}
    if api == "vertex":
        params |= {"vertex_project": deployment.project, "vertex_location": deployment.region}
    elif api == "bedrock":
        params |= {"aws_region_name": deployment.region, "aws_bedrock_runtime_endpoint": address}
    elif api == "azure":
        root = address.removesuffix("/v1").removesuffix("/openai")
        params |= {"api_base": root, "api_version": deployment.api_version or "v1"}
    else:
        params["api_base"] = address.removesuffix("/v1") if api == "anthropic" else address
    if not deployment.identity:
        # Without one, LiteLLM would send OPENAI_API_KEY to a server that was never given it.
        params["api_key"] = f"os.environ/{key}" if key else "none"
    return {name: value for name, value in params.items() if value is not None}


def _as_config(*deployments: tuple[str, JsonObject]) -> str:
    listed = [{"model_name": name, "litellm_params": params} for name, params in deployments]
    # In ASCII, so that nothing in it is lost on the way through a terminal.
    return yaml.safe_dump({"model_list": listed}, sort_keys=False, width=1000)
