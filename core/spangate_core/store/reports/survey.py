"""A quick look at a store: its tallies, and a bounded sample of each task's newest calls.

No text of a message leaves this module, and nothing at all is derived from a sealed one but its
size and its use.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

import orjson
from sqlalchemy import Connection, func, select, text

from spangate_core.records.calls import UNSUPPORTED, Call, Request
from spangate_core.store import schema
from spangate_core.store.cases import calls, cases
from spangate_core.store.cases.uses import Scope
from spangate_core.store.engine import identity, tallies
from spangate_core.store.engine.tallies import Labels, Tally
from spangate_core.store.gates.pairs import Drawable
from spangate_core.store.intake import fragments

_CALLS_IN_ALL, _MOST_A_TASK, _LEAST_A_TASK = 4000, 500, 20
_WAITING_TRACES = 200
_TOOL_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)


@dataclass(frozen=True, slots=True, kw_only=True)
class Glimpse:
    #: Without its messages, tools, answers and attributes.
    call: Call
    conversation: str
    request_bytes: int
    #: The case that this call supplies, if it is whole, repeats no other and may be judged.
    case: Drawable | None
    use: str
    #: Absent for a sealed call.
    tools: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Survey:
    """The defaults describe a store that does not exist."""

    exists: bool = False
    key_fingerprint: str | None = None
    #: OTLP requests that were ever spooled.
    requests: int = 0
    oldest_spooled_at: float | None = None
    tallies: defaultdict[Tally, dict[Labels, int]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    #: By task, oldest first.
    recent: dict[str, list[Glimpse]] = field(default_factory=dict)

    @property
    def calls(self) -> dict[str, int]:
        """Calls by task, busiest first."""
        found = sorted(self.tallies[Tally.CALLS].items(), key=lambda item: -item[1])
        return {task: count for (task, _), count in found if count > 0}

    def of_task(self, name: Tally, task: str) -> dict[str, int]:
        found = self.tallies[name].items()
        return {label: count for (owner, label), count in found if owner == task and count > 0}

    def cases(self, task: str) -> int:
        return sum(self.of_task(Tally.CASES, task).values())


def survey(connection: Connection) -> Survey:
    spool = schema.spool.c
    found = Survey(
        exists=True,
        key_fingerprint=identity.key_fingerprint(connection),
        requests=_requests(connection),
        oldest_spooled_at=connection.scalar(select(spool.received_at).order_by(spool.id).limit(1)),
        tallies=tallies.read_all(connection),
    )
    tasks = found.calls
    each = min(max(_CALLS_IN_ALL // (len(tasks) or 1), _LEAST_A_TASK), _MOST_A_TASK)
    return replace(found, recent={task: recent(connection, task, each) for task in tasks})


def waiting(connection: Connection) -> list[list[fragments.Fragment]]:
    """Return some of the traces that wait to be curated."""
    traces = schema.waiting_traces.c
    query = select(traces.trace_id).order_by(traces.due_at).limit(_WAITING_TRACES)
    return list(fragments.of_traces(connection, connection.scalars(query).all()).values())


def attempts(connection: Connection, lineage: str) -> int:
    epochs = schema.epochs.c
    query = select(func.max(epochs.attempt)).where(epochs.lineage == lineage)
    return connection.scalar(query) or 0


def _requests(connection: Connection) -> int:
    # Spans that are no model call leave nothing behind but the ids that their requests used up.
    if connection.dialect.name == "sqlite":
        query = "SELECT seq FROM sqlite_sequence WHERE name = 'spool'"
    else:
        query = (
            "SELECT last_value FROM pg_sequences "
            "WHERE schemaname = current_schema() AND sequencename = 'spool_id_seq'"
        )
    return int(connection.scalar(text(query)) or 0)


def recent(connection: Connection, task: Scope | str, count: int) -> list[Glimpse]:
    listed = calls.page(connection, task, calls.before_last(connection, task, count), count)
    entries = cases.entries(connection, {each.filed.case for each in listed if each.filed.case})
    supplied = {
        (case.trace_id, case.span_id): Drawable.of(each)
        for each in cases.standings(connection, list(entries.values()))
        if (case := each.entry).permissions.judging
    }
    found = []
    for each in listed:
        call, request = each.filed.call, each.filed.call.request
        found.append(
            Glimpse(
                call=_bare(call),
                conversation=each.filed.conversation,
                request_bytes=len(orjson.dumps(request)),
                case=supplied.get((call.trace_id, call.span_id)),
                use=each.filed.use,
                tools=[] if each.sealed else _tools(call),
            )
        )
    return found


def _bare(call: Call) -> Call:
    """Name what is kept, so that a field added to calls later cannot carry content out."""
    numbers = {key: value for key, value in call.request.params.items() if type(value) is int}
    return Call(
        trace_id=call.trace_id,
        span_id=call.span_id,
        started_at=call.started_at,
        library=call.library,
        operation=call.operation,
        provider=call.provider,
        model=call.model,
        response_model=call.response_model,
        request=Request(params=numbers),
        usage=call.usage,
        error=call.error and "failed",
        reason=call.reason,
        attributes={UNSUPPORTED: " ".join(filter(_TOOL_NAME.fullmatch, call.unsupported_fields))},
    )


def _tools(call: Call) -> list[str]:
    messages = *call.request.messages, call.output or {}
    used = [each for message in messages for each in message.get("tool_calls") or []]
    names = (str(each.get("function", {}).get("name", "")) for each in (*call.request.tools, *used))
    return [name for name in dict.fromkeys(names) if _TOOL_NAME.fullmatch(name)]
