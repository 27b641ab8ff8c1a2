"""Find evaluation results, outcomes and stated answers in a spooled request."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import orjson

from spangate_collector import dialects
from spangate_collector.assemble.extract import SPAN, attributes_of
from spangate_collector.curate.naming import CONVERSATION_IDS
from spangate_collector.dialects.observation import EXPECTED, Observation, labels_of
from spangate_collector.feedback.meaning import is_correct, provenance_of
from spangate_collector.otlp.signals import LOGS, TRACES
from spangate_core.config.curation import Score
from spangate_core.records.digest import digest
from spangate_core.store.engine.names import tidy
from spangate_core.store.intake.feedback import Feedback
from spangate_core.store.intake.fragments import Fragment
from spangate_core.store.intake.spool import Spooled

_RESULT, _OUTCOME = "gen_ai.evaluation.result", "spangate.outcome"
_NO_RULE = Score()

Rules = Mapping[str, Score]


def feedback_of(
    spooled: Spooled, pieces: Sequence[Fragment], rules: Rules
) -> list[tuple[str, Feedback]]:
    """Return each with an id that is the same when it is resent."""
    body = spooled.unpacked
    # Most requests hold none, and need not be parsed a second time.
    ours = b"spangate." in body and (_OUTCOME.encode() in body or EXPECTED.encode() in body)
    if not ours and _RESULT.encode() not in body:
        return []
    if spooled.signal == TRACES.name:
        lists = TRACES.item_lists(TRACES.request.FromString(body))
        read = {(f.trace_id, f.span_id): f for f in pieces if f.kind == SPAN}
        found = [each for spans in lists for span in spans for each in _of_span(span, read, rules)]
    else:
        lists = LOGS.item_lists(LOGS.request.FromString(body))
        found = [
            each for records in lists for record in records for each in _of_record(record, rules)
        ]
    return [(digest(each), replace(each, at=each.at or spooled.received_at)) for each in found]


def _of_span(
    span: Any, read: Mapping[tuple[str, str], Fragment], rules: Rules
) -> Iterator[Feedback]:
    results = [event for event in span.events if event.name == _RESULT]
    if not results and not any(pair.key in (_OUTCOME, EXPECTED) for pair in span.attributes):
        return
    if (fragment := read.get((span.trace_id.hex(), span.span_id.hex()))) is None:
        return  # One of Spangate's own calls.
    attributes, seen = attributes_of(span.attributes), Observation(**fragment.content)
    about = Feedback(
        at=span.end_time_unix_nano / 1e9,
        trace_id=seen.trace_id,
        span_id=seen.span_id,
        beside_calls=not dialects.is_call(seen),
    )
    if outcome := _text(attributes.get(_OUTCOME)):
        labels = dialects.with_conversation(labels_of(attributes))
        named = next(filter(None, (_text(labels.get(key)) for key in CONVERSATION_IDS)), None)
        yield replace(about, outcome=tidy(outcome), conversation=named and tidy(named))
    if about.beside_calls and (expected := _text(attributes.get(EXPECTED))):
        yield replace(about, author=EXPECTED, correction=expected)
    for event in results:
        timed = replace(about, at=event.time_unix_nano / 1e9 or about.at)
        yield from _result(timed, attributes_of(event.attributes), rules)


def _of_record(record: Any, rules: Rules) -> Iterator[Feedback]:
    attributes = attributes_of(record.attributes)
    if (record.event_name or attributes.get("event.name")) == _RESULT:
        about = Feedback(
            at=(record.time_unix_nano or record.observed_time_unix_nano) / 1e9,
            trace_id=record.trace_id.hex() if any(record.trace_id) else None,
            span_id=record.span_id.hex() if any(record.span_id) else None,
        )
        yield from _result(about, attributes, rules)


def _result(about: Feedback, attributes: Mapping[str, Any], rules: Rules) -> Iterator[Feedback]:
    name = _text(attributes.get("gen_ai.evaluation.name")) or ""
    if not (rule := rules.get(name, _NO_RULE)).ignore:
        # An evaluator that failed has said nothing about the answer.
        failed = bool(attributes.get("error.type"))
        author = _text(attributes.get("spangate.author"))
        yield replace(
            about,
            response_id=_text(attributes.get("gen_ai.response.id")),
            provenance=provenance_of(name, attributes, rule),
            author=tidy(f"{name} by {author}" if author else name),
            correct=None if failed else is_correct(name, attributes, rule),
            correction=_text(attributes.get(EXPECTED)),
        )


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value if value and value.strip() else None
    return orjson.dumps(value).decode()
