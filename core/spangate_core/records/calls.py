"""A recorded model request with its answer, in OpenAI chat shape whatever its source was."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

JsonObject = dict[str, Any]
Message = JsonObject
Scalar = str | int | float | bool

#: Near enough for an estimate. No cap rests on it.
BYTES_A_TOKEN = 4
#: The attribute that names a request's fields which no replay can send, with spaces between.
UNSUPPORTED = "spangate.unsupported_fields"
#: The attribute that is ``1h`` where a call's cache writes last an hour, and its mark on a tier.
CACHE_TTL, HOUR_CACHE = "spangate.cache_ttl", "+1h"
EFFORTS = "none", "minimal", "low", "medium", "high", "xhigh", "max"
#: How the `spangate.arm` of a rollout's candidate ends.
CANDIDATE_ARM = "-candidate"
_REVISIONS = "spangate.revision", "gen_ai.prompt.version", "langfuse.observation.prompt.version"
_STANDARD_TIERS = {"auto", "default", "standard", "standard_only", "on_demand"}


class Reason(StrEnum):
    """Why a call cannot be replayed."""

    NOT_CHAT = "not_chat"
    CALL_FAILED = "call_failed"
    NO_CONTENT = "no_content"
    CONTENT_LOST = "content_lost"
    #: Only for a call that lacks nothing else, and that ``keep_media`` would have made a case.
    MEDIA = "media"
    MEDIA_LOST = "media_lost"
    UNSUPPORTED_CONTENT = "unsupported_content"
    TOOLS_MISSING = "tools_missing"
    TOOL_HISTORY_BROKEN = "tool_history_broken"
    SCHEMA_MISSING = "schema_missing"
    NO_ANSWER = "no_answer"
    ANSWER_CUT_SHORT = "answer_cut_short"
    SOLVED_BY_REDACTION = "solved_by_redaction"
    UNSUPPORTED_FIELD = "unsupported_field"

    @property
    def advice(self) -> str:
        return _ADVICE[self]


_ADVICE = {
    Reason.NOT_CHAT: "Only calls that generate text are replayed.",
    Reason.CALL_FAILED: "The call failed in the application, so it has no answer.",
    Reason.NO_CONTENT: (
        "No messages arrived. Switch on content capture in the application; for the official "
        "instrumentations, set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only."
    ),
    Reason.CONTENT_LOST: (
        "Messages arrived truncated or incomplete. In the application, raise or unset "
        "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_ATTRIBUTE_COUNT_LIMIT."
    ),
    Reason.MEDIA: (
        "Its inline images or PDFs were not kept. Set `keep_media: true` on the task to test such "
        "calls from now on. They are then stored as they are, since they cannot be redacted."
    ),
    Reason.MEDIA_LOST: "The library left an image or a PDF out, or redaction changed its link.",
    Reason.UNSUPPORTED_CONTENT: (
        "The call holds audio, an uploaded file, a provider-side tool or another such part."
    ),
    Reason.TOOLS_MISSING: "Tools were used but not fully recorded. Give the task its `tools`.",
    Reason.TOOL_HISTORY_BROKEN: "A tool call lacks its result, or a result lacks its call.",
    Reason.SCHEMA_MISSING: (
        "JSON was requested, but telemetry does not carry the format. "
        "Give the task its `response_format`."
    ),
    Reason.SOLVED_BY_REDACTION: (
        "Redaction gave the question and its answer the same placeholder, so a model that only "
        "echoes would pass. If such values may be stored and replayed, list their kind under "
        "redaction.allow.kinds, such as [phone], and send new calls."
    ),
    Reason.NO_ANSWER: "The request was recorded, but no answer.",
    Reason.ANSWER_CUT_SHORT: "The recorded answer hit a limit or a filter, or was abandoned.",
    Reason.UNSUPPORTED_FIELD: (
        "The request has a field that can change the answer, and that a replay cannot send."
    ),
}


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts. Input includes both kinds of cached tokens; output includes reasoning."""

    input_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Request:
    """All that a model was asked, without the model."""

    messages: list[Message] = field(default_factory=list)
    tools: list[JsonObject] = field(default_factory=list)
    response_format: JsonObject | None = None
    params: JsonObject = field(default_factory=dict)


# Never changed once assembled, but not frozen: that makes it several times as dear to make.
@dataclass(slots=True, kw_only=True)
class Call:
    trace_id: str
    span_id: str
    started_at: float
    duration: float | None = None
    #: The instrumentation scope that recorded it, or the format of the file that it came in.
    library: str | None = None
    operation: str = "chat"
    provider: str | None = None
    model: str | None = None
    response_model: str | None = None
    response_id: str | None = None
    request: Request = field(default_factory=Request)
    #: Whether a JSON format was requested; ``None`` if the answer is JSON and the cause unknown.
    wants_json: bool | None = False
    #: Whether tools are known to have been offered, even if none was recorded.
    wants_tools: bool = False
    output: Message | None = None
    finish_reason: str | None = None
    usage: Usage = Usage()
    error: str | None = None
    #: Why the call cannot be replayed; ``None`` for a whole one.
    reason: Reason | None = None
    #: The reason and the fields of the request as the dialect gave them, where curation has since
    #: changed them. With these a call can be made whole again, for another task.
    as_recorded: JsonObject = field(default_factory=dict)
    #: The right answer, where the application stated it.
    expected: Message | None = None
    #: Short attributes of the span, its ancestors and its resource; the nearest wins.
    attributes: dict[str, Scalar] = field(default_factory=dict)

    @property
    def revision(self) -> str:
        """The version of the application, or else of its prompt; empty if it names neither."""
        for key in _REVISIONS:
            if key in self.attributes and (named := str(self.attributes[key])):
                return named
        return ""

    @property
    def tier(self) -> str:
        """What picks its rates: the service tier, and cache writes that last an hour."""
        tier = service_tier(self.attributes.get("spangate.service_tier"))
        lasting = self.usage.cache_write_tokens and self.attributes.get(CACHE_TTL) == "1h"
        return tier + HOUR_CACHE if lasting else tier

    @property
    def setting(self) -> str:
        """What tells two ways of using one model apart: its effort, and a candidate's arm."""
        effort = self.request.params.get("reasoning_effort")
        marked = str(self.attributes.get("spangate.arm")).endswith(CANDIDATE_ARM)
        return (effort if effort in EFFORTS else "") + (CANDIDATE_ARM if marked else "")

    @property
    def unsupported_fields(self) -> list[str]:
        """Those of the request that can change the answer, and that a replay cannot send."""
        return str(self.attributes.get(UNSUPPORTED, "")).split()

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        nested: JsonObject = {
            "request": Request(**data["request"]),
            "usage": Usage(**data["usage"]),
            "reason": data["reason"] and Reason(data["reason"]),
        }
        return cls(**data | nested)


def service_tier(named: object) -> str:
    """Return a tier such as ``batch`` or ``flex``; empty for the standard one."""
    tier = str(named or "")[:32].strip().lower()
    return "" if tier in _STANDARD_TIERS else tier.removeprefix("on_demand_")


def token_count(value: object) -> int | None:
    """Read a count that may be spelled as a string or a float. Anything else is unknown."""
    if type(value) is int:
        return value if 0 <= value < 10**9 else None
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return int(number) if 0 <= number < 10**9 and number.is_integer() else None


def text_of(message: Message) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""


_SNAPSHOT = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d{8}|latest)$")


def model_family(model: str | None) -> str:
    """Drop what varies between mentions: ``openai/GPT-4o-2024-08-06`` is ``gpt-4o``."""
    name = (model or "").rpartition("/")[2].lower()
    return _SNAPSHOT.sub("", name) if name[-1:].isdigit() or name.endswith("latest") else name
