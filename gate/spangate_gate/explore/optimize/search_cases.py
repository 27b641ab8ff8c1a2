"""The cases of a search: which it may use, and how it comes to use the same ones again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from spangate_core.errors import SpangateError
from spangate_core.records.cases import Case, Partition, is_trusted
from spangate_core.records.digest import digest
from spangate_core.store import Connection
from spangate_core.store.cases import cases, uses
from spangate_core.store.engine.sql import chunks
from spangate_core.store.explore import optimizations
from spangate_core.store.explore.optimizations import Pinned
from spangate_core.store.gates.pairs import Drawable, mostly_prose
from spangate_gate.explore.optimize.models import Cast
from spangate_gate.explore.optimize.target import prompt_given
from spangate_gate.explore.trials import question_of
from spangate_gate.grade import assertions
from spangate_gate.grade.answers import Question
from spangate_gate.replay.model_identity import model_terms, replay_terms
from spangate_gate.replay.recording import is_replayed

#: The train cases of a round. With fewer, a model that is mostly right seldom shows a fault.
BATCH = 8
FEWEST_VALIDATION = 10
_MOST_TRAIN = 400
#: How many cases of each partition are read to tell whether all share one system prompt.
_MOST_COMPARED = 2500


@dataclass(frozen=True, slots=True)
class Example:
    case: Case
    listed: Drawable
    question: Question


def load(connection: Connection, ids: Sequence[str], partition: Partition) -> dict[str, Example]:
    """The only way to content. It checks anew, since a case can be sealed or barred at any time."""
    assert partition in (Partition.TRAIN, Partition.VALIDATION)
    allowed = [
        entry
        for entry in cases.entries(connection, ids).values()
        if entry.partition is partition and _is_permitted(entry)
    ]
    listed = {each.entry.id: Drawable.of(each) for each in cases.standings(connection, allowed)}
    found = cases.load(connection, listed)
    return {
        each: Example(found[each], listed[each], question_of(listed[each], found[each]))
        for each in ids
        if each in found
    }


def choose(
    connection: Connection, cast: Cast, size: int, append: bool, fresh: bool, now: float
) -> Pinned:
    """Return the search that was begun on these terms, if it can go on, or else a new one."""
    task = cast.config.task(cast.task)
    # Neither the rounds nor the reflector: a change of those keeps the answers that were paid for.
    key = digest(cast.task, model_terms(cast.config, cast.model), replay_terms(task), size, append)
    train, validation = _usable(connection, cast)
    earlier = optimizations.get(connection, key)
    if earlier and not fresh and _goes_on(earlier, train, validation):
        return earlier
    return Pinned(
        digest=key,
        task=cast.task,
        at=now,
        train=train[:_MOST_TRAIN],
        validation=validation[:size],
        whole=not append and _share_a_prompt(connection, cast, train, validation),
        quoted=earlier.quoted if earlier else {},
    )


def _is_permitted(entry: cases.Entry) -> bool:
    return entry.permissions.judging and entry.permissions.optimization


def _usable(connection: Connection, cast: Cast) -> tuple[list[str], list[str]]:
    task = cast.config.task(cast.task)
    compares = assertions.compares(task)
    scope = uses.scope_of(connection, cast.config, cast.task)
    found = [
        each
        for each in cases.unsealed(connection, scope, (Partition.TRAIN, Partition.VALIDATION))
        if is_replayed(task, each.entry.tool) and not (each.withdrawn and compares)
    ]
    kept = [each for each in found if _is_permitted(each.entry)]
    advice = "Collect more traffic, or raise their shares in `partitions`."
    if barred := len(found) - len(kept):
        advice = f"The permissions of {barred:,} more forbid optimization. {advice}"
    # As a gate does: all of a model's own wordings are left out, or none.
    worded = {
        each.entry.id: Drawable.of(each)
        for each in kept
        if each.confirmed or not is_trusted(each.entry.provenance)
    }
    if assertions.needs_exact_answer(task) and mostly_prose(list(worded.values())):
        kept = [each for each in kept if each.entry.id not in worded]
        advice = (
            "The recorded answers are prose, which no prompt makes a model repeat word for word. "
            "Give the task a judge or other assertions."
        )
    train, validation = (
        _spread([each.entry for each in kept if each.entry.partition is partition])
        for partition in (Partition.TRAIN, Partition.VALIDATION)
    )
    if len(train) < BATCH or len(validation) < FEWEST_VALIDATION:
        raise SpangateError(
            f'task "{cast.task}" has {len(train):,} train and {len(validation):,} validation '
            f"cases to optimize on, and needs {BATCH} and {FEWEST_VALIDATION}. {advice}"
        )
    return train, validation


def _spread(entries: list[cases.Entry]) -> list[str]:
    """One case of each conversation before a second of any, since its turns are much alike."""
    taken, turn = Counter[str](), {}
    for entry in entries:
        turn[entry.id] = taken[entry.conversation]
        taken[entry.conversation] += 1
    return sorted(turn, key=turn.__getitem__)


def _goes_on(earlier: Pinned, train: list[str], validation: list[str]) -> bool:
    left = len({*earlier.train} & {*train}), len({*earlier.validation} & {*validation})
    if earlier.finished:
        return left == (len(earlier.train), len(earlier.validation))
    return left[0] >= BATCH and left[1] >= FEWEST_VALIDATION


def _share_a_prompt(
    connection: Connection, cast: Cast, train: list[str], validation: list[str]
) -> bool:
    model, seen = cast.config.models[cast.model], set[str]()
    for partition, ids in (Partition.TRAIN, train), (Partition.VALIDATION, validation):
        for chunk in chunks(ids[:_MOST_COMPARED], 100):
            examples = load(connection, chunk, partition).values()
            seen.update(prompt_given(model, each.case.call.request) for each in examples)
            if len(seen) > 1:
                return False
    return True
