"""How a call is stored. Its system prompt and tools, which most calls repeat, are stored once."""

from collections.abc import Collection, Iterable
from dataclasses import fields, replace
from operator import attrgetter
from typing import Any

import orjson
from sqlalchemy import Connection, Row, delete, func, select

from spangate_core.records.calls import Call, JsonObject
from spangate_core.records.digest import digest
from spangate_core.records.media import media_in, with_media
from spangate_core.store.engine.sql import Insert, among, chunks, pack, unpack
from spangate_core.store.schema import calls, preambles

#: Select this beside ``calls.body``, and give the row to ``call_of``.
PREAMBLE = (
    select(preambles.c.body)
    .where(preambles.c.id == calls.c.preamble)
    .scalar_subquery()
    .label("shared")
)

_WORTH_SHARING = 256
_FIELDS = [field.name for field in fields(Call)]
_values = attrgetter(*_FIELDS)
_ADD = Insert(preambles, keep=True)


def call_of(row: Row[*tuple[Any, ...]]) -> Call:
    data = unpack(row.body)
    if row.shared:
        request, (messages, tools) = data["request"], unpack(row.shared)
        request |= {"messages": messages + request["messages"], "tools": tools}
    request = data["request"]
    request["messages"] = with_media(request["messages"], _without_text)
    return Call.from_json(data)


def columns_of(connection: Connection, whole: Iterable[Call]) -> list[JsonObject]:
    """Store the preambles that are new, and return each call's ``body`` and ``preamble``."""
    parts = list(map(_packed, whole))
    shared = {text: digest(orjson.Fragment(text)) for text in {t for t, _ in parts if t}}
    ids = _ids(connection, shared.values())
    if new := sorted((key, text) for text, key in shared.items() if key not in ids):
        _ADD(connection, [{"digest": key, "body": pack(orjson.Fragment(t))} for key, t in new])
        ids = _ids(connection, shared.values())
    return [{"body": body, "preamble": ids[shared[text]] if text else None} for text, body in parts]


def drop_unused(connection: Connection, ids: Collection[int | None]) -> None:
    # For EXISTS, PostgreSQL would scan the calls, since it expects most of them to match.
    following = select(func.min(calls.c.preamble)).where(calls.c.preamble >= preambles.c.id)
    unused = following.scalar_subquery().is_distinct_from(preambles.c.id)
    for chunk in chunks(filter(None, set(ids))):
        connection.execute(delete(preambles).where(preambles.c.id.in_(chunk), unused))


def _packed(call: Call) -> tuple[bytes | None, bytes]:
    """Return its preamble, if that is stored apart, and its body."""
    request, leading = call.request, 0
    for message in request.messages:
        if message["role"] not in ("system", "developer"):
            break
        leading += 1
    preamble = orjson.dumps([request.messages[:leading], request.tools])
    data = dict(zip(_FIELDS, _values(call), strict=True))
    if media_in(request.messages):
        # The previous release, which must still read this, looks for text in every part.
        messages = with_media(request.messages, lambda part: part | {"text": ""})
        data["request"] = request = replace(request, messages=messages)
    if len(preamble) < _WORTH_SHARING:
        return None, pack(data)
    data["request"] = {
        "messages": request.messages[leading:],
        "response_format": request.response_format,
        "params": request.params,
    }
    return preamble, pack(data)


def _without_text(part: JsonObject) -> JsonObject:
    return {key: value for key, value in part.items() if key != "text"}


def _ids(connection: Connection, digests: Collection[str]) -> dict[str, int]:
    query = select(preambles.c.digest, preambles.c.id)
    found = connection.execute(query.where(among(connection, preambles.c.digest, digests)))
    return {row.digest: row.id for row in found}
