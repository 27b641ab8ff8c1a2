"""What a request's images and documents may cost, and their bytes once it is to be sent.

A plan names kept bytes by their placeholder, so that estimates and the cache need not load them.
"""

import base64
from dataclasses import replace
from typing import Any

from spangate_core.records.media import MEDIA_PLACEHOLDER
from spangate_core.store import Database
from spangate_core.store.cases import media
from spangate_gate.providers.api import Blame, Fault, Prepared

# Providers scale an image down. The dearest is gpt-4o-mini, at 2,833 tokens and 5,667 for each of
# up to eight tiles, which makes 48,169.
_IMAGE_TOKENS = 50_000
_LONGEST_CONTEXT = 2**21
_GONE = Fault(Blame.CASE, "media_removed", billable=False)


def most_tokens(prepared: Prepared, context: int | None) -> int:
    """A link may lead to anything, and a small PDF may unpack to many pages.

    So only the model's ``context`` bounds a document.
    """
    most = context or _LONGEST_CONTEXT
    each = (_IMAGE_TOKENS if part.kind == "image" else most for part in prepared.media)
    return min(sum(each), most)


async def with_bytes(store: Database, prepared: Prepared) -> Prepared | Fault:
    kept = {
        part: found[1]
        for part in prepared.media
        if not part.is_link and (found := MEDIA_PLACEHOLDER.fullmatch(part.base64))
    }
    if not kept:
        return prepared
    files = await store.read(media.load, set(kept.values()))
    if not files.keys() >= set(kept.values()):
        return _GONE
    encoded = {key: base64.b64encode(file.data).decode() for key, file in files.items()}
    # Some APIs take the data URL, and some only what follows its comma.
    whole = {
        text: text.removesuffix(part.base64) + encoded[key]
        for part, key in kept.items()
        for text in (part.url, part.base64)
    }

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: filled(each) for name, each in value.items()}
        if isinstance(value, list):
            return [filled(each) for each in value]
        return whole.get(value, value) if isinstance(value, str) else value

    return replace(prepared, body=filled(prepared.body))
