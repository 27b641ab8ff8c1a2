"""Draw sealed calls at random, in an order fixed before any is replayed."""

import math
import random
from collections import Counter
from dataclasses import dataclass, replace

from spangate_core.clock import iso
from spangate_core.records.calls import Call, Message
from spangate_core.records.cases import Provenance, is_trusted
from spangate_core.records.verdicts import Epoch, Key, Pair, Phase, Placing
from spangate_core.store import Connection
from spangate_core.store.cases import cases, conversations
from spangate_core.store.cases.uses import why_missing
from spangate_core.store.engine import audit, identity, tallies
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.gates import drawable, epochs, pairs
from spangate_gate.decide import preference
from spangate_gate.decide.slices import by_slice
from spangate_gate.gates import coverage
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.sampling import slots_of, stride_for
from spangate_gate.gates.traffic import Covered, Traffic
from spangate_gate.holds import Held, Lack

#: A healthy slice is cleared by about this many pairs, times the scale.
_SLICE_PAIRS = 10


@dataclass(frozen=True, slots=True)
class Pool:
    """What an epoch may still draw."""

    slots: list[tuple[str, list[Covered]]]
    #: By trace and span, the calls that are drawn already.
    used: set[tuple[str, str]]


def top_up(
    connection: Connection,
    declaration: Declaration,
    epoch: Epoch,
    traffic: Traffic,
    rng: random.Random,
    now: float,
) -> Held | None:
    """Top the pending pairs up to one run's worth. If there are none at all, return why."""
    gate, phase = declaration.gate, _phase_of(epoch)
    drawn = pairs.count(connection, epoch.id, phase)
    pending = len(pairs.pending(connection, epoch.id, phase))
    if phase is Phase.TEST:
        room = min(gate.pairs_per_run - pending, gate.max_pairs - drawn)
    else:
        room = gate.watch_pairs_per_run - pending
    if room <= 0:
        return None
    pool = pool_of(connection, declaration, epoch, traffic.covered, now)
    if not pool.slots:
        return None if pending else nothing_to_draw(connection, declaration, epoch, traffic, now)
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
    draw(connection, declaration, epoch, pool, room, rng, now)
    return None


def top_up_slices(
    connection: Connection,
    declaration: Declaration,
    epoch_id: int,
    traffic: Traffic,
    rng: random.Random,
    now: float,
) -> None:
    """Draw for each slice that a pass waits for, and note those that have run out."""
    epoch = epochs.get(connection, epoch_id)
    if not (epoch.finding and epoch.basis) or pairs.pending(connection, epoch.id, Phase.TEST):
        return
    graded, basis = (
        by_slice(pairs.completed(connection, epoch.id, Phase.TEST, start=0)),
        epoch.basis,
    )
    untested = set(basis.untested)
    for name in (name for name, each in epoch.finding.slices.items() if each.state == "open"):
        if len(preference.owed_items(graded[name], basis.scale)) >= _SLICE_PAIRS:
            continue
        inside = [each for each in traffic.covered if name in each.slices]
        pool = pool_of(connection, declaration, epoch, inside, now)
        draw(connection, declaration, epoch, pool, _SLICE_PAIRS * basis.scale, rng, now, only=name)
        untested = untested - {name} if pool.slots else untested | {name}
    if untested != set(basis.untested):
        epochs.set_basis(connection, epoch.id, replace(basis, untested=sorted(untested)))


def described(declaration: Declaration) -> str:
    gate = declaration.gate
    return f"{gate.candidate} against {gate.reference}, declaration {declaration.digest[:12]}"


def pool_of(
    connection: Connection,
    declaration: Declaration,
    epoch: Epoch,
    covered: list[Covered],
    now: float,
) -> Pool:
    """Return the slots of idle, sealed conversations that ``epoch`` has not used up."""
    candidate = declaration.terms["candidate"]
    tuned = candidate if "system_prompt" in candidate else None
    used = pairs.used_up(connection, epoch, declaration.scope(connection).task, tuned=tuned)

    read_until = _read_until(covered, epoch)

    def may_draw(each: Covered) -> bool:
        call = each.call
        unseen = not _is_seen(each, epoch) and call.curated_at >= read_until
        # A watch is about the traffic since the pass.
        new = call.curated_at >= (epoch.closed_at or 0)
        return call.sealed and call.idle_at <= now and unseen and new

    salt = identity.salt(connection)
    slots = slots_of(covered, lambda each: each.call.conversation, may_draw, used.slots, salt)
    return Pool(slots, used.calls)


def _is_seen(each: Covered, epoch: Epoch) -> bool:
    """What a person saw after the declaration was stored cannot have shaped it."""
    return each.call.opened_at is not None and each.call.opened_at <= epoch.opened_at


def _read_until(covered: list[Covered], epoch: Epoch) -> float:
    """Once most sealed cases were read, what is left of those calls is mostly repeats."""
    seen = [each for each in covered if each.call.sealed and _is_seen(each, epoch)]
    last = max((each.call.opened_at or 0 for each in seen), default=0)
    before = {
        each.case.case for each in covered if each.call.sealed and each.call.curated_at <= last
    }
    return last if 2 * len({each.case.case for each in seen}) > len(before) else 0


def draw(
    connection: Connection,
    declaration: Declaration,
    epoch: Epoch,
    pool: Pool,
    most: int,
    rng: random.Random,
    now: float,
    *,
    only: str | None = None,
) -> None:
    """With ``only``, the pairs count for that slice alone."""
    chosen, taken, phase = [], set(pool.used), _phase_of(epoch)
    for slot, calls in rng.sample(pool.slots, min(most, len(pool.slots))):
        each = rng.choice([call for call in calls if call.call.span not in taken] or calls)
        taken.add(each.call.span)
        chosen.append((slot, each))
    filed = drawable.load(connection, (each.replayed.position for _, each in chosen))
    keys = cases.load(connection, (e.case.case for _, e in chosen if is_trusted(e.case.provenance)))
    new, repeats = list[tuple[Pair, Call]](), pairs.repeats(connection, epoch.id)
    start = pairs.count(connection, epoch.id, phase)
    for slot, each in chosen:
        case = each.case
        if (own := filed.get(each.replayed.position)) is None:
            continue  # It was erased or retired a moment ago.
        call, key = own.call, keys.get(case.case)
        expected: Message | None
        if key:  # A person's correction outranks what this call stated.
            stated = call.expected if case.provenance is Provenance.DETERMINISTIC_OUTCOME else None
            expected = stated or key.expected
        else:  # After a switch the recorded answer is the candidate's own, and must not be its key.
            expected = None if declaration.may_be_candidate(case.served_by) else call.output
        pair = Pair(
            epoch.id,
            phase,
            start + len(new),
            slot,
            case.case,
            case.provenance,
            Key(None if case.withdrawn else expected, call.output, own.cost, call.duration),
            placing=Placing(repeats[case.case], [only] if only else each.slices, extra=bool(only)),
        )
        repeats[case.case] += 1
        new.append((pair, call))
    pairs.add(connection, new, now)


def nothing_to_draw(
    connection: Connection, declaration: Declaration, epoch: Epoch, traffic: Traffic, now: float
) -> Held:
    if traffic.moved and not any(
        e.call.curated_at > (epoch.closed_at or 0) for e in traffic.covered
    ):
        return coverage.moved_already()
    return Held(Lack.CASES, _why_empty(connection, declaration, epoch, now) + uneven(traffic))


def uneven(traffic: Traffic) -> str:
    """Explain why there are fewer draws than sealed conversations, where that is so."""
    sizes = Counter(each.call.conversation for each in traffic.covered)
    if not sizes or (stride := stride_for(sizes.values())) * len(sizes) < 2 * len(traffic.covered):
        return ""
    return f" Much of the traffic is in a few long conversations, so {stride} calls count as one."


def _phase_of(epoch: Epoch) -> Phase:
    return Phase.TEST if epoch.closed_at is None else Phase.WATCH


def _why_empty(connection: Connection, declaration: Declaration, epoch: Epoch, now: float) -> str:
    task = declaration.scope(connection).task
    of = f' of revision "{epoch.revision}"' if epoch.revision else ""
    of += " that meets `where`" if declaration.gate.where else ""
    if epoch.watch.pairs:
        return f"it has used every sealed conversation{of} that has ended since the pass."
    if epoch.closed_at is not None:
        return f"no new sealed conversation{of} has ended since the pass, so it is blind."
    if missing := why_missing(connection, declaration.config, declaration.gate.task):
        return missing
    if not cases.any_of(connection, task):
        when = "left" if task in tallies.by_first_label(connection, Tally.RETIRED) else "yet"
        return f'task "{task}" has no cases {when}. `spangate doctor` says why.'
    active, first_idle = conversations.sealed_and_active(connection, task, now)
    if first_idle is None:
        return f"no recent sealed conversation{of} is left to test. More traffic is needed."
    return (
        f"{active:,} sealed conversations were still within curation.conversation_idle, the first "
        f"until {iso(math.ceil(first_idle))}. `spangate curate --now` ends the wait."
    )
