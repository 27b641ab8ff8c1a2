"""What a request may ask for, and how it is read: typed, and bounded."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Generic, TypeVar
from urllib.parse import parse_qsl

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import ClientDisconnect, Request

from spangate_gate.web.refusal import HttpError

T = TypeVar("T")

LARGEST_BODY = 256 * 2**10
_BODY_SECONDS = 30
_NOT_A_PAGE = "Give the `next_page_token` of the page before, or leave it out"
#: Above every serial number, and within PostgreSQL's ``integer``.
NEWEST = 2**31 - 1


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it has a character that no name has")
    return text


#: A one-look gate's is made of three names.
Name = Annotated[str, Field(min_length=1, max_length=400), AfterValidator(_printable)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{0,64}$")]


class Parameters(BaseModel):
    """Other keys are ignored, since proxies and mail programs add their own to a link."""

    model_config = ConfigDict(frozen=True)


class Named(Parameters):
    name: Name


class OfTask(Parameters):
    task: Name


class Paging(Parameters):
    page_size: int = Field(default=50, ge=1, le=200)
    page_token: str = Field(
        default="",
        pattern=r"^[0-9]{0,9}$",
        description="The `next_page_token` of the page before.",
    )

    @property
    def offset(self) -> int:
        return int(self.page_token or 0)

    @property
    def before(self) -> int:
        return int(self.page_token or NEWEST)


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    #: Empty on the last page.
    next_page_token: str


def page_of(items: Sequence[T], paging: Paging) -> Page[T]:
    end = paging.offset + paging.page_size
    return Page(list(items[paging.offset : end]), str(end) if end < len(items) else "")


A = TypeVar("A", bound=Parameters)


async def read(request: Request, kind: type[A], *, as_json: bool) -> A:
    """A POST's fields come from its body alone, so that no secret or reason is put in a URL."""
    try:
        if request.method != "POST":
            return kind.model_validate({k: v for k, v in request.query_params.items() if v})
        body = await _body(request)
        if as_json:
            return kind.model_validate_json(body)
        return kind.model_validate(dict(parse_qsl(body.decode(errors="replace"))))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = ".".join(map(str, first["loc"])) or "body"
        fault = _NOT_A_PAGE if where == "page_token" else first["msg"]
        raise HttpError(HTTPStatus.BAD_REQUEST, f"{where}: {fault}.") from None


async def _body(request: Request) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > LARGEST_BODY:
                    message = f"The request is over {LARGEST_BODY // 2**10} KiB. Shorten it."
                    raise HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
    except (TimeoutError, ClientDisconnect):
        raise HttpError(HTTPStatus.REQUEST_TIMEOUT, "The request did not arrive whole.") from None
    return bytes(body)
