"""Images and documents in a request. A link is passed on as it is, and never fetched."""

import mimetypes
from dataclasses import dataclass
from typing import Literal, Self

from spangate_core.records.calls import JsonObject
from spangate_gate.providers.values import as_object, as_text

#: The types of image that every API but Gemini's is limited to.
IMAGE_TYPES = "image/jpeg", "image/png", "image/gif", "image/webp"
PDF = "application/pdf"
WEB = "http", "https"
_DETAILS = "auto", "low", "high", "original"
# Not the module's own table, which reads the machine's files and would differ among replicas.
_TYPES = mimetypes.MimeTypes()
_TYPES.add_type("image/webp", ".webp")


@dataclass(frozen=True, slots=True)
class Media:
    kind: Literal["image", "document"]
    #: A link, or a ``data:`` URL.
    url: str
    filename: str = ""
    #: How closely OpenAI is to look at an image.
    detail: str | None = None

    @classmethod
    def of(cls, part: JsonObject) -> Self | None:
        if part.get("type") == "image_url":
            image = as_object(part.get("image_url"))
            detail = image.get("detail") if image.get("detail") in _DETAILS else None
            return cls("image", as_text(image.get("url")), detail=detail)
        if part.get("type") == "file":
            file = as_object(part.get("file"))
            url = as_text(file.get("file_data") or file.get("file_url"))
            return cls("document", url, as_text(file.get("filename")))
        return None

    @property
    def scheme(self) -> str:
        return self.url[:16].partition(":")[0].lower()

    @property
    def is_link(self) -> bool:
        return self.scheme != "data"

    @property
    def base64(self) -> str:
        return self.url.partition(",")[2]

    @property
    def mime_type(self) -> str:
        """Of a link only the name is known, and many links have none that tells."""
        if not self.is_link:
            stated = self.url[5:200].partition(";")[0].lower()
            return stated.replace("image/jpg", "image/jpeg")
        guessed = _TYPES.guess_type(self.filename or self.url.rpartition("/")[2].split("?")[0])[0]
        if self.kind == "image":
            return guessed if guessed and guessed.startswith("image/") else "image/jpeg"
        return guessed or PDF

    @property
    def name(self) -> str:
        return self.filename or f"document{_TYPES.guess_extension(self.mime_type) or ''}"

    @property
    def form(self) -> str:
        """What a model may or may not take, in words that never quote the request."""
        return f"{self.kind}s given by link" if self.is_link else f"inline {self.kind}s"


@dataclass(frozen=True, slots=True)
class MediaRules:
    """What an API has a place for."""

    image_links: tuple[str, ...] = WEB
    document_links: tuple[str, ...] = WEB
    #: Each begins a type that it takes.
    image_types: tuple[str, ...] = ("image/",)
    document_types: tuple[str, ...] = ("",)
    roles: tuple[str, ...] = ("user", "tool")

    def lacks(self, media: Media, role: str) -> str | None:
        image = media.kind == "image"
        links = self.image_links if image else self.document_links
        types = self.image_types if image else self.document_types
        if role not in self.roles:
            return f"{media.kind}s in the {role}'s messages"
        if not types:
            return f"{media.kind}s"
        if media.is_link and media.scheme not in links:
            but = f", other than {' or '.join(links)}" if links else ""
            return f"{media.form}{but}"
        if not media.is_link and not media.url.partition(",")[0].endswith(";base64"):
            return f"{media.form} that are not in base64"
        if not (media.is_link and media.scheme in WEB) and not media.mime_type.startswith(types):
            return f"{media.kind}s of this type"
        return None
