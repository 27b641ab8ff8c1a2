"""Turn the feedback that is due into labels and outcomes, in the caller's transaction."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from spangate_collector.assemble.duplicates import span_ids
from spangate_collector.assemble.traces import has_waiting_calls
from spangate_collector.dialects.observation import EXPECTED
from spangate_core.config import Config
from spangate_core.config.choosing import Outcomes
from spangate_core.records.calls import Call
from spangate_core.store import Connection
from spangate_core.store.cases import calls, labels
from spangate_core.store.cases.calls import Filed
from spangate_core.store.engine import tallies
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.intake import feedback, fragments
from spangate_core.store.intake.feedback import Feedback, Waiting

_LEAST_WAIT = 1


def attach(
    connection: Connection, due: Sequence[Waiting], config: Config, now: float, *, force: bool
) -> None:
    settings = config.curation
    traces = {each.feedback.trace_id for each in due if each.feedback and each.feedback.trace_id}
    stored: defaultdict[str | None, list[Filed]] = defaultdict(list)
    by_span: defaultdict[tuple[str | None, str | None], list[Filed]] = defaultdict(list)
    for filed in calls.of_traces(connection, traces):
        stored[filed.call.trace_id].append(filed)
        for span_id in span_ids(filed.call):
            by_span[filed.call.trace_id, span_id].append(filed)
    open_traces = {} if force else fragments.of_traces(connection, traces)
    busy = {trace for trace, waiting in open_traces.items() if has_waiting_calls(waiting)}
    done, expired, results = [], [], Counter[str]()
    for waiting in due:
        if (given := waiting.feedback) is None:
            expired.append(waiting.id)
            continue
        if given.correct is None and not (given.correction or given.outcome):
            done.append(waiting.id)
            results["unclear"] += 1
            continue
        near, ready_at = stored[given.trace_id], now
        if given.trace_id in busy:
            ready_at = now + max(settings.settle, _LEAST_WAIT)
        elif not near and given.conversation:
            # Which call is a conversation's last is known only once it is idle.
            near, newest = calls.last_with_id(connection, given.conversation, given.at)
            ready_at = now if newest is None else newest + settings.conversation_idle
        if ready_at > now and not force:
            feedback.look_again(connection, waiting, ready_at)
        elif meant := _meant(connection, given, near, by_span[given.trace_id, given.span_id]):
            _record(connection, given, meant.call, config.exact_task(meant.task).outcomes)
            done.append(waiting.id)
            results["attached"] += given.author != EXPECTED
        elif waiting.expires_at <= now:
            expired.append(waiting.id)
            results["unmatched"] += 1
        else:
            feedback.look_again(connection, waiting, waiting.expires_at)
    feedback.finish(connection, done)
    feedback.remove(connection, expired)
    tallies.add(connection, {(Tally.FEEDBACK, result, ""): n for result, n in results.items()})


def _meant(
    connection: Connection, given: Feedback, near: list[Filed], named: list[Filed]
) -> Filed | None:
    if given.response_id:
        # The trace may be the evaluator's own, so a call there with another id is not the one.
        same = [each for each in named or near if each.call.response_id == given.response_id]
        same = same or calls.of_response(connection, given.response_id, limit=2)
        # Caches repeat an id, and some servers give every answer the same one.
        same = same or [each for each in named if not each.call.response_id]
        return same[0] if len(same) == 1 else None
    if named:
        return named[0]
    beneath = _last(each for each in near if given.span_id in each.ancestors)
    # A span that is not known may be a call that is yet to come.
    return beneath or (_last(near) if given.beside_calls or not given.span_id else None)


def _last(filed: Iterable[Filed]) -> Filed | None:
    chats = (each for each in filed if each.call.operation == "chat")
    return max(chats, key=lambda each: (each.call.started_at, each.call.span_id), default=None)


def _record(connection: Connection, given: Feedback, call: Call, values: Outcomes) -> None:
    if given.author == EXPECTED and call.expected:
        return  # Assembly saw this span, or a nearer one.
    correct = given.correct
    if given.outcome:
        subject = "trace_id", call.trace_id
        if given.conversation and given.trace_id != call.trace_id:
            subject = "conversation", given.conversation
        labels.save_outcomes(connection, [(*subject, given.outcome)], given.at)
        correct = values.succeeded(given.outcome)
    label = labels.on(
        call,
        provenance=given.provenance,
        author=given.author,
        at=given.at,
        correct=bool(correct) and not given.correction,
        correction=given.correction,
    )
    if correct is None and not given.correction:
        labels.remove(connection, label)  # Even an undeclared one replaces an earlier outcome.
    else:
        labels.save(connection, label)
