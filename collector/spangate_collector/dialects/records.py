"""Join a span with the log records that were written for it."""

from collections import defaultdict
from dataclasses import replace

from spangate_collector import dialects
from spangate_collector.dialects.message_events import CHOICE
from spangate_collector.dialects.observation import Observation

_RESPONSE_ID = "gen_ai.response.id"


def owners(spans: list[Observation], records: list[Observation]) -> list[str]:
    """Return the id of the span that each record, in the order written, belongs to.

    A stream ends after its span has stopped being the current one, so OpenLLMetry's choice and
    OpenLIT's details carry the id of that span's parent.
    """
    if not records:
        return []
    calls = {span.span_id: span for span in spans if dialects.is_call(span)}
    beneath: defaultdict[str | None, list[Observation]] = defaultdict(list)
    for call in calls.values():
        beneath[call.parent_id].append(call)
    asked = {r.span_id for r in records if r.events and not _is_choice(r)}
    unanswered = asked - {r.span_id for r in records if _is_choice(r)}
    found: list[str] = []
    latest: dict[str, str] = {}
    for record in records:
        near = [] if record.span_id in calls else beneath[record.span_id]
        owner = record.span_id
        if _is_choice(record) and record.events[0][1].get("index"):
            owner = latest.get(record.span_id, owner)
        elif _is_choice(record):
            waiting = [call for call in near if call.span_id in unanswered and not call.failed]
            owner = latest[record.span_id] = _just_ended(waiting, record) or owner
            unanswered.discard(owner)
        elif response := record.attributes.get(_RESPONSE_ID):
            alike = [call for call in near if call.attributes.get(_RESPONSE_ID) == response]
            owner = _just_ended(alike, record) or owner
        found.append(owner)
    return found


def joined(span: Observation, records: list[Observation]) -> Observation:
    """Return a span with the content of its records, which are in the order written."""
    if not records:
        return span
    attributes, incomplete = span.attributes, span.incomplete
    for record in records:
        attributes = record.attributes | attributes
        if incomplete and dialects.is_call(record) and dialects.read_call(record).request.messages:
            incomplete = False
    return replace(
        span,
        attributes=attributes,
        incomplete=incomplete or any(record.incomplete for record in records),
        events=span.events or [event for record in records for event in record.events],
    )


def _is_choice(record: Observation) -> bool:
    return bool(record.events) and record.events[0][0] == CHOICE


def _just_ended(calls: list[Observation], record: Observation) -> str | None:
    def distance(call: Observation) -> float:
        return abs((call.ended_at or call.started_at) - record.started_at)

    return min(calls, key=distance).span_id if calls else None
