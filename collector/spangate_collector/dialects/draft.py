"""A call as a dialect puts it together, from pieces in any shape."""

from dataclasses import dataclass, field
from typing import Any

from spangate_collector.dialects.observation import (
    INEXACT_REASONING,
    Observation,
    labels_of,
)
from spangate_collector.dialects.shapes import answer_of, responses, tiers
from spangate_collector.dialects.shapes.cache_ttl import hour_writes
from spangate_collector.dialects.shapes.params import PARAM_NAMES, read_params, without_defaults
from spangate_collector.dialects.shapes.pieces import Gap
from spangate_collector.dialects.shapes.tools import FORMAT_NAMES, format_of, tools_of
from spangate_collector.dialects.shapes.transcript import (
    Transcript,
    content_of,
    is_masked,
    texts_of,
)
from spangate_collector.dialects.shapes.unsupported import FIELDS, unsupported_in
from spangate_collector.dialects.shapes.usage import inclusive, usage_of
from spangate_collector.dialects.shapes.values import as_name, as_object, first, parsed
from spangate_core.records.answers import final_answer
from spangate_core.records.calls import (
    CACHE_TTL,
    UNSUPPORTED,
    Call,
    JsonObject,
    Message,
    Reason,
    Request,
    Scalar,
    Usage,
    text_of,
)
from spangate_core.records.media import media_in

INPUT_KEYS = "messages", "input", "contents", "prompts", "prompt"
SYSTEM_KEYS = (
    *("system", "instructions", "system_instruction", "systemInstruction"),
    *("system_prompt", "preamble"),
)
#: One that can stand in another comes after it.
_NESTED_SETTINGS = (
    *("config", "generationConfig", "generation_config", "extra_body", "options"),
    *("inferenceConfig", "additionalModelRequestFields", "toolConfig", "tool_config", "google"),
)
# With any of these, part of the prompt is kept by the provider.
_KEPT_ELSEWHERE = "previous_response_id", "conversation", "cached_content", "cachedContent"
#: All that ``settings`` reads, but for the model and the tier.
SETTING_NAMES = (
    *(*SYSTEM_KEYS, *_NESTED_SETTINGS, *_KEPT_ELSEWHERE, "tools", "functions"),
    *(*PARAM_NAMES, *FORMAT_NAMES, *FIELDS),
)
_STREAM_MARKS = (
    "gen_ai.request.stream",
    "gen_ai.request.is_stream",
    "gen_ai.is_streaming",
    "llm.is_streaming",
    "gen_ai.response.time_to_first_chunk",
    "langfuse.observation.completion_start_time",
)
_SYSTEM_ROLES = "system", "developer"


@dataclass(slots=True)
class CallDraft:
    operation: str = "chat"
    provider: str | None = None
    model: str | None = None
    response_model: str | None = None
    response_id: str | None = None
    messages: list[Message] = field(default_factory=list)
    tools: list[JsonObject] = field(default_factory=list)
    response_format: JsonObject | None = None
    params: JsonObject = field(default_factory=dict)
    wants_json: bool | None = False
    wants_tools: bool = False
    output: Message | None = None
    finish_reason: str | None = None
    usage: Usage = field(default_factory=Usage)
    error: str | None = None
    #: How long the call took, if it was recorded only as it ended.
    lasted: float = 0
    #: Whether the input was recorded, and not only the system prompt.
    asked: bool = False
    lost: bool = False
    #: Whether it has a part that no replay can carry, such as audio.
    media: bool = False
    #: Whether an image or a document is known to be missing from the messages.
    media_lost: bool = False
    #: Whether the content is known to be whole although the sender dropped attributes.
    survived: bool = False
    reason: Reason | None = None
    #: Request fields that can change the answer and cannot be replayed.
    unsupported: set[str] = field(default_factory=set)
    #: A reasoning setting that ``reasoning_effort`` does not say exactly.
    inexact_reasoning: str | None = None
    tier_asked: str | None = None
    tier_served: str | None = None
    #: The usage as its response states it.
    stated_usage: Any = None

    def ask(self, recorded: Any) -> None:
        """Take the input: a list of messages or items, or a user's bare text."""
        match recorded:
            case None:
                return
            case str() | [str()]:
                recorded = [{"role": "user", "content": recorded}]
            case [list(only)]:  # LangChain records a batch of one.
                recorded = only
            case dict():
                recorded = [recorded]
        self.messages = self._read(recorded)
        self.asked = True
        self.lost |= not self.messages

    def instruct(self, content: Any) -> None:
        """Put a system prompt first. Some libraries record it among the messages too."""
        if not content:
            return
        if isinstance(content, dict) and "parts" in content:
            content = content["parts"]
        system = self._read([{"role": "system", "content": content}])
        present = [message for message in self.messages if message["role"] in _SYSTEM_ROLES]
        if not present or _squeezed(system) not in (_squeezed(present), _squeezed(present[:1])):
            self.messages = system + self.messages

    def offer(self, recorded: Any) -> None:
        """Take tool definitions, unless some are known already."""
        if self.tools or (recorded := parsed(recorded)) is None:
            return
        entries = recorded if isinstance(recorded, list) else [None]
        tools = [tool for entry in entries for tool in tools_of(entry)]
        self.tools = [tool for tool in tools if isinstance(tool, dict)]
        self.lost |= Gap.LOST in tools
        self.media |= Gap.MEDIA in tools

    def answer(self, recorded: Any) -> None:
        """Take the messages or items that together are the answer."""
        texts, calls = [], []
        for message in self._read(recorded):
            if message["role"] == "assistant":
                texts += texts_of(message)
                calls += message.get("tool_calls", [])
        if texts or calls:
            self.output = {"role": "assistant", "content": content_of(texts)}
            self.output = final_answer(self.output) | ({"tool_calls": calls} if calls else {})

    def request(self, body: JsonObject) -> None:
        """Take a provider's request body."""
        self.ask(first(body, *INPUT_KEYS))
        self.settings(body)
        for tool in self.tools:  # In the request itself, no schema means no arguments.
            tool["function"].setdefault("parameters", {"type": "object", "properties": {}})

    def settings(self, body: JsonObject) -> None:
        """Take all of a request body but its input. What is known already stays."""
        for key in _NESTED_SETTINGS:
            if key in body:
                body = as_object(body[key]) | body
        self.model = self.model or as_name(body.get("model"))
        self.instruct(first(body, *SYSTEM_KEYS))
        self.offer(first(body, "tools", "functions"))
        self.tune(body)
        self.unsupported |= unsupported_in(body)
        self.tier_asked = self.tier_asked or tiers.tier_in(body)
        wanted, stated = format_of(body)
        self.wants_json = self.wants_json or wanted
        self.response_format = self.response_format or stated
        stored_prompt = "id" in as_object(body.get("prompt"))
        self.lost |= stored_prompt or any(body.get(key) for key in _KEPT_ELSEWHERE)

    def tune(self, holder: JsonObject, prefix: str = "") -> None:
        """Take parameters. Those known already stay."""
        params, inexact = read_params(holder, prefix)
        self.params = params | self.params
        self.inexact_reasoning = self.inexact_reasoning or inexact

    def response(self, body: Any) -> bool:
        """Take a provider's response body, or return false if it has no known shape."""
        if (answer := answer_of(body)) is None:
            return False
        self.answer(answer.turns)
        self.finish_reason = as_name(answer.finish_reason) or self.finish_reason
        self.response_id = as_name(answer.id) or self.response_id
        self.response_model = as_name(answer.model) or self.response_model
        self.count(usage_of(answer.usage))
        self.stated_usage = answer.usage
        self.tier_served = tiers.tier_in(answer.about or body) or self.tier_served
        if responses.is_response(body):
            sent = self.params
            self.settings(body)
            self.params = without_defaults(self.params) | sent
        return True

    def count(self, usage: Usage) -> None:
        if usage.input_tokens is not None or usage.output_tokens is not None:
            self.usage = usage

    def infer_format(self) -> None:
        """For a library that may leave out the response format without saying that there was one.

        A model answers with a JSON object when a format or the prompt tells it to.
        """
        if not self.wants_json and as_object(text_of(self.output or {})):
            prompted = any("json" in text_of(message).lower() for message in self.messages)
            self.wants_json = None if prompted else True

    def call(self, span: Observation) -> Call:
        started = span.started_at - (self.lasted if 0 < self.lasted < span.started_at else 0)
        ended, reason = span.ended_at, self.reason or self._reason(span)
        withheld = reason is Reason.NO_CONTENT and self.asked
        error = self.error or as_name(span.attributes.get("error.type"))
        # A stream that reported no usage is recorded with zeros, and unknown is not zero.
        counted = self.usage.input_tokens != 0 or self.usage.output_tokens or error or span.failed
        # The finish reason and the usage come last, and an abandoned stream delivers neither.
        broke_off = not self.usage.output_tokens and self.output and _is_stream(span)
        messages = self.messages if self.asked and not withheld else []
        return Call(
            trace_id=span.trace_id,
            span_id=span.span_id,
            started_at=started,
            duration=None if ended is None else max(ended - started, 0),
            library=span.scope or None,
            operation=self.operation,
            provider=self.provider,
            model=self.model or self.response_model,
            response_model=self.response_model,
            response_id=self.response_id,
            request=Request(messages, self.tools, self.response_format, self.params),
            wants_json=self.wants_json,
            wants_tools=self.wants_tools,
            output=None if withheld else self.output,
            finish_reason=self.finish_reason or ("incomplete" if broke_off else None),
            usage=inclusive(self.usage) if counted else Usage(),
            error=error or ("error" if span.failed else None),
            reason=reason,
            attributes=self._labels(span),
        )

    def _labels(self, span: Observation) -> dict[str, Scalar]:
        labels = labels_of(span.attributes)
        served = tiers.tier_named(labels.pop(tiers.TIER, None) or first(labels, *tiers.SERVED))
        asked = self.tier_asked or tiers.tier_named(first(labels, *tiers.ASKED))
        tier = served or self.tier_served or asked
        found = {
            tiers.TIER: None if tier == tiers.STANDARD else tier,
            CACHE_TTL: self._cache_ttl(span),
            UNSUPPORTED: " ".join(sorted(self.unsupported)),
            INEXACT_REASONING: self.inexact_reasoning,
        }
        labels.update((key, value) for key, value in found.items() if value)
        return labels

    def _cache_ttl(self, span: Observation) -> str | None:
        """Of a call that writes with both lifetimes, that of most of the tokens."""
        if not (written := self.usage.cache_write_tokens):
            return None
        counts = {k: v for k, v in span.attributes.items() if "usage" in k or "token_count" in k}
        return "1h" if 2 * hour_writes([counts, self.stated_usage]) >= written else None

    def _reason(self, span: Observation) -> Reason | None:
        texts = filter(None, map(text_of, (*self.messages, self.output or {})))
        shown = self.media or self.media_lost or media_in(self.messages)
        if self.messages and not shown and all(map(is_masked, texts)):
            return Reason.NO_CONTENT  # With capture off, some libraries still record the roles.
        if self.lost or (span.incomplete and self.asked and not self.survived):
            return Reason.CONTENT_LOST
        if not self.asked:
            return Reason.NO_CONTENT
        if self.media:
            return Reason.UNSUPPORTED_CONTENT
        return Reason.MEDIA_LOST if self.media_lost else None

    def _read(self, recorded: Any) -> list[Message]:
        transcript = Transcript(recorded)
        self.lost |= transcript.lost
        self.media |= transcript.media
        self.media_lost |= transcript.media_lost
        return transcript.messages


def _squeezed(messages: list[Message]) -> str:
    return "".join("".join(map(text_of, messages)).split())


def _is_stream(span: Observation) -> bool:
    marks = [span.attributes.get(key) for key in _STREAM_MARKS]
    marks.append(as_object(span.attributes.get("llm.invocation_parameters")).get("stream"))
    return any(mark and str(mark).lower() != "false" for mark in marks)
