"""Declare an A/B test at its first use, note who reads it early, and store its result once."""

from dataclasses import asdict, replace
from datetime import UTC, datetime, time

from spangate_core.calls import JsonObject, model_family
from spangate_core.clock import Clock
from spangate_core.config import Config
from spangate_core.config.choosing import AbTest
from spangate_core.config.section import suggest
from spangate_core.digest import digest
from spangate_core.errors import SpangateError
from spangate_core.store import Connection, Database, Lane, abtests
from spangate_core.store.abtests import Declared
from spangate_core.store.names import tidy
from spangate_gate.abtest.counts import Counts, count
from spangate_gate.abtest.result import Result, result_of


async def read(store: Database, config: Config, test: AbTest, clock: Clock) -> Result:
    """For a person. Before its size is reached, that goes on record."""
    await store.read(_require_arms, config, test)
    declared = await advance(store, config, test, clock, shown=True)
    return _result(test, declared.decided or declared.latest, declared)


async def advance(
    store: Database, config: Config, test: AbTest, clock: Clock, *, shown: bool = False
) -> Declared:
    stored = await store.read(abtests.get, _key(test))
    if stored and stored.decided and test.min_outcomes <= stored.min_outcomes:
        return stored
    counted = await store.read(_count, config, test)
    return await store.commit(Lane.GATES, _record, test, counted, shown, clock())


def standing(connection: Connection, test: AbTest) -> Result | None:
    """Return it as last counted. Show its outcomes only, unless it is final."""
    declared = abtests.get(connection, _key(test))
    return _result(test, declared.decided or declared.latest, declared) if declared else None


def _record(
    connection: Connection, test: AbTest, counted: JsonObject, shown: bool, now: float
) -> Declared:
    key, size = _key(test), test.min_outcomes
    declared = abtests.get(connection, key) or Declared(key=key, at=now, min_outcomes=size)
    if declared.decided:
        if size <= declared.min_outcomes:
            return declared
        declared = replace(
            declared, at=now, min_outcomes=size, attempt=declared.attempt + 1, decided=None
        )
    declared = replace(declared, latest=counted, decided_at=None)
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


def _result(test: AbTest, counted: JsonObject, declared: Declared) -> Result:
    a, b = (Counts(**counted["arms"][arm]) for arm in (test.a, test.b))
    return result_of(test, counted["by"], declared, a, b)


def _key(test: AbTest) -> str:
    return digest(test.task, sorted([test.a, test.b]), test.since)


def _count(connection: Connection, config: Config, test: AbTest) -> JsonObject:
    by, arms = _arms(connection, config, test)
    since = datetime.combine(test.since, time(), UTC).timestamp() if test.since else 0
    found = abtests.conversations(connection, test.task, by, arms.values(), since)
    counted = count(found, list(arms.values()), config.task(test.task).outcomes)
    return {"by": by, "arms": {name: asdict(counted[arm]) for name, arm in arms.items()}}


def _arms(connection: Connection, config: Config, test: AbTest) -> tuple[str, dict[str, str]]:
    """Return what names an arm, and each arm as the calls spell it."""
    names = test.a, test.b
    if test.by == "arm" or (not test.by and abtests.has_arm(connection, test.task, "arm", names)):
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
    if abtests.get(connection, _key(test)):
        return
    by, arms = _arms(connection, config, test)
    for name, arm in arms.items():
        if not abtests.has_arm(connection, test.task, by, [arm]):
            kinds = [by] if test.by or by == "arm" else ["arm", "model"]
            known = [n for kind in kinds for n in abtests.arm_names(connection, test.task, kind)]
            raise SpangateError(
                f'no call of task "{test.task}" has the {" or ".join(kinds)} "{name}". '
                + suggest(name, known)
            )
