"""What a person can do on the pages: sign in, and open the seal."""

from http import HTTPStatus

from pydantic import Field
from starlette.responses import Response

from spangate_gate.web import pages, queue_pages
from spangate_gate.web.html import redirect, render
from spangate_gate.web.parameters import Parameters
from spangate_gate.web.routes import ADMINS, Route
from spangate_gate.web.views import lost_pairs
from spangate_gate.web.visitor import Visitor


class SignIn(Parameters):
    token: str = Field(default="", max_length=4096, repr=False)
    then: str = Field(default="/", max_length=8192)


async def sign_in(visitor: Visitor, asked: SignIn) -> Response:
    path, _, query = asked.then.partition("?")
    # Only to a page of ours, or the form would send people wherever a link told it to.
    ours = any(r.path == path and r.method == "GET" for r in (*pages.ROUTES, *queue_pages.ROUTES))
    response = redirect(f"{path}?{query}".removesuffix("?") if ours else "/")
    if visitor.sign_in(asked.token, response):
        return response
    return await render(visitor, "sign_in", HTTPStatus.UNAUTHORIZED, then=asked.then, wrong=True)


async def sign_out(visitor: Visitor, _asked: Parameters) -> Response:
    response = redirect("/")
    visitor.sign_out(response)
    return response


async def open_lost(visitor: Visitor, asked: lost_pairs.OpeningForm) -> Response:
    """The pairs are in this answer and at no address, so each sight of them is on record."""
    found, person = await lost_pairs.lost_pairs(visitor, asked), await visitor.name(asked.by)
    reason = await lost_pairs.reason_of(visitor.site, asked)
    response = await render(visitor, "lost", asked=asked, lost=found, person=person, reason=reason)
    visitor.remember(person, response)
    return response


ROUTES = [
    Route("POST", "/sign-in", None, sign_in),
    Route("POST", "/sign-out", None, sign_out),
    Route("POST", "/gate/lost-pairs", ADMINS, open_lost),
]
