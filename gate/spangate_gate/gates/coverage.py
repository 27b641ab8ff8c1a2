"""Which calls a gate's test speaks for, and what to do about the rest. Pure."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import orjson

from spangate_core.config import RECORDED
from spangate_core.config.values import spelling
from spangate_core.records.calls import JsonObject, Reason
from spangate_core.records.cases import Provenance, is_trusted
from spangate_core.records.verdicts import Basis, Coverage
from spangate_core.store.gates.drawable import NOT_PERMITTED
from spangate_core.store.gates.pairs import Drawable
from spangate_core.text import counted
from spangate_gate.gates.basis import basis_for, graders_of
from spangate_gate.gates.declaration import Declaration
from spangate_gate.grade import assertions
from spangate_gate.grade.pairs import can_settle
from spangate_gate.holds import Held, Lack
from spangate_gate.replay.recording import is_replayed

#: These calls have moved already, so they are neither tested nor missed.
OWN_CALLS = "served_by_candidate"
UNFINISHED_RUN = "unfinished_run"
OTHER_TEMPLATE = "other_template"
_STATE_THE_ANSWER = "set spangate.expected on spans whose right answer is known"
_UNGRADED = {
    "imitates_recorded": "`reference: recorded` always makes the recorded calls, so it would score "
    "1. Name a model as the reference, or leave out matches_recorded_calls.",
    "agrees_with_itself": "`reference: recorded` would be graded against its own answers, and "
    f"always agree. Name a model as the reference, or {_STATE_THE_ANSWER}.",
    "prose": "the recorded answers are prose, which no model repeats word for word, so agreement "
    f"with them would measure nothing. Set `decided_by: people`, or {_STATE_THE_ANSWER}.",
    "no_expected_answer": "they have no trusted expected answer, as the other calls have. Set "
    f"`decided_by: people`, or {_STATE_THE_ANSWER}.",
    "marked_wrong": "their answers were marked wrong, with no correction to grade by. Send "
    "corrections, or set `decided_by: people`.",
    "no_recorded_answer": "they come from a data set, so `recorded` has no answer to them. Name a "
    "model as the reference.",
    OWN_CALLS: "the candidate itself served these calls, so their recordings are no reference for "
    "it. Name a model as the reference, with a value of its own for each of the candidate's "
    "params, and replay single calls. A changed prompt cannot be changed back.",
}
_ADVICE = _UNGRADED | {
    NOT_PERMITTED: "they may not be replayed. Their spangate.permissions.judging forbids it.",
    OTHER_TEMPLATE: "the old template does not fit their prompts. Compare it with an open case's, "
    "in `spangate cases --json`, or gate only the use that has this template.",
    UNFINISHED_RUN: "they belong to agent runs whose last call was not recorded whole. "
    "Set `replay: call` on the task to test each call alone.",
}
_REASONS = frozenset(map(str, Reason))
_NAMED_CAUSES, _MOST_VALUES = 3, 8


def is_broken(cause: object) -> bool:
    """Whether a call is left out since it cannot be replayed, and not by the gate's own rules."""
    return isinstance(cause, str) and cause in _REASONS


def as_graded(case: Drawable, declaration: Declaration) -> Drawable:
    """Praise for the candidate's own answer does not make it a key to grade the candidate by."""
    if case.confirmed and declaration.may_be_candidate(case.served_by):
        return replace(case, provenance=Provenance.OBSERVED_OUTPUT)
    return case


def why_not(declaration: Declaration, basis: Basis) -> Callable[[Drawable], str | None]:
    """Return what tells why a case, ``as_graded``, cannot be graded fairly."""
    task, recorded = graders_of(declaration.task, basis), declaration.gate.reference == RECORDED
    scored = basis.decided_by != "people"
    imitates, exact = (
        scored and f(task) for f in (assertions.imitates, assertions.needs_exact_answer)
    )
    reads_prose = can_settle(task, prose=True)

    def cause(case: Drawable) -> str | None:
        own, trusted = declaration.may_be_candidate(case.served_by), is_trusted(case.provenance)
        if own and (recorded or task.replay == "trajectory"):
            return OWN_CALLS
        if recorded and not case.has_recorded_answer:
            return "no_recorded_answer"
        # A case whose answer was marked wrong stays in wherever that answer is not its key. Leaving
        # it out would hide the very cases that the model in production gets wrong.
        if case.withdrawn and basis.compares and not own:
            return "marked_wrong"
        if basis.decided_by == "expected" and not (trusted and (reads_prose or not case.prose)):
            return "no_expected_answer"
        if recorded and imitates:
            return "imitates_recorded"
        if recorded and basis.compares and not trusted:
            return "agrees_with_itself"
        # All or none: a chat's few short answers would not stand for the task.
        return "prose" if exact and basis.prose and (case.confirmed or not trusted) else None

    return cause


def usable_of(found: list[Drawable], declaration: Declaration) -> tuple[list[Drawable], str | None]:
    """For forecasts: the cases that a new test could draw, and why not the others."""
    found = [as_graded(e, declaration) for e in found if is_replayed(declaration.task, e.tool)]
    causes = list(map(why_not(declaration, basis_for(declaration, found)), found))
    usual = Counter(filter(None, causes)).most_common(1)
    usable = [each for each, cause in zip(found, causes, strict=True) if not cause]
    return usable, _ADVICE[usual[0][0]] if usual else None


def coverage_of(causes: Sequence[str | None], least: float, hint: Callable[[], str]) -> Coverage:
    """``causes`` has an entry for each recent call: ``None``, or why it is left out."""
    counts = Counter(causes)
    moved = counts.pop(OWN_CALLS, 0)
    missing = {cause: calls for cause, calls in counts.most_common() if cause}
    found = Coverage(calls=len(causes) - moved, missing=missing)
    if found.share is None or found.share >= least:
        return found
    named = " ".join(
        f"{counted(calls, 'call')} left out ({cause}): {_ADVICE.get(cause) or Reason(cause).advice}"
        for cause, calls in list(missing.items())[:_NAMED_CAUSES]
    )
    seen = (
        f"a test would speak for only {int(100 * found.share)}% of its "
        f"{counted(found.calls, 'recent call')}, under min_coverage ({least:g})."
    )
    return replace(found, problem=f"{seen} {named}{hint()}")


def hold_for(coverage: Coverage) -> Held:
    ungraded = next(iter(coverage.missing), None) in _UNGRADED
    return Held(Lack.GRADING if ungraded else Lack.COVERAGE, coverage.problem or "")


def moved_already() -> Held:
    return Held(Lack.GRADING, _ADVICE[OWN_CALLS])


def narrowing(sample: Sequence[tuple[JsonObject, bool]], least: float) -> str:
    """Name the one condition that keeps the most calls and is covered well enough, if any does.

    ``sample`` has calls' attributes, each with whether the call is covered.
    """
    best: tuple[int, JsonObject] | None = None
    for key in sorted({key for attributes, _ in sample for key in attributes}):
        groups: defaultdict[str | None, list[bool]] = defaultdict(list)
        for attributes, covered in sample:
            groups[spelling(attributes[key]) if key in attributes else None].append(covered)
        if len(groups) > _MOST_VALUES:  # An id would fit this sample, and say nothing of the rest.
            continue
        good = {value for value, each in groups.items() if sum(each) >= max(least * len(each), 1)}
        if (kept := sum(len(groups[value]) for value in good)) > (best[0] if best else 0):
            named = {"not": groups.keys() - good} if None in good else {"in": good}
            best = kept, {key: {word: sorted(map(str, values)) for word, values in named.items()}}
    if best is None:
        return ""
    where = orjson.dumps(best[1]).decode()
    return f" Or narrow the gate to what can be tested, with `where: {where}`."
