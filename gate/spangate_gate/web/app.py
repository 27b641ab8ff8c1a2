"""Answer a request: check where it comes from and who asks, and only then read it."""

import logging
from http import HTTPStatus

import orjson
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from spangate_core.errors import SpangateError, StoreError
from spangate_core.net.access import Role
from spangate_gate.gates.known import NoSuchGate
from spangate_gate.web import api, forms, guard, pages, parameters, queue_pages
from spangate_gate.web.html import STATIC, redirect, render, static_file
from spangate_gate.web.openapi import Problem
from spangate_gate.web.refusal import HttpError
from spangate_gate.web.site import Site
from spangate_gate.web.views import reviews
from spangate_gate.web.visitor import Visitor

log = logging.getLogger(__name__)

ROUTES = [*pages.ROUTES, *queue_pages.ROUTES, *forms.ROUTES, *api.ROUTES]


class WebApp:
    def __init__(self, site: Site) -> None:
        self._site = site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        visitor, path = Visitor(self._site, Request(scope, receive)), scope["path"]
        if path in STATIC:  # Also a refusal needs its style.
            response = static_file(path)
        else:
            as_json = path.startswith(f"{api.PREFIX}/") or path == api.PREFIX
            try:
                response = await _answer(visitor, path, as_json)
            except Exception as error:
                response = await _refused(visitor, path, _as_refusal(error), as_json)
        for name, value in guard.HEADERS.items():
            response.headers.setdefault(name, value)
        await response(scope, receive, send)


async def _answer(visitor: Visitor, path: str, as_json: bool) -> Response:
    request = visitor.request
    visitor.require_served()
    guard.require_own_host(request, visitor.site.config)
    guard.require_own_origin(request)
    if not (here := {route.method: route for route in ROUTES if route.path == path}):
        hint = f" {api.PREFIX}/openapi.json lists the routes." if as_json else ""
        raise HttpError(HTTPStatus.NOT_FOUND, f"There is nothing at this address.{hint}")
    if (route := here.get("GET" if request.method == "HEAD" else request.method)) is None:
        if request.method == "GET" and not as_json:
            # Back or a reload after a form: show the page that it is on.
            page = path.rpartition("/")[0] or "/"
            return redirect(f"{page}?{request.url.query}".removesuffix("?"))
        raise HttpError(
            HTTPStatus.METHOD_NOT_ALLOWED, f"This address takes only {' or '.join(here)}."
        )
    if route.roles is not None and (role := visitor.role) not in route.roles:
        if role is None:
            raise HttpError(
                HTTPStatus.UNAUTHORIZED, "Send a read, label or admin token as a bearer."
            )
        if role is Role.LABEL and path == "/":
            owed = await reviews.outlooks(visitor.site, parameters.Paging(page_size=1))
            return redirect("/review" if any(e.reviews_owed for e in owed.items) else "/label")
        needed = " or ".join(route.roles)
        raise HttpError(
            HTTPStatus.FORBIDDEN, f"This takes the {needed} token, and yours is {role}."
        )
    takes, kind, _ = route.types
    asked = await parameters.read(request, kind, as_json=as_json)
    result = await route.handler(visitor if takes is Visitor else visitor.site, asked)
    return result if isinstance(result, Response) else _json(result)


def _as_refusal(error: Exception) -> HttpError:
    if isinstance(error, HttpError):
        return error
    if isinstance(error, NoSuchGate):
        return HttpError(HTTPStatus.NOT_FOUND, str(error))
    if isinstance(error, StoreError):
        log.warning("a page could not use the store", exc_info=error)
        return HttpError(HTTPStatus.SERVICE_UNAVAILABLE, "The store cannot be used. See the log.")
    if isinstance(error, SpangateError):
        return HttpError(HTTPStatus.CONFLICT, str(error))
    # Its own words may quote a case.
    log.error("a page failed", exc_info=error)
    return HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, "Spangate failed here. The log says where.")


async def _refused(visitor: Visitor, path: str, refusal: HttpError, as_json: bool) -> Response:
    status, request = refusal.status, visitor.request
    if as_json:
        response = _json(Problem(str(refusal)), status)
    elif status is HTTPStatus.UNAUTHORIZED:
        query = request.scope["query_string"].decode("latin-1")
        then = f"{path}?{query}" if request.method == "GET" else "/"
        response = await render(visitor, "sign_in", status, then=then, wrong=False)
    else:
        response = await render(visitor, "error", status, phrase=status.phrase, why=str(refusal))
    if status is HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    if status is HTTPStatus.METHOD_NOT_ALLOWED:
        response.headers["Allow"] = ", ".join(r.method for r in ROUTES if r.path == path)
    return response


def _json(value: object, status: int = HTTPStatus.OK) -> Response:
    return Response(orjson.dumps(value), status, media_type="application/json")
