"""Render templates. All that they are given is escaped: only our CSS and ``markup`` are HTML."""

import asyncio
import base64
import functools
import hashlib
from contextvars import ContextVar
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import jinja2
from starlette.responses import HTMLResponse, RedirectResponse, Response

from spangate_core.net.access import Role
from spangate_gate.grade.judge.trust import first_step
from spangate_gate.present import plan_words, wording
from spangate_gate.present.overview import words
from spangate_gate.web import markup, media, plots, spelling
from spangate_gate.web.views import summaries
from spangate_gate.web.visitor import Visitor

_TYPES = {
    "pages.css": "text/css",
    "pages.js": "text/javascript",
    "queue.css": "text/css",
    "queue.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_FILES = {name: (files(__package__) / "static" / name).read_bytes() for name in _TYPES}
_VERSION = hashlib.sha256(b"".join(_FILES.values())).hexdigest()[:12]
#: For macros, which do not see what a page is given.
_KEY = ContextVar[bytes]("key")
STATIC = {f"/static/{name}": name for name in _TYPES}


def static_file(path: str) -> Response:
    kept = {"Cache-Control": "max-age=86400"}  # Its address changes with its content.
    return Response(_FILES[STATIC[path]], headers=kept, media_type=_TYPES[STATIC[path]])


def link(path: str, **query: object) -> str:
    given = {key: value for key, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def redirect(address: str) -> Response:
    return RedirectResponse(address, 303)


async def render(visitor: Visitor, template: str, status: int = 200, **shown: Any) -> Response:
    site, role = visitor.site, visitor.role
    # A refusal may go to anyone, and the cause of a rejection can quote the config.
    admitted = status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    reads = admitted and role in (Role.READ, Role.ADMIN)
    guides = reads and status == HTTPStatus.OK and template not in ("doctor", "report")
    about = {
        "role": role,
        "has_token": visitor.needs_token,
        "vouched": visitor.vouched,
        "now": site.clock(),
        "rejected": summaries.rejection(site, says_why=reads) if admitted else None,
        "start": await summaries.first_steps(site, wait=template == "overview") if guides else None,
    }

    def rendered() -> str:
        _KEY.set(site.key)
        return _templates().get_template(f"{template}.html").render(about | shown)

    return HTMLResponse(await asyncio.to_thread(rendered), status)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style = _FILES["pages.css"]
    templates.filters |= spelling.FILTERS | {
        "passage_html": markup.passage_html,
        "answers_html": markup.answers_html,
    }
    templates.tests["met"] = wording.is_met
    templates.globals |= {
        "link": link,
        "media_address": lambda media_id: media.address_of(_KEY.get(), media_id),
        "plots": plots,
        "wording": wording,
        "words": words,
        "plan_words": plan_words,
        "first_step": first_step,
        "version": _VERSION,
        "style": style.decode(),
        "style_hash": base64.b64encode(hashlib.sha256(style).digest()).decode(),
    }
    return templates
