"""Declare an A/B test at its first use, note who reads it early, and store its result once."""

from dataclasses import asdict, replace
from datetime import UTC, datetime, time

from spangate_core.clock import Clock
from spangate_core.config import Config
from spangate_core.config.choosing import AbTest
from spangate_core.config.section import suggest
from spangate_core.errors import SpangateError
from spangate_core.records.calls import JsonObject, model_family
from spangate_core.records.digest import digest
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.cases import uses
from spangate_core.store.engine.names import tidy
from spangate_core.store.explore import abtests
from spangate_core.store.explore.abtests import DeclaredAbTest
from spangate_gate.explore.abtest.counts import Counts, count
from spangate_gate.explore.abtest.result import AbResult, Winner, result_of


async def read(store: Database, config: Config, test: AbTest, clock: Clock) -> AbResult:
    """For a person. Before its size is reached, that goes on record."""
    await store.read(_require_arms, config, test)
    return _result(test, await advance(store, config, test, clock, shown=True))


async def advance(
    store: Database, config: Config, test: AbTest, clock: Clock, *, shown: bool = False
) -> DeclaredAbTest:
    stored = await store.read(_stored, test)
    if stored and _settled(test, stored):
        return stored
    # Retention can remove every call that has an arm, and the names must not then pass for models.
    of_arms = stored and stored.latest["by"] == "arm"
    counting = test.model_copy(update={"by": "arm"}) if of_arms else test
    counted = await store.read(_count, config, counting)
    return await store.commit(Lane.GATES, _record, test, counted, shown, clock())


def standing(connection: Connection, test: AbTest) -> AbResult | None:
    """Return it as last counted. Show its outcomes only, unless it is final."""
    declared = _stored(connection, test)
    return _result(test, declared) if declared else None


def _stored(connection: Connection, test: AbTest) -> DeclaredAbTest | None:
    """The same two names may be both arms and models, and then are two tests."""
    if test.by and (apart := abtests.get(connection, _key(test, apart=True))):
        return apart
    found = abtests.get(connection, _key(test))
    return found if found and test.by in (None, found.latest["by"]) else None


def _settled(test: AbTest, declared: DeclaredAbTest) -> DeclaredAbTest | None:
    """Return the look that answers for this size. A result stands until the next one is in."""
    look = declared if declared.decided else _before(declared)
    return look if look and test.min_outcomes <= look.min_outcomes else None


def _before(declared: DeclaredAbTest) -> DeclaredAbTest | None:
    kept = declared.latest.get("before")
    return DeclaredAbTest(**kept) if kept else None


def _record(
    connection: Connection, test: AbTest, counted: JsonObject, shown: bool, now: float
) -> DeclaredAbTest:
    size, declared = test.min_outcomes, _stored(connection, test)
    if declared is None:
        key = _key(test, apart=abtests.get(connection, _key(test)) is not None)
        declared = _after_others(
            connection, DeclaredAbTest(key=key, at=now, min_outcomes=size), counted
        )
    elif _settled(test, declared):
        return declared
    elif declared.decided:
        before = {"before": asdict(replace(declared, latest={}))}
        again = replace(declared, at=now, min_outcomes=size, attempt=declared.attempt + 1)
        declared = _after_others(connection, replace(again, latest=before, decided=None), counted)
    latest = counted | {"before": declared.latest.get("before")}
    declared = replace(declared, latest=latest, decided_at=None)
    # Stored once: a result that followed the counts would sooner or later name a false winner.
    if all(arm["outcomes"] >= declared.min_outcomes for arm in counted["arms"].values()):
        declared = replace(declared, decided=counted, decided_at=now)
    elif shown:
        first = declared.first_early_read_at or now
        declared = replace(
            declared, early_reads=declared.early_reads + 1, first_early_read_at=first
        )
    abtests.save(connection, declared)
    return declared


def _after_others(
    connection: Connection, new: DeclaredAbTest, counted: JsonObject
) -> DeclaredAbTest:
    """Another first day, or another name for a model, must not wipe out what was already seen."""
    for other in abtests.all_declared(connection):
        if other.key == new.key or other.latest.get("subject") != counted["subject"]:
            continue
        last = [arm["last_at"] for arm in other.latest["arms"].values() if arm["last_at"]]
        if last and max(last) >= counted["since"]:
            firsts = filter(None, (new.first_early_read_at, other.first_early_read_at))
            new = replace(
                new,
                attempt=max(new.attempt, other.attempt + bool(other.decided)),
                early_reads=max(new.early_reads, other.early_reads),
                first_early_read_at=min(firsts, default=None),
            )
    return new


def _result(test: AbTest, declared: DeclaredAbTest) -> AbResult:
    look, before = _settled(test, declared) or declared, _before(declared)
    result = _of_look(test, look)
    if look is not declared:
        note = f"A further look, at {declared.min_outcomes:,} outcomes in each arm, is under way."
    elif before:
        earlier = _of_look(test, before)
        found = {Winner.A: f"that {test.a} wins", Winner.B: f"that {test.b} wins"}
        note = (
            f"This is look {look.attempt}. The one before, at {before.min_outcomes:,} outcomes, "
            f"found {found.get(earlier.result, 'the arms not separable')}."
        )
    elif look.attempt > 1:
        note = f"This is look {look.attempt}: an earlier test counted some of these conversations."
    else:
        return result
    return replace(result, warnings=[*result.warnings, note])


def _of_look(test: AbTest, look: DeclaredAbTest) -> AbResult:
    counted = look.decided or look.latest
    a, b = (Counts(**counted["arms"][arm]) for arm in (test.a, test.b))
    return result_of(test, counted["by"], look, a, b)


def _key(test: AbTest, *, apart: bool = False) -> str:
    key = digest(test.task, sorted([test.a, test.b]), test.since)
    return digest(key, test.by) if apart else key


def _start(test: AbTest) -> float:
    return datetime.combine(test.since, time(), UTC).timestamp() if test.since else 0


def _count(connection: Connection, config: Config, test: AbTest) -> JsonObject:
    by, arms = _arms(connection, config, test)
    scope = uses.scope_of(connection, config, test.task)
    found = abtests.conversations(connection, scope, by, arms.values(), _start(test))
    counted = count(found, list(arms.values()), config.task(test.task).outcomes)
    return {
        "by": by,
        "subject": digest(test.task, by, sorted(arms.values())),
        "since": _start(test),
        "arms": {name: asdict(counted[arm]) for name, arm in arms.items()},
    }


def _arms(connection: Connection, config: Config, test: AbTest) -> tuple[str, dict[str, str]]:
    """Return what names an arm, and each arm as the calls spell it."""
    names, scope = (test.a, test.b), uses.scope_of(connection, config, test.task)
    if test.by == "arm" or (not test.by and abtests.has_arm(connection, scope, "arm", names)):
        return "arm", dict(zip(names, names, strict=True))
    ids = (config.models[name].model if name in config.models else name for name in names)
    families = [tidy(model_family(each)) for each in ids]
    if families[0] == families[1]:
        raise SpangateError(
            f"{test.a} and {test.b} are both {families[0]} to the recorded calls. "
            "Set spangate.arm on the spans to tell them apart."
        )
    return "model", dict(zip(names, families, strict=True))


def _require_arms(connection: Connection, config: Config, test: AbTest) -> None:
    """A mistyped arm must not declare a test."""
    if _stored(connection, test):
        return
    by, arms = _arms(connection, config, test)
    scope = uses.scope_of(connection, config, test.task)
    for name, arm in arms.items():
        if not abtests.has_arm(connection, scope, by, [arm]):
            kinds = [by] if test.by or by == "arm" else ["arm", "model"]
            known = [n for kind in kinds for n in abtests.arm_names(connection, scope, kind)]
            raise SpangateError(
                f'no call of task "{test.task}" has the {" or ".join(kinds)} "{name}". '
                + suggest(name, known)
            )
        if not abtests.has_arm(connection, scope, by, [arm], _start(test)):
            raise SpangateError(f'--since: "{name}" has served no call since {test.since} (UTC).')
