"""Keep stored conversations together with their next turns when the detectors have grown.

A conversation is known by its id, or else by its text. If either is now redacted otherwise, its
next turn would start a new conversation, perhaps on the other side of the seal.
"""

from dataclasses import replace

from spangate_collector.curate.identity import threads_of
from spangate_collector.curate.naming import CONVERSATION_IDS, first_name
from spangate_core.config import Config
from spangate_core.redact import Redactor
from spangate_core.redact.places import KeyMeaning, Place
from spangate_core.store import Connection
from spangate_core.store.cases import calls, conversations
from spangate_core.store.engine import identity
from spangate_core.store.engine.names import tidy
from spangate_core.store.upkeep import renaming

#: Raise it when a built-in detector begins to replace more.
DETECTORS = "2"
# A process waits for this as it starts, and a chat without an id is seldom taken up much later.
_NEWEST_CALLS, _PAGE = 20_000, 500


def is_due(connection: Connection) -> bool:
    return identity.detectors(connection) != DETECTORS


def regroup(connection: Connection, config: Config, key: bytes, now: float) -> None:
    if not is_due(connection):
        return
    identity.set_detectors(connection, DETECTORS)
    if not (stored := renaming.conversation_ids(connection)):
        return
    without_model = config.redaction.model_copy(update={"ner": None})
    redactor = Redactor(key, config.model_copy(update={"redaction": without_model}))
    taken, names = set(stored), {}
    for old in sorted(stored):
        if (new := tidy(redactor.text(old, Place(KeyMeaning.ID)))) not in taken:
            taken.add(new)
            names[old] = new
    if names:
        renaming.rename(connection, names)
    after = calls.before_last(connection, None, _NEWEST_CALLS)
    while page := calls.page(connection, None, after, _PAGE):
        after = page[-1].position
        _add_threads(connection, [each.filed for each in page], redactor, config, now)


def _add_threads(
    connection: Connection, page: list[calls.Filed], redactor: Redactor, config: Config, now: float
) -> None:
    ended = []
    for filed in page:
        call = filed.call
        if call.output and not first_name(call, CONVERSATION_IDS):
            *messages, output = said = redactor.json([*call.request.messages, call.output])
            if said != [*call.request.messages, call.output]:
                call = replace(
                    call, request=replace(call.request, messages=messages), output=output
                )
                if thread := threads_of(filed.task, call)[1]:
                    ended.append((thread, filed.conversation))
    owners = conversations.of_threads(connection, {thread for thread, _ in ended})
    for thread, conversation in ended:
        conversations.own(owners, thread, conversation)
    conversations.save_threads(connection, owners, now, config.curation.retention)
