"""What a person can do on the pages: sign in, label, undo, and open the seal."""

from http import HTTPStatus
from typing import Literal

from pydantic import Field
from starlette.responses import Response

from spangate_core.errors import SpangateError
from spangate_gate.web import pages
from spangate_gate.web.html import link, redirect, render
from spangate_gate.web.parameters import Digest, OfTask, Parameters
from spangate_gate.web.refusal import HttpError
from spangate_gate.web.routes import ADMINS, LABELLERS, Route
from spangate_gate.web.views import labelling, lost_pairs
from spangate_gate.web.visitor import Visitor


class SignIn(Parameters):
    token: str = Field(default="", max_length=4096, repr=False)
    then: str = Field(default="/", max_length=8192)


class Introduction(OfTask):
    by: str = Field(default="", max_length=400)


class OfItem(OfTask):
    item: Digest


class LabelForm(OfItem):
    label: Literal["pass", "fail"]
    correction: str = ""


async def sign_in(visitor: Visitor, asked: SignIn) -> Response:
    path, _, query = asked.then.partition("?")
    # Only to a page of ours, or the form would send people wherever a link told it to.
    ours = any(route.path == path for route in pages.ROUTES)
    response = redirect(f"{path}?{query}".removesuffix("?") if ours else "/")
    if visitor.sign_in(asked.token, response):
        return response
    return await render(visitor, "sign_in", HTTPStatus.UNAUTHORIZED, then=asked.then, wrong=True)


async def sign_out(visitor: Visitor, _asked: Parameters) -> Response:
    response = redirect("/")
    visitor.sign_out(response)
    return response


async def introduce(visitor: Visitor, asked: Introduction) -> Response:
    """Without a name, forget the last one."""
    name = asked.by.strip() and await visitor.name(asked.by)
    try:
        (await visitor.site.book()).require_person(name)
    except SpangateError:
        raise HttpError(
            HTTPStatus.BAD_REQUEST, "That name is taken. Go back for another."
        ) from None
    response = redirect(link("/label", task=asked.task))
    visitor.remember(name, response)
    return response


async def label(visitor: Visitor, asked: LabelForm) -> Response:
    site, correction = visitor.site, asked.correction.replace("\r\n", "\n").strip()
    try:
        author = await _author(visitor)
        if correction and asked.label == "pass":
            message = "An answer that passes needs no correction. Fail it, or clear the correction."
            raise HttpError(HTTPStatus.BAD_REQUEST, message)
        item = await labelling.changeable(site, asked.task, asked.item)
    except HttpError as refusal:
        place = labelling.ItemCursor(task=asked.task, at=asked.item)
        return await pages.label_page(visitor, place, refusal, correction)
    book = await site.book()
    await book.save_one(item, author, asked.label == "pass", await site.redacted(correction))
    return redirect(link("/label", task=asked.task, after=item.id))


async def undo(visitor: Visitor, asked: OfItem) -> Response:
    item = await labelling.changeable(visitor.site, asked.task, asked.item)
    await (await visitor.site.book()).undo(item, await _author(visitor))
    return redirect(link("/label", task=asked.task, at=item.id))


async def open_lost(visitor: Visitor, asked: lost_pairs.OpeningForm) -> Response:
    """The pairs are in this answer and at no address, so each sight of them is on record."""
    found, person = await lost_pairs.lost_pairs(visitor, asked), await visitor.name(asked.by)
    reason = await lost_pairs.reason_of(visitor.site, asked)
    response = await render(visitor, "lost", asked=asked, lost=found, person=person, reason=reason)
    visitor.remember(person, response)
    return response


async def _author(visitor: Visitor) -> str:
    if not (name := await visitor.name()):
        raise HttpError(HTTPStatus.BAD_REQUEST, "Give your name first. Nothing was changed.")
    return name


ROUTES = [
    Route("POST", "/sign-in", None, sign_in),
    Route("POST", "/sign-out", None, sign_out),
    Route("POST", "/label/name", LABELLERS, introduce),
    Route("POST", "/label", LABELLERS, label),
    Route("POST", "/label/undo", LABELLERS, undo),
    Route("POST", "/gate/lost-pairs", ADMINS, open_lost),
]
