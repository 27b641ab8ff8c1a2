"""Models in use that are going to stop answering."""

from collections.abc import Iterator

from spangate_gate.explore.bill.retirements import SOON_DAYS, Retirement
from spangate_gate.notices import Code, Notice, Severity


def check_retirements(found: list[Retirement], now: float) -> Iterator[Notice]:
    for each in found:
        if each.gate:
            fix = (
                "The gate cannot call it after that. Name its successor in the config. In place "
                "of a reference, `reference: recorded` uses the answers that production gave."
            )
        else:
            fix = f"Test a successor on your own calls: `spangate plan {each.task}`."
        yield Notice(
            Code.MODEL_RETIRING,
            Severity.WARNING if each.days_left(now) <= SOON_DAYS else Severity.NOTE,
            each.in_words(now),
            fix,
            task=each.task,
            gate=each.gate or None,
            facts={
                "model": each.model,
                "retires": each.retires.isoformat(),
                "successor": each.successor or None,
            },
        )
