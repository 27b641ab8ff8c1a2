"""How a gate moves from epoch to epoch, and which finding it shows. Runs in ``Lane.GATES``."""

import functools
from dataclasses import replace

from spangate_core.clock import HOUR
from spangate_core.records.calibrations import Trust
from spangate_core.records.verdicts import (
    Cause,
    Coverage,
    Epoch,
    Finding,
    Phase,
    QualityMetric,
    Verdict,
    Watch,
)
from spangate_core.store import Connection
from spangate_core.store.cases import revisions
from spangate_core.store.gates import epochs, gates, history, pairs
from spangate_core.store.reports import survey
from spangate_core.store.spend import ledger
from spangate_gate.decide.evidence import unaided_difference, versions_of
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.stats import detector
from spangate_gate.decide.verdict import decide
from spangate_gate.gates.basis import basis_for, fits, passed
from spangate_gate.gates.conditions import breach_of
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.traffic import Traffic, traffic_of
from spangate_gate.grade.judge.trust import trust_in
from spangate_gate.holds import Held

_UNSEEN = "The pass has lapsed, since the watch had no pair for a whole window."
_WHY_AGAIN = {
    Cause.DECLARED: "What the scores measure has changed, so it is being tested again.",
    Cause.ALARM: "A regression alarm withdrew the pass.",
    Cause.ALARM_ELSEWHERE: "A regression alarm on the same candidate, or a failed test, voided the "
    "earlier pairs.",
    Cause.REVISION: "Another revision has taken over the task's traffic, and is being tested.",
}


def outdated(
    connection: Connection, declaration: Declaration, epoch: Epoch, now: float
) -> Cause | None:
    """Return why an epoch no longer speaks for the gate. Each watched pair renews a pass."""
    undecided = epoch.closed_at is None
    live, age = undecided or passed(epoch), now - (epoch.closed_at or epoch.opened_at)
    if watched := passed(epoch) and not unwatched(declaration, epoch):
        age = min(age, now - (epoch.last_pair_at or 0))
    if declaration.test.has_expired(age, declaration.gate.window, lasts=live and not watched):
        return Cause.EXPIRY
    # A gate in force has a watch of its own. Any other goes by what was seen of the same candidate.
    if live and epochs.alarmed_since(connection, epoch, declaration.terms):
        in_force = gates.get(connection, declaration.name).declaration == declaration.digest
        if not (in_force and declaration.test.anytime):
            return Cause.ALARM_ELSEWHERE
    if passed(epoch) and not watched:
        threshold = declaration.rule.of_epoch(epoch).threshold
        if epochs.refuted_since(connection, epoch, declaration.terms, threshold):
            return Cause.ALARM_ELSEWHERE
    if not fits(declaration, epoch):
        return Cause.DECLARED
    if undecided and epoch.size:  # A look is finished on the pairs that it has claimed.
        return None
    scope, latest = declaration.scope(connection), _latest(epoch, now)
    if revisions.leading(connection, scope, latest) not in (None, epoch.revision):
        return Cause.REVISION
    own = epoch.revision
    lost = own is not None and revisions.has_lost(connection, scope, own, latest)
    return Cause.REVISION if lost else None


def _latest(epoch: Epoch, now: float) -> float:
    """A clock set back would hide the newest calls, and bring an old revision back to the lead."""
    return max(now, epoch.opened_at, epoch.last_pair_at or 0)


def trust_of(connection: Connection, declaration: Declaration) -> Trust | str | None:
    """Return the calibration of the task's judge, or why it abstains, or that none decides."""
    if (judge := declaration.task.judge) is None or declaration.gate.decided_by != "judge":
        return None
    return trust_in(connection, declaration.gate.task, judge, declaration.terms["judge"]["digest"])


def adopt(connection: Connection, declaration: Declaration, now: float) -> Epoch:
    """Put a declaration in force under its gate's name."""
    before = epochs.latest(connection, declaration.digest)
    epoch = begin(connection, declaration, now)  # While it still counts as out of force.
    stored = gates.get(connection, declaration.name)
    if stored.declaration is None and declaration.test.anytime:
        _take_over_spend(connection, declaration)
    if stored.declaration != declaration.digest or not all(fits(declaration, e) for e in before):
        fresh = replace(stored, last_run_at=None, hold=None, hold_cause=None, coverage=None)
        gates.save(connection, replace(fresh, declaration=declaration.digest))
    return epoch


def _take_over_spend(connection: Connection, declaration: Declaration) -> None:
    """The same test under a name that has left the config is this gate, renamed."""
    for name, declared in gates.declarations(connection).items():
        if declared == declaration.digest and name not in declaration.config.gates:
            ledger.rename_gate(connection, name, declaration.name)
            gates.save(connection, replace(gates.get(connection, name), declaration=None))


def upcoming(connection: Connection, declaration: Declaration, now: float) -> tuple[Epoch, Traffic]:
    """Return the epoch that ``begin`` and ``take_in`` would, and store nothing."""
    cause = Cause.DECLARED
    for epoch in epochs.latest(connection, declaration.digest):
        if why := outdated(connection, declaration, epoch, now):
            cause = why
            continue
        traffic = traffic_of(connection, declaration, epoch, now)
        if traffic.restarts:
            epoch = replace(_unstored(connection, declaration, cause, now), revision=epoch.revision)
        return replace(epoch, basis=traffic.basis), traffic
    epoch = _unstored(connection, declaration, cause, now)
    traffic = traffic_of(connection, declaration, epoch, now)
    return replace(epoch, basis=traffic.basis), traffic


def _unstored(connection: Connection, declaration: Declaration, cause: Cause, now: float) -> Epoch:
    return Epoch(
        id=0,
        declaration=declaration.digest,
        lineage=declaration.lineage,
        number=0,
        cause=cause,
        opened_at=now,
        revision=revisions.leading(connection, declaration.scope(connection), now),
    )


def attempt_of(connection: Connection, declaration: Declaration, epoch: Epoch) -> int:
    """Return the attempt that an epoch is, or would be if it began now."""
    return epoch.attempt or survey.attempts(connection, declaration.lineage) + 1


def begin(connection: Connection, declaration: Declaration, now: float) -> Epoch:
    """Return the epoch to work on."""
    gate = declaration.gate
    names = {"gate": declaration.name, "candidate": gate.candidate, "reference": gate.reference}
    epoch = epochs.declare(connection, declaration.terms, names, declaration.lineage, now)
    if cause := outdated(connection, declaration, epoch, now):
        revision = revisions.leading(connection, declaration.scope(connection), _latest(epoch, now))
        if pairs.count(connection, epoch.id, Phase.TEST):
            epoch = epochs.open_next(connection, epoch, cause, revision, now)
        else:
            epoch = epochs.narrow(connection, epoch.id, revision=revision)
    if (cause or not epoch.basis) and not pairs.count(connection, epoch.id, Phase.TEST):
        epoch = epochs.set_basis(connection, epoch.id, basis_for(declaration, []))
    if gate.max_cost_ratio is not None:  # Only prices change without a new pair.
        epoch = _recheck(connection, declaration, epoch, now)
    publish(connection, declaration, now)
    return epoch


def recheck(connection: Connection, declaration: Declaration, now: float) -> None:
    """See whether a pass, if there is one, still meets its conditions."""
    for epoch in epochs.latest(connection, declaration.digest):
        if _recheck(connection, declaration, epoch, now) is not epoch:
            publish(connection, declaration, now)


def _recheck(connection: Connection, declaration: Declaration, epoch: Epoch, now: float) -> Epoch:
    if epoch.basis and passed(epoch):
        breach = breach_of(connection, declaration, epoch, now)
        if breach != epoch.basis.breach:
            return epochs.set_basis(connection, epoch.id, replace(epoch.basis, breach=breach))
    return epoch


def take_in(
    connection: Connection, declaration: Declaration, epoch: Epoch, traffic: Traffic, now: float
) -> Epoch:
    """Store what the traffic shows, and return the epoch to work on by it."""
    current = epochs.get(connection, epoch.id)
    if traffic.restarts:
        current = epochs.open_next(connection, current, Cause.DECLARED, current.revision, now)
    if traffic.basis != current.basis:
        current = epochs.set_basis(connection, current.id, traffic.basis)
    note_coverage(connection, declaration, traffic.coverage, now)
    return current


def note_coverage(
    connection: Connection, declaration: Declaration, coverage: Coverage, now: float
) -> None:
    stored = gates.get(connection, declaration.name)
    if stored.declaration == declaration.digest:
        gates.save(connection, replace(stored, coverage=coverage))
        publish(connection, declaration, now)


def record(
    connection: Connection, declaration: Declaration, epoch: Epoch, finding: Finding, now: float
) -> bool:
    """Return false, and store nothing, if the pairs were amended since ``epoch`` was read."""
    if epochs.get(connection, epoch.id).amendments != epoch.amendments:
        return False
    epochs.save_finding(connection, epoch.id, finding, now)
    _lift_hold(connection, declaration)
    publish(connection, declaration, now)
    return True


def watch_threshold(rule: Rule, epoch: Epoch) -> float:
    """With no labels, a watch can only ask whether the pairs still look like those that passed."""
    baseline = epoch.basis.baseline if epoch.basis else None
    return rule.of_epoch(epoch).threshold if baseline is None else baseline


def unwatched(declaration: Declaration, epoch: Epoch) -> str | None:
    """Say why nothing would notice if a candidate that has passed got worse."""
    if not declaration.test.anytime:
        return "only a gate in the config keeps testing"
    if not declaration.gate.watch_pairs_per_run:
        return "watch_pairs_per_run is 0"
    needs_judge = epoch.basis and epoch.basis.decided_by == "people" and epoch.basis.prose
    return (
        "on prose that takes a judge; give the task one"
        if needs_judge and not declaration.judge
        else None
    )


def as_watched(epoch: Epoch, now: float) -> Epoch:
    """No traffic is newer than a pass that is dated ahead, so its watch would be blind."""
    return replace(epoch, closed_at=0) if (epoch.closed_at or 0) > now + HOUR else epoch


def watch(connection: Connection, declaration: Declaration, epoch_id: int, now: float) -> bool:
    """Feed new pairs to the change detector. On an alarm, withdraw the pass and return true."""
    epoch = epochs.latest(connection, declaration.digest)[0]
    if epoch.id != epoch_id or epoch.finding is None:
        return True
    state, alarmed, threshold = epoch.watch, False, watch_threshold(declaration.rule, epoch)
    for scores in pairs.completed(connection, epoch.id, Phase.WATCH, start=state.pairs):
        unknown = not scores.contest and None in (scores.candidate.score, scores.reference.score)
        sums = detector.advance(state.detector, unaided_difference(scores), threshold)
        versions = versions_of([scores], state.versions or epoch.finding.versions)
        state = Watch(state.pairs + 1, state.unknown + unknown, sums, versions)
        if alarmed := detector.alarmed(sums):
            break
    if state != epoch.watch:
        epochs.save_watch(connection, epoch.id, state)
        _lift_hold(connection, declaration)
        if not alarmed:
            recheck(connection, declaration, now)
    if alarmed:
        epochs.open_next(connection, epoch, Cause.ALARM, epoch.revision, now)
        publish(connection, declaration, now)
    return alarmed


def coverage_of(record: gates.GateRecord, declaration: Declaration) -> Coverage:
    in_force = record.declaration == declaration.digest
    return record.coverage if record.coverage and in_force else Coverage()


def shown(
    connection: Connection, declaration: Declaration, coverage: Coverage | None = None
) -> tuple[list[Epoch], Finding]:
    """Return the finding to report, with the current epoch first and the finding's own last.

    ``coverage`` takes the place of the stored one.
    """
    latest, finding = _found(connection, declaration)
    problem = (
        coverage or coverage_of(gates.get(connection, declaration.name), declaration)
    ).problem
    undecided = finding.verdict is Verdict.INSUFFICIENT_DATA and not finding.final
    if not (problem and (undecided or finding.verdict is Verdict.MEETS_GATE)):
        return latest, finding
    seen = "It passed, but that no longer holds" if finding.final else "Nothing is replayed"
    blocked = replace(finding, verdict=Verdict.INSUFFICIENT_DATA, final=False, pairs_needed=None)
    return latest, replace(blocked, reason=f"{seen}: {problem}")


def _found(connection: Connection, declaration: Declaration) -> tuple[list[Epoch], Finding]:
    latest = epochs.latest(connection, declaration.digest, limit=2)
    if isinstance(distrust := trust_of(connection, declaration), str):
        reason = f"{distrust} Until then no pair is drawn and nothing is spent."
        return [], Finding(
            verdict=Verdict.JUDGE_ABSTAINED, reason=reason, quality_metric=QualityMetric.JUDGE
        )
    if not latest:
        return [], _before_any_pair(declaration.rule.on_basis(basis_for(declaration, [])))
    current = latest[0]
    finding = current.finding or _before_any_pair(declaration.rule.of_epoch(current))
    if not finding.final:
        if current.cause is Cause.EXPIRY and declaration.test.anytime and latest[1].finding:
            if passed(latest[1]):
                return latest[:1], replace(finding, reason=f"{_UNSEEN} {finding.reason}")
            reason = f"{latest[1].finding.reason} This has expired, and is being tested again."
            return latest, replace(latest[1].finding, reason=reason)
        if current.number > 1 and (why := _WHY_AGAIN.get(current.cause)):
            finding = replace(finding, reason=f"{why} {finding.reason}")
    elif current.basis and current.basis.breach:
        verdict, why = current.basis.breach
        finding = replace(finding, verdict=Verdict(verdict), reason=why)
    elif current.cause is Cause.ALARM and not passed(current):
        # The application may be running on the candidate, which a bare "fails" would not suggest.
        finding = replace(finding, reason=f"{_WHY_AGAIN[Cause.ALARM]} {finding.reason}")
    return latest[:1], finding


def _before_any_pair(rule: Rule) -> Finding:
    return _blank(replace(rule, seed=0))  # Nothing is random yet.


@functools.lru_cache(maxsize=1024)
def _blank(rule: Rule) -> Finding:
    """It takes milliseconds, and every report asks for it of each gate that has yet to run."""
    return decide([], rule)


def publish(connection: Connection, declaration: Declaration, now: float) -> None:
    """Count a change of verdict, in the transaction that caused it."""
    finding, stored = shown(connection, declaration)[1], gates.get(connection, declaration.name)
    if finding.verdict != stored.verdict:
        change = history.Change(
            gate=stored.name,
            number=stored.changes + 1,
            at=now,
            previous=Verdict(stored.verdict),
            declaration=declaration.digest,
            finding=finding,
        )
        history.add(connection, change)
        changed = replace(stored, verdict=finding.verdict, changes=change.number, changed_at=now)
        gates.save(connection, changed)


def finish(
    connection: Connection, declaration: Declaration, held: Held | None, served: int, now: float
) -> None:
    """``served`` counts the requests for a run that were made before this one began."""
    publish(connection, declaration, now)
    hold, cause = (str(held), held.cause) if held else (None, None)
    stored = gates.get(connection, declaration.name)
    gates.save(
        connection, replace(stored, last_run_at=now, hold=hold, hold_cause=cause, served=served)
    )


def _lift_hold(connection: Connection, declaration: Declaration) -> None:
    """At the first progress, not at the start of a run: an alert on a lasting hold would flap."""
    if (stored := gates.get(connection, declaration.name)).hold:
        gates.save(connection, replace(stored, hold=None, hold_cause=None))
