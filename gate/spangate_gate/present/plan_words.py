"""A plan in words, the same in a terminal and on a page."""

import math
from collections.abc import Iterator

from spangate_core.text import counted
from spangate_gate.explore.plan.rows import Advice, CandidateRow, PlanRow, SavingsPlan, Standing
from spangate_gate.present.wording import amount

HEADERS = "Task/use", "Model", ">A month", "Advice", ">Saving", ">Test cost", ">Days", ">Reviews"
LEGEND = (
    "Saving is for a month. Days is how much more traffic the test needs, and Reviews how many "
    "pairs of answers a person compares, if the two models are equally good."
)
_ADVICE = {
    Advice.ESTIMATE: "try {}",
    Advice.TEST: "test {}",
    Advice.KEEP: "keep it",
    Advice.NOT_WORTH_IT: "not worth it",
    Advice.UNTESTABLE: "cannot be tested",
    Advice.NOT_SCREENED: "not screened",
}
_STANDINGS = {
    Standing.PROMISING: "looks good",
    Standing.DOUBTFUL: "is in doubt",
    Standing.DROPPED: "was dropped",
    Standing.CUT_SHORT: "was cut short",
}


def cells(row: PlanRow) -> list[str]:
    advice = _ADVICE[row.advice].format(row.subject)
    if row.advice is Advice.KEEP and row.retires:
        advice = "no successor found"
    start = [row.name, row.current, amount(row.monthly_usd), advice]
    if row.subject is None:
        return [*start, "-", "-", "-", "-"]
    saving = "-" if row.advice is Advice.NOT_WORTH_IT else _signed(row.monthly_saving_usd or 0)
    days = "never" if row.days_of_traffic is None else f"{math.ceil(row.days_of_traffic):,}"
    return [*start, saving, amount(row.verdict_usd), days, f"{row.reviews:,}"]


def details(row: PlanRow) -> Iterator[str]:
    if row.retires:
        yield f"{row.current} has an announced end, {row.retires}, so it needs a successor."
    yield from (_tried(each) for each in row.candidates if each.standing is not Standing.UNTRIED)
    untried = [each.label for each in row.candidates if each.standing is Standing.UNTRIED]
    if untried and row.advice is not Advice.NOT_WORTH_IT:
        start = "Shortlist" if len(untried) == len(row.candidates) else "Not tried"
        yield f"{start}: {', '.join(untried)}."
    if row.note:
        yield row.note
    if row.gate:
        yield f"Its gate is {row.gate}."
    if row.is_a_guess and (row.monthly_saving_usd or 0) > 0:
        yield "Its saving is not in the total."


def _tried(each: CandidateRow) -> str:
    said = f"{each.label} {_STANDINGS[each.standing]}"
    if each.is_unjudged:
        said = f"{each.label} could not be judged, on {counted(each.cases, 'case')}"
    elif each.difference is not None:
        points = round(100 * each.difference)
        side = f"{counted(abs(points), 'point')} {'better' if points > 0 else 'worse'} than"
        said += f": {side if points else 'level with'} production, on {counted(each.cases, 'case')}"
    return f"{said} ({each.note.rstrip('.')})." if each.note else f"{said}."


def command(plan: SavingsPlan) -> str:
    """What screens the shortlists and writes the gates."""
    return f"spangate plan --paid --cap {max(5, math.ceil(2 * plan.screening_usd))} --write"


def total(plan: SavingsPlan) -> str:
    saving, bill = plan.monthly_saving_usd, amount(plan.monthly_usd)
    verdicts = f", for verdicts that cost about {amount(plan.verdict_usd)}"
    if saving < 0:
        return f"Total: {amount(-saving)} a month more than {bill}{verdicts}."
    if not saving and (left := sum(row.advice is Advice.NOT_SCREENED for row in plan.rows)):
        return f"Total: not known yet for {bill} a month, with {counted(left, 'use')} not screened."
    if not saving:
        return f"Total: no saving was found on {bill} a month."
    about = "at most" if any(row.advice is Advice.ESTIMATE for row in plan.rows) else "about"
    return f"Total: {about} {amount(saving)} a month saved, of {bill}{verdicts}."


def _signed(usd: float) -> str:
    return f"-{amount(-usd)}" if usd < 0 else amount(usd)
