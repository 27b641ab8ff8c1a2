"""The tests' captures of real telemetry, and a form of them that is easy to mutate.

In that form each span or log record is a line of JSON, and its attributes are a plain object.
"""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fuzz.support.mutation import ROOT, Mutator
from spangate_collector.otlp.batch import DecodedRequest
from spangate_collector.otlp.json import decode_json
from spangate_collector.otlp.protobuf import decode_protobuf
from spangate_collector.otlp.refusals import Refused
from spangate_collector.otlp.signals import LOGS, SIGNALS, TRACES

FILES = sorted((ROOT / "tests/collector/captures").glob("*/*/[0-9]*"))
MUTATOR = Mutator("collector/spangate_collector", "tests/collector/dialects")
_KINDS = {bool: "bool_value", int: "int_value", float: "double_value", str: "string_value"}
# No capture has these.
_OTHERS: list[dict[str, Any]] = [
    {
        "gen_ai.request.model": "gemini-2.5-flash",
        "gcp.vertex.agent.llm_request": '{"contents": [{"parts": [{"text": "Hi"}]}], "config": '
        '{"response_schema": {"type": "OBJECT", "properties": {"a": {"type": "STRING"}}}}}',
        "gcp.vertex.agent.llm_response": '{"content": {"parts": [{"function_call": {"name": "f"}}]}'
        ', "usage_metadata": {"prompt_token_count": 3}}',
    },
    {
        "spangate.call": '{"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}], '
        '"output": "Yes", "usage": {"input_tokens": 3}, "params": {"seed": 1}, "error": null}',
        "spangate.task": "support",
        "spangate.expected": "No",
        "spangate.outcome": "resolved",
        "session.id": "s-1",
    },
]
_RESULT = {
    "gen_ai.evaluation.name": "correctness",
    "gen_ai.evaluation.score.value": 1,
    "gen_ai.response.id": "chatcmpl-1",
    "spangate.author": "ann",
    "spangate.expected": "No",
}


def batch_in(file: Path) -> DecodedRequest:
    decode = decode_json if file.suffix == ".json" else decode_protobuf
    return decode(SIGNALS[file.suffixes[0][1:]], file.read_bytes())


def scenarios() -> Iterator[bytes]:
    for folder in sorted({file.parent for file in FILES}):
        items = (item for file in FILES if file.parent == folder for item in _items(batch_in(file)))
        yield "\n".join(map(json.dumps, items)).encode()
    for attributes in _OTHERS:
        events = [{"name": "gen_ai.evaluation.result", "attributes": _RESULT}]
        span = {"trace_id": "0a" * 16, "span_id": "0b" * 8, "attributes": attributes}
        yield json.dumps({"traces": span | {"events": events}}).encode()


def batches_in(scenario: bytes) -> Iterator[DecodedRequest]:
    """Yield a request for each line, as a receiver would accept it."""
    for line in scenario.splitlines():
        for signal in (TRACES, LOGS):
            try:
                item = json.loads(line)
                scope = {"scope": item.get("scope"), signal.items: [_fields(item[signal.name])]}
                group = {"resource": _fields(item.get("resource", {})), signal.scopes: [scope]}
                body = signal.request(**{signal.groups: [group]}).SerializeToString()
            except Exception:  # The mutation made something that OTLP cannot carry.
                continue
            with contextlib.suppress(Refused):
                batch = decode_protobuf(signal, body)
                batch.reject_bad_ids()
                yield batch


def _items(batch: DecodedRequest) -> Iterator[dict[str, Any]]:
    signal = batch.signal
    for group in getattr(batch.request, signal.groups):
        for scope in getattr(group, signal.scopes):
            resource = {"attributes": {"service.name": "support"}}
            about = {"scope": {"name": scope.scope.name}, "resource": resource}
            yield from (about | {signal.name: _plain(i)} for i in getattr(scope, signal.items))


def _plain(message: Any) -> Any:
    if isinstance(message, bytes):
        return message.hex()
    if isinstance(message, str | int | float):
        return message
    if not hasattr(message, "ListFields"):
        if message and hasattr(message[0], "key"):
            return {pair.key: _plain(pair.value) for pair in message}
        return [_plain(each) for each in message]
    fields = {field.name: _plain(value) for field, value in message.ListFields()}
    is_wrapper = message.DESCRIPTOR.name in ("AnyValue", "ArrayValue", "KeyValueList")
    return next(iter(fields.values()), None) if is_wrapper else fields


def _fields(plain: dict[str, Any]) -> dict[str, Any]:
    fields = dict(plain)
    for name, value in plain.items():
        if name.endswith("_id"):
            fields[name] = bytes.fromhex(value)
        elif name == "attributes":
            fields[name] = _any_value(value)["kvlist_value"]["values"]
        elif name == "body":
            fields[name] = _any_value(value)
        elif name in ("events", "links"):
            fields[name] = [_fields(each) for each in value]
    return fields


def _any_value(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {"array_value": {"values": [_any_value(each) for each in value]}}
    if isinstance(value, dict):
        pairs = [{"key": key, "value": _any_value(each)} for key, each in value.items()]
        return {"kvlist_value": {"values": pairs}}
    return {} if value is None else {_KINDS[type(value)]: value}
