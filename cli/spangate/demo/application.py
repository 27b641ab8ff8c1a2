"""The made-up support application. It knows Spangate only as an OTLP endpoint."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

import httpx
import orjson
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, Tracer

from spangate.demo.tickets import QUEUES, REPLIES, Ticket
from spangate_core.records.calls import Message

_MODEL, _MAX_TOKENS = "stand-in-large", 64
ROUTE = (
    "Route support tickets for a shop that sells camping gear. "
    f"The queues are {', '.join(QUEUES)}. Pick the one whose team can solve the ticket, "
    'and answer with JSON alone, such as {"queue": "billing"}.'
)
REPLY = "Draft replies to customers. Be warm and brief, and always offer a next step."
URGENCY = "Flag urgent messages for the night shift. Say yes or no, and nothing else."
#: Its three kinds of call, each made for one ticket in so many.
_USES = {ROUTE: 1, REPLY: 3, URGENCY: 30}


def calls_for(tickets: int) -> int:
    return sum(len(range(0, tickets, every)) for every in _USES.values())


class Application:
    def __init__(self, tracer: Tracer, client: httpx.AsyncClient) -> None:
        self._tracer = tracer
        self._client = client

    async def handle(self, number: int, ticket: Ticket) -> None:
        """Nothing that it records says which kind a call is, or what the right answer was."""
        with self._tracer.start_as_current_span("handle ticket", kind=SpanKind.SERVER):
            for instructions, every in _USES.items():
                if number % every == 0:
                    await self._chat(_MODEL, instructions, ticket)

    async def reply_in_a_trial(self, ticket: Ticket, model: str) -> None:
        with self._tracer.start_as_current_span("answer ticket", kind=SpanKind.SERVER) as span:
            span.set_attribute("spangate.task", "trial")
            helped = REPLIES[ticket.queue] in await self._chat(model, REPLY, ticket)
            span.set_attribute("spangate.outcome", "success" if helped else "failure")

    async def _chat(self, model: str, instructions: str, ticket: Ticket) -> str:
        """Call the model, and record it as OpenTelemetry's GenAI conventions describe."""
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": ticket.text},
        ]
        with self._tracer.start_as_current_span(f"chat {model}", kind=SpanKind.CLIENT) as span:
            body = {"model": model, "messages": messages, "max_tokens": _MAX_TOKENS}
            response = await self._client.post("/chat/completions", json=body)
            reply = response.raise_for_status().json()
            span.set_attributes(
                {
                    "gen_ai.operation.name": "chat",
                    "gen_ai.provider.name": "stand-in",
                    "gen_ai.request.model": model,
                    "gen_ai.request.max_tokens": _MAX_TOKENS,
                    "gen_ai.input.messages": _as_parts(messages),
                    "gen_ai.output.messages": _as_parts([reply["choices"][0]["message"]]),
                    "gen_ai.response.id": reply["id"],
                    "gen_ai.response.finish_reasons": [reply["choices"][0]["finish_reason"]],
                    "gen_ai.usage.input_tokens": reply["usage"]["prompt_tokens"],
                    "gen_ai.usage.output_tokens": reply["usage"]["completion_tokens"],
                }
            )
        return str(reply["choices"][0]["message"]["content"])


@contextlib.asynccontextmanager
async def application(otlp_grpc: str, base_url: str) -> AsyncIterator[Application]:
    no_proxy: Any = (("grpc.enable_http_proxy", 0),)
    exporter = OTLPSpanExporter(otlp_grpc, insecure=True, channel_options=no_proxy)
    provider = TracerProvider(resource=Resource({"service.name": "support"}))
    provider.add_span_processor(
        BatchSpanProcessor(exporter, max_queue_size=2**14, schedule_delay_millis=200)
    )
    try:
        async with httpx.AsyncClient(base_url=base_url, trust_env=False, timeout=60) as client:
            yield Application(provider.get_tracer(__name__), client)
    finally:
        await asyncio.to_thread(provider.shutdown)


def _as_parts(messages: list[Message]) -> str:
    parts = [
        {"role": message["role"], "parts": [{"type": "text", "content": message["content"]}]}
        for message in messages
    ]
    return orjson.dumps(parts).decode()
