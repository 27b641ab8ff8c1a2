"""The request and result files of OpenAI's and Anthropic's batch APIs, joined by ``custom_id``."""

from typing import Any

from spangate_collector.dialects.native import REQUEST
from spangate_collector.dialects.shapes.tiers import TIER
from spangate_collector.files.fields import Fields
from spangate_collector.files.formats import bodies, plain
from spangate_collector.files.telemetry import Telemetry, as_json

_REQUESTS, _RESULTS = ("body", "params"), ("response", "result")


def recognises(record: Fields) -> bool:
    return (
        record.has("custom_id") and record.has(*_REQUESTS, *_RESULTS) and not record.has("messages")
    )


def convert(record: Fields, out: Telemetry) -> None:
    custom_id = record.required_id("custom_id")
    if record.has(*_RESULTS):
        _result(record, custom_id, out)
    else:
        request = bodies.request_of(record.child(*_REQUESTS))
        content = as_json(request, sort_keys=True)
        out.half(custom_id, is_request=True).span(content, content, {REQUEST: request})


def _result(record: Fields, custom_id: str, out: Telemetry) -> None:
    result = record.child(*_RESULTS)
    body = result.child("body", "message")
    embeds = body.has("data")
    call: dict[str, Any] = {
        "operation": "embeddings" if embeds else "chat",
        "response_model": body.text("model"),
        "output": None if embeds or body.get("error") else body.raw,
        "usage": bodies.usage_of(body.child("usage")),
        "error": plain.error_of(record) or plain.error_of(body) or _failure(result),
    }
    own = f"{custom_id} {body.id('id') or record.id('id')}"
    attributes = {"spangate.call": call, TIER: "batch"}
    start = body.time("created", "created_at")
    out.half(custom_id, is_request=False).span(own, own, attributes, start=start)


def _failure(result: Fields) -> str | None:
    if (status := result.count("status_code")) not in (None, 200):
        return f"status {status}"
    return None if (kind := result.text("type")) == "succeeded" else kind
