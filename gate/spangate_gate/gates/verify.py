"""Recompute verdicts from their stored evidence, with no config, provider or sealed content."""

import math
from dataclasses import dataclass

from spangate_core.config.section import suggest
from spangate_core.errors import SpangateError
from spangate_core.records.calls import JsonObject
from spangate_core.records.digest import digest
from spangate_core.records.money import to_usd
from spangate_core.records.verdicts import Basis, Epoch, Finding, Phase, Scores, Side
from spangate_core.store import Connection
from spangate_core.store.gates import epochs, gates, pairs
from spangate_gate.decide.evidence import unaided_difference
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.stats import detector
from spangate_gate.decide.verdict import decide, named_test
from spangate_gate.gates.lifecycle import watch_threshold

_SHORTEST_PREFIX = 8
_COMPARED = (
    *("verdict", "final", "quality_metric", "pairs", "unknown"),
    *("mean", "lower", "upper", "guarded_lower", "candidate_score", "reference_score"),
    *("cost_ratio", "p95_latency", "saving_per_call"),
    "slices",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Test:
    """One epoch: what is stored, and what its pairs give."""

    epoch: int
    cause: str
    revision: str | None
    basis: Basis | None
    attempt: int | None
    alpha: float
    threshold: float
    opened_at: float
    closed_at: float | None
    spend_usd: float
    stored: Finding
    recomputed: Finding
    #: Where the two differ.
    mismatches: list[str]
    pairs: list[JsonObject]
    watch_pairs: list[JsonObject]


@dataclass(frozen=True, slots=True, kw_only=True)
class Verification:
    gate: str
    declaration: str
    declared_at: float
    terms: JsonObject
    #: Whether the terms still have the hash that they were declared under.
    terms_intact: bool
    verified: bool
    #: Newest first.
    tests: list[Test]


def verify(connection: Connection, name: str) -> Verification:
    """``name`` is a gate's, or the start of a declaration's hash."""
    in_force = gates.declarations(connection)
    wanted = in_force.get(name, name)
    found = epochs.declared(connection, wanted) if len(wanted) >= _SHORTEST_PREFIX else []
    if len(found) != 1:
        raise SpangateError(f'no gate or declaration "{name}" has run. {suggest(name, in_force)}')
    [declared] = found
    try:
        rule = Rule.of(declared.terms, declared.names["candidate"], declared.names["reference"])
        tried = (each for each in epochs.latest(connection, declared.digest, None) if each.finding)
        tests = [_test(connection, each, rule.of_epoch(each)) for each in tried]
    except (KeyError, TypeError, ValueError):
        raise SpangateError(
            f'"{name}" does not verify: the store holds evidence that no gate wrote.'
        ) from None
    if not tests:
        raise SpangateError(f'"{name}" has graded no pair yet, so there is nothing to verify.')
    intact = digest(declared.terms) == declared.digest
    return Verification(
        gate=name if name in in_force else declared.names["gate"],
        declaration=declared.digest,
        declared_at=declared.at,
        terms=declared.terms,
        terms_intact=intact,
        verified=intact and not any(test.mismatches for test in tests),
        tests=tests,
    )


def _test(connection: Connection, epoch: Epoch, rule: Rule) -> Test:
    stored = epoch.finding
    assert stored is not None
    # More may have been in flight when it closed, or been graded since it was last read.
    scores = pairs.completed(connection, epoch.id, Phase.TEST, start=0)[
        : stored.pairs_read or stored.pairs
    ]
    watched = pairs.completed(connection, epoch.id, Phase.WATCH, start=0)[: epoch.watch.pairs]
    again = decide(scores, rule)
    state: list[float] = []
    for each in watched:
        state = detector.advance(state, unaided_difference(each), watch_threshold(rule, epoch))
    mismatches = [key for key in _COMPARED if not _same(getattr(stored, key), getattr(again, key))]
    if not _same(detector.level(state), detector.level(epoch.watch.detector)):
        mismatches.append("watch")
    return Test(
        epoch=epoch.number,
        cause=epoch.cause,
        revision=epoch.revision or None,
        basis=epoch.basis,
        attempt=epoch.attempt,
        alpha=rule.alpha,
        threshold=rule.threshold,
        opened_at=epoch.opened_at,
        closed_at=epoch.closed_at,
        spend_usd=to_usd(epoch.spent),
        stored=stored,
        recomputed=again,
        mismatches=mismatches,
        # Whether to finish a look must not depend on how it is going.
        pairs=list(map(_pair, scores)) if stored.final or named_test(rule.test).anytime else [],
        watch_pairs=list(map(_pair, watched)),
    )


def _same(one: object, other: object) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-9)
    return one == other


def _pair(scores: Scores) -> JsonObject:
    """Without the fields that it lost: the keys of one sealed answer may be its data."""

    def side(each: Side) -> JsonObject:
        costs = {"cost_usd": each.cost, "invoiced_usd": each.invoiced}
        shown = {name: getattr(each, name) for name in ("score", "failure", "notes", "seconds")}
        return shown | {key: None if cost is None else to_usd(cost) for key, cost in costs.items()}

    shown = {"candidate": side(scores.candidate), "reference": side(scores.reference)}
    if contest := scores.contest:  # Not the order of its answers, which a reviewer must not learn.
        shown["review"] = {"coin": contest.coin, "judge": contest.lean, "label": contest.label}
    return shown
