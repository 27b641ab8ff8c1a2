"""Write turns of any shape as OpenAI chat messages, noting what could not be carried over."""

import functools
from collections import Counter, defaultdict, deque
from typing import Any

from spangate_collector.dialects.shapes import part_of, turn_of
from spangate_collector.dialects.shapes.attachments import Attachment, attachment_of
from spangate_collector.dialects.shapes.pieces import (
    Gap,
    Part,
    RecordedToolCall,
    RecordedTurn,
    ToolResult,
)
from spangate_collector.dialects.shapes.values import as_name, as_text
from spangate_core.records.calls import JsonObject, Message

_ROLES = {role: role for role in ("system", "developer", "user", "assistant", "tool")} | {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "function": "tool",
}
# What libraries put in place of text that they were told to hide.
_MASKS = {"__REDACTED__", "redacted-by-litellm", "<elided>", "<replaced>", "<not serializable>"}
_CUTS = "[Scrubbed due to ", "(litellm_truncated ", "<truncated due to size exceeding limit>"
_MEDIA_MARKS = "<MEDIA_", "@@@langfuseMedia:", "[base64_data truncated"
_MARKS = *_CUTS, *_MEDIA_MARKS
_LONGEST_MASK = max(map(len, _MASKS))
_PLAIN_KEYS = {"role", "parts", "content", "finish_reason"}
_PLAIN_ROLES = "user", "assistant", "system", "developer"
_TEXT_KEYS = {"type", "text", "content", "cache_control", "citations", "annotations", "id"}
_MEDIA_KINDS = {"image", "image_url", "input_image", "input_file", "anthropic_image", "media"}
_MEDIA_KINDS |= {"document", "file", "audio", "video", "blob", "uri", "image-data", "file-data"}


class Transcript:
    def __init__(self, recorded: Any) -> None:
        self.messages: list[Message] = []
        self.lost = not isinstance(recorded, list)
        self.media = self.media_lost = False
        self._calls = 0
        for message in recorded if isinstance(recorded, list) else []:
            if self._add_plain(message):
                continue
            if (turn := turn_of(message)) is None:
                self.lost = True
                if not isinstance(message, dict) or message.get("content") is None:
                    continue
                turn = RecordedTurn("user", message["content"])
            self._add(turn)

    @functools.cached_property
    def _unanswered(self) -> "_Unanswered":
        return _Unanswered()

    def _add_plain(self, message: Any) -> bool:
        """A short cut for most messages, which are a role and one text. ``_add`` gives the same."""
        if not isinstance(message, dict) or not _PLAIN_KEYS.issuperset(message):
            return False
        role, text = message.get("role"), message.get("parts", message.get("content"))
        if isinstance(text, list) and len(text) == 1 and isinstance(text[0], dict):
            text = text[0].get("content") if text[0].get("type") == "text" else None
        if self._calls or role not in _PLAIN_ROLES or not isinstance(text, str):
            return False
        self._note_marks(text)
        self.messages.append({"role": role, "content": text})
        return True

    def _add(self, turn: RecordedTurn) -> None:
        """Add one message, after a message of its own for each tool result in it."""
        role = _ROLES.get(turn.role.lower())
        parts = [*_parts(turn.content), *turn.calls]
        if role == "tool" and not any(isinstance(part, ToolResult) for part in parts):
            parts = [ToolResult(turn.answers, turn.content, turn.name)]
        self.lost |= role is None or not parts
        texts, calls = self._texts(parts), []
        for part in parts:
            if isinstance(part, RecordedToolCall):
                calls.append(self._call(part))
            elif isinstance(part, ToolResult):
                self._result(part)
        attached = any(isinstance(part, Attachment) for part in parts)
        if texts or calls or not parts or attached or Gap.MEDIA in parts:
            self._say("user" if role in (None, "tool") else str(role), texts, calls, turn.name)
        if attached and role == "user" and not calls:
            self._attach(parts)
        else:
            self.media |= attached

    def _attach(self, parts: list[Part | Attachment]) -> None:
        """Put images and documents in the last message, each in its place among the texts."""
        self.media_lost |= Attachment(None) in parts
        if any(isinstance(part, Attachment) and part.part for part in parts):
            blocks = (
                {"type": "text", "text": part} if isinstance(part, str) else part.part
                for part in parts
                if isinstance(part, (str, Attachment))
            )
            self.messages[-1]["content"] = list(filter(None, blocks))

    def _say(self, role: str, texts: list[str], calls: list[JsonObject], name: Any) -> None:
        last = self.messages[-1] if self.messages else {}
        # The Responses API has an item for each call, and chat one message for them all.
        follows = role == "assistant" == last.get("role")
        if follows and "tool_calls" in last:
            _extend(last, list(filter(None, texts)), calls)
        else:
            if follows and calls:
                texts = texts_of(self.messages.pop()) + texts
            message: Message = {"role": role, "content": content_of(texts)}
            if calls:
                message |= {"content": content_of(list(filter(None, texts))), "tool_calls": calls}
            self.messages.append(message)
            if self._calls:
                self._unanswered = _Unanswered()
        if name and isinstance(name, str):
            self.messages[-1]["name"] = name
        self._unanswered.add(calls)

    def _call(self, call: RecordedToolCall) -> JsonObject:
        self._calls += 1
        self.lost |= not isinstance(call.name, str) or call.arguments is None
        [arguments] = self._texts([as_text(call.arguments or {})])
        function = {"name": as_name(call.name) or "", "arguments": arguments}
        call_id = as_name(call.id) or f"call_{self._calls}"
        return {"id": call_id, "type": "function", "function": function}

    def _result(self, result: ToolResult) -> None:
        call_id = as_name(result.id) or self._unanswered.only_caller(result.name)
        self._unanswered.remove(call_id)
        parts = _result_parts(result.value)
        content = content_of(self._texts(parts)) or ""
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": content})
        self._attach(parts)

    def _texts(self, parts: list[Part | Attachment]) -> list[str]:
        texts = [part for part in parts if isinstance(part, str)]
        self.lost |= Gap.LOST in parts
        self.media |= Gap.MEDIA in parts
        for text in texts:
            self._note_marks(text)
        return texts

    def _note_marks(self, text: str) -> None:
        self.lost |= is_masked(text)
        for mark in _MARKS:
            # One character is found many times faster than several.
            if mark[0] in text and mark in text:
                self.lost |= mark in _CUTS
                self.media |= mark in _MEDIA_MARKS


class _Unanswered:
    """The calls of one message that have no result yet. No step walks them all."""

    def __init__(self) -> None:
        self._count = 0
        self._ids = Counter[str | None]()
        self._by_name: defaultdict[str, deque[str]] = defaultdict(deque)

    def add(self, calls: list[JsonObject]) -> None:
        self._count += len(calls)
        for call in calls:
            self._ids[call["id"]] += 1
            self._by_name[call["function"]["name"]].append(call["id"])

    def remove(self, call_id: str | None) -> None:
        self._count -= self._ids.pop(call_id, 0)

    def only_caller(self, name: Any) -> str | None:
        """Link a result without an id by its tool's name, as Gemini does, but never by a guess."""
        if name is None:
            return next(iter(self._ids)) if self._count == 1 else None
        ids = self._by_name.get(name) if isinstance(name, str) else None
        while ids and ids[0] not in self._ids:
            ids.popleft()
        return ids[0] if ids else None


def _extend(message: Message, texts: list[str], calls: list[JsonObject]) -> None:
    """In place, since a copy for each item would take quadratic time."""
    if isinstance(message["content"], list):
        message["content"] += ({"type": "text", "text": text} for text in texts)
    else:
        message["content"] = content_of(texts_of(message) + texts)
    message["tool_calls"] += calls
    message.pop("name", None)


def content_of(texts: list[str]) -> str | list[JsonObject] | None:
    if len(texts) > 1:
        return [{"type": "text", "text": text} for text in texts]
    return texts[0] if texts else None


def texts_of(message: Message) -> list[str]:
    content = message["content"]
    if isinstance(content, list):
        return [part["text"] for part in content if part["type"] == "text"]
    return [] if content is None else [content]


def is_masked(text: str) -> bool:
    return len(text) <= _LONGEST_MASK and text in _MASKS  # Spares hashing a long text.


def _parts(content: Any) -> list[Part | Attachment]:
    if content is None:
        return []
    if isinstance(content, dict) and not isinstance(content.get("type"), str):
        return [as_text(content)]  # An exporter parsed text that happened to be JSON.
    return [
        attachment_of(block) if (part := part_of(block)) is Gap.MEDIA else part
        for block in (content if isinstance(content, list) else [content])
    ]


def _result_parts(value: Any) -> list[Part | Attachment]:
    """A result is content blocks only if all of it reads as such. Otherwise it is data."""
    if value is None:
        return [Gap.LOST]
    blocks = [_result_block(block) for block in value] if isinstance(value, list) else []
    parts = [part for part in blocks if part is not None]
    return parts if parts and len(parts) == len(blocks) else [as_text(value)]


def _result_block(block: Any) -> Part | Attachment | None:
    if not isinstance(block, dict) or not block:
        return None
    if block.keys() == {"json"}:
        return as_text(block["json"])
    # Bedrock names a block's kind by its only key.
    kind = next(iter(block)) if len(block) == 1 and "type" not in block else block.get("type")
    if str(kind) in _MEDIA_KINDS and ("type" in block or isinstance(block[str(kind)], dict)):
        return attachment_of(block)
    if kind in ("text", "input_text") and block.keys() <= _TEXT_KEYS:
        return part_of(block)
    return Gap.LOST if kind in ("redacted", "unsupported") else None
