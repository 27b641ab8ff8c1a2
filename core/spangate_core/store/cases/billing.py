"""The application's calls, tokens and cost by the hour, counted as they are curated.

Retention and erasure leave these sums alone, so that the bill stays whole.
"""

import bisect
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from operator import add
from typing import NamedTuple, Self

from sqlalchemy import ColumnElement, Connection, delete, func, select

from spangate_core.clock import DAY, DAYS_A_MONTH, HOUR
from spangate_core.config import Config
from spangate_core.records.calls import Reason, Usage, model_family
from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.uses import Scope
from spangate_core.store.engine import names
from spangate_core.store.engine.names import OTHER, tidy
from spangate_core.store.engine.sharing import shared
from spangate_core.store.engine.sql import add_to, among
from spangate_core.store.schema import billing, calls, traffic

#: The days of traffic that every monthly figure goes by.
VOLUME_DAYS = 7
# The input lengths at which listed prices step up. Calls on either side are summed apart.
_LENGTHS = 32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000
#: The model of a call that names none.
UNNAMED = "unknown"
_UNANSWERED = Reason.NOT_CHAT, Reason.CALL_FAILED


class Pricing(StrEnum):
    PRICED = "priced"
    NO_PRICE = "no_price"
    NO_USAGE = "no_usage"
    #: Counted by an earlier release and removed since. Only the number and the cost are known.
    CARRIED = "carried"


class CallKind(NamedTuple):
    """What calls are summed by. A part that is unknown or does not apply is empty."""

    task: str
    use: str = ""
    provider: str = ""
    model: str = ""
    response_model: str = ""
    tier: str = ""
    reason: str = ""
    pricing: str = Pricing.CARRIED
    #: How many of the steps in price its input has passed.
    length: int = 0
    #: As ``Call.setting``.
    setting: str = ""

    @property
    def names(self) -> tuple[str, str]:
        """The model's names, the more exact one first."""
        return self.response_model, self.model

    @property
    def families(self) -> set[str]:
        return {model_family(name) for name in self.names if name}

    @property
    def answered(self) -> bool:
        return self.reason not in _UNANSWERED


class Sums(NamedTuple):
    calls: int = 0
    input: int = 0
    cached: int = 0
    written: int = 0
    output: int = 0
    reasoning: int = 0
    #: In nano-dollars, at the prices of the time.
    cost: int = 0

    @property
    def usage(self) -> Usage:
        return Usage(self.input, self.cached, self.written, self.output, self.reasoning)

    @classmethod
    def total(cls, parts: Iterable["Sums"]) -> Self:
        return cls._make(map(sum, zip(cls(), *parts, strict=True)))

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*map(add, self, other))

    def negated(self) -> "Sums":
        return Sums(*(-each for each in self))


Lines = dict[CallKind, Sums]
#: What to add, and in which hour since 1970.
Posting = tuple[int, CallKind, Sums]


@dataclass(frozen=True, slots=True)
class Volume:
    """A task's most recent traffic, from which a month is projected."""

    lines: Lines
    #: The time that it covers. A burst within an hour is not scaled up: it counts as a day's.
    days: float = 1
    #: The end of the hour of the last call.
    until: float = 0

    @property
    def to_a_month(self) -> float:
        return DAYS_A_MONTH / self.days

    def within(self, scope: Scope) -> "Volume":
        return replace(self, lines=within(scope, self.lines))

    @property
    def calls_a_day(self) -> float:
        return sum(sums.calls for kind, sums in self.lines.items() if kind.answered) / self.days


def postings_of(connection: Connection, filed: Sequence[Filed], config: Config) -> list[Posting]:
    """Names come from telemetry, so only so many are kept apart."""
    asked = [tidy(each.call.model or UNNAMED) for each in filed]
    configured = {model.model for model in config.models.values()}
    models = names.admit(connection, "model", asked, config.limits.models, configured)
    served = [
        "\t".join(tidy(name or "") for name in (call.provider, call.response_model, call.tier))
        for call in (each.call for each in filed)
    ]
    admitted = names.admit(connection, "served", served, 5 * config.limits.models, ())
    return [
        _posting(each, models[model], *(how.split("\t") if admitted[how] == how else [OTHER] * 3))
        for each, model, how in zip(filed, asked, served, strict=True)
    ]


def _posting(filed: Filed, model: str, provider: str, response_model: str, tier: str) -> Posting:
    call, usage = filed.call, filed.call.usage
    given, answer = usage.input_tokens, 0 if call.operation == "embeddings" else usage.output_tokens
    if given is None or answer is None:
        pricing, sums = Pricing.NO_USAGE, Sums(1)
    else:
        pricing = Pricing.NO_PRICE if filed.cost is None else Pricing.PRICED
        cached = min(usage.cached_input_tokens or 0, given)
        written = min(usage.cache_write_tokens or 0, given - cached)
        sums = Sums(1, given, cached, written, answer, usage.reasoning_tokens or 0, filed.cost or 0)
    length = bisect.bisect_left(_LENGTHS, sums.input)
    reason = Reason.CALL_FAILED if call.error else call.reason or ""
    kind = CallKind(
        filed.task, filed.use, provider, model, response_model, tier, reason, pricing, length
    )._replace(setting=call.setting)
    return int(min(call.started_at, filed.curated_at) // HOUR), kind, sums


def move(
    connection: Connection, old: Sequence[Filed], new: Sequence[Filed], config: Config
) -> None:
    """Count calls as they are now, in place of as they were."""
    before = [(h, kind, sums.negated()) for h, kind, sums in postings_of(connection, old, config)]
    post(connection, [*before, *postings_of(connection, new, config)])


def post(connection: Connection, postings: Iterable[Posting]) -> None:
    summed: dict[tuple[int, CallKind], Sums] = {}
    for hour, kind, sums in postings:
        summed[hour, kind] = known.plus(sums) if (known := summed.get((hour, kind))) else sums
    changed = {key: sums for key, sums in sorted(summed.items()) if any(sums)}
    rows = [{"hour": h} | kind._asdict() | sums._asdict() for (h, kind), sums in changed.items()]
    add_to(connection, billing, rows)
    if left := [key for key, sums in changed.items() if sums.calls < 0]:
        near = billing.c.hour.between(left[0][0], left[-1][0])
        empty = billing.c.calls == 0, billing.c.cost == 0
        theirs = among(connection, billing.c.task, {kind.task for _, kind in left})
        connection.execute(delete(billing).where(theirs, near, *empty))


_KIND = [billing.c[name] for name in CallKind._fields]
_SUMMED = select(*_KIND, *(func.sum(billing.c[name]) for name in Sums._fields)).group_by(*_KIND)


@shared
def lines(
    connection: Connection,
    task: Scope | str | None = None,
    since: float = 0,
    until: float | None = None,
) -> Lines:
    """Return the sums from the hour that holds ``since`` up to the one that holds ``until``."""
    scope = None if task is None else Scope.of(task)

    def chosen(hour: ColumnElement[int], owner: ColumnElement[str]) -> list[ColumnElement[bool]]:
        limits = [hour >= int(since // HOUR)]
        limits += [] if until is None else [hour < int(until // HOUR)]
        return limits if scope is None else [*limits, owner == scope.task]

    width, keys = len(CallKind._fields), scope.keys if scope else None
    summed = _SUMMED if keys is None else _SUMMED.where(billing.c.use.in_(sorted(keys)))
    found = {
        CallKind._make(row[:width]): Sums._make(map(int, row[width:]))
        for row in connection.execute(summed.where(*chosen(billing.c.hour, billing.c.task)))
    }
    if keys is not None:
        return found
    # Until they are carried over, the calls that an earlier release counted are only here.
    old = traffic.c
    query = select(old.task, old.model, func.sum(old.calls)).group_by(old.task, old.model)
    for owner, model, count in connection.execute(
        query.where(old.calls > 0, *chosen(old.hour, old.task))
    ):
        kind = CallKind(owner, model=model)
        found[kind] = found.get(kind, Sums()).plus(Sums(int(count)))
    return found


def within(scope: Scope, found: Lines) -> Lines:
    return {kind: sums for kind, sums in found.items() if scope.holds(kind.task, kind.use)}


def tasks(connection: Connection) -> list[str]:
    """One step through the index for each task, however long its history is."""
    found = set(connection.scalars(select(traffic.c.task).distinct()))
    following, task = select(func.min(billing.c.task)), ""
    while task := connection.scalar(following.where(billing.c.task > task)) or "":
        found.add(task)
    return sorted(found)


def calls_by_hour(
    connection: Connection, task: Scope | str, since: float, until: float
) -> Counter[int]:
    found, scope = Counter[int](), Scope.of(task)
    for table in (billing, traffic) if scope.keys is None else (billing,):
        hour = table.c.hour
        query = (
            select(hour, func.sum(table.c.calls)).where(table.c.task == scope.task).group_by(hour)
        )
        if scope.keys is not None:
            query = query.where(billing.c.use.in_(scope.keys))
        rows = connection.execute(query.where(hour.between(int(since // HOUR), int(until // HOUR))))
        found.update({each: int(count) for each, count in rows})
    return found


def hours_of(
    connection: Connection, task: str, since: float, until: float
) -> tuple[int, int] | None:
    """Return the first and the last hour in which the task had a call."""
    found = [
        connection.scalar(
            select(edge(table.c.hour)).where(
                table.c.task == task, table.c.hour.between(int(since // HOUR), int(until // HOUR))
            )
        )
        for table in (billing, traffic)
        for edge in (func.min, func.max)
    ]
    known = [hour for hour in found if hour is not None]
    return (min(known), max(known)) if known else None


@shared
def volume(connection: Connection, task: str, now: float) -> Volume:
    """Return the whole days before the task's last call, so that no time of day weighs more.

    It does not fade as time passes, so an import of old traffic has a volume too.
    """
    if (ever := hours_of(connection, task, 0, now)) is None:
        return Volume({})
    until = (ever[1] + 1) * HOUR
    # A weekly job has earlier runs, which a stray call with a wrong date is not.
    first, last = hours_of(connection, task, until - (DAYS_A_MONTH + 1) * DAY, now) or ever
    if (last - first) * HOUR < DAY:
        found = lines(connection, task, first * HOUR, until)
        count = sum(sums.calls for sums in found.values())
        return Volume(found, _days_between(connection, task, first * HOUR, until, count), until)
    days = min(int((min(until, now) - first * HOUR) // DAY), VOLUME_DAYS)
    # The last hour may not be over. The same hour of the first day stands in, if it had more.
    start, end = until - days * DAY, until
    own, twin = (
        calls_by_hour(connection, task, each - HOUR, each - HOUR).total() for each in (end, start)
    )
    if twin > own:
        start, end = start - HOUR, end - HOUR
    return Volume(lines(connection, task, start, end), days, until)


def _days_between(connection: Connection, task: str, start: float, end: float, count: int) -> float:
    own = calls.c.task == task, calls.c.started_at >= start, calls.c.started_at < end
    first, last = (
        connection.scalar(select(edge(calls.c.started_at)).where(*own)) or 0
        for edge in (func.min, func.max)
    )
    # N calls have N - 1 gaps between them.
    return 1 if last - first < HOUR else min((last - first) * count / max(count - 1, 1) / DAY, 1)


@shared
def has_stopped(connection: Connection, task: str) -> bool:
    """Return whether other tasks' calls have gone on arriving for a week without one of its own."""
    newest = select(calls.c.curated_at).order_by(calls.c.id.desc()).limit(1)
    own = connection.scalar(newest.where(calls.c.task == task)) or 0
    return bool((connection.scalar(newest) or 0) - own > VOLUME_DAYS * DAY)


def share_from(connection: Connection, task: str, models: Iterable[str], moment: float) -> float:
    """Of these models' calls in the hour that holds ``moment``, the share that is not earlier."""
    start, families = moment // HOUR * HOUR, {model_family(model) for model in models}
    query = select(func.count(), func.count().filter(calls.c.started_at >= moment)).where(
        calls.c.task == task,
        calls.c.started_at >= start,
        calls.c.started_at < start + HOUR,
        among(connection, calls.c.model, families),
    )
    held, later = connection.execute(query).one()
    return float(later / held if held else 1 - (moment - start) / HOUR)


def calls_by_model(connection: Connection, task: Scope | str, since: float) -> Counter[str]:
    """Return the answered chat calls by the family of the model that was asked."""
    found, scope = Counter[str](), Scope.of(task)
    for kind, sums in lines(connection, scope.task, since).items():
        if kind.answered and scope.holds(kind.task, kind.use):
            found[model_family(kind.model)] += sums.calls
    return found
