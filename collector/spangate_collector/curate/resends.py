"""Tell new calls from those that are stored: resent, recorded twice, or completed late."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace

from spangate_collector.assemble.duplicates import (
    in_place_of,
    join_traces,
    recorded_twice,
    same_request,
    span_ids,
    with_spans,
)
from spangate_collector.curate.sorting import sort_again
from spangate_core.config import Config
from spangate_core.records.calls import Call, Reason
from spangate_core.records.cases import PERMISSIONS, Permissions
from spangate_core.store import Connection
from spangate_core.store.cases import calls, cases
from spangate_core.store.cases.calls import Filed
from spangate_core.store.engine import turns

# Not CONTENT_LOST: the limit that cut a span cuts its event too, where it cannot be seen.
_MAY_BE_COMPLETED = Reason.NO_CONTENT, Reason.CALL_FAILED


def unseen(
    connection: Connection, arrived: Sequence[Call], config: Config
) -> list[tuple[Call, Filed | None]]:
    """Return the calls to store, each with the stored call without content that it completes."""
    distinct = join_traces(arrived)
    twins = _twins(connection, distinct)
    if len(distinct) < len(arrived) or any(twins):
        turns.require_alone(connection)
    new, completed, without_media = list[tuple[Call, Filed | None]](), set(), set()
    for call, twin in zip(distinct, twins, strict=True):
        if twin is None:
            new.append((call, None))
        elif _completes(call, twin.call):
            if (key := (twin.call.trace_id, twin.call.span_id)) not in completed:
                new.append((_with_context(call, twin.call), twin))
            completed.add(key)
        else:
            _note_resend(connection, call, twin)
            if twin.call.reason is Reason.MEDIA:
                without_media.add(twin.call.trace_id)
    if without_media:  # Sent or imported again, perhaps since their task has come to keep it.
        again = calls.of_traces(connection, without_media)
        sort_again(connection, [f for f in again if f.call.reason is Reason.MEDIA], config)
    return new


def _twins(connection: Connection, arrived: Sequence[Call]) -> list[Filed | None]:
    in_trace = defaultdict[tuple[str, str], list[Filed]](list)
    for filed in calls.of_traces(connection, {call.trace_id for call in arrived}):
        for key in _keys(filed.call):
            in_trace[filed.call.trace_id, key].append(filed)
    answered = calls.last_of_responses(connection, {call.response_id for call in arrived})
    if not (in_trace or answered):
        return [None] * len(arrived)

    def twin_of(call: Call) -> Filed | None:
        near = (f for key in _keys(call) for f in in_trace.get((call.trace_id, key), ()))
        if found := next((filed for filed in near if same_request(filed.call, call)), None):
            return found
        other = answered.get(call.response_id)
        return other if other and recorded_twice(other.call, call) else None

    return list(map(twin_of, arrived))


def _note_resend(connection: Connection, again: Call, twin: Filed) -> None:
    """A second sight of a call can add a span, or take a permission away."""
    call = with_spans(twin.call, again) if span_ids(again) - span_ids(twin.call) else twin.call
    allowed = Permissions.of(call) & Permissions.of(again)
    if allowed != Permissions.of(call):
        stated = {PERMISSIONS + use: value for use, value in asdict(allowed).items()}
        call = replace(call, attributes=call.attributes | stated)
        known = cases.entries(connection, filter(None, [twin.case])).values()
        cases.save(
            connection, [replace(e, permissions=e.permissions & allowed) for e in known], known
        )
    if call is not twin.call:
        calls.rewrite(connection, call)


def _keys(call: Call) -> list[str]:
    return [*sorted(span_ids(call)), *filter(None, [call.response_id])]


def _completes(late: Call, earlier: Call) -> bool:
    bare = earlier.reason in _MAY_BE_COMPLETED and not earlier.request.messages
    return bare and bool(late.request.messages)


def _with_context(late: Call, earlier: Call) -> Call:
    """A late event has the content. What its span was seen with, and counted as, stays."""
    if late.trace_id != earlier.trace_id:
        late = in_place_of(earlier, late)
    return replace(
        late,
        started_at=earlier.started_at,
        duration=earlier.duration,
        usage=late.usage if earlier.usage.input_tokens is None else earlier.usage,
        error=late.error or earlier.error,
        expected=late.expected or earlier.expected,
        attributes=late.attributes | earlier.attributes,
    )
