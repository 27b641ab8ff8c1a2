"""Put the messages of spans and log records in order, before any dialect is understood."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from spangate_collector.otlp.replacements import Record, event_name

# As in "gen_ai.prompt.2.role" and "llm.input_messages.2.message.content".
_NUMBERED = re.compile(r"(.{1,80}?)\.(\d{1,6})\.(?:.*\.)?(role|content|text)")
_EVENT = re.compile(r"gen_ai\.(\w+)\.message")


def message_lists(records: Iterable[Record]) -> list[Any]:
    """Return a JSON-like value in which the messages of each call stand in a list of their own."""
    held: list[Any] = []
    events: defaultdict[bytes, list[Any]] = defaultdict(list)
    named: list[tuple[str, Any]]
    for record in records:
        if isinstance(record, Span):
            held.append(_members(record.attributes))
            named = [(event.name, _members(event.attributes)) for event in record.events]
        else:
            named = [(event_name(record), [_members(record.attributes), _plain(record.body)])]
        for name, content in named:
            if role := _EVENT.fullmatch(name):
                events[record.span_id].append({"role": role[1], "content": content})
            else:
                held.append(content)
    return [*held, *events.values()]


def _members(attributes: Iterable[KeyValue]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    lists: defaultdict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    for attribute in attributes:
        value = _plain(attribute.value)
        if numbered := _NUMBERED.fullmatch(attribute.key):
            message = lists[numbered[1]].setdefault(int(numbered[2]), {"parts": []})
            if numbered[3] == "role":
                message["role"] = value
            else:
                message["parts"].append(value)
        else:
            members[attribute.key] = value
    return members | {f"{key}.*": [each[n] for n in sorted(each)] for key, each in lists.items()}


def _plain(value: AnyValue) -> Any:
    if value.HasField("kvlist_value"):
        return _members(value.kvlist_value.values)
    if value.HasField("array_value"):
        return [_plain(item) for item in value.array_value.values]
    return value.string_value
