"""Who decides a test, and by which margin: from the gate's config and its traffic. Pure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from spangate_core.config import Task
from spangate_core.records.answers import is_prose
from spangate_core.records.calls import Message, text_of
from spangate_core.records.cases import is_trusted
from spangate_core.records.verdicts import Basis, Epoch, QualityMetric, Verdict
from spangate_core.store.gates.pairs import Drawable
from spangate_gate.gates.declaration import Declaration, has_own_grader
from spangate_gate.grade import assertions
from spangate_gate.grade.assertions.reading import record_in
from spangate_gate.grade.pairs import by_expected_answers, can_settle

PROSE_MARGIN = 0.1
#: The shares of calls with a trusted answer at which a level is taken up, and at which it is kept.
#: They overlap, or traffic near a boundary would start a new test at every run.
_SOME, _ALL = 0.1, 0.95
_KEPT = {"none": (0, 0.2), "some": (0.05, 0.99), "all": (0.9, 1)}


def basis_for(
    declaration: Declaration,
    cases: Sequence[Drawable],
    before: Basis | None = None,
    worded: float = 0,
) -> Basis:
    """``cases`` has one for each recent call, and ``worded`` is the share that ``holds_prose``."""
    gate, task, count = declaration.gate, declaration.task, len(cases) or 1
    # Likewise: once a test has begun, it takes a clear change of kind to start another.
    needed = 0.5 if before is None else 0.25 if before.prose else 0.75
    prose = sum(each.prose for each in cases) / count > needed
    trusted = _level(sum(settling(declaration, cases)) / count, before)
    if gate.decided_by is None and has_own_grader(task):
        return _by(declaration, "assertions", prose, trusted)
    usual: Literal["expected", "people"] = "expected" if trusted == "all" else "people"
    if (decided_by := gate.decided_by or usual) == "people":
        prose = prose or worded > needed
    return _by(declaration, decided_by, prose, trusted)


def holds_prose(answer: Message) -> bool:
    """A summary in a JSON field, or a reply in a tool's argument, always differs as prose does."""

    def within(value: object) -> bool:
        if isinstance(value, dict | list):
            return any(map(within, value.values() if isinstance(value, dict) else value))
        return isinstance(value, str) and is_prose({"content": value})

    texts = [
        text_of(answer),
        *(each["function"]["arguments"] for each in answer.get("tool_calls", [])),
    ]
    return any(within(record_in(text) or text) for text in texts)


def settling(declaration: Declaration, cases: Sequence[Drawable]) -> list[bool]:
    """Whether each has a trusted expected answer by which the task can grade."""
    usable = {prose: can_settle(declaration.task, prose=prose) for prose in (False, True)}
    return [is_trusted(e.provenance) and usable[e.prose] and not e.withdrawn for e in cases]


def graders_of(task: Task, basis: Basis) -> Task:
    """Return the task whose assertions and judge give the scores, unless people decide."""
    return by_expected_answers(task) if basis.decided_by == "expected" else task


def basis_of(declaration: Declaration, epoch: Epoch, wanted: Basis | None = None) -> Basis:
    """Return an epoch's own, or else the one that its declaration implies.

    ``wanted`` is what a new test would have.
    """
    if epoch.basis:
        return epoch.basis
    wanted = wanted or basis_for(declaration, [])
    imitated = epoch.finding and epoch.finding.quality_metric is QualityMetric.AGREEMENT
    by: Literal["judge", "assertions"] = "judge" if declaration.task.judge else "assertions"
    if wanted.decided_by != "expected" or imitated:
        wanted = _by(declaration, by, wanted.prose, "none" if imitated else wanted.trusted)
    return replace(wanted, guards_slices=False)


def fits(declaration: Declaration, epoch: Epoch) -> bool:
    """Whether an epoch is decided as the config now asks, whatever the traffic."""
    gate, basis = declaration.gate, epoch.basis
    if basis is None:
        return True
    # A look that is read from the store alone has no graders to compare with.
    if assertions.imports_of(declaration.task) not in (None, basis.imports):
        return False
    if "margin" in gate.model_fields_set and basis.margin != gate.margin:
        return False
    if gate.decided_by:
        return gate.decided_by == (
            "assertions" if basis.decided_by == "expected" else basis.decided_by
        )
    return basis.decided_by != "assertions" or has_own_grader(declaration.task) or passed(epoch)


def measures_other(epoch: Epoch, basis: Basis, wanted: Basis) -> bool:
    """Whether a new test would measure something else than this epoch, whose basis is given."""
    # A candidate that nearly always repeats production's answer cannot be much worse than it.
    imitates_well = basis.decided_by == "assertions" and passed(epoch)
    if imitates_well and wanted.decided_by == "people" and basis.trusted == wanted.trusted:
        return False
    return _measure(basis) != _measure(wanted)


def passed(epoch: Epoch) -> bool:
    return epoch.finding is not None and epoch.finding.verdict is Verdict.MEETS_GATE


def _measure(basis: Basis) -> tuple[str, object]:
    if basis.decided_by == "people":
        return "people", basis.prose
    if basis.decided_by == "judge":
        return "judge", None
    return "scores", basis.compares and basis.trusted


def _level(share: float, before: Basis | None) -> Literal["none", "some", "all"]:
    if before and _KEPT[before.trusted][0] <= share <= _KEPT[before.trusted][1]:
        return before.trusted
    return "all" if share >= _ALL else "some" if share >= _SOME else "none"


def _by(
    declaration: Declaration,
    decided_by: Literal["people", "expected", "assertions", "judge"],
    prose: bool,
    trusted: Literal["none", "some", "all"],
) -> Basis:
    gate, task = declaration.gate, declaration.task
    basis = Basis(
        decided_by=decided_by,
        metric=QualityMetric.PREFERENCE,
        margin=gate.margin,
        prose=prose,
        trusted=trusted,
        imports=assertions.imports_of(task),
    )
    if decided_by != "people":
        graders = graders_of(task, basis)
        return replace(
            basis,
            metric=assertions.best_metric(graders),
            compares=assertions.compares(graders),
            free_score=assertions.free_score(graders),
        )
    if not prose:  # Short answers differ too rarely for a judge to save reviews.
        return basis
    usual = "margin" not in gate.model_fields_set and gate.mode != "superiority"
    return replace(
        basis,
        margin=PROSE_MARGIN if usual else gate.margin,
        scale=declaration.test.thinning if task.judge else 1,
    )
