"""Notice a call whose cost had no bound, since another like it could cross the cap."""

import orjson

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
    other_field = "Set the provider's max_tokens_field to the one it obeys"
    if plan.worst_case and (usage.output_tokens or 0) > limit:
        seen, cure = f"it billed {usage.output_tokens} output tokens, {asked}", other_field
    elif plan.worst_case and _ran_over(plan, reply):
        seen, cure = f"its answer ran past the limit, {asked}", other_field
    elif (cost or 0) <= plan.worst_case:
        return None
    elif reply.cost is not None:
        charged, reserved = (format_usd(to_usd(each)) for each in (reply.cost, plan.worst_case))
        seen, cure = f"it charged {charged} where {reserved} was reserved", "Correct its price"
    else:
        seen = f"it billed {usage.input_tokens} input tokens, more than the request can hold"
        cure = "Use an endpoint that adds nothing to the prompt"
    return (
        f'model "{plan.model}" is halted, since the cap cannot be kept: {seen}. {cure}; '
        f"once it is mended, `spangate resume {plan.model}` lifts the halt."
    )


def _ran_over(plan: Plan, reply: Reply) -> bool:
    """For a server that reports no usage."""
    if reply.overran or reply.usage.output_tokens is not None:
        return reply.overran
    return len(text_of(reply.message).split()) > _WORDS_A_TOKEN * plan.prepared.output_limit
