"""Serve a kept image or document to whoever was shown its request.

Its address is signed. The id alone will not do, since forwarded spans carry it, sealed ones too.
"""

import hmac
from http import HTTPStatus

from starlette.responses import Response

from spangate_core.records.media import PDF
from spangate_core.store.cases import media
from spangate_gate.web.parameters import Digest, Parameters
from spangate_gate.web.refusal import HttpError
from spangate_gate.web.site import Site

PATH = "/media"
_INERT = "default-src 'none'; frame-ancestors 'none'; sandbox"


class OfMedia(Parameters):
    id: Digest
    signature: Digest


def address_of(key: bytes, media_id: str) -> str:
    return f"{PATH}?id={media_id}&signature={_signature(key, media_id)}"


async def media_file(site: Site, asked: OfMedia) -> Response:
    is_ours = hmac.compare_digest(asked.signature, _signature(site.key, asked.id))
    found = await site.quick.read(media.load, [asked.id]) if is_ours else {}
    if not (file := found.get(asked.id)):
        raise HttpError(HTTPStatus.NOT_FOUND, "There is no such file, or it has been removed.")
    headers = {"Content-Security-Policy": _INERT}
    if file.type == PDF:  # It can hold scripts, so it is never opened under our address.
        headers["Content-Disposition"] = f'attachment; filename="{asked.id}.pdf"'
    return Response(file.data, headers=headers, media_type=file.type)


def _signature(key: bytes, media_id: str) -> str:
    return hmac.digest(key, f"{PATH}\0{media_id}".encode(), "sha256")[:16].hex()
