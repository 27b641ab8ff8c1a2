"""The ledger: reserve the worst case, call, then settle. Write to it only in ``Lane.GATES``.

Reserving and settling take many calls at once, in a number of statements that does not grow.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, bindparam, case, delete, func, insert, select, update

from spangate_core.clock import DAY, day_of
from spangate_core.store.engine.sharing import shared
from spangate_core.store.engine.sql import Insert, add_to, among, chunks
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.schema import epochs, reservations, spend, tallies


class Window(StrEnum):
    """The span of a budget, in UTC."""

    DAILY = "daily"
    MONTHLY = "monthly"
    TOTAL = "total"


@dataclass(frozen=True, slots=True)
class Account:
    gate: str
    model: str
    purpose: str
    #: The test whose evidence the cost is part of.
    epoch: int | None = None
    #: The task or use whose text is sent.
    task: str = ""


@dataclass(frozen=True, slots=True)
class Limit:
    window: Window
    amount: int
    #: Counts only this gate's calls.
    gate: str | None = None
    #: A share is no wall: a call may start while any of it is left, or small ones would be useless.
    share: bool = False
    #: The section of the config that sets it, if that is not the usual one.
    section: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Wish:
    id: str
    account: Account
    amount: int
    #: What it may cost if the output limit is ignored, where that is more.
    runaway: int = 0
    limits: Sequence[Limit]
    #: What is asked. No two calls for one fingerprint are in flight at once.
    fingerprint: str
    #: Seconds until it is taken to have been billed in full.
    lifetime: float


@dataclass(frozen=True, slots=True)
class Balance:
    booked: int
    reserved: int


@dataclass(frozen=True, slots=True)
class ReservationRefused:
    #: ``None`` while another call is asking the same.
    limit: Limit | None
    #: It may be granted once the calls in flight have settled.
    busy: bool


@dataclass(frozen=True, slots=True)
class Line:
    day: str
    account: Account
    calls: int
    cost: int
    #: The part of ``cost`` that was unknown, and so booked at its reservation.
    assumed: int


class Balances:
    """What is booked and reserved at one moment, in all and by gate."""

    def __init__(self, connection: Connection, now: float) -> None:
        self._starts = _starts(now)
        self._booked: Counter[tuple[Window, str | None]] = Counter()
        self._reserved: Counter[tuple[Window, str | None]] = Counter()
        self._at_risk: Counter[tuple[Window, str | None]] = Counter()
        last_day = ""
        for gate, day, *sums in connection.execute(_BOOKED, self._starts):
            last_day = max(last_day, day)
            for window, amount in zip(Window, sums, strict=True):
                self._booked.update(dict.fromkeys([(window, None), (window, gate)], int(amount)))
        #: The tally to store for spend that is dated after today, where that is news.
        self.newly_ahead: dict[str, object] | None = None
        if last_day > day_of(now):
            self._discount_ahead(connection, day_of(now), last_day)
        #: The reservations, summed by holder, gate and day, with the first to expire.
        self.open = connection.execute(_OPEN).all()
        for row in self.open:
            self.add(row.gate, row.day, int(row.amount), int(row.runaway))

    def add(self, gate: str, day: str, reserved: int, runaway: int) -> None:
        for window in Window:
            if day >= self._starts[window]:
                for whose in (window, None), (window, gate):
                    self._reserved[whose] += reserved
                    self._at_risk[whose] += max(reserved, runaway)

    def balance(self, window: Window, gate: str | None = None) -> Balance:
        return Balance(self._booked[window, gate], self._reserved[window, gate])

    def refusal(self, wish: Wish) -> ReservationRefused | None:
        """Name the limit that stays shut the longest.

        A call must fit even if all those in flight run away. Then only it can cross the limit.
        """
        refusals = []
        for limit in wish.limits if wish.amount else ():
            used = self.balance(limit.window, limit.gate)
            room = limit.amount - used.booked - (1 if limit.share else wish.amount)
            if room < (used.reserved if limit.share else self._at_risk[limit.window, limit.gate]):
                rank = room < 0, not limit.share, list(Window).index(limit.window)
                refusals.append((rank, ReservationRefused(limit, busy=room >= 0)))
        return max(refusals, key=lambda each: each[0])[1] if refusals else None

    def _discount_ahead(self, connection: Connection, today: str, last_day: str) -> None:
        """Count spend with a future date only in the day and month in which it was found.

        Either clock may be the wrong one, so the lines keep their dates. Left out at once, they
        would free a budget that is spent; never left out, they would hold it until their date.
        """
        ahead = connection.execute(select(spend).where(spend.c.day > today)).all()
        amount = sum(row.cost for row in ahead)
        known = _AHEAD, tallies.c.second == last_day, tallies.c.value >= amount
        found_on = connection.scalar(select(tallies.c.first).where(*known))
        if found_on is None or found_on > today:
            self.newly_ahead = {"first": today, "second": last_day, "value": amount}
            return
        for window in Window:
            start = self._starts[window]
            for row in ahead if found_on < start else ():
                if not row.day.startswith(start):
                    self._booked.subtract({(window, None): row.cost, (window, row.gate): row.cost})


_AHEAD = tallies.c.name == Tally.SPEND_AHEAD
_BOOKED = select(
    spend.c.gate,
    func.max(spend.c.day),
    *(func.sum(case((spend.c.day >= bindparam(w.value), spend.c.cost), else_=0)) for w in Window),
).group_by(spend.c.gate)
_HELD_BY = reservations.c["holder", "gate", "day"]
_OPEN = select(
    *_HELD_BY,
    func.sum(reservations.c.amount).label("amount"),
    func.sum(func.coalesce(reservations.c.runaway, reservations.c.amount)).label("runaway"),
    func.min(reservations.c.expires_at).label("expires_at"),
).group_by(*_HELD_BY)
_RESERVE = Insert(reservations)


def reserve(
    connection: Connection,
    wishes: Sequence[Wish],
    *,
    holder: str,
    is_gone: Callable[[str], bool],
    now: float,
) -> list[ReservationRefused | None]:
    """Set each amount aside, in order, unless one of its limits refuses."""
    standing = book_abandoned(connection, is_gone, now)
    wanted = among(connection, reservations.c.fingerprint, (wish.fingerprint for wish in wishes))
    asked = set(connection.scalars(select(reservations.c.fingerprint).where(wanted)))
    day = day_of(now)
    answers, rows = [], []
    for wish in wishes:
        refusal = (
            ReservationRefused(None, busy=True)
            if wish.fingerprint in asked
            else standing.refusal(wish)
        )
        answers.append(refusal)
        if refusal is None:
            account = wish.account
            asked.add(wish.fingerprint)
            standing.add(account.gate, day, wish.amount, wish.runaway)
            rows.append(
                {
                    "id": wish.id,
                    "day": day,
                    "gate": account.gate,
                    "model": account.model,
                    "purpose": account.purpose,
                    "epoch": account.epoch,
                    "amount": wish.amount,
                    "runaway": max(wish.amount, wish.runaway),
                    "fingerprint": wish.fingerprint,
                    "holder": holder,
                    "expires_at": now + wish.lifetime,
                }
            )
    _RESERVE(connection, rows)
    return answers


def settle(connection: Connection, costs: Mapping[str, int | None]) -> None:
    """Book each call's cost on the day of its reservation, once. Unknown is never zero."""
    sums: dict[tuple[str, ...], Counter[str]] = {}
    by_epoch: Counter[int] = Counter()
    closing = delete(reservations).where(among(connection, reservations.c.id, costs))
    for row in connection.execute(closing.returning(reservations)).all():
        known = costs[row.id]
        cost = row.amount if known is None else known
        line = sums.setdefault((row.day, row.gate, row.model, row.purpose), Counter())
        line.update(calls=1, cost=cost, assumed=cost if known is None else 0)
        by_epoch[row.epoch] += cost
    names = [column.name for column in spend.primary_key]
    add_to(connection, spend, [dict(zip(names, k, strict=True), **v) for k, v in sums.items()])
    for epoch, cost in by_epoch.items():
        if epoch and cost:
            this = epochs.c.id == epoch
            connection.execute(update(epochs).where(this).values(spent=epochs.c.spent + cost))


def release(connection: Connection, ids: Iterable[str]) -> None:
    """Give back reservations whose calls were never sent."""
    for chunk in chunks(ids):
        connection.execute(delete(reservations).where(reservations.c.id.in_(chunk)))


def book_abandoned(connection: Connection, is_gone: Callable[[str], bool], now: float) -> Balances:
    """Book the reservations of a process that died: its calls may have been billed."""
    standing = Balances(connection, now)
    gone = set(filter(is_gone, {row.holder for row in standing.open}))
    # One from beyond tomorrow was made before the clock went back, and its expiry is as far off.
    tomorrow = day_of(now + DAY)

    def is_lost(row: Row[*tuple[Any, ...]]) -> bool:
        return bool(row.expires_at <= now or row.day > tomorrow or row.holder in gone)

    if any(map(is_lost, standing.open)):
        lost = filter(is_lost, connection.execute(select(reservations)).all())
        settle(connection, dict.fromkeys(row.id for row in lost))
        standing = Balances(connection, now)
    if standing.newly_ahead:
        connection.execute(delete(tallies).where(_AHEAD))
        connection.execute(insert(tallies).values(name=Tally.SPEND_AHEAD, **standing.newly_ahead))
    return standing


def book_gate(connection: Connection, gate: str) -> None:
    """Book what a gate's last holder has in flight, or the next would wait for those answers."""
    query = select(reservations.c.id).where(reservations.c.gate == gate)
    settle(connection, dict.fromkeys(connection.scalars(query)))


def rename_gate(connection: Connection, old: str, new: str) -> None:
    moved = connection.execute(delete(spend).where(spend.c.gate == old).returning(spend)).all()
    add_to(connection, spend, [row._asdict() | {"gate": new} for row in moved])
    connection.execute(update(reservations).where(reservations.c.gate == old).values(gate=new))


def balances(connection: Connection, now: float, gate: str | None = None) -> dict[Window, Balance]:
    standing = standing_at(connection, now)
    return {window: standing.balance(window, gate) for window in Window}


@shared
def standing_at(connection: Connection, now: float) -> Balances:
    return Balances(connection, now)


def lines(connection: Connection) -> list[Line]:
    return [
        Line(row.day, Account(row.gate, row.model, row.purpose), row.calls, row.cost, row.assumed)
        for row in connection.execute(select(spend).order_by(*spend.primary_key))
    ]


def totals(connection: Connection) -> dict[tuple[str, str, str], int]:
    """Return all that was ever booked, by gate, model and purpose."""
    account = spend.c["gate", "model", "purpose"]
    query = select(*account, func.sum(spend.c.cost)).group_by(*account).order_by(*account)
    return {(r.gate, r.model, r.purpose): int(r[3]) for r in connection.execute(query)}


def _starts(now: float) -> dict[str, str]:
    """A window is "from that day on", so that a clock set back cannot open a fresh one."""
    today = day_of(now)
    return {Window.DAILY: today, Window.MONTHLY: today[:7], Window.TOTAL: ""}
