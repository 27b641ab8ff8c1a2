"""Draw sealed conversations at random, one case each, in an order fixed before any call."""

import math
import random
from collections import defaultdict
from dataclasses import replace

from spangate_core.clock import iso
from spangate_core.config import RECORDED
from spangate_core.records.cases import Case, Provenance, is_trusted
from spangate_core.records.verdicts import Epoch, Key, Pair, Phase
from spangate_core.store import Connection
from spangate_core.store.cases import cases, conversations
from spangate_core.store.engine import audit, tallies
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.gates import pairs
from spangate_core.store.gates.pairs import Drawable
from spangate_gate.gates.declaration import Declaration
from spangate_gate.grade import assertions
from spangate_gate.holds import Held, Lack
from spangate_gate.replay.recording import is_replayed

_STATE_THE_ANSWER = "set spangate.expected on spans whose right answer is known"

#: The cases that may be drawn, by conversation.
Pool = dict[str, list[Drawable]]


def top_up(
    connection: Connection,
    declaration: Declaration,
    epoch: Epoch,
    phase: Phase,
    rng: random.Random,
    now: float,
) -> Held | None:
    """Top the pending pairs up to one run's worth. If there are none at all, return why."""
    gate = declaration.gate
    drawn = pairs.count(connection, epoch.id, phase)
    pending = len(pairs.pending(connection, epoch.id, phase))
    if phase is Phase.TEST:
        room = min(gate.pairs_per_run - pending, gate.max_pairs - drawn)
    else:
        room = gate.watch_pairs_per_run - pending
    if room <= 0:
        return None
    if isinstance(pool := pool_of(connection, declaration, epoch, now), Held):
        return None if pending else pool
    if not drawn:
        opening = audit.Opening(
            at=now,
            actor=f"gate {declaration.name}",
            action="draw",
            subject=gate.task,
            reason=gate.reason,
            detail=f"{phase} of {described(declaration)}",
        )
        audit.record(connection, opening)
    draw(connection, declaration, epoch, phase, pool, room, rng, now)
    return None


def described(declaration: Declaration) -> str:
    gate = declaration.gate
    return f"{gate.candidate} against {gate.reference}, declaration {declaration.digest[:12]}"


def pool_of(
    connection: Connection, declaration: Declaration, epoch: Epoch, now: float
) -> Pool | Held:
    """Return what an epoch may still draw, or why there is nothing. No content is read."""
    # A watch is about the traffic since the pass.
    gate = declaration.gate
    since = max(now - gate.window, epoch.closed_at or 0)
    found = pairs.drawable(connection, epoch, gate.task, gate.where, seen_since=since, now=now)
    usable, refusal = usable_of(found, declaration)
    if not usable:
        if refusal:
            return Held(Lack.GRADING, refusal)
        return Held(Lack.CASES, _nothing_to_draw(connection, declaration, epoch, now))
    pool: defaultdict[str, list[Drawable]] = defaultdict(list)
    for each in usable:
        pool[each.conversation].append(each)
    return pool


def draw(
    connection: Connection,
    declaration: Declaration,
    epoch: Epoch,
    phase: Phase,
    pool: Pool,
    most: int,
    rng: random.Random,
    now: float,
) -> None:
    sampled = rng.sample(list(pool), min(most, len(pool)))
    chosen = [rng.choice(pool[conversation]) for conversation in sampled]
    loaded = cases.load(connection, (each.case for each in chosen))
    new = [
        Pair(
            epoch.id,
            phase,
            position,
            each.conversation,
            each.case,
            each.provenance,
            _key(loaded[each.case], each, declaration),
        )
        for position, each in enumerate(chosen, start=pairs.count(connection, epoch.id, phase))
    ]
    pairs.add(connection, new, loaded, now)


def usable_of(found: list[Drawable], declaration: Declaration) -> tuple[list[Drawable], str | None]:
    """Leave out the cases that cannot be graded fairly, and say why if any were."""
    task, recorded, refusal = declaration.task, declaration.gate.reference == RECORDED, None
    compares = assertions.compares(task)

    def candidates_own(case: Drawable) -> bool:
        return declaration.may_be_candidate(case.served_by)

    # A case whose answer was marked wrong stays in wherever that answer is not its key. Leaving
    # it out would hide the very cases that the model in production gets wrong.
    found = [
        # Praise for the candidate's own answer does not make it a key to grade the candidate by.
        replace(each, provenance=Provenance.OBSERVED_OUTPUT)
        if each.confirmed and candidates_own(each)
        else each
        for each in found
        if is_replayed(task, each.tool)
        and not (each.withdrawn and compares and not candidates_own(each))
    ]
    if recorded and not all(each.has_recorded_answer for each in found):
        refusal = (
            "these cases have an expected answer and no recorded one, so `reference: recorded` "
            "has nothing to compare with. Name a model as the reference."
        )
        found = [each for each in found if each.has_recorded_answer]
    if recorded and assertions.imitates(task) and found:
        return [], (
            "`reference: recorded` always makes the recorded calls, so it would score 1. "
            "Name a model as the reference, or leave out matches_recorded_calls."
        )
    if recorded and compares and not all(is_trusted(each.provenance) for each in found):
        refusal = (
            "`reference: recorded` would be graded against its own answers, and always agree. "
            f"Name a model as the reference, or {_STATE_THE_ANSWER}."
        )
        found = [each for each in found if is_trusted(each.provenance)]
    # All or none: a chat's few short answers would not stand for the task.
    observed = [each for each in found if _is_a_models(each)]
    if assertions.needs_exact_answer(task) and mostly_prose(observed):
        refusal = (
            "the recorded answers are prose, which no model repeats word for word, so "
            "agreement with them would measure nothing. Give the task a judge or other "
            f"assertions, or {_STATE_THE_ANSWER}."
        )
        found = [each for each in found if not _is_a_models(each)]
    if (recorded or task.replay == "trajectory") and any(map(candidates_own, found)):
        flaw = "`recorded` is no reference for them" if recorded else "their recordings favour it"
        refusal = f"the candidate itself served these calls, so {flaw}."
        found = [each for each in found if not candidates_own(each)]
    return found, refusal


def mostly_prose(found: list[Drawable]) -> bool:
    return 2 * sum(each.prose for each in found) > len(found)


def _is_a_models(case: Drawable) -> bool:
    """Whether the expected answer is in a model's words, however right they are."""
    return case.confirmed or not is_trusted(case.provenance)


def _nothing_to_draw(
    connection: Connection, declaration: Declaration, epoch: Epoch, now: float
) -> str:
    task = declaration.gate.task
    of = f' of revision "{epoch.revision}"' if epoch.revision else ""
    of += " that meets `where`" if declaration.gate.where else ""
    if epoch.watch.pairs:
        return f"it has used every sealed conversation{of} that has ended since the pass."
    if epoch.closed_at is not None:
        return f"no new sealed conversation{of} has ended since the pass, so it is blind."
    if not cases.any_of(connection, task):
        when = "left" if task in tallies.by_first_label(connection, Tally.RETIRED) else "yet"
        return f'task "{task}" has no cases {when}. `spangate doctor` says why.'
    active, first_idle = conversations.sealed_and_active(connection, task, now)
    if first_idle is None:
        return f"no unused sealed conversation{of} is in the window. More traffic is needed."
    return (
        f"{active:,} sealed conversations were still within curation.conversation_idle, the first "
        f"until {iso(math.ceil(first_idle))}. `spangate curate --now` ends the wait."
    )


def _key(case: Case, drawn: Drawable, declaration: Declaration) -> Key:
    # After a switch the recorded answer is the candidate's own, and must not be its key.
    imitates_itself = declaration.may_be_candidate(drawn.served_by) and not is_trusted(
        drawn.provenance
    )
    expected = None if imitates_itself or drawn.withdrawn else case.expected
    return Key(expected, case.call.output, case.cost, case.call.duration)
