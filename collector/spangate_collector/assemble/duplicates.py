"""One provider request is one call, however many layers of instrumentation recorded it.

Nested model spans are merged. So are overlapping ones with the same response id or, from two
libraries, with the same model and question. The span nearest the provider gives the usage.
"""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace

from spangate_core.records.calls import Call, Reason, Request, Usage, model_family, text_of
from spangate_core.records.media import media_in

_MERGED = "spangate.merged_spans"
_MAX_CONCURRENT = 64  # How far back a span looks for its twin, which keeps the search linear.


def span_ids(call: Call) -> set[str]:
    """Return every span that a call was made from, so that each is known when it is resent."""
    return {call.span_id, *str(call.attributes.get(_MERGED, "")).split()}


def with_spans(call: Call, *twins: Call) -> Call:
    merged = " ".join(sorted(span_ids(call).union(*map(span_ids, twins))))
    return replace(call, attributes=call.attributes | {_MERGED: merged})


def same_request(one: Call, other: Call) -> bool:
    """Whether two spans of a trace record one request."""
    if span_ids(one) & span_ids(other):
        return True
    if not one.response_id or one.response_id != other.response_id:
        return False
    # The id is not enough: caches repeat it, and some servers give every answer the same one.
    return _overlap(one, other) and _may_ask_the_same(one, other)


def recorded_twice(one: Call, other: Call) -> bool:
    """Whether calls of two traces are one request. With no parent, each library starts a trace."""
    return one.library != other.library and same_request(one, other)


def in_place_of(first: Call, twin: Call) -> Call:
    """Give a call the trace of its twin, and the library, so that a resend of either is known."""
    return replace(twin, trace_id=first.trace_id, span_id=first.span_id, library=first.library)


def join_traces(calls: Sequence[Call]) -> list[Call]:
    """Merge such calls, given in the order of their start. The outer one keeps its ids."""
    joined, by_id = list[Call](), dict[str, int]()
    for call in calls:
        if (at := by_id.get(call.response_id or "")) is not None and (
            (outer := joined[at]).trace_id != call.trace_id and recorded_twice(outer, call)
        ):
            joined[at] = in_place_of(outer, _merge(outer, call))
            continue
        if call.response_id:
            by_id[call.response_id] = len(joined)
        joined.append(call)
    return joined


def collapse(calls: Sequence[Call], ancestors: Mapping[str, Sequence[str]]) -> list[Call]:
    """Merge the spans of each request. ``ancestors`` lists each span's, nearest first."""
    if len(calls) < 2:
        return list(calls)
    by_span = {call.span_id: call for call in calls}
    inside: defaultdict[str, list[Call]] = defaultdict(list)
    outermost = []
    for span_id in sorted(by_span, key=lambda span_id: -len(ancestors[span_id])):
        merged = _wrap(by_span.pop(span_id), _join_siblings(inside.pop(span_id, []), ancestors))
        if parent := next((up for up in ancestors[span_id] if up in by_span), None):
            inside[parent] += merged
        else:
            outermost += merged
    return _join_siblings(outermost, ancestors)


def _join_siblings(calls: list[Call], ancestors: Mapping[str, Sequence[str]]) -> list[Call]:
    """A framework's span may stand beside the provider's, and share at most its response id."""
    if len(calls) < 2:
        return calls
    calls = sorted(calls, key=lambda call: (call.started_at, call.span_id))
    groups: list[list[Call]] = []
    by_id: dict[str | None, list[Call]] = {}
    for call in calls:
        if (group := by_id.get(call.response_id)) and same_request(group[0], call):
            group.append(call)
        else:
            groups.append([call])
            by_id[call.response_id] = groups[-1]
    joined: list[list[Call]] = []
    for group in groups:
        for earlier in reversed(joined[-_MAX_CONCURRENT:]):
            if all(_alike(one, other, ancestors) for one in earlier for other in group):
                earlier += group
                break
        else:
            joined.append(group)
    return [_merge(*group) if group[1:] else group[0] for group in joined]


def _alike(first: Call, second: Call, ancestors: Mapping[str, Sequence[str]]) -> bool:
    """Whether two libraries recorded one request, where a failure or a stream left no id."""
    return (
        first.library != second.library
        and not (first.response_id and second.response_id)
        and (first.operation, bool(first.error)) == (second.operation, bool(second.error))
        and _in_one_branch(ancestors[first.span_id], ancestors[second.span_id])
        and _overlap(first, second)
        and not _models(first).isdisjoint(_models(second))
        and _may_ask_the_same(first, second)
    )


def _in_one_branch(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """LangChain's chains are never the current span, so the provider's span hangs above them."""
    return not ours or not theirs or ours[0] in theirs or theirs[0] in ours


def _overlap(one: Call, other: Call) -> bool:
    first, second = sorted((one, other), key=lambda call: call.started_at)
    return second.started_at < first.started_at + (first.duration or 0)


def _models(call: Call) -> set[str]:
    return {model_family(model) for model in (call.model, call.response_model) if model}


def _may_ask_the_same(one: Call, other: Call) -> bool:
    ours, theirs = one.request.messages, other.request.messages
    if not ours or not theirs:
        return True
    if one.library == other.library:
        return ours == theirs
    # Libraries differ in roles, in the spelling of arguments and in what they lose.
    return bool(one.reason or other.reason) or text_of(ours[-1]) == text_of(theirs[-1])


def _wrap(outer: Call, inner: list[Call]) -> list[Call]:
    alike = [call for call in inner if call.operation == outer.operation]
    if not alike or (len(alike) == 1 and _differ(outer, alike[0])):
        return [outer, *(_inherit(call, outer) for call in inner)]
    # Failed attempts before the answer were requests of their own.
    answered = [call for call in alike if not call.error]
    answered = answered or [max(alike, key=lambda call: call.started_at)]
    if len(answered) > 1:
        # A span around several requests is no request, and its usage is their sum.
        return [_inherit(call, outer) for call in inner]
    twin = answered[0]
    return [_merge(outer, twin) if call is twin else _inherit(call, outer) for call in inner]


def _differ(outer: Call, inner: Call) -> bool:
    """LiteLLM writes each call over the last on the caller's span, and a stream has no child."""
    if not (outer.response_id and inner.response_id and outer.output and inner.output):
        return False
    asked = (len(call.request.messages) for call in (outer, inner))
    same = text_of(outer.output) == text_of(inner.output) and len(set(asked)) == 1
    return outer.response_id != inner.response_id and not same


def _merge(*twins: Call) -> Call:
    return with_spans(functools.reduce(_fuse, twins), *twins)


def _attached(call: Call) -> int:
    """Return how many images and documents it is known to have had, at the least."""
    return len(media_in(call.request.messages)) + (call.reason is Reason.MEDIA_LOST)


def _fuse(outer: Call, inner: Call) -> Call:
    """Take the fuller content, what only the other has, and the usage nearer to the provider."""
    # Messages count first: a wrapper's one-line summary looks whole, and is not the request.
    fuller, other = sorted(
        (inner, outer),
        key=lambda call: (-len(call.request.messages), bool(call.reason), -_attached(call)),
    )
    ours, theirs = fuller.request, other.request
    output, reason = fuller.output or other.output, fuller.reason
    borrowed = output is not fuller.output or (theirs.tools and not ours.tools)
    if other.reason is Reason.UNSUPPORTED_CONTENT or (
        borrowed and other.reason is Reason.CONTENT_LOST
    ):
        reason = other.reason if reason is not Reason.CONTENT_LOST else reason
    elif _attached(other) > _attached(fuller):
        reason = reason or Reason.MEDIA_LOST
    elif reason is Reason.NO_CONTENT and other.reason is Reason.CONTENT_LOST:
        reason = other.reason
    requested = [c.model for c in (fuller, other) if c.model and c.model != c.response_model]
    return replace(
        fuller,
        provider=inner.provider or outer.provider,
        model=requested[0] if requested else fuller.model or other.model,
        response_model=inner.response_model or outer.response_model,
        response_id=inner.response_id or outer.response_id,
        request=Request(
            ours.messages,
            ours.tools or theirs.tools,
            ours.response_format or theirs.response_format,
            theirs.params | ours.params,
        ),
        wants_json=other.wants_json or fuller.wants_json,
        wants_tools=other.wants_tools or fuller.wants_tools,
        output=output,
        finish_reason=inner.finish_reason or outer.finish_reason,
        usage=_usage(outer.usage, inner.usage),
        error=fuller.error or (None if output else other.error),
        reason=reason,
        expected=inner.expected or outer.expected,
        attributes=outer.attributes | inner.attributes,
    )


def _usage(outer: Usage, inner: Usage) -> Usage:
    if inner.input_tokens is None:
        return outer
    if inner.input_tokens != outer.input_tokens:
        return inner
    return Usage(
        *(b if a is None else a for a, b in zip(astuple(inner), astuple(outer), strict=True))
    )


def _inherit(call: Call, outer: Call) -> Call:
    return replace(call, attributes=outer.attributes | call.attributes)
