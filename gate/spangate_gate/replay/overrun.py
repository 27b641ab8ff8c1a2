"""Notice a call whose cost had no bound, since another like it could cross the cap."""

import math

import orjson
import yaml

from spangate_core.config import DEFAULT_FILE
from spangate_core.records.calls import text_of
from spangate_core.records.money import format_usd, to_usd
from spangate_gate.providers.api import Reply
from spangate_gate.replay.plan import Plan

# A word is at least a token, in all but a few vocabularies, and in those it is at least half.
_WORDS_A_TOKEN = 2


def cost_of(plan: Plan, reply: Reply) -> int | None:
    """Return what to book. ``None`` stands for the reservation."""
    if reply.cost is not None:
        return reply.cost
    if not plan.worst_case:
        return 0
    if (cost := plan.price.cost(reply.usage)) is not None:
        return cost
    # What is known, even in part, may already be more than the reservation covers.
    read = max(reply.usage.input_tokens or 0, plan.most_input)
    written = max(reply.usage.output_tokens or 0, plan.prepared.output_limit)
    if _ran_over(plan, reply):  # A token is at least a byte.
        written = max(written, len(orjson.dumps(reply.message)), reply.overran_bytes)
    most = plan.price.worst_case(read, written)
    return most if most > plan.worst_case else None


def overrun(plan: Plan, reply: Reply, cost: int | None) -> str | None:
    """Return why the model is halted, if it must be."""
    limit, usage = plan.prepared.output_limit, reply.usage
    asked = f"with {plan.prepared.limit_field}={limit}"
    if plan.worst_case and (usage.output_tokens or 0) > limit:
        seen = f"it billed {usage.output_tokens} output tokens, {asked}"
        cure = _limit_cure(plan)
    elif plan.worst_case and _ran_over(plan, reply):
        seen, cure = f"its answer ran past the limit, {asked}", _limit_cure(plan)
    elif (cost or 0) <= plan.worst_case:
        return None
    elif reply.cost is not None:
        charged, reserved = (format_usd(to_usd(each)) for each in (reply.cost, plan.worst_case))
        seen = f"it charged {charged} where {reserved} was reserved"
        cure = "Correct its price under `models` in the config, which `spangate init` can write"
    else:
        seen = f"it billed {usage.input_tokens} input tokens, more than the request can hold"
        cure = "Use an endpoint that adds nothing to the prompt"
    return (
        f'model "{plan.model}" is halted, since the cap cannot be kept: {seen}. {cure}. '
        f"Then `spangate resume {plan.model}` lifts the halt."
    )


def _limit_cure(plan: Plan) -> str:
    """A plan needs no config, so there may be no provider's entry to change."""
    name, provider = plan.endpoint.name, plan.endpoint.provider
    if provider.api not in ("openai", "azure", "openrouter"):
        return "Use an endpoint that obeys the limit"
    other = "max_completion_tokens" if plan.prepared.limit_field == "max_tokens" else "max_tokens"
    entry = provider.model_dump(include={"api", "base_url", "api_key_env"}, exclude_none=True)
    whole = {"providers": {name: entry | {"max_tokens_field": other}}}
    line = yaml.safe_dump(whole, default_flow_style=True, sort_keys=False, width=math.inf).strip()
    return (
        f'The server may obey the other field: give provider "{name}" `max_tokens_field: {other}` '
        f"in the config. If you have no config, save `{line}` as {DEFAULT_FILE}"
    )


def _ran_over(plan: Plan, reply: Reply) -> bool:
    """For a server that reports no usage."""
    if reply.overran or reply.usage.output_tokens is not None:
        return reply.overran
    return len(text_of(reply.message).split()) > _WORDS_A_TOKEN * plan.prepared.output_limit
