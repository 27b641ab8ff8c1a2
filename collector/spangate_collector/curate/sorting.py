"""Sort a call into its task and case, and do so again for stored calls when the rules change.

Nothing that the seal withheld is shown afterwards, and nothing that it did not is drawn.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from spangate_collector.curate.identity import case_id, links_of
from spangate_collector.curate.keeping_media import with_kept_media
from spangate_collector.curate.naming import admit_tasks, task_of
from spangate_collector.curate.uses.matching import uses_of
from spangate_collector.curate.wholeness import make_whole
from spangate_core.config import Config
from spangate_core.records.calls import Call
from spangate_core.records.cases import Partition
from spangate_core.records.digest import digest
from spangate_core.store import Connection
from spangate_core.store.cases import billing, calls, cases, conversations, templates
from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.cases import EXPOSED, Entry, earliest
from spangate_core.store.engine import tallies
from spangate_core.store.engine.database import hold_gates
from spangate_core.store.explore import optimizations, replays
from spangate_core.store.intake import sorting
from spangate_core.store.upkeep import retiring

_RULES = {
    "match",
    "match_prompt",
    "keep_media",
    "tools",
    "response_format",
    "params",
    "replay_without",
}

#: Raise it when there is a new reason not to replay, so that stored calls are looked at again.
_REASONS = 2

#: A call as it was filed, and as it is now.
Move = tuple[Filed, Filed]


def rules_of(config: Config) -> str:
    """Return a digest of all that decides a call's task and case, the order of tasks too."""
    stated = [
        (name, task.model_dump(mode="json", include=_RULES, exclude_defaults=True))
        for name, task in config.tasks.items()
    ]
    return digest([(name, rules) for name, rules in stated if rules], _REASONS)


def as_case(call: Call, task: str, config: Config) -> tuple[Call, str | None]:
    """Return the call as its task completes it, and its case if it is whole."""
    call = make_whole(call, config.exact_task(task))
    return call, None if call.reason else case_id(task, call)


def sort_into(filed: Filed, task: str, config: Config) -> Filed:
    call, case = as_case(filed.call, task, config)
    return replace(filed, call=call, task=task, case=case)


def sort_page(connection: Connection, config: Config, size: int) -> int:
    """Sort the next calls that await this config's rules, and return how many changed."""
    if (after := sorting.unsorted_after(connection, rules_of(config))) is None:
        return 0
    page = calls.page(connection, None, after, size)
    sorting.advance(connection, page[-1].position if len(page) == size else None)
    return sort_again(connection, [each.filed for each in page], config)


def sort_again(connection: Connection, stored: Sequence[Filed], config: Config) -> int:
    """Return how many of the calls changed."""
    tasks = admit_tasks(connection, [task_of(each.call, config) for each in stored], config)
    marked = with_kept_media(connection, [each.call for each in stored], tasks, config)
    changed = [
        (old, new)
        for old, call, task in zip(stored, marked, tasks, strict=True)
        if (new := sort_into(replace(old, call=call), task, config)) != old
    ]
    uses = uses_of(connection, [(new.task, new.call) for _, new in changed])
    moves = [
        (old, new if old.task == new.task else replace(new, use=use))
        for (old, new), use in zip(changed, uses, strict=True)
    ]
    if moves:
        hold_gates(connection)
        templates.ask_again(connection, {new.task for _, new in moves})
        calls.move(connection, [new for _, new in moves])
        _move_cases(
            connection,
            [(old, new) for old, new in moves if old.case != new.case],
            _follow(connection, moves, config),
        )
        _move_counts(connection, moves, config)
        _leave(connection, moves)
    return len(moves)


def _follow(
    connection: Connection, moves: list[Move], config: Config
) -> dict[tuple[str, str], Partition]:
    """Take conversations along, so that their next turns land on the same side of the seal."""
    moved = [(links_of(new.task, new.call), new) for old, new in moves if old.task != new.task]
    owners = conversations.of_threads(connection, {t for links, _ in moved for t in links.ended})
    for links, new in moved:
        links.note(owners, conversations.id_of(new.conversation))
    newest = max(new.curated_at for _, new in moves)
    conversations.save_threads(connection, owners, newest, config.curation.retention)
    origins = {(new.task, new.conversation): old.task for old, new in reversed(moves)}
    return conversations.follow(connection, origins)


def _leave(connection: Connection, moves: list[Move]) -> None:
    """Remove what is kept under the old names, where retention and erasure would not find it."""
    named: defaultdict[str, set[str]] = defaultdict(set)
    for old, _ in moves:
        named[old.task].add(old.conversation)
    for task, names in named.items():
        retiring.drop_conversations(connection, task, names)
    left = {old.case for old, _ in moves if old.case}
    gone = left - cases.existing(connection, left)
    replays.erase(connection, gone)
    optimizations.erase_reflections(connection, gone)


def _move_cases(
    connection: Connection, moves: list[Move], partitions: dict[tuple[str, str], Partition]
) -> None:
    left = cases.entries(connection, {old.case for old, _ in moves if old.case})
    before = cases.entries(connection, {new.case for _, new in moves if new.case})
    opened = calls.first_opened(connection, {new.conversation for _, new in moves})
    former = cases.former_places(connection, {new.case for _, new in moves if new.case})
    joined = dict(before)
    for old, new in moves:
        if not new.case:
            continue
        entry = replace(Entry.of(new), opened_at=opened.get(new.conversation))
        if origin := left.get(old.case or ""):
            entry = replace(
                entry,
                partition=origin.partition,
                permissions=entry.permissions & origin.permissions,
                opened_at=earliest(entry.opened_at, origin.opened_at),
                shown=origin.shown,
            )
        if entry.id in former and entry.id not in joined:
            joined[entry.id] = replace(entry, occurrences=0, **former[entry.id])
        if known := joined.get(entry.id):
            sides = {_sealed(known.partition), _sealed(entry.partition)}
            entry = known.joined_by(entry)
            if len(sides) > 1:
                entry = replace(entry, partition=Partition.DECISION, opened_at=EXPOSED)
        elif _sealed(entry.partition) and not (
            _sealed(new.partition) and _sealed(partitions[new.task, new.conversation])
        ):
            # Its conversation's other turns can be read.
            entry = replace(entry, opened_at=EXPOSED)
        joined[entry.id] = entry
    cases.save(connection, joined.values(), before.values())
    cases.recount(connection, left)


def _sealed(partition: Partition) -> bool:
    return partition is Partition.DECISION


def _move_counts(connection: Connection, moves: list[Move], config: Config) -> None:
    old, new = [old for old, _ in moves], [new for _, new in moves]
    amounts = calls.held(new)
    amounts.subtract(calls.held(old))
    tallies.add(connection, amounts)
    billing.move(connection, old, new, config)
