"""What two arms' counts show. Pure."""

from dataclasses import dataclass
from enum import StrEnum

from spangate_core.clock import HOUR, iso
from spangate_core.config.choosing import AbTest
from spangate_core.records.money import format_usd, to_usd
from spangate_core.store.explore.abtests import DeclaredAbTest
from spangate_gate.decide.stats.proportions import newcombe, trials_needed, wilson
from spangate_gate.explore.abtest.counts import Counts
from spangate_gate.gates.status import Difference

_ALPHA = 0.025
# A tenth of a percent in all, as is usual for a sample ratio: it is checked at every reading.
_RATIO_ALPHA = 0.0005


class Winner(StrEnum):
    A = "a_wins"
    B = "b_wins"
    NEITHER = "not_separable"


@dataclass(frozen=True, slots=True, kw_only=True)
class Arm:
    name: str
    conversations: int
    calls: int
    outcomes: int
    successes: int
    success_rate: Difference
    cost_per_call_usd: float | None
    cost_per_conversation_usd: float | None
    undeclared_outcomes: dict[str, int]


@dataclass(frozen=True, slots=True, kw_only=True)
class AbResult:
    """Its fields are the keys of ``abtest --json``."""

    task: str
    by: str
    result: Winner
    reason: str
    #: A's rate of success minus B's.
    difference: Difference
    outcomes_needed_per_arm: int | None
    usd_per_extra_success: float | None
    trade: str
    #: Whether both arms have reached ``min_outcomes``, so that the result is stored.
    final: bool
    min_outcomes: int
    attempt: int
    alpha: float
    declared_at: float
    decided_at: float | None
    #: Whether anyone has read it before it was final, now or earlier.
    read_early: bool
    early_reads: int
    a: Arm
    b: Arm
    mixed_conversations: int
    warnings: list[str]


def result_of(test: AbTest, by: str, declared: DeclaredAbTest, a: Counts, b: Counts) -> AbResult:
    # A larger size after a result is another look at the same arms.
    alpha, needed = _ALPHA / declared.attempt**2, None
    winner, difference = Winner.NEITHER, Difference(None, -1, 1)
    if not (a.outcomes and b.outcomes):
        reason = (
            f"No outcome is recorded for {test.b if a.outcomes else test.a}. Set spangate.outcome "
            "on a span of each conversation, or send outcomes through the API."
        )
    else:
        difference = Difference(
            *newcombe((a.successes, a.outcomes), (b.successes, b.outcomes), alpha)
        )
        if difference.lower > 0 or difference.upper < 0:
            winner = Winner.A if difference.lower > 0 else Winner.B
            better, worse = (test.a, test.b) if winner is Winner.A else (test.b, test.a)
            reason = f"{better} succeeds more often than {worse}."
        else:
            needed = _needed(a, b, alpha)
            reason = "No difference was observed, which does not show that there is none."
            if needed is not None:
                reason = (
                    "The interval includes zero. If the rates are as observed, "
                    f"{needed:,} outcomes in each arm would settle it."
                )
                if declared.decided:
                    again = _needed(a, b, _ALPHA / (declared.attempt + 1) ** 2)
                    reason += f" As a further look, which is stricter, it takes {again:,}."
    if mismatch := _ratio_mismatch(test, a, b):
        winner, reason, needed = Winner.NEITHER, mismatch, None
    extra, trade = _trade(test, winner, difference, a, b)
    return AbResult(
        task=test.task,
        by=by,
        result=winner,
        reason=reason,
        difference=difference,
        outcomes_needed_per_arm=needed,
        usd_per_extra_success=extra,
        trade=trade,
        final=declared.decided is not None,
        min_outcomes=declared.min_outcomes,
        attempt=declared.attempt,
        alpha=alpha,
        declared_at=declared.at,
        decided_at=declared.decided_at,
        read_early=declared.early_reads > 0,
        early_reads=declared.early_reads,
        a=_arm(test.a, a, alpha),
        b=_arm(test.b, b, alpha),
        mixed_conversations=a.mixed,
        warnings=_on_reading(test, declared, a, b) + _on_the_arms(test, declared, a, b),
    )


def _ratio_mismatch(test: AbTest, a: Counts, b: Counts) -> str | None:
    if test.share_b is None or not (total := a.conversations + b.conversations):
        return None
    lower, upper = wilson(b.conversations, total, _RATIO_ALPHA)
    if lower <= test.share_b <= upper:
        return None
    return (
        f"{test.b} has {b.conversations / total:.1%} of {total:,} conversations, too far from the "
        f"{test.share_b:.1%} assigned to be chance, so the arms cannot be compared. Look for "
        "fallbacks, lost telemetry or a changed split, and start again with since."
    )


def _needed(a: Counts, b: Counts, alpha: float) -> int | None:
    """The normal formula falls short near rates of 0 and 1, where it can even ask for none."""
    rates = a.successes / a.outcomes, b.successes / b.outcomes
    if (size := trials_needed(*rates, alpha)) is None:
        return None
    size = max(size, min(a.outcomes, b.outcomes) + 1)
    while True:
        _, lower, upper = newcombe(
            (round(rates[0] * size), size), (round(rates[1] * size), size), alpha
        )
        if lower > 0 or upper < 0:
            return size
        size += 1 + size // 100


def _arm(name: str, counts: Counts, alpha: float) -> Arm:
    call, conversation = counts.cost_per_call, counts.cost_per_conversation
    rate = counts.successes / counts.outcomes if counts.outcomes else None
    return Arm(
        name=name,
        conversations=counts.conversations,
        calls=counts.calls,
        outcomes=counts.outcomes,
        successes=counts.successes,
        success_rate=Difference(rate, *wilson(counts.successes, counts.outcomes, alpha)),
        cost_per_call_usd=None if call is None else to_usd(call),
        cost_per_conversation_usd=None if conversation is None else to_usd(conversation),
        undeclared_outcomes=counts.undeclared,
    )


def _trade(
    test: AbTest, winner: Winner, difference: Difference, a: Counts, b: Counts
) -> tuple[float | None, str]:
    """Cost is taken by the conversation, as success is: one arm may need more calls for it."""
    if not (a.calls and b.calls):
        return None, f"{test.b if a.calls else test.a} has answered no call that counts."
    if a.cost_per_conversation is None or b.cost_per_conversation is None:
        unknown = test.a if a.cost_per_conversation is None else test.b
        return None, f"What {unknown} costs is unknown: its calls lack a price or their usage."
    gap = to_usd(a.cost_per_conversation - b.cost_per_conversation)
    if winner is Winner.NEITHER or not difference.mean:
        if not gap:
            return None, "They cost the same."
        dearer, more = test.a if gap > 0 else test.b, format_usd(abs(gap))
        return None, f"{dearer} costs {more} more a conversation, for no gain that is shown."
    better, extra = test.a if winner is Winner.A else test.b, gap / difference.mean
    if extra <= 0:
        return None, f"Nothing is traded: {better} is better, and costs no more."
    return extra, f"One extra success from {better} costs {format_usd(extra)}."


def _on_reading(test: AbTest, declared: DeclaredAbTest, a: Counts, b: Counts) -> list[str]:
    size, warnings = declared.min_outcomes, []
    if declared.decided is None:
        warnings.append(
            f"Read early: each arm needs {size:,} outcomes, and they have {a.outcomes:,} and "
            f"{b.outcomes:,}. Acting on this makes a false winner likelier than the interval says."
        )
    elif declared.first_early_read_at is not None:
        times = "once" if declared.early_reads == 1 else f"{declared.early_reads:,} times"
        warnings.append(
            f"Read early: it was read {times} before it had its outcomes, "
            f"first at {iso(int(declared.first_early_read_at))}."
        )
    if test.min_outcomes != size:
        warnings.append(
            f"The minimum of {size:,} outcomes was stored at {iso(int(declared.at))}, and stands."
        )
    return warnings


def _on_the_arms(test: AbTest, declared: DeclaredAbTest, a: Counts, b: Counts) -> list[str]:
    warnings = []
    if a.conversations and b.conversations:
        _, lower, upper = newcombe((a.outcomes, a.conversations), (b.outcomes, b.conversations))
        if lower > 0 or upper < 0:
            warnings.append(
                f"The arms differ in how many conversations have an outcome: {test.a} "
                f"{a.outcomes / a.conversations:.0%}, {test.b} {b.outcomes / b.conversations:.0%}. "
                "If those without one went differently, the rates cannot be compared."
            )
    times = [moment for each in (a, b) for moment in (each.first_at, each.last_at) if moment]
    if len(times) == 4 and (whole := max(times) - min(times)) > HOUR:
        together = min(times[1], times[3]) - max(times[0], times[2])
        if together < whole / 2:
            warnings.append(
                "The arms mostly ran at different times, so whatever else changed counts as their "
                "difference. Start from a day on which both ran, with since."
            )
    if a.mixed:
        warnings.append(f"Conversations that both arms served are left out: {a.mixed:,}.")
    if tied := a.tied + b.tied:
        warnings.append(
            f"Conversations with different outcomes at the same time count as having none: {tied:,}"
            ". Record one outcome for each, or give the calls their times."
        )
    if values := sorted({*a.undeclared, *b.undeclared}):
        warnings.append(
            f"Outcomes that the task does not declare are left out: {', '.join(values)}. "
            f"List them under tasks.{test.task}.outcomes."
            + (
                " This result stays as stored, so then give a larger minimum."
                if declared.decided
                else ""
            )
        )
    return warnings
