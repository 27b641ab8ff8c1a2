"""Decode binary OTLP. One bad item, such as a string that is not UTF-8, costs only itself."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError, Message

from spangate_collector.otlp.batch import MAX_DEPTH, DecodedRequest
from spangate_collector.otlp.bounds import UNREADABLE
from spangate_collector.otlp.refusals import Refusal, Refused
from spangate_collector.otlp.signals import Signal
from spangate_collector.otlp.wire import CHILDREN, GROUPS, HEADER, fields


def decode_protobuf(signal: Signal, body: bytes) -> DecodedRequest:
    try:
        return DecodedRequest(signal, signal.request.FromString(body))
    except DecodeError:
        pass
    try:
        batch = _item_by_item(signal, body)
        if batch.accepted() or batch.rejected:
            return batch
    except DecodeError:
        pass
    raise not_protobuf(signal, body)


def not_protobuf(signal: Signal, body: bytes) -> Refused:
    hint = " For JSON, send Content-Type: application/json." if body.startswith(b"{") else ""
    message = f"the body is not a protobuf {signal.request.DESCRIPTOR.name}.{hint}"
    return Refused(Refusal.MALFORMED, message)


def _item_by_item(signal: Signal, body: bytes) -> DecodedRequest:
    def parts(within: tuple[int, int], number: int) -> Iterator[tuple[int, int]]:
        return ((start, end) for found, _, start, end in fields(body, *within) if found == number)

    def header(within: tuple[int, int]) -> bytes:
        return b"".join(body[start:end] for start, end in parts(within, HEADER))

    batch = DecodedRequest(signal, signal.request())
    for raw_group in parts((0, len(body)), GROUPS):
        group = getattr(batch.request, signal.groups).add()
        resource_read = _merge(group.resource, header(raw_group))
        for raw_scope in parts(raw_group, CHILDREN):
            scope = getattr(group, signal.scopes).add()
            scope_read = _merge(scope.scope, header(raw_scope))
            items = getattr(scope, signal.items)
            for start, end in parts(raw_scope, CHILDREN):
                if not (_merge(items.add(), body[start:end]) and scope_read and resource_read):
                    del items[-1]
                    batch.rejected[UNREADABLE] += 1
    return batch


def _merge(message: Any, raw: bytes) -> bool:
    try:
        message.MergeFromString(raw)
        if _fits(message, MAX_DEPTH):
            return True
    except DecodeError:
        pass
    message.Clear()
    return False


def _fits(message: Any, levels: int) -> bool:
    children = (
        child
        for field, value in message.ListFields()
        if field.message_type
        for child in ([value] if isinstance(value, Message) else value)
    )
    return levels > 0 and all(_fits(child, levels - 1) for child in children)
