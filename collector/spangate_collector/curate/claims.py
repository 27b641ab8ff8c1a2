"""Which calls a collector may file while others file theirs.

It claims each call's conversation, its case and the threads that it ends. A call waits for a later
step if another collector has one of these, or may be filing the turn before it.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from spangate_collector.curate.identity import Links
from spangate_core.store import Connection
from spangate_core.store.cases import conversations
from spangate_core.store.engine import turns

#: If more of a step must wait, waiting in turn is cheaper than assembling it again.
_MOST_PUT_OFF = 1 / 3


class Claim(NamedTuple):
    trace: str
    #: Its conversation id, if it has one.
    id: str | None
    case: str | None
    links: Links


def put_off(connection: Connection, wanted: Sequence[Claim], behind: Collection[str]) -> set[str]:
    """Return the traces that must wait. Those ``behind`` have another step before them."""
    extended = {thread for each in wanted for thread in each.links.extended}
    owners = conversations.of_threads(connection, extended)
    found = {*owners, *(thread for each in wanted for thread in each.links.ended)}

    def names_of(each: Claim) -> set[str]:
        conversation = each.id or each.links.continued(owners)
        return set(filter(None, (conversation, each.case, *each.links.ended)))

    def lacks_its_last_turn(each: Claim) -> bool:
        return not found.issuperset(each.links.extended[:1])

    names = list(map(names_of, wanted))
    blocked = turns.taken(connection, set[str]().union(*names))
    waiting = {each.trace for each in wanted if each.trace in behind and lacks_its_last_turn(each)}
    left, known = list(zip(wanted, names, strict=True)), -1
    # What waits holds up the rest of its trace and of its conversation.
    while known != len(left):
        known, free = len(left), []
        for each, own in left:
            if each.trace in waiting or not blocked.isdisjoint((*own, *each.links.extended[:2])):
                waiting.add(each.trace)
                blocked |= own
            else:
                free.append((each, own))
        left = free
    if len(wanted) - len(left) > _MOST_PUT_OFF * len(wanted):
        raise turns.NeedsTurn
    return waiting
