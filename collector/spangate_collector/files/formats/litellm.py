"""LiteLLM's standard logging payloads, and the rows of its proxy's spend logs."""

from spangate_collector.dialects.shapes.cache_ttl import HOUR_WRITES, hour_writes
from spangate_collector.files.fields import Fields, decoded
from spangate_collector.files.formats import bodies
from spangate_collector.files.telemetry import Telemetry

_CHAT = "completion", "responses", "messages", "generate_content"


def recognises(record: Fields) -> bool:
    return record.has("call_type") and record.has("startTime")


def convert(record: Fields, out: Telemetry) -> None:
    kind = record.text("call_type") or "completion"
    embeds = "embedding" in kind
    # No provider saw a request that LiteLLM answered from its own cache.
    if record.flag("cache_hit") or not (embeds or any(word in kind for word in _CHAT)):
        return
    metadata, sent = record.child("metadata"), record.child("proxy_server_request")
    request = bodies.request_of(Fields(sent.object("body") or sent.raw))
    request = request or bodies.request_of(record.child("model_parameters"))
    # These are what the provider got, after any hook of the proxy had changed them.
    if messages := decoded(record.content("messages")):
        request["messages"] = messages
    counts = metadata.child("usage_object")
    call = {
        "operation": "embeddings" if embeds else "chat",
        "provider": record.text("custom_llm_provider"),
        "model": record.text("model"),  # The request's may be an alias of the proxy.
        "request": None if embeds else request,
        "output": None if embeds else decoded(record.content("response")),
        "usage": bodies.usage_of(counts if counts.raw else record, among_others=True),
        "error": _error(record, metadata),
    }
    tags = (str(tag) for tag in record.array("request_tags"))
    task = next((tag.removeprefix("task:") for tag in tags if tag.startswith("task:")), None)
    own = record.required_id("request_id", "id")
    out.span(
        # A session is made up for each request that names none, so it is no conversation's id.
        record.id("session_id", "trace_id") or own,
        own,
        {"spangate.call": call, "task_key": task, "user.id": record.text("end_user")}
        | {HOUR_WRITES: hour_writes(counts.raw) or None},
        start=record.time("startTime"),
        end=record.time("endTime"),
        resource={
            "service.name": metadata.text("user_api_key_alias") or record.text("model_group")
        },
    )


def _error(record: Fields, metadata: Fields) -> str | None:
    failed = "failure" in (record.text("status"), metadata.text("status"))
    about = Fields(record.object("error_information") or metadata.object("error_information"))
    said = about.text("error_class") or bodies.failure(record.text("error_str"))
    return said or ("error" if failed else None)
