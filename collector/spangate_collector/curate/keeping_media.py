"""Give a call its inline images and documents if its task keeps them, and else let them go."""

from collections.abc import Sequence
from dataclasses import replace

from spangate_core.config import Config
from spangate_core.records.calls import Call, JsonObject
from spangate_core.records.media import PDF, as_kept, inline_id, is_image, media_in, with_media
from spangate_core.store import Connection
from spangate_core.store.cases import media
from spangate_core.store.engine import turns


def with_kept_media(
    connection: Connection, calls: Sequence[Call], tasks: Sequence[str], config: Config
) -> list[Call]:
    """Return the calls with each inline part marked as kept or not."""
    inline = [set(filter(None, map(inline_id, media_in(c.request.messages)))) for c in calls]
    if not any(inline):
        return list(calls)
    stored, marked, uses = media.types_of(connection, set().union(*inline)), [], []
    for call, task, ids in zip(calls, tasks, inline, strict=True):
        # With one file missing it will never be a case, and the others would be kept in vain.
        keeps = config.exact_task(task).keep_media and ids <= stored.keys()
        marked.append(_marked(call, stored if keeps else {}) if ids else call)
        uses.append((call, dict.fromkeys(ids, keeps)))
    if stored:
        turns.require_alone(connection)  # Calls share files.
        media.assign(connection, uses)
    return marked


def _marked(call: Call, types: dict[str, str]) -> Call:
    def mark(part: JsonObject) -> JsonObject:
        if not (key := inline_id(part)):
            return part
        fits = key in types and is_image(part) == (types[key] != PDF)
        return as_kept(part, types[key] if fits else None)

    messages = with_media(call.request.messages, mark)
    return replace(call, request=replace(call.request, messages=messages))
