"""The overview's plain words. Pages, terminal and dashboard take theirs from here."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import urlencode

from spangate_core.config import RECORDED
from spangate_core.records.money import format_usd
from spangate_core.records.verdicts import Verdict
from spangate_core.store.spend.halts import Halt
from spangate_core.text import counted
from spangate_gate.explore.plan.rows import Advice, PlanRow
from spangate_gate.gates.status import GateStatus, running_out
from spangate_gate.holds import Lack
from spangate_gate.present.wording import is_met

#: The headline figures, each in dollars a month: by key, a title and what it means.
FIGURES = {
    "spend": ("Spend a month", "At the rate of your last week of calls"),
    "safe": ("Safe to cut now", "A month, from switches shown to be safe"),
    "cut": ("Cut already", "A month, from the calls that you have moved"),
    "testing": ("Still being tested", "A month more, if the tests under way pass"),
}
#: From this share on, what is left is stragglers.
_SWITCHED = 0.95
_SUCCESSOR = "Needs a successor"
_SHORT_DAYS = 30


class UseState(StrEnum):
    """Where several gates cover a use, the first of these that applies is its state."""

    ROLL_BACK = "roll_back"
    SAFE = "safe"
    SWITCHED = "switched"
    NEEDS_REVIEWS = "needs_reviews"
    STUCK = "stuck"
    TESTING = "testing"
    KEEP = "keep"
    WORTH_TESTING = "worth_testing"
    UNTESTED = "untested"
    UNTESTABLE = "untestable"

    @property
    def title_words(self) -> str:
        return _TITLES[self]


_TITLES = {
    UseState.ROLL_BACK: "Roll back",
    UseState.SAFE: "Safe to switch",
    UseState.SWITCHED: "Switched",
    UseState.NEEDS_REVIEWS: "Needs reviews",
    UseState.STUCK: "The test is stuck",
    UseState.TESTING: "Being tested",
    UseState.KEEP: "Keep the current model",
    UseState.WORTH_TESTING: "Worth testing",
    UseState.UNTESTED: "Not tested yet",
    UseState.UNTESTABLE: "Cannot be tested",
}
_HOLDS: dict[str | None, str] = {
    Lack.COVERAGE: "too few of its calls can be replayed",
    Lack.GRADING: "its answers cannot be graded",
    Lack.BUDGET: "it needs more budget",
    Lack.PROVIDER: "the provider does not answer",
    Lack.HALT: "calls to a model are halted",
    Lack.FAULT: "Spangate hit a fault",
}


@dataclass(frozen=True, slots=True)
class NextStep:
    #: Holds no amount and no name from telemetry, since it is also a metric's label.
    title: str
    why: str
    #: The words on a link to ``page``.
    action: str = ""
    #: Empty where there is nothing to run, or no page to open.
    command: str = ""
    page: str = ""


CONNECT = NextStep(
    "Connect your application", "No calls have arrived.", "Connect", "spangate doctor", "/doctor"
)
ASK_THE_HUB = NextStep(
    "Ask the hub", "A sidecar keeps no calls.", command="spangate status --server URL"
)
MEND_HALT = "Mend a halted model"
NOTHING = NextStep("Nothing to do", "Every use that is worth a test has its answer.")


def dollars(usd: float) -> str:
    """Cents only where they matter."""
    return f"${usd:,.0f}" if usd >= 100 or not usd else format_usd(usd)


def spend_of(usd: float, partly_unpriced: bool) -> str:
    """Unknown is never zero."""
    if not partly_unpriced:
        return dollars(usd)
    return f"over {dollars(usd)}" if usd else "unknown"


def state_of(gate: GateStatus, moved: float) -> UseState:
    """``moved`` is the share of the calls in question that the candidate serves."""
    failed = gate.holds and gate.verdict in (Verdict.FAILS, Verdict.NO_RELIABLE_IMPROVEMENT)
    if is_met(gate):
        if not moved and _is_dearer(gate):
            return UseState.KEEP
        return UseState.SWITCHED if moved >= _SWITCHED else UseState.SAFE
    if moved and (gate.regression_alarm or (failed and moved >= _SWITCHED)):
        return UseState.ROLL_BACK
    if gate.reviews_owed:
        return UseState.NEEDS_REVIEWS
    if failed:
        return UseState.KEEP
    undecided = (gate.final and gate.holds) or gate.verdict is Verdict.JUDGE_ABSTAINED
    return UseState.STUCK if undecided or gate.hold_cause in _HOLDS else UseState.TESTING


def sentence(state: UseState, gate: GateStatus, usd: float | None, moved: float) -> str:
    """``usd`` is what a month of these calls on the candidate saves, or would."""
    match state:
        case UseState.ROLL_BACK:
            worse = gate.regression_alarm or not _breaks_a_condition(gate)
            fault = "gives worse answers" if worse else "does not meet the gate's conditions"
            detail = f"{gate.candidate} is in use, and {fault}"
        case UseState.SAFE | UseState.SWITCHED:
            partly = f", and {moved:.0%} has moved" if state is UseState.SAFE and moved else ""
            detail = f"{_saving(usd)}{partly}"
        case UseState.NEEDS_REVIEWS:
            return f"Needs {counted(gate.reviews_owed, 'review')}"
        case UseState.STUCK:
            detail = _HOLDS.get(gate.hold_cause) or _undecided(gate)
        case UseState.KEEP:
            detail = _shortfall(gate)
        case _:
            detail = _progress(gate)
    return f"{state.title_words}: {detail}"


def gate_sentence(gate: GateStatus) -> tuple[UseState, str]:
    """The same words for a gate as a whole."""
    state = state_of(gate, gate.switched_ratio)
    if state is UseState.KEEP and gate.retiring:
        return state, f"{_SUCCESSOR}: {gate.retiring}, and {_shortfall(gate)}"
    return state, sentence(state, gate, gate.projected_monthly_savings_usd, gate.switched_ratio)


def gate_step(state: UseState, name: str, gate: GateStatus) -> NextStep:
    page, command = f"/gate?{urlencode({'name': name})}", f"spangate status {shlex.quote(name)}"
    match state:
        case UseState.ROLL_BACK:
            why = f"Move {gate.task} off {gate.candidate}. {gate.reason}"
            return NextStep(f"Roll back {name}", why, "See why", command, page)
        case UseState.SAFE:
            saving = _saving(gate.projected_monthly_savings_usd)
            watch = gate.watch_monthly_usd if gate.watched else None
            checking = "Until you switch, checking" if gate.reference == RECORDED else "Checking"
            checks = (
                f" {checking} that it stays so costs {dollars(watch)} a month." if watch else ""
            )
            return NextStep(
                f"Roll out {name}",
                f"{gate.candidate} is good enough for {gate.task}, and {saving}.{checks}",
                "Roll it out",
                f"spangate rollout {shlex.quote(name)}",
                f"/gate/rollout?{urlencode({'name': name})}",
            )
        case UseState.NEEDS_REVIEWS:
            return NextStep(
                f"Review answers for {name}",
                f"The test of {gate.candidate} waits for a person to compare "
                f"{counted(gate.reviews_owed, 'pair')} of answers.",
                "Start reviewing",
                f"spangate review {shlex.quote(gate.task)}",
                f"/review?{urlencode({'task': gate.task})}",
            )
        case UseState.STUCK:
            why = gate.hold or gate.reason
            return NextStep(f"See why {name} is stuck", why, "See why", command, page)
    if state is UseState.TESTING and gate.last_run_at is None:
        why = "It runs within moments, as long as Spangate is running."
        return NextStep(f"Let {name} start", why, "See progress", "spangate serve", page)
    if state is UseState.TESTING:
        return NextStep(f"Wait for {name}", f"{gate_sentence(gate)[1]}.", "See progress", "", page)
    return NextStep("See the evidence", gate.reason, "See why", command, page)


def budget_step(gates: Iterable[GateStatus]) -> NextStep | None:
    """A watch that runs out of money ends a pass, perhaps long after the switch."""
    left = [
        0 if each.hold_cause == Lack.BUDGET and "total" in (each.hold or "") else days
        for each in gates
        if is_met(each) and (days := each.watch_days_left) is not None
    ]
    if not left or min(left) >= _SHORT_DAYS:
        return None
    why = running_out(min(left))
    return NextStep("Raise the budget", why, "See the spend", "spangate spend", "/spend")


def halt_step(halted: Sequence[Halt]) -> NextStep | None:
    if not halted:
        return None
    first, others = halted[0].reason, ", ".join(each.model for each in halted[1:])
    why = first[:1].upper() + first[1:] + (f" Also halted: {others}." if others else "")
    return NextStep(MEND_HALT, why, "See the spend", page="/spend")


def urgency(gate: GateStatus) -> tuple[int, float]:
    """A key that sorts first the gates that most need a person."""
    state = state_of(gate, gate.switched_ratio)
    return list(UseState).index(state), -(gate.projected_monthly_savings_usd or 0)


def plan_step(monthly_usd: float | None) -> NextStep:
    spend = f"{dollars(monthly_usd)} a month" if monthly_usd else "Some of your traffic"
    why = f"{spend} has not been tried on a cheaper model. The plan is free to look at."
    return NextStep("Find cheaper models", why, "See the plan", "spangate plan", "/plan")


def screened(row: PlanRow) -> tuple[UseState, str, NextStep]:
    """For a use that a paid plan has tried, and that has no gate."""
    if row.advice is not Advice.TEST:
        repays = row.advice is not Advice.NOT_WORTH_IT
        none = "did well in trials" if row.was_tried else "fits it"
        why = f"no cheaper model {none}" if repays else "a test would not pay for itself"
        step = NextStep("See the plan", row.note, "See the plan", "spangate plan", "/plan")
        return UseState.KEEP, f"{UseState.KEEP.title_words}: {why}", step
    state, saving = UseState.WORTH_TESTING, _saving(row.monthly_saving_usd)
    why = "Trials found models that are worth a test. Only a gate can show that one is safe."
    step = NextStep("Add the plan's gates", why, "See the plan", "spangate plan --write", "/plan")
    return state, f"{state.title_words}: if it passes, {row.subject} {saving}", step


def retiring(
    state: UseState, said: str, step: NextStep, ends: str
) -> tuple[UseState, str, NextStep]:
    """Add that the model in use has an announced end. Keeping it is then no answer."""
    if state is not UseState.KEEP:
        return state, f"{said} ({ends})", step
    why = f"{ends}, and nothing has been found to take its place. {step.why}"
    step = NextStep("Find a successor", why, "See the plan", "spangate plan", "/plan")
    return UseState.STUCK, f"{_SUCCESSOR}: {ends}, and none has passed", step


def doctor_step(task: str) -> NextStep:
    why = "None of these calls can be replayed as they arrive."
    page = f"/task?{urlencode({'name': task})}"
    return NextStep("See what the calls lack", why, "See why", "spangate doctor", page)


def _saving(usd: float | None) -> str:
    if usd is None:
        return "saves an unknown amount"
    if usd <= 0:
        return f"costs about {dollars(-usd)} a month more" if usd else "costs the same"
    return f"saves about {dollars(usd)} a month"


def _is_dearer(gate: GateStatus) -> bool:
    """With nothing else to gain from the switch."""
    loses = (gate.projected_monthly_savings_usd or 0) < 0
    return loses and gate.mode != "superiority" and not gate.retiring


def _breaks_a_condition(gate: GateStatus) -> bool:
    worse = any(each.state == "worse" for each in gate.slices.values())
    return gate.difference.lower >= gate.threshold and not worse


def _shortfall(gate: GateStatus) -> str:
    if is_met(gate):
        return f"{gate.candidate} is good enough, but {_saving(gate.projected_monthly_savings_usd)}"
    if worse := sorted(name for name, each in gate.slices.items() if each.state == "worse"):
        return f"worse on {', '.join(name.removeprefix('use=') for name in worse)}"
    if gate.verdict is Verdict.NO_RELIABLE_IMPROVEMENT:
        return f"{gate.candidate} is not clearly better"
    if gate.difference.upper < gate.threshold:
        return f"{gate.candidate} gives worse answers"
    return f"{gate.candidate} does not meet the gate's conditions"


def _undecided(gate: GateStatus) -> str:
    abstained = gate.verdict is Verdict.JUDGE_ABSTAINED
    return "its judge cannot be trusted yet" if abstained else "it ended without an answer"


def _progress(gate: GateStatus) -> str:
    if gate.last_run_at is None:
        return f"the test of {gate.candidate} has not started"
    if gate.regression_alarm:
        return f"{gate.candidate} got worse after its pass, and is tested again"
    if not gate.holds:
        return f"the last result for {gate.candidate} no longer holds"
    if gate.hold_cause == Lack.CASES and "conversation_idle" in (gate.hold or ""):
        return f"the test of {gate.candidate} waits for recent conversations to end"
    if gate.pairs_needed:
        return f"{gate.candidate} needs about {counted(gate.pairs_needed, 'more call')}"
    return f"{gate.candidate} needs more calls"
