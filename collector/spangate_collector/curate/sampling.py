"""Find the new calls that retention would sample away at once. They are counted, and not stored.

This only saves work. Whatever is in doubt is stored, and left to retention.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from spangate_core.store import Connection
from spangate_core.store.cases import calls, cases, conversations
from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.conversations import Scoped
from spangate_core.store.engine import tallies
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.intake import feedback
from spangate_core.store.upkeep import retiring

_MOST_COMPARED = 2000


def unlucky(connection: Connection, new: Sequence[Filed], limit: int, salt: str) -> set[Scoped]:
    """Return the conversations that are beyond ``limit``, and would leave nothing behind."""
    held = Counter[str]()
    for (task, _), count in tallies.read(connection, Tally.CASES).items():
        held[task] += count
    by_task = defaultdict[str, list[Filed]](list)
    for filed in new:
        by_task[filed.task].append(filed)
    return {
        (task, name)
        for task, own in by_task.items()
        if held[task] + len(own) > limit
        for name in _of_task(connection, task, own, limit - held[task], salt)
    }


def _of_task(connection: Connection, task: str, new: list[Filed], room: int, salt: str) -> set[str]:
    coming = Counter(each.conversation for each in new)
    askers = Counter(case for case, _ in {(f.case, f.conversation) for f in new} if case)
    known = cases.existing(connection, askers)
    excess = len(askers) - len(known) - room - retiring.spared_cases(connection, task)
    if excess <= 0:
        return set()

    # A call changes a case that others share, and a person's label would keep it.
    shared = {*known, *cases.former_places(connection, askers)}
    shared.update(case for case, count in askers.items() if count > 1)
    needed = {each.conversation for each in new if each.case in shared}
    needed.update(each.conversation for each in feedback.awaited(connection, new))
    needed.update(conversations.existing(connection, task, coming))

    stored = retiring.unluckiest(connection, task, min(excess, _MOST_COMPARED))
    # Calls are at least as many as cases, so this stops no later than retention would.
    sizes, found = calls.count_by_conversation(connection, stored) + coming, set[str]()
    last = stored[-1] if len(stored) == min(excess, _MOST_COMPARED) else None
    for name in sorted({*stored, *coming}, key=lambda name: -conversations.lot_of(salt, name)):
        if excess <= 0 or name == last:
            break
        excess -= sizes[name]
        found.add(name)
    return (found & coming.keys()) - needed
