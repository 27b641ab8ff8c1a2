"""Langfuse's observations, traces and scores, from its UI, its API and its blob storage export.

Each row is converted on its own. They meet by trace id, so they may be in any files in any order.
"""

import contextlib
import re
from typing import Any

from spangate_collector.files import spellings
from spangate_collector.files.fields import Fields, decoded
from spangate_collector.files.record import BadRecord, fold
from spangate_collector.files.scores import names_feedback
from spangate_collector.files.telemetry import Telemetry

_CALLS = "generation", "embedding"
_STEPS = "span", "event", "agent", "tool", "chain", "retriever", "evaluator", "guardrail"
_SOURCES = {"ANNOTATION": "human", "EVAL": "model", "API": "user"}
#: Of the span that an observation was made from: what its own columns do not hold.
_ORIGINAL = {
    *("gen_ai.system", "gen_ai.provider.name", "gen_ai.response.id", "gen_ai.conversation.id"),
    *("gen_ai.agent.name", "gen_ai.output.type", "task_key"),
}
_BOOLEANS = "spangate.permissions.", "spangate.sealed"
#: Any other column that holds a list is a score, named after it.
_LISTS = {
    *("input", "output", "metadata", "tags", "tracetags", "toolcalls", "toolcallnames"),
    *("tooldefinitions", "observations", "scores", "corrections", "comments", "traceinput"),
    *("traceoutput", "metadatanames", "metadatavalues", "modelparameters", "name"),
}
#: Langfuse's own single values, which are no score even if a configured one shares the name.
_OWN = re.compile(
    r"(input|output|total|prompt|completion|calculated\w+)?(cost|tokens|usage|price)(details)?"
    r"|latency(ms)?|timetofirsttoken|tokenspersecond|(prompt)?version|release|environment"
    r"|(error|warning|default|debug|observation|toolcalls?|tooldefinitions)count"
    r"|(trace|span|parentobservation|parentspan|session|user|project|prompt|model)?id"
    r"|(start|end|completionstart)time|timestamp|(created|updated)at|(trace|prompt)name"
    r"|type|level|statusmessage|model|providedmodelname|bookmarked|public"
)


def recognises(record: Fields) -> bool:
    return any(test(record) for test in (_is_download, _is_score, _is_observation, _is_trace))


def _is_download(record: Fields) -> bool:
    return record.has("trace") and record.has("observations")


def _is_score(record: Fields) -> bool:
    valued = record.has("value", "stringValue") and record.has("name")
    return valued and record.has("traceId", "dataType") and not record.has("startTime")


def _is_observation(record: Fields) -> bool:
    return record.has("traceId") and record.has("type", "startTime") and record.has("id", "spanId")


def _is_trace(record: Fields) -> bool:
    return (
        record.has("id") and record.has("timestamp") and record.has("sessionId", "userId", "tags")
    )


def convert(record: Fields, out: Telemetry) -> None:
    if _is_download(record):
        _trace(record.child("trace"), out)
        _nested(record, out)
    elif _is_score(record):
        _score(record, out)
    elif _is_trace(record) and not _is_observation(record):
        _trace(record, out)
    else:
        _observation(record, out)


def _nested(record: Fields, out: Telemetry) -> None:
    for name, read in (("observations", _observation), ("scores", _score), ("corrections", _score)):
        items = decoded(record.get(name))
        for number, item in enumerate(items if isinstance(items, list) else [], start=1):
            # A list of traces has only the ids of these.
            if not isinstance(item, str):
                with out.part(f"{name} {number}"):
                    read(Fields(item, "it"), out)


def _trace(row: Fields, out: Telemetry) -> None:
    trace = row.required_id("id")
    labels = _labels(row, "langfuse.trace.metadata")
    out.context(trace, _resource(row, row.text("name")) | labels)
    _score_columns(row, trace, None, row.time("timestamp"), out)
    _nested(row, out)


def _observation(row: Fields, out: Telemetry) -> None:
    trace, span = row.required_id("traceId"), row.required_id("id", "spanId")
    kind, level = (row.text("type") or "").lower(), (row.text("level") or "").upper()
    # A type that is new to us does no harm on a row that names no model.
    if kind not in (*_CALLS, *_STEPS) and (not kind or row.get("model", "providedModelName")):
        raise BadRecord('"type" is missing or unknown. That of a model call is GENERATION.')
    start = row.time("startTime")
    own: dict[str, Any] = {
        "type": kind,
        "level": level or None,
        "status_message": row.text("statusMessage"),
    }
    attributes = _labels(row, "langfuse.observation.metadata")
    if kind in _CALLS:
        own |= {
            "input": _content(row, "input"),
            "output": _content(row, "output"),
            "model.name": row.text("model", "providedModelName"),
            "model.parameters": row.object("modelParameters") or None,
            "usage_details": _usage(row) or None,
            "metadata.tools": _tools(row) or None,
        }
        attributes |= {
            "gen_ai.prompt.name": row.text("promptName"),
            "gen_ai.prompt.version": row.text("promptVersion"),
        }
    out.span(
        trace,
        span,
        attributes | {f"langfuse.observation.{key}": value for key, value in own.items()},
        parent=row.id("parentObservationId", "parentSpanId"),
        name=row.text("name"),
        start=start,
        # Not from `latency`, whose unit depends on the export.
        end=row.time("endTime"),
        failed=level == "ERROR",
        resource=_resource(row, row.text("traceName")),
    )
    _score_columns(row, trace, span, start, out)


def _content(row: Fields, name: str) -> Any:
    """Leave text as it was written, unless it is JSON that was encoded once more."""
    value = row.content(name)
    if isinstance(value, str) and value.startswith('"'):
        return decoded(value)
    return None if value in ("null", "\\N") else value


def _usage(row: Fields) -> dict[str, Any]:
    if details := row.object("usageDetails") or row.object("providedUsageDetails"):
        return details
    legacy = row.child("usage")
    if legacy.text("unit") not in (None, "TOKENS"):
        return {}
    counts = {
        "input": legacy.count("input") or row.count("inputUsage", "promptTokens", "inputTokens"),
        "output": legacy.count("output")
        or row.count("outputUsage", "completionTokens", "outputTokens"),
    }
    # Langfuse writes 0 for a count that it does not know.
    return {name: count for name, count in counts.items() if count}


def _tools(row: Fields) -> list[Any]:
    """Langfuse moves definitions out of the input, to one of three places."""
    original = _metadata(row, "attributes").get("gen_ai.tool.definitions")
    for listed in map(decoded, (_metadata(row).get("tools"), original)):
        if listed and isinstance(listed, list):
            return [decoded(tool) for tool in listed]
    return [
        {"type": "function", "name": name} | definition
        for name, encoded in row.object("toolDefinitions").items()
        if isinstance(definition := decoded(encoded), dict)
    ]


def _metadata(row: Fields, part: str | None = None) -> dict[str, Any]:
    """Metadata may be any JSON, and the API cuts long values: neither spoils the row."""
    found = decoded(row.get("metadata"))
    if part and isinstance(found, dict):
        flat = {k.removeprefix(f"{part}."): v for k, v in found.items() if k.startswith(f"{part}.")}
        found = decoded(found.get(part)) or flat
    return found if isinstance(found, dict) else {}


def _labels(row: Fields, prefix: str) -> dict[str, Any]:
    metadata = _metadata(row)
    labels = {
        f"{prefix}.{key}": value
        for key, value in metadata.items()
        if key.partition(".")[0] not in ("attributes", "resourceAttributes", "scope")
    }
    tags = decoded(row.get("tags", "traceTags"))
    for tag in tags if isinstance(tags, list) else str(tags).split(","):
        if str(tag).strip().startswith("task:"):
            labels["task_key"] = str(tag).strip().removeprefix("task:")
    stated = Fields(_metadata(row, "attributes") | metadata)
    for key, value in stated.raw.items():
        if key.startswith(_BOOLEANS):
            labels[key] = stated.flag(key)
        elif key in _ORIGINAL or (key.startswith("spangate.") and key != "spangate.call"):
            labels[key] = value
    return labels | {
        "session.id": row.id("sessionId"),
        "user.id": row.text("userId"),
        "deployment.environment.name": row.text("environment"),
        "service.version": row.text("release"),
    }


def _resource(row: Fields, trace_name: str | None) -> dict[str, Any]:
    resource = dict(_metadata(row, "resourceAttributes"))
    if str(resource.get("service.name", "unknown_service")).startswith("unknown_service"):
        resource["service.name"] = trace_name
    return resource | {"langfuse.trace.name": trace_name}


def _score(row: Fields, out: Telemetry) -> None:
    subject = row.child("subject")
    about = (subject.text("kind", "type") or "").lower()
    trace = row.id("traceId") or subject.id("id" if about == "trace" else "traceId")
    span = row.id("observationId") or (subject.id("id") if about == "observation" else None)
    if trace is None:
        if about or row.get("sessionId", "datasetRunId"):
            return  # Of a session or a data set, and so of no one call.
        raise BadRecord('the score has no "traceId". From the API, ask for fields=subject.')
    kind = (row.text("dataType") or "").upper()
    result: dict[str, Any]
    if kind == "CORRECTION":
        result = {"expected": row.content("longStringValue", "stringValue", "value")}
    elif kind in ("CATEGORICAL", "TEXT"):
        # Its number only stands for the label, and is 0 where none was configured.
        result = {"label": str(row.content("stringValue", "value"))}
    elif kind == "BOOLEAN":
        truth = row.flag("stringValue") if row.get("stringValue") else _truth(row)
        result = {"value": None if truth is None else float(truth)}
    else:
        result = {"value": row.number("value"), "label": row.text("stringValue")}
    out.feedback(
        trace,
        span,
        name=row.required_id("name"),
        at=row.time("timestamp", "createdAt"),
        explanation=row.text("comment"),
        source=_SOURCES.get((row.text("source") or "").upper()),
        author=row.text("authorUserId"),
        **result,
    )


def _truth(row: Fields) -> bool | None:
    with contextlib.suppress(BadRecord):
        return row.flag("value")
    return bool(row.number("value"))


def _score_columns(row: Fields, trace: str, span: str | None, at: int, out: Telemetry) -> None:
    for name, cell in row.raw.items():
        if (folded := fold(name)) in _LISTS:
            continue
        if not isinstance(scores := decoded(cell), list | dict):
            # A single value could be anything, so only its column's name makes it a score.
            named = names_feedback(name) or (name in out.score_names and not _OWN.fullmatch(folded))
            scores = [Fields({name: str(cell).strip('"')}).text(name)] if named else []
        for score in scores if isinstance(scores, list) else []:
            if isinstance(score, str | int | float):
                out.feedback(trace, span, name=name, at=at, **_result(score))


def _result(score: str | float) -> dict[str, Any]:
    if (word := str(score).lower()) in ("true", "false"):
        # Both, since a rule may be written for either.
        return {"value": float(word == "true"), "label": word}
    try:
        return {"value": spellings.number(score)}
    except ValueError:
        return {"label": str(score)}
