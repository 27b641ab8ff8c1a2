"""Amazon Bedrock's model invocation logs, of Converse and of InvokeModel."""

from typing import Any

from spangate_collector.dialects.shapes import answer_of
from spangate_collector.dialects.shapes.values import as_object
from spangate_collector.files.fields import Fields, decoded
from spangate_collector.files.formats import bodies
from spangate_collector.files.telemetry import Telemetry


def recognises(record: Fields) -> bool:
    return record.has("modelId") and record.has("requestId") and record.has("input", "errorCode")


def convert(record: Fields, out: Telemetry) -> None:
    asked, answered = record.child("input"), record.child("output")
    body = decoded(answered.get("outputBodyJson"))
    body = _streamed(body) if isinstance(body, list) else body
    model = record.required_id("modelId").rpartition("/")[2]  # It may be an ARN.
    embeds = "embed" in model
    request = bodies.request_of(asked.child("inputBodyJson"))
    call = {
        "operation": "embeddings" if embeds else "chat",
        "provider": "aws.bedrock",
        "model": model,
        "request": None if embeds else request,
        # A model's own format that no shape reads leaves the call without an answer.
        "output": body if answer_of(body) else None,
        "usage": bodies.usage_of(Fields(asked.raw | answered.raw), among_others=True),
        "error": record.text("errorCode"),
    }
    labels = record.child("requestMetadata")
    attributes = {f"metadata.{key}": value for key, value in labels.raw.items()} | {
        "spangate.call": call,
        "task_key": labels.text("spangate.task", "task_key", "task"),
        "gen_ai.conversation.id": labels.id("conversation_id", "session_id"),
    }
    # Of arn:aws:sts::1:assumed-role/NAME/session, the name.
    caller = (record.child("identity").text("arn") or "").split("/")[1:2]
    own, start = record.required_id("requestId"), record.time("timestamp")
    took = Fields(as_object(body)).child("metrics").count("latencyMs")
    end = start + took * 10**6 if start and took else 0
    resource = {"service.name": caller[0] if caller else None}
    out.span(own, own, attributes, start=start, end=end, resource=resource)


def _streamed(events: list[Any]) -> dict[str, Any] | None:
    """Join the events of Claude's stream into its message."""
    message: dict[str, Any] = {}
    blocks: list[dict[str, Any]] = []
    for event in events:
        match event:
            case {"message": dict(started)}:
                message = started | {"stop_reason": "incomplete"}
            case {"content_block": dict(block)}:
                blocks.append({k: v for k, v in block.items() if k not in ("text", "input")})
            case {"delta": {"text": str(text)}} if blocks:
                blocks[-1].setdefault("text", []).append(text)
            case {"delta": {"partial_json": str(text)}} if blocks:
                blocks[-1].setdefault("input", []).append(text)
            case {"delta": {"stop_reason": reason}}:
                usage = as_object(message.get("usage")) | as_object(event.get("usage"))
                message |= {"stop_reason": reason, "usage": usage}
    for block in blocks:
        if (key := {"text": "text", "tool_use": "input"}.get(str(block.get("type")))) is not None:
            block[key] = "".join(block.get(key, []))
    return message | {"content": blocks} if message else None
