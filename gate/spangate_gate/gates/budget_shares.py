"""Share a budget among gates, so that whichever runs first cannot starve the others.

Each gate that has a test to finish can count on an equal part. What a gate does not need goes to
the others at once, and what a watch has not used goes to them as the window runs out.
"""

import bisect
import calendar
import time

from spangate_core.clock import DAY
from spangate_core.config import Config
from spangate_core.records.verdicts import Verdict
from spangate_core.store import Connection
from spangate_core.store.engine.sharing import shared_reads
from spangate_core.store.gates import epochs, gates
from spangate_core.store.spend import ledger
from spangate_core.store.spend.ledger import Limit, Window
from spangate_gate.gates import lifecycle
from spangate_gate.gates.basis import passed
from spangate_gate.gates.declaration import Declaration, declarations_of
from spangate_gate.holds import Lack
from spangate_gate.replay.limits import NEVER_FITS, limits_of


def share_of(connection: Connection, config: Config, name: str, now: float) -> list[Limit]:
    """Return how much of each budget a gate may have spent, given what the others can claim."""
    standing = ledger.Balances(connection, now)
    others = [each for other, each in declarations_of(config).items() if other != name]
    with shared_reads(connection):
        unheld = [e.digest for e in others if not gates.get(connection, e.name).hold_cause]
        epochs.read_ahead(connection, unheld)
        claims = {e.name: claim for e in others if (claim := _claim(connection, e, standing))}
    shares = []
    for limit in limits_of(config.budget) if claims else ():
        window = limit.window
        left = limit.amount - standing.balance(window).booked
        spent = {gate: standing.balance(window, gate).booked for gate in (name, *claims)}
        room = {gate: _own_room(config, gate, window, standing, now) for gate in spent}
        parts = _parts(left, spent, room)
        kept = sum(
            parts[gate] if claim == "test" else int(parts[gate] * _left(window, now))
            for gate, claim in claims.items()
        )
        shares.append(Limit(window, spent[name] + left - kept, name, share=True))
    return shares


def _parts(left: int, spent: dict[str, int], room: dict[str, int | None]) -> dict[str, int]:
    """Divide what is left so as to level what each has spent, as far as each has room."""

    def up_to(level: int) -> dict[str, int]:
        return {
            gate: max(min(level - spent[gate], left if most is None else most), 0)
            for gate, most in room.items()
        }

    levels = range(left + max(spent.values()) + 1)
    return up_to(bisect.bisect(levels, left, key=lambda level: sum(up_to(level).values())) - 1)


def _own_room(
    config: Config, gate: str, window: Window, standing: ledger.Balances, now: float
) -> int | None:
    """Return the most that a gate's own budget lets it spend in the rest of a window."""
    rooms = []
    for own in limits_of(config.gates[gate].budget):
        room = own.amount - standing.balance(own.window, gate).booked
        if (own.window, window) == (Window.DAILY, Window.MONTHLY):
            rooms.append(room + own.amount * _days_to_come(now))
        elif window is not Window.TOTAL or own.window is Window.TOTAL:
            rooms.append(room)
    return min(rooms, default=None)


def _claim(
    connection: Connection, declaration: Declaration, standing: ledger.Balances
) -> str | None:
    record = gates.get(connection, declaration.name)
    if record.hold_cause:
        could_use_it = record.hold_cause == Lack.BUDGET and NEVER_FITS not in (record.hold or "")
        return "test" if could_use_it else None
    if record.last_run_at and not standing.balance(Window.TOTAL, declaration.name).booked:
        return None  # Its models are free.
    shown, finding = lifecycle.shown(connection, declaration)
    if finding.verdict is Verdict.MEETS_GATE or (finding.final and passed(shown[0])):
        return None if lifecycle.unwatched(declaration, shown[-1]) else "watch"
    return None if finding.final or finding.verdict is Verdict.JUDGE_ABSTAINED else "test"


def _left(window: Window, now: float) -> float:
    """Return the part of a window that is still to come. The total has no end to wait for."""
    today = 1 - now % DAY / DAY
    if window is Window.MONTHLY:
        days = _days_to_come(now)
        return (days + today) / (days + time.gmtime(now).tm_mday)
    return today if window is Window.DAILY else 0


def _days_to_come(now: float) -> int:
    """In this month, after today."""
    date = time.gmtime(now)
    return calendar.monthrange(date.tm_year, date.tm_mon)[1] - date.tm_mday
