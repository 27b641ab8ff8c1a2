"""Find the turns that belong to a conversation only by their history, and are not curated yet.

Curating them now would also cut short other people's calls, whose ancestors are yet to come.
"""

import contextlib

from spangate_collector.assemble.traces import assemble
from spangate_collector.curate.identity import links_of
from spangate_collector.curate.naming import CONVERSATION_IDS, first_name, task_of
from spangate_collector.forget.subject import Forgettable
from spangate_core.config import Config
from spangate_core.records.calls import Call
from spangate_core.store import Connection
from spangate_core.store.cases import conversations
from spangate_core.store.intake import fragments


def traces_continuing(
    connection: Connection, subject: Forgettable, config: Config, now: float
) -> set[str]:
    turns = []
    for trace in fragments.unsettled(connection):
        for call in _calls_of(connection, trace, config, now):
            named = first_name(call, CONVERSATION_IDS)
            turns.append((call.trace_id, named, links_of(task_of(call, config), call)))
    mentioned = {each for *_, links in turns for each in (*links.extended, *links.ended)}
    owners, found = conversations.of_threads(connection, mentioned), set()
    for trace, named, links in sorted(turns, key=lambda turn: len(turn[2].extended)):
        conversation = named or links.continued(owners) or trace
        links.note(owners, conversation)
        if subject.is_named(conversation):
            found.add(trace)
    return found


def _calls_of(connection: Connection, trace: str, config: Config, now: float) -> list[Call]:
    with contextlib.suppress(Exception):  # A trace that cannot be read must not stop an erasure.
        pieces = fragments.of_traces(connection, [trace])[trace]
        return assemble(pieces, now, config.curation, force=True).calls
    return []
