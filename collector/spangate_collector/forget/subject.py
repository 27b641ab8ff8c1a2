"""What is to be forgotten, and how it is recognised in JSON, in OTLP and in unreadable bytes."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import zstandard
from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.conversations import id_of
from spangate_core.store.engine.names import tidy
from spangate_core.store.engine.sql import unpack

#: A piece of text, with the name of the attribute or field that holds it.
Leaf = tuple[str, str]

# Each library has its own attribute for a conversation, and some keep it in a JSON object.
_MAY_NAME_A_CONVERSATION = re.compile("conversation|session|thread|metadata", re.IGNORECASE)
_ESCAPES = re.compile(r"""(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+""")
_LETTERS, _PLACEHOLDER = re.compile(r"[^\W\d_]{2,}"), re.compile(r"<\w+>")
_MAX_QUOTING = 10
_NO_TEXT = {"trace_id", "span_id", "parent_id", "spangate.merged_spans", "judged"}


class Forgettable:
    def __init__(self, spellings: Iterable[str], *, is_conversation: bool) -> None:
        self._spellings = set(spellings)
        #: The ids, as the store spells them. A value is also looked for as an id.
        self.conversations = {tidy(each) for each in self._spellings}
        self._is_conversation = is_conversation
        self._pattern = re.compile("|".join(map(_whole, self._spellings)), re.IGNORECASE)

    def owns(self, filed: Filed) -> bool:
        if self.is_named(filed.conversation):
            return True
        return not self._is_conversation and self.is_in(leaves(filed.call))

    def words_in(self, name: str) -> set[str]:
        """Return the words of a value that are in a name such as ``route-ticket``."""
        typed = () if self._is_conversation else self._spellings
        words = {w for each in typed for w in _LETTERS.findall(_PLACEHOLDER.sub(" ", each).lower())}
        parts = name.lower().split("-")
        return {word for word in words if word in (parts if word.isascii() else name.lower())}

    def is_named(self, conversation: str | None) -> bool:
        id = conversation and id_of(conversation)
        return id in self.conversations or self.is_in(leaves(id))

    def is_in(self, found: Iterable[Leaf]) -> bool:
        if self._is_conversation:
            return any(
                self._names(text) for key, text in found if _MAY_NAME_A_CONVERSATION.search(key)
            )
        text = "\0".join(text for key, text in found if key not in _NO_TEXT)
        return self.is_in_text(text)

    def is_in_text(self, text: str) -> bool:
        return any(self._pattern.search(reading) for reading in _readings(text))

    def is_in_packed(self, body: bytes | None) -> bool:
        try:
            return body is not None and self.is_in(leaves(unpack(body)))
        except (zstandard.ZstdError, ValueError):
            return self.is_in_bytes(body or b"", ())

    def is_in_bytes(self, content: bytes, traces: Iterable[str]) -> bool:
        """What cannot be parsed has no fields or word ends, so any occurrence counts."""
        with contextlib.suppress(zstandard.ZstdError):
            frames = zstandard.ZstdDecompressor().stream_reader(content, read_across_frames=True)
            content = frames.readall()
        if any(trace.encode() in content or bytes.fromhex(trace) in content for trace in traces):
            return True
        readings = _readings(content.decode(errors="replace"))
        return any(
            each.lower() in text for text in map(str.lower, readings) for each in self._spellings
        )

    def _names(self, text: str) -> bool:
        quoted = (
            json.dumps(each, ensure_ascii=a) for each in self._spellings for a in (True, False)
        )
        return text in self._spellings or (text.startswith("{") and any(q in text for q in quoted))


def leaves(value: Any, key: str = "") -> Iterator[Leaf]:
    """Yield the text and the whole numbers in a record, a JSON value or an OTLP message."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, bytes):
        yield key, value.decode(errors="replace")
    elif isinstance(value, int):
        # An id can be a number. A count of tokens or a time that equals it is chance.
        if not isinstance(value, bool) and "token" not in key and not key.endswith("_nano"):
            yield key, str(value)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, name)
    elif isinstance(value, KeyValue):
        yield from leaves(value.value, value.key)
    elif isinstance(value, Message):
        for field, item in value.ListFields():
            if not field.name.endswith(("trace_id", "span_id")):
                yield from leaves(item, field.name if field.name.endswith("_nano") else key)
    elif hasattr(value, "__dataclass_fields__"):
        yield from leaves({name: getattr(value, name) for name in value.__dataclass_fields__})
    elif isinstance(value, Iterable):
        for item in value:
            yield from leaves(item, key)


def _whole(spelling: str) -> str:
    """``user-1`` is not in ``user-12``. Scripts that leave no spaces have no such ends."""
    start, end = (c.isascii() and c.isalnum() for c in (spelling[0], spelling[-1]))
    before, after = "(?<![a-z0-9])" if start else "", "(?![a-z0-9])" if end else ""
    return before + re.escape(spelling) + after


def _readings(text: str) -> Iterator[str]:
    """Yield text as it is, and then with one level of JSON escapes after another undone."""
    for _ in range(_MAX_QUOTING):
        yield text
        before, text = text, _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text)
        if text == before:
            return
