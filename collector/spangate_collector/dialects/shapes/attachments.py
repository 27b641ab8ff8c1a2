"""Images and documents, in each shape that has them."""

import re
from dataclasses import dataclass
from typing import Any

from spangate_collector.dialects.shapes.pieces import Gap
from spangate_collector.dialects.shapes.values import first
from spangate_core.records.calls import JsonObject
from spangate_core.records.media import KEPT_TYPES, MEDIA_PLACEHOLDER, PDF

# The shapes differ in how deep they nest the same few facts, and in what they call them.
_NESTS = (
    *("image_url", "image", "document", "file", "source", "s3Location"),
    *("inline_data", "inlineData", "file_data", "fileData"),
)
_PLACES = (
    *("url", "uri", "image_url", "image.image.url", "file_url", "file_uri", "fileUri"),
    *("data", "file_data", "base64", "bytes", "image", "content"),
)
_TYPES = "mime_type", "mimeType", "media_type", "mediaType"
_IMAGES = {"image", "image_url", "image-url", "image-data", "input_image", "anthropic_image"}
_DOCUMENTS = {"document", "document-url", "file", "file-data", "file-url", "input_file"}
_EITHER = {"blob", "uri", "media", "binary", "inline_data", "inlineData", "file_data", "fileData"}
_DETAILS = "low", "high", "original"
_LINK = re.compile(r"(?i)(https?|gs|s3)://")
_INLINE = re.compile(rf"(?:data:[^,]*,)?({MEDIA_PLACEHOLDER.pattern})")
# An upload that only the account which made it can read.
_UPLOADED = "https://generativelanguage.googleapis.com/"


@dataclass(frozen=True, slots=True)
class Attachment:
    #: In OpenAI's chat shape. ``None`` if the library left the bytes out, or the link was redacted.
    part: JsonObject | None


def attachment_of(block: Any) -> Attachment | Gap:
    """Return ``Gap.MEDIA`` for a block that is no image or PDF, or that a provider keeps."""
    if not isinstance(block, dict):
        return Gap.MEDIA
    facts = _flattened(block)
    kind = block.get("type") or next((key for key in _NESTS if block.get(key)), None)
    url = next((facts[key] for key in _PLACES if isinstance(facts.get(key), str)), "")
    is_image = _is_image(str(kind), facts)
    # Beside a document, Anthropic's `context` and `citations` are part of the prompt.
    more = facts.get("context") or facts.get("citations") not in (None, {"enabled": False})
    if is_image is None or more or facts.get("file_id") or url.startswith(_UPLOADED):
        return Gap.MEDIA
    if inline := _INLINE.fullmatch(url):
        url = inline[1]
    elif not _LINK.match(url) or "<" in url:  # Only a placeholder puts that in a link.
        return Attachment(None)
    if is_image:
        detail = {"detail": facts["detail"]} if facts.get("detail") in _DETAILS else {}
        return Attachment({"type": "image_url", "image_url": {"url": url} | detail})
    name = first(facts, "filename", "title", "name")
    named = {"filename": name} if isinstance(name, str) else {}
    return Attachment(
        {"type": "file", "file": {"file_data" if inline else "file_url": url} | named}
    )


def _flattened(block: JsonObject) -> JsonObject:
    facts = {key: value for key, value in block.items() if value is not None}
    for key in _NESTS:
        if isinstance(facts.get(key), dict):
            facts |= _flattened(facts[key])
    return facts


def _is_image(kind: str, facts: JsonObject) -> bool | None:
    """Return false for a PDF, and ``None`` for whatever is neither."""
    if kind not in _IMAGES | _DOCUMENTS | _EITHER or facts.get("type") in ("text", "content"):
        return None
    if stated := str(first(facts, *_TYPES) or "").lower():
        return stated != PDF if stated in (*KEPT_TYPES, "image/jpg", "image/*") else None
    if kind in _IMAGES or facts.get("modality") == "image":
        return True
    # Bedrock states a format. OpenAI's own data URL has become a placeholder, type and all.
    ending = str(facts.get("format") or facts.get("filename") or "").lower()
    is_pdf = ending.endswith("pdf") or not (facts.get("format") or "." in ending)
    modality = facts.get("modality", "document" if kind in _DOCUMENTS else None)
    return False if is_pdf and modality == "document" else None
