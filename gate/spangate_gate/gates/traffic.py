"""What a gate's traffic is: the calls that it is about, who decides them, and what is missed."""

import difflib
import functools
import random
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from spangate_core.clock import DAY
from spangate_core.config import Gate
from spangate_core.config.prompts import SystemPrompt
from spangate_core.config.section import suggest
from spangate_core.config.slices import PROMPT_LENGTH, TURNS, facet
from spangate_core.config.values import spelling
from spangate_core.records.answers import continued
from spangate_core.records.calls import Call, JsonObject, model_family
from spangate_core.records.verdicts import Basis, Coverage, Epoch, Phase
from spangate_core.store import Connection
from spangate_core.store.cases.billing import VOLUME_DAYS
from spangate_core.store.cases.uses import Scope, name_of
from spangate_core.store.gates import drawable, epochs, pairs
from spangate_core.store.gates.drawable import TrafficCall
from spangate_core.store.gates.pairs import Drawable
from spangate_core.text import one_line
from spangate_gate.gates import coverage
from spangate_gate.gates.basis import basis_for, basis_of, holds_prose, measures_other, settling
from spangate_gate.gates.declaration import Declaration
from spangate_gate.replay.prompts import fits
from spangate_gate.replay.recording import is_replayed

#: Beyond this, whole conversations are sampled, so that a run's work is bounded.
MOST_CALLS = 60_000
_FITS, _SETTING = "(fits the templates)", "(setting)"
_LEAST_SLICE, _MOST_SLICES, _LONGEST_VALUE = 0.005, 50, 60
_SAMPLED_BODIES, _SAMPLED_ANSWERS = 400, 100
#: So many calls in a row with an expected answer show that the application has begun to send one.
_CHANGEOVER_CALLS = 50


@dataclass(frozen=True, slots=True)
class Covered:
    """A call that a test speaks for."""

    call: TrafficCall
    #: What is replayed for it: itself, or the last call of its trajectory.
    replayed: TrafficCall
    case: Drawable
    slices: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Traffic:
    #: On both sides of the seal.
    covered: list[Covered]
    coverage: Coverage
    basis: Basis
    #: Whether the epoch's pairs measure something else than ``basis``, so that a new one is due.
    restarts: bool
    #: Whether some calls are left out since the candidate served them.
    moved: bool
    #: One that the gate names and no call has.
    unknown_attribute: str | None
    #: Whether only a sample was read, and how many of its recent calls are the gate's.
    sampled: bool
    own_calls: int


@dataclass(frozen=True, slots=True)
class Wanted:
    """What to read, which gates on the same calls may have in common."""

    scope: Scope
    since: float
    most: int
    #: The facets to take from each call's body, and the templates that it must fit.
    keys: list[str]
    templates: list[SystemPrompt]
    #: Whether each call's setting is needed.
    settings: bool


Reader = Callable[[Connection, Wanted], list[TrafficCall]]


def read_calls(connection: Connection, wanted: Wanted) -> list[TrafficCall]:
    keys, templates = wanted.keys, wanted.templates
    reads_bodies = keys or templates or wanted.settings
    describe = functools.partial(_facets, keys, templates) if reads_bodies else None
    return drawable.recent_calls(connection, wanted.scope, wanted.since, describe, wanted.most)


def traffic_of(
    connection: Connection,
    declaration: Declaration,
    epoch: Epoch,
    now: float,
    *,
    most: int = MOST_CALLS,
    read: Reader = read_calls,
) -> Traffic:
    gate = declaration.gate
    wanted = _wanted(connection, declaration, now - gate.window, most)
    scope, found = wanted.scope, read(connection, wanted)
    named = (key for key in wanted.keys if found and key not in (PROMPT_LENGTH, TURNS))
    typo = next((key for key in named if all(each.facets[key] is None for each in found)), None)
    calls = _as_seen(connection, declaration, epoch, found)
    since = max((each.curated_at for each in calls), default=0) - VOLUME_DAYS * DAY
    basis, restarts = _basis(
        connection, declaration, epoch, [e for e in calls if e.curated_at >= since]
    )

    calls = [each for each in calls if each.position >= basis.from_call]
    covered, causes = _sorted_out(declaration, scope, basis, calls)
    recent = [each for each in calls if each.curated_at >= since]

    def hint() -> str:
        sample = [each for each in _spread(recent) if causes[each.position] != coverage.OWN_CALLS]
        loaded = drawable.load(connection, (each.position for each in sample))
        seen = [(filed.call.attributes, not causes[at]) for at, filed in loaded.items()]
        return coverage.narrowing(seen, gate.min_coverage)

    measured = coverage.coverage_of(
        [causes[each.position] for each in recent], gate.min_coverage, hint
    )
    if gate.where:
        whole = [e for e in found if e.curated_at >= since and not coverage.is_broken(e.case)]
        taken_in = sum(_is_in_slice(gate, each) for each in whole)
        measured = replace(measured, in_slice=taken_in / (len(whole) or 1))
    if typo:  # A mistyped `not` would let in the very calls that it was meant to keep out.
        measured = replace(measured, problem=_not_found(connection, declaration, found, typo))
    elif slip := _misspelt_value(gate, found):
        measured = replace(measured, problem=slip)
    if basis.guards_slices and (restarts or epoch.closed_at is None):
        basis = replace(basis, slices=_guarded(basis.slices, covered))
    return Traffic(
        covered=covered,
        coverage=measured,
        unknown_attribute=typo,
        sampled=len(found) > most,
        own_calls=len(recent),
        basis=basis,
        restarts=restarts,
        moved=coverage.OWN_CALLS in causes.values(),
    )


def covered_since(
    connection: Connection,
    declaration: Declaration,
    epoch: Epoch,
    basis: Basis,
    since: float,
    most: int,
    read: Reader,
) -> list[Covered]:
    wanted = _wanted(connection, declaration, since, most)
    seen = _as_seen(connection, declaration, epoch, read(connection, wanted))
    calls = [each for each in seen if each.position >= basis.from_call]
    return _sorted_out(declaration, wanted.scope, basis, calls)[0]


def _wanted(connection: Connection, declaration: Declaration, since: float, most: int) -> Wanted:
    gate = declaration.gate
    prompts = (declaration.config.models[name].system_prompt for name in declaration.models)
    templates = [each for each in prompts if each and each.old_text]
    keys = [*gate.where, *gate.slices]
    scope = declaration.scope(connection)
    return Wanted(scope, since, most, keys, templates, not declaration.can_undo_a_switch)


def _is_in_slice(gate: Gate, call: TrafficCall) -> bool:
    return all(condition.holds(call.facets[key]) for key, condition in gate.where.items())


def _facets(keys: list[str], templates: list[SystemPrompt], call: Call) -> JsonObject:
    fitting = all(fits(call.request, each) for each in templates)
    return {key: facet(call, key) for key in keys} | {_FITS: fitting, _SETTING: call.setting}


def _spread(calls: list[TrafficCall], most: int = _SAMPLED_BODIES) -> list[TrafficCall]:
    """A stride would fall in step with traffic that repeats itself."""
    return random.Random(0).sample(calls, min(len(calls), most))


def _not_found(
    connection: Connection, declaration: Declaration, found: list[TrafficCall], key: str
) -> str:
    sample = drawable.load(connection, (each.position for each in _spread(found)))
    seen = Counter(name for filed in sample.values() for name in filed.call.attributes)
    known = [PROMPT_LENGTH, TURNS, *(name for name, _ in seen.most_common(_MOST_SLICES))]
    setting = "where" if key in declaration.gate.where else "slices"
    return (
        f'its `{setting}` names "{key}", which no call of the task has. {suggest(key, known)} '
        "Otherwise set it on the span, an ancestor or the resource."
    )


def _misspelt_value(gate: Gate, found: list[TrafficCall]) -> str | None:
    """A value may just not have come yet. One that is a letter away from one that has is a slip."""
    for key, condition in gate.where.items():
        seen = {spelling(each.facets[key]) for each in found if each.facets[key] is not None}
        named = {*(condition.in_ or ()), *(condition.not_ or ())}
        others = {each.lower(): each for each in seen - named}
        for value in sorted(named - seen):
            near = difflib.get_close_matches(value.lower(), others, n=1, cutoff=0.8)
            # eu-west-2 is no slip for eu-west-1.
            if near and re.findall(r"\d+", near[0]) == re.findall(r"\d+", value):
                return (
                    f'its `where` has "{value}" for "{key}", which no call of the task has. '
                    f'Did you mean "{one_line(others[near[0]], _LONGEST_VALUE)}"?'
                )
    return None


def _as_seen(
    connection: Connection, declaration: Declaration, epoch: Epoch, found: list[TrafficCall]
) -> list[TrafficCall]:
    """Return the calls that are this gate's, each with its case as the gate may use it."""
    # Know the candidate's calls by any name: behind a deployment's, only the response tells.
    replied = {
        model_family(name)
        for each in epochs.latest(connection, declaration.digest, None)
        if each.finding
        for name in (each.watch.versions or each.finding.versions).get("candidate", [])
    }

    @functools.cache
    def is_own(models: tuple[str, str | None]) -> bool:
        return any(
            each and (each in replied or declaration.may_be_candidate(each)) for each in models
        )

    undoes = declaration.can_undo_a_switch
    two_models = declaration.candidate_family != declaration.reference_family

    def seen(call: TrafficCall) -> TrafficCall:
        if isinstance(case := call.case, str):
            return call
        # The reference would be sent the candidate's own settings, and tie with it.
        if not undoes and declaration.has_setting(call.facets[_SETTING]):
            return replace(call, case=coverage.OWN_CALLS)
        if not call.facets.get(_FITS, True):
            moved = two_models and is_own(call.models)
            return replace(call, case=coverage.OWN_CALLS if moved else coverage.OTHER_TEMPLATE)
        if is_own(call.models):
            case = replace(case, served_by=declaration.candidate_family)
        case = coverage.as_graded(case, declaration)
        return call if case is call.case else replace(call, case=case)

    gate = declaration.gate
    of_revision = (each for each in found if epoch.revision in (None, each.revision))
    return [seen(each) for each in of_revision if not gate.where or _is_in_slice(gate, each)]


def _basis(
    connection: Connection, declaration: Declaration, epoch: Epoch, recent: list[TrafficCall]
) -> tuple[Basis, bool]:
    whole = [
        (each, each.case)
        for each in recent
        if isinstance(each.case, Drawable) and is_replayed(declaration.task, each.case.tool)
    ]

    sample = drawable.load(
        connection, (e.position for e in _spread([e for e, _ in whole], _SAMPLED_ANSWERS))
    )
    sampled = (each.call for each in sample.values())
    answers = [continued(call.request, call.output or call.expected or {}) for call in sampled]
    worded = sum(map(holds_prose, answers)) / (len(answers) or 1)

    def from_call(position: int, before: Basis | None) -> Basis:
        cases = [case for each, case in whole if each.position >= position]
        return replace(basis_for(declaration, cases, before, worded), from_call=position)

    begun = pairs.count(connection, epoch.id, Phase.TEST) > 0
    wanted = from_call(0, epoch.basis if begun else None)
    # Expected answers that began after the test did are a new kind of traffic, as a revision is.
    trusted = settling(declaration, [case for _, case in whole])
    newer = whole[trusted.index(True) :] if any(trusted) else []
    if epoch.basis and epoch.basis.from_call:
        narrowed = from_call(epoch.basis.from_call, epoch.basis)
    elif begun and len(newer) >= _CHANGEOVER_CALLS and newer[0][0].curated_at >= epoch.opened_at:
        narrowed = from_call(newer[0][0].position, None)
    else:
        narrowed = wanted
    if narrowed.trusted == "all" != wanted.trusted and narrowed.compares:
        wanted = narrowed
    if not begun:
        return wanted, False
    basis = basis_of(declaration, epoch, wanted)
    restarts = bool(whole) and measures_other(epoch, basis, wanted)
    return wanted if restarts else basis, restarts


def _sorted_out(
    declaration: Declaration, scope: Scope, basis: Basis, calls: list[TrafficCall]
) -> tuple[list[Covered], dict[int, str | None]]:
    """Return the covered calls and, by position, why each call is not one."""
    why_not, covered, causes = coverage.why_not(declaration, basis), [], dict[int, str | None]()
    # Backwards, so that each turn of a trajectory finds the call that ends its run.
    ends: dict[str, TrafficCall] = {}
    for each in reversed(calls):
        if isinstance(each.case, str) or is_replayed(declaration.task, each.case.tool):
            ends[each.conversation] = each
        end = ends.get(each.conversation)
        if end is None or isinstance(end.case, str):
            causes[each.position] = str(end.case) if end else coverage.UNFINISHED_RUN
            continue
        causes[each.position] = why_not(end.case)
        if not causes[each.position]:
            covered.append(Covered(each, end, end.case, _slices_of(declaration, scope, end)))
    return covered[::-1], causes


def _slices_of(declaration: Declaration, scope: Scope, call: TrafficCall) -> list[str]:
    def named(key: str) -> str:
        if (value := call.facets[key]) is None:
            return f"no {key}"
        if key == PROMPT_LENGTH:
            return f"{key}<{10 ** len(str(value)):,}"
        return f"{key}={one_line(spelling(value), _LONGEST_VALUE)}"

    found = [named(key) for key in dict.fromkeys(declaration.gate.slices)]
    if scope.keys is None and call.use:
        found.append(f"use={name_of(declaration.config, scope.task, call.use)}")
    return found


def _guarded(known: list[str], covered: list[Covered]) -> list[str]:
    """Add the slices that have appeared. One that is all the traffic is the test itself."""
    counts = Counter(name for each in covered for name in each.slices)
    least, whole = _LEAST_SLICE * len(covered), len(covered)
    large = (name for name, calls in counts.most_common() if least <= calls < whole)
    return list(dict.fromkeys([*known, *large]))[:_MOST_SLICES]
