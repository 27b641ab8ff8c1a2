"""Take a subject out of a queued OTLP request, and leave the rest of it to be delivered."""

from collections.abc import Collection, Iterator
from typing import Any

import zstandard
from google.protobuf.message import DecodeError

from spangate_collector.forget.subject import Forgettable, leaves
from spangate_collector.otlp.signals import SIGNALS, Signal

_UNREADABLE = zstandard.ZstdError, DecodeError


def traces_with(subject: Forgettable, signal: str, body: bytes) -> set[str]:
    try:
        request = _parse(signal, body)
    except _UNREADABLE:
        return set()
    found = _items(subject, SIGNALS[signal], request, ())
    return {trace for items, index in found if (trace := _trace_of(items[index]))}


def without(
    subject: Forgettable, traces: Collection[str], signal: str, body: bytes
) -> bytes | None:
    """Return the request without the subject and these traces; ``None`` if nothing is left."""
    try:
        request = _parse(signal, body)
    except _UNREADABLE:
        return None if subject.is_in_bytes(body, traces) else body
    kind = SIGNALS[signal]
    if not (found := list(_items(subject, kind, request, traces))):
        return body
    for items, index in reversed(found):
        del items[index]
    # A resource or a scope may be what holds it.
    groups = getattr(request, kind.groups)
    for group in groups:
        _drop_empty(getattr(group, kind.scopes), kind.items)
    _drop_empty(groups, kind.scopes)
    return zstandard.compress(request.SerializeToString()) if groups else None


def _parse(signal: str, body: bytes) -> Any:
    return SIGNALS[signal].request.FromString(zstandard.decompress(body))


def _items(
    subject: Forgettable, signal: Signal, request: Any, traces: Collection[str]
) -> Iterator[tuple[Any, int]]:
    for group in getattr(request, signal.groups):
        for scope in getattr(group, signal.scopes):
            shared = subject.is_in(leaves([group.resource, scope.scope]))
            for index, item in enumerate(items := getattr(scope, signal.items)):
                if shared or _trace_of(item) in traces or subject.is_in(leaves(item)):
                    yield items, index


def _trace_of(item: Any) -> str | None:
    trace: bytes = getattr(item, "trace_id", b"")
    return trace.hex() if any(trace) else None


def _drop_empty(containers: Any, field: str) -> None:
    for index in reversed(range(len(containers))):
        if not getattr(containers[index], field):
            del containers[index]
