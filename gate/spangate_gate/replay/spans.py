"""Spangate's own model calls as OpenTelemetry GenAI spans. They never hold content."""

import contextlib
import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from spangate_core.records.calls import Scalar
from spangate_core.records.money import to_usd
from spangate_core.records.own_calls import OWN_ATTRIBUTE, new_trace_id
from spangate_core.store.spend.ledger import Account
from spangate_gate.providers.api import Fault
from spangate_gate.replay.completion import Completion
from spangate_gate.replay.exporter import shut_down, tracer_provider
from spangate_gate.replay.plan import Plan

_PROVIDER_NAMES = {
    "responses": "openai",
    "azure": "azure.ai.openai",
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "bedrock": "aws.bedrock",
}
#: Follows the kind of a fault in its cause.
_DETAIL = re.compile(": | to http")


@dataclass(slots=True)
class OwnSpan:
    #: Is sent with the call, also where nothing is exported: see ``spangate_core.own``.
    traceparent: str
    outcome: Completion | Fault | None = None


class Spans:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._provider = tracer_provider(environment)
        self._tracer = self._provider and self._provider.get_tracer("spangate")

    async def close(self) -> None:
        if self._provider:
            await shut_down(self._provider)

    @contextlib.contextmanager
    def around(self, account: Account, plan: Plan, model_id: str) -> Iterator[OwnSpan]:
        if not self._tracer:
            yield OwnSpan(f"00-{new_trace_id().hex()}-{secrets.token_hex(8)}-00")
            return
        from opentelemetry.context import Context
        from opentelemetry.trace import SpanKind, StatusCode

        # With no parent, whose trace id would lack our mark.
        span = self._tracer.start_span(
            f"chat {model_id}", Context(), SpanKind.CLIENT, _asked(account, plan, model_id)
        )
        ids = span.get_span_context()
        own = OwnSpan(f"00-{ids.trace_id:032x}-{ids.span_id:016x}-{ids.trace_flags & 1:02x}")
        try:
            yield own
        finally:
            if isinstance(own.outcome, Completion):
                span.set_attributes(_answered(own.outcome))
            else:
                cause = own.outcome.cause if own.outcome else "cancelled"
                span.set_attribute("error.type", _DETAIL.split(cause)[0])
                span.set_status(StatusCode.ERROR, cause)
            span.end()


def _asked(account: Account, plan: Plan, model_id: str) -> dict[str, Scalar]:
    api, url = plan.endpoint.provider.api, urlsplit(plan.prepared.url)
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDER_NAMES.get(api, api),
        "gen_ai.request.model": model_id,
        "gen_ai.request.max_tokens": plan.prepared.output_limit,
        "server.address": url.hostname or "",
        "server.port": url.port or (443 if url.scheme == "https" else 80),
        OWN_ATTRIBUTE: True,
        "spangate.gate": account.gate,
        "spangate.model": account.model,
        "spangate.purpose": account.purpose,
    }


def _answered(completion: Completion) -> dict[str, Any]:
    usage = completion.usage
    known = {
        "gen_ai.response.model": completion.version,
        "gen_ai.response.time_to_first_chunk": completion.first_token,
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_input_tokens,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
        "spangate.failure": completion.failure,
        "spangate.cost_usd": None if completion.cost is None else to_usd(completion.cost),
    }
    return {name: value for name, value in known.items() if value is not None}
