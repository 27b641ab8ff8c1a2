"""How Spangate's own model calls are told from an application's, so that none is ever curated."""

import re
import secrets
import string
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from spangate_core.records.calls import Message, Usage, model_family, text_of
from spangate_core.records.digest import digest
from spangate_core.records.media import MEDIA_PLACEHOLDER

#: Is true on the span of every call that Spangate makes.
OWN_ATTRIBUTE = "spangate.replay"
# A gateway that reports our calls, prompts and all, knows nothing of that attribute, but it may
# continue the trace. Samplers read only the last seven bytes of an id, which stay random.
_TRACE_PREFIX = b"spangat"
_PLACEHOLDER = re.compile(r"<[\w-]+_[0-9a-f]{12}>")
_PLACEHOLDER_OR_NAME = re.compile(rf"{_PLACEHOLDER.pattern}|[A-ZÀ-ÞА-Я]\w*")
_NO_MARKS = str.maketrans("", "", string.punctuation)


def new_trace_id() -> bytes:
    return _TRACE_PREFIX + secrets.token_bytes(16 - len(_TRACE_PREFIX))


def is_own_trace(trace_id: str) -> bool:
    return trace_id.startswith(_TRACE_PREFIX.hex())


@dataclass(frozen=True, slots=True, kw_only=True)
class CallMarks:
    """Digests of a redacted call, which any API and any dialect give alike. Empty is unknown."""

    #: The user's words.
    asked: str = ""
    #: The same without what may be a name, since an answer can have one redacted from its question.
    outline: str = ""
    system: str = ""
    answer: str = ""
    response: str = ""
    usage: str = ""
    #: The families of the models that were asked and that answered, with spaces between.
    models: str = ""
    #: Of the inline images and documents, or else of the linked ones, after a letter for which.
    media: str = ""

    @classmethod
    def of_request(cls, said: Iterable[tuple[str, str]], *, outlined: bool) -> Self:
        """``said`` is roles and texts. Unless ``outlined``, only a redacted one gets an outline."""
        texts = list(said)
        user = " ".join(text for role, text in texts if role == "user")
        system = " ".join(text for role, text in texts if role in ("system", "developer"))
        outlined = outlined or bool(_PLACEHOLDER.search(user))
        outline = _PLACEHOLDER_OR_NAME.sub("", user).translate(_NO_MARKS) if outlined else ""
        instructed = _mark(system)
        return cls(asked=_mark(user) or instructed, outline=_mark(outline), system=instructed)

    def with_models(self, *models: str | None) -> Self:
        families = {*self.models.split(), *map(model_family, filter(None, models))}
        return replace(self, models=" ".join(sorted(families)))

    def with_media(self, urls: Iterable[str]) -> Self:
        """A gateway may leave out one kind, or turn a link into bytes, so kinds are not mixed."""
        joined = " ".join(sorted(set(urls)))
        inline = " ".join(sorted(set(MEDIA_PLACEHOLDER.findall(joined))))
        return replace(self, media=joined and ("i" if inline else "l") + _mark(inline or joined))

    def with_reply(self, message: Message | None, response_id: str | None, usage: Usage) -> Self:
        counted = usage.input_tokens and usage.output_tokens is not None
        return replace(
            self,
            answer=_mark(text_of(message or {})),
            response=_mark(response_id or ""),
            usage=f"{usage.input_tokens} {usage.output_tokens}" if counted else "",
        )


def _mark(text: str) -> str:
    """Without spaces, since each API and library joins parts and turns in its own way."""
    joined = "".join(text.split())
    return joined and digest(joined)[:16]
