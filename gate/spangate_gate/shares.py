"""Share a budget among gates, so that whichever runs first cannot starve the others.

Each gate that has a test to finish can count on an equal part. What a gate does not need goes to
the others at once, and what a watch has not used goes to them as the window runs out.
"""

import calendar
import time

from spangate_core.clock import DAY
from spangate_core.config import Config
from spangate_core.store import Connection, gates, ledger
from spangate_core.store.ledger import Limit, Window
from spangate_core.verdicts import Verdict
from spangate_gate import lifecycle
from spangate_gate.declaration import Declaration
from spangate_gate.held import Lack
from spangate_gate.replay.limits import limits_of


def share_of(connection: Connection, config: Config, name: str, now: float) -> list[Limit]:
    """Return how much of each budget a gate may have spent, given what the others can claim."""
    standing = ledger.Standing(connection, now)
    others = [Declaration.of(config, other) for other in config.gates if other != name]
    claims = {each.name: claim for each in others if (claim := _claim(connection, each, standing))}
    shares = []
    for limit in limits_of(config.budget) if claims else ():
        spent = {gate: standing.balance(limit.window, gate).booked for gate in (name, *claims)}
        pool = limit.amount - standing.balance(limit.window).booked + sum(spent.values())
        equal, kept = pool / len(spent), 0.0
        for gate, claim in claims.items():
            limits = limits_of(config.gates[gate].budget)
            own = [each.amount for each in limits if each.window is limit.window]
            unused = max(min([equal, *own]) - spent[gate], 0)
            kept += spent[gate] + unused * (1 if claim == "test" else _left(limit.window, now))
        shares.append(Limit(limit.window, int(pool - kept), name, share=True))
    return shares


def _claim(
    connection: Connection, declaration: Declaration, standing: ledger.Standing
) -> str | None:
    record = gates.get(connection, declaration.name)
    if record.hold_cause:
        return "test" if record.hold_cause == Lack.BUDGET else None
    if record.last_run_at and not standing.balance(Window.TOTAL, declaration.name).booked:
        return None  # Its models are free.
    finding = lifecycle.shown(connection, declaration)[1]
    if finding.verdict is Verdict.MEETS_GATE:
        return "watch" if declaration.gate.watch_pairs_per_run else None
    return None if finding.final or finding.verdict is Verdict.JUDGE_ABSTAINED else "test"


def _left(window: Window, now: float) -> float:
    """Return the part of a window that is still to come. The total has no end to wait for."""
    today = 1 - now % DAY / DAY
    if window is Window.MONTHLY:
        date = time.gmtime(now)
        days = calendar.monthrange(date.tm_year, date.tm_mon)[1]
        return (days - date.tm_mday + today) / days
    return today if window is Window.DAILY else 0
