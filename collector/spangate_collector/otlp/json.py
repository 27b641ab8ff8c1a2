"""Decode OTLP/JSON, which is protobuf's JSON except that ids are hex."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from google.protobuf import json_format
from pydantic.alias_generators import to_camel

from spangate_collector.otlp.batch import MAX_DEPTH, DecodedRequest
from spangate_collector.otlp.refusals import Refusal, Refused
from spangate_collector.otlp.signals import SIGNALS, Signal

_IDS = [key for name in ("trace_id", "span_id", "parent_span_id") for key in (name, to_camel(name))]
_HALF_AN_EMOJI = re.compile(r"\\(?<!\\\\)((?:\\\\)*+)u[dD][89abAB]\w\w(?!\\u[dD][c-fC-F])")


def decode_json(signal: Signal, body: bytes) -> DecodedRequest:
    document = _load(body) if body.strip() else {}
    batch = DecodedRequest(signal, signal.request())
    named = isinstance(document, dict) and {signal.groups, to_camel(signal.groups)} & {*document}
    for raw_group in _take(document, signal.groups):
        raw_scopes = _take(raw_group, signal.scopes)
        group = getattr(batch.request, signal.groups).add()
        group_fault = _parse(raw_group, group)
        for raw_scope in raw_scopes:
            raw_items = _take(raw_scope, signal.items)
            scope = getattr(group, signal.scopes).add()
            scope_fault = _parse(raw_scope, scope)
            items = getattr(scope, signal.items)
            for raw_item in raw_items:
                if fault := _parse(raw_item, items.add()) or scope_fault or group_fault:
                    del items[-1]
                    batch.rejected[fault] += 1
    if document and not named:
        # Unknown fields are ignored, but a 200 for a body of nothing else would hide its loss.
        meant = [s.name for s in SIGNALS.values() if to_camel(s.groups) in document]
        hint = f" Send it to /v1/{meant[0]}." if meant else ""
        raise Refused(Refusal.MALFORMED, f"the JSON has no {to_camel(signal.groups)}.{hint}")
    return batch


def _load(body: bytes) -> Any:
    # Senders write a bare NaN, a byte order mark, or half an emoji where they cut a string.
    # Bytes that are not UTF-8 stay as surrogates, for which only their own item is rejected.
    text = _HALF_AN_EMOJI.sub(r"\\\1ufffd", body.decode("utf-8-sig", "surrogateescape"))
    try:
        return json.loads(text, parse_constant=str)
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno}, column {error.colno}"
    except (ValueError, RecursionError):
        cause = "a number too long, or nesting too deep"
    raise Refused(Refusal.MALFORMED, f"the body is not JSON ({cause}).")


def _take(parent: Any, field: str) -> list[Any]:
    """Remove and return a list of children, so that each can be parsed on its own."""
    name = to_camel(field)
    if isinstance(parent, dict):
        children = parent.pop(name, None) or parent.pop(field, None) or []
        if isinstance(children, list):
            return children
    raise Refused(Refusal.MALFORMED, f'expected an object with a list under "{name}".')


def _holders_of_ids(item: dict[str, Any]) -> Iterator[Any]:
    """Yield an item, a span's links, and a metric's exemplars."""
    yield item
    yield from item.get("links") or []
    for data in (value for value in item.values() if isinstance(value, dict)):
        for point in data.get("dataPoints") or data.get("data_points") or []:
            yield from point.get("exemplars") or []


def _parse(raw: Any, message: Any) -> str | None:
    """Fill ``message``, or name the fault. The library's own errors quote the value."""
    if not isinstance(raw, dict):
        return "a value that is not an object"
    try:
        for holder in _holders_of_ids(raw):
            for key in _IDS:
                # Some senders follow protobuf and write base64, which here always ends in "=".
                if (value := holder.get(key)) and not value.endswith("="):
                    holder[key] = base64.b64encode(bytes.fromhex(value)).decode()
    except (ValueError, TypeError, AttributeError):
        return "an id that is not hex"
    try:
        json_format.ParseDict(
            raw, message, ignore_unknown_fields=True, max_recursion_depth=MAX_DEPTH
        )
    except Exception:  # Not only ParseError: OverflowError for a huge number, among others.
        message.Clear()
        return "a field of the wrong type, out of range, not UTF-8 or nested too deep"
    return None
