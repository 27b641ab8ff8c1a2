"""Images and documents among a request's messages, as parts in OpenAI's chat shape.

A part's URL is a link, or the placeholder that redaction left for inline bytes. Where the store
has kept those, it is a data URL around that placeholder, and they are put in only to send it.
"""

import base64
import binascii
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

from spangate_core.records.calls import JsonObject, Message

PDF = "application/pdf"
#: Its group is the id under which the bytes are kept.
MEDIA_PLACEHOLDER = re.compile(r"<MEDIA_([0-9a-f]{12})>")

_INLINE = re.compile(rf"(data:[\w/]+;base64,)?{MEDIA_PLACEHOLDER.pattern}")
# How a whole file begins, and what it has at its end: a length limit may have cut it.
# No other type is kept. Providers take none, or it is text that would go unredacted.
_IS_WHOLE: dict[str, Callable[[bytes], bool]] = {
    "image/png": lambda data: data.startswith(b"\x89PNG") and b"IEND" in data,
    "image/jpeg": lambda data: (
        data.startswith(b"\xff\xd8\xff") and data.rfind(b"\xff\xd9") > data.rfind(b"\xff\xda")
    ),
    "image/gif": lambda data: data.startswith(b"GIF8") and data.endswith(b";"),
    "image/webp": lambda data: (
        data[:4] + data[8:12] == b"RIFFWEBP"
        and len(data) >= 8 + int.from_bytes(data[4:8], "little")
    ),
    PDF: lambda data: data.startswith(b"%PDF-") and b"%%EOF" in data[-1024:],
}
KEPT_TYPES = frozenset(_IS_WHOLE)


@dataclass(frozen=True, slots=True)
class MediaFile:
    #: Told from the bytes, and never taken from the sender.
    type: str
    data: bytes

    @classmethod
    def decode(cls, encoded: bytes) -> "MediaFile | None":
        """Read base64 in any of its spellings. Return ``None`` for what cannot be replayed."""
        try:
            data = base64.urlsafe_b64decode(unquote_to_bytes(encoded) + b"==")
        except binascii.Error:
            return None
        return next((cls(kind, data) for kind, whole in _IS_WHOLE.items() if whole(data)), None)


@dataclass(frozen=True, slots=True)
class CaughtMedia:
    """What redaction has just taken out of a span or a log record."""

    id: str
    encoded: bytes
    #: Empty for a log record outside any trace.
    trace_id: str
    #: The short attributes of its span and resource, spelt as text.
    labels: Mapping[str, str] = field(default_factory=dict)
    #: Whether no other span can have a say in its task.
    is_root: bool = False


def media_in(messages: Iterable[Message]) -> list[JsonObject]:
    return [
        part
        for each in messages
        if isinstance(content := each.get("content"), list)
        for part in content
        if _is_media(part)
    ]


def with_media(
    messages: list[Message], change: Callable[[JsonObject], JsonObject]
) -> list[Message]:
    """Return the messages with each image and document changed."""
    return [
        each | {"content": [change(p) if _is_media(p) else p for p in each["content"]]}
        if isinstance(each.get("content"), list)
        else each
        for each in messages
    ]


def is_image(part: JsonObject) -> bool:
    return "image_url" in part


def url_of(part: JsonObject) -> str:
    return str(part[part["type"]][_url_key(part)])


def inline_id(part: JsonObject) -> str | None:
    """Return ``None`` for a link."""
    return found[2] if (found := _INLINE.fullmatch(url_of(part))) else None


def kept_id(part: JsonObject) -> str | None:
    return inline_id(part) if url_of(part).startswith("data:") else None


def as_kept(part: JsonObject, media_type: str | None) -> JsonObject:
    """Mark an inline part as kept with this type, or with ``None`` as not kept."""
    opening = f"data:{media_type};base64," if media_type else ""
    url = {_url_key(part): f"{opening}<MEDIA_{inline_id(part)}>"}
    return part | {part["type"]: part[part["type"]] | url}


def _is_media(part: JsonObject) -> bool:
    return part.get("type") in ("image_url", "file")


def _url_key(part: JsonObject) -> str:
    return next(key for key in ("url", "file_url", "file_data") if key in part[part["type"]])
