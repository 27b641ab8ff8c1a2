"""Recognise Spangate's own replays in the traces of a gateway that does not pass on our headers.

Filed, one would show a sealed prompt as an open case, and count as production's cost and answer.
A call is ours if it has the id of a response that we got. Otherwise it must have the words that we
sent, and little may speak against it: gateways rewrite ids, prompts and model names, and clocks
differ, so no one difference decides.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from spangate_collector.curate.sorting import as_case
from spangate_core.config import Config
from spangate_core.records.calls import Call, Reason, text_of
from spangate_core.records.media import media_in, url_of
from spangate_core.records.own_calls import CallMarks
from spangate_core.store import Connection
from spangate_core.store.cases import cases
from spangate_core.store.engine import turns
from spangate_core.store.spend import own_calls
from spangate_core.store.spend.own_calls import OwnCall

#: How far a gateway's clock may be from ours, and how far it usually is.
_FURTHEST_SECONDS, _USUAL_SECONDS = 900, 0.5
#: The doubts at which a call is production's.
_TOO_MANY = 3
#: One more is enough for a call that would leak nothing: it has no prompt, or is a known case.
_NOTHING_NEW = 2


@dataclass(frozen=True, slots=True)
class _Suspect:
    place: int
    call: Call
    marks: CallMarks
    is_known: bool
    alike: list[OwnCall]

    def nearest(self) -> tuple[int, OwnCall]:
        return min(((self._doubts(each), each) for each in self.alike), key=lambda each: each[0])

    def _doubts(self, sent: OwnCall) -> int:
        call, seen, ours = self.call, self.marks, sent.marks
        if seen.response and seen.response == ours.response:
            return -1
        off = max(sent.sent_at - call.started_at, call.started_at - sent.ended_at)
        if off > _FURTHEST_SECONDS:
            return _TOO_MANY
        compared = ["response"] if _lacks_words(call) else ["response", "asked", "system", "answer"]
        both = ((getattr(seen, name), getattr(ours, name)) for name in compared)
        doubts = [
            *(one != other for one, other in both if one and other),
            off > _USUAL_SECONDS,
            bool(seen.models) and set(seen.models.split()).isdisjoint(ours.models.split()),
            sent.trace_id not in (None, call.trace_id),
        ]
        # The calls of a task that reads images often have all their words in common.
        if seen.media[:1] == ours.media[:1] and seen.media != ours.media:
            doubts += [True, True]
        return sum(doubts) + (_NOTHING_NEW if self.is_known or not call.request.messages else 0)


def own_replays(
    connection: Connection, arrived: Sequence[tuple[Call, str]], config: Config
) -> set[int]:
    """Return the places of ours among calls and their tasks. With none sent, it costs one query."""
    starts = [call.started_at for call, _ in arrived]
    if not starts:
        return set()
    period = min(starts) - _FURTHEST_SECONDS, max(starts) + _FURTHEST_SECONDS
    if not own_calls.any_between(connection, *period):
        return set()
    found = set()
    suspects = _suspects(connection, arrived, config, period)
    # The likeliest first, so that production's twin of a replay finds that replay taken.
    for suspect in sorted(suspects, key=lambda each: each.nearest()[0]):
        doubts, sent = suspect.nearest()
        if doubts < _TOO_MANY:
            found.add(suspect.place)
            if sent.trace_id is None:
                turns.require_alone(connection)
                sent.trace_id = suspect.call.trace_id
                own_calls.note_trace(connection, sent)
    return found


def _suspects(
    connection: Connection,
    arrived: Sequence[tuple[Call, str]],
    config: Config,
    period: tuple[float, float],
) -> list[_Suspect]:
    marks = [_marks(call) for call, _ in arrived]
    keys = [_keys(call, each) for (call, _), each in zip(arrived, marks, strict=True)]
    by_key = defaultdict[tuple[str, str], list[OwnCall]](list)
    for sent in own_calls.sharing(connection, *period, (key for each in keys for key in each)):
        for name in "response", "asked", "outline", "usage":
            by_key[name, getattr(sent.marks, name)].append(sent)
    alike = {
        place: list(found.values())
        for place, own in enumerate(keys)
        if (found := {sent.id: sent for key in own for sent in by_key.get(key, ())})
    }
    if not alike:
        return []
    case_ids = {place: as_case(*arrived[place], config)[1] for place in alike}
    known = cases.existing(connection, filter(None, case_ids.values()))
    return [
        _Suspect(place, arrived[place][0], marks[place], case_ids[place] in known, sent)
        for place, sent in alike.items()
    ]


def _marks(call: Call) -> CallMarks:
    said = ((message["role"], text_of(message)) for message in call.request.messages)
    asked = CallMarks.of_request(said, outlined=False).with_models(call.model, call.response_model)
    asked = asked.with_media(map(url_of, media_in(call.request.messages)))
    return asked.with_reply(call.output, call.response_id, call.usage)


def _keys(call: Call, marks: CallMarks) -> list[tuple[str, str]]:
    names = "response", "asked", "usage" if _lacks_words(call) else "outline"
    return [(name, value) for name in names if (value := getattr(marks, name))]


def _lacks_words(call: Call) -> bool:
    return call.reason is Reason.CONTENT_LOST or not call.request.messages
