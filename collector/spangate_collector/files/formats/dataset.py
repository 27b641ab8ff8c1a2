"""A table of inputs with the answers that are expected, or that a model gave."""

from typing import Any

from spangate_collector.dialects.shapes import turn_of
from spangate_collector.files.fields import Fields, decoded
from spangate_collector.files.formats import langfuse, plain
from spangate_collector.files.record import BadRecord
from spangate_collector.files.telemetry import Telemetry, as_json
from spangate_core.records.calls import UNSUPPORTED

_INPUTS = "input", "question", "prompt", "query", "user_input", "contents", "instruction"
_EXPECTED = *plain.EXPECTED, "answer", "reference", "reference_answer", "target"
#: The application put these into its prompt, in words that the table does not give.
_BESIDE = "context", "contexts", "retrieval_context", "retrieved_contexts", "options", "choices"


def recognises(record: Fields) -> bool:
    if not record.has(*_INPUTS):
        return False
    if record.has(*_EXPECTED) and not record.has("traceId"):
        return True
    return record.has(*plain.OUTPUTS, *_EXPECTED) and not langfuse.recognises(record)


def convert(record: Fields, out: Telemetry) -> None:
    if (asked := record.content(*_INPUTS)) is None or not str(asked).strip():
        raise BadRecord('"input" is missing or empty.')
    row = Fields({"expected": record.content(*_EXPECTED)} | record.raw)
    call = plain.call_of(row)
    call["request"] = call.get("request", {}) | _request(asked)
    if (instruction := record.content("instruction")) not in (None, asked):
        call["request"].setdefault("system", instruction)
    beside = " ".join(name for name in _BESIDE if decoded(record.get(name)))
    plain.add(row, call, out, **{UNSUPPORTED: beside or None})


def _request(asked: Any) -> dict[str, Any]:
    match value := decoded(asked):
        case {"messages": list()}:
            return dict(value)
        case [_, *_] if all(map(turn_of, value)):
            return {"messages": value}
    text = asked.strip(" ") if isinstance(asked, str) else as_json(asked)
    return {"messages": [{"role": "user", "content": text}]}
