"""A gate in dollars: what its switch would save, what it has saved, and what its watch costs."""

import functools
import math
from collections.abc import Iterable
from dataclasses import replace

from spangate_core.clock import DAY, DAYS_A_MONTH, HOUR
from spangate_core.config import RECORDED, Config
from spangate_core.prices import Price
from spangate_core.records.calls import model_family
from spangate_core.records.money import to_usd
from spangate_core.records.verdicts import Basis, Coverage, Finding, Verdict
from spangate_core.store import Connection
from spangate_core.store.cases import billing, slices, uses
from spangate_core.store.cases.billing import CallKind, Lines, Sums
from spangate_core.store.engine.sharing import shared
from spangate_core.store.gates import gates
from spangate_core.store.spend import ledger
from spangate_core.store.spend.ledger import Window
from spangate_gate.gates.coverage import is_broken
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.savings import Lengths, Saving, Switch, covered_calls
from spangate_gate.gates.schedule import runs_a_day
from spangate_gate.gates.traffic_costs import COUNTED, TrafficCosts, end_of
from spangate_gate.grade.judge import prompt


class GateMoney:
    def __init__(
        self,
        connection: Connection,
        declaration: Declaration,
        now: float,
        coverage: Coverage,
        replied: Iterable[str] = (),
    ) -> None:
        """``replied`` has the names under which the candidate has answered replays."""
        config, gate = declaration.config, declaration.gate
        self._connection, self._declaration, self._now = connection, declaration, now
        self._replied = {model_family(name) for name in replied}
        # A look may have been taken in CI, under another config.
        roles = {gate.candidate: "candidate", gate.reference: "reference"}
        ids = {name: declaration.terms[roles[name]]["model"] for name in declaration.models}
        foreign = {n: own for n, own in ids.items() if not _is_configured(config, n, own)}
        known, key = _costs_at(connection, now), (id(config), *foreign.items())
        if key not in known:
            known[key] = TrafficCosts(config, now, foreign)
        self._costs = known[key]
        self._scope = uses.scope_of(connection, config, gate.task)
        volume = billing.volume(connection, self._scope.task, now)
        self._volume = volume.within(self._scope)
        # Of the calls that can be replayed, those that the gate's test speaks for.
        whole = coverage.calls - sum(n for why, n in coverage.missing.items() if is_broken(why))
        self._share = (coverage.calls - sum(coverage.missing.values())) / whole if whole else 1
        if (in_slice := coverage.in_slice) is None:  # No run has counted them yet.
            in_slice = slices.share_of_traffic(connection, self._scope, gate.where, whole=True)
        self._share *= 0 if billing.has_stopped(connection, self._scope.task) else in_slice

    @property
    def calls_a_day(self) -> float:
        """All of the task's or the use's answered calls."""
        return self._volume.calls_a_day

    @property
    def calls_a_month(self) -> float:
        """Those that the gate covers."""
        return covered_calls(self._volume.lines) * self._share * self._volume.to_a_month

    def saving(self, finding: Finding | None) -> Saving | None:
        """Without pairs, the candidate's answers are taken to be as long as production's."""
        if not self._is_invoiced:
            return None
        # A slice's calls may be unlike the rest of the task's, and the pairs are drawn from it.
        typical = _tokens(finding).get("recorded") if self._declaration.gate.where else None
        return self._switch(finding).saving(self._volume, self._share, typical)

    def monthly_usd(self, finding: Finding | None) -> float | None:
        """Where the traffic has no token counts or a model no price, the pairs' own costs serve."""
        if saving := self.saving(finding):
            return saving.monthly_usd
        measured = finding.saving_per_call if finding else None
        if measured is None or not self._is_invoiced:
            return None
        return to_usd(measured * self.calls_a_month)

    def realised(self, finding: Finding, since: float) -> float | None:
        # Few candidates are in use. Rounded up, the question is one that other gates ask too.
        days = 2 ** math.ceil(math.log2(max(self._now - since, DAY) / DAY))
        if not any(map(self._is_candidate, self._lines(self._now - days * DAY))):
            return 0.0
        switch, next_hour = self._switch(finding), (since // HOUR + 1) * HOUR
        in_hour = billing.lines(self._connection, self._scope, since, next_hour)
        first = {kind: sums for kind, sums in in_hour.items() if self._is_candidate(kind)}
        saved = switch.realised(first)
        later = switch.realised(billing.lines(self._connection, self._scope, next_hour))
        if saved is None or later is None:
            return None
        if saved:
            models = [kind.model for kind in first]
            saved *= billing.share_from(self._connection, self._scope.task, models, since)
        return saved + later

    def switched_ratio(self) -> float:
        """By the hour, so that a switch or a rollback shows soon; by the day for a quiet task."""
        for span in HOUR, DAY:
            lines = {k: s.calls for k, s in self._lines(self._now - span).items() if k.answered}
            if calls := sum(lines.values()):
                return sum(n for kind, n in lines.items() if self._is_candidate(kind)) / calls
        return 0

    def watch_a_month(self, finding: Finding, basis: Basis | None) -> float | None:
        declaration, gate = self._declaration, self._declaration.gate
        shares = declaration.task.partitions or declaration.config.curation.partitions
        scheduled = gate.watch_pairs_per_run * runs_a_day(gate.schedule, self._now) * DAYS_A_MONTH
        pair = self._watched_pair(_tokens(finding), basis)
        pairs = min(scheduled, self.calls_a_month * shares.decision / 100)
        return None if pair is None else to_usd(pair * pairs)

    def watch_days_left(self, monthly_usd: float) -> float | None:
        """A total does not renew. Gates whose passes are watched share it evenly."""
        config, name = self._declaration.config, self._declaration.name
        standing, left = ledger.standing_at(self._connection, self._now), []
        if (total := config.budget.total_usd) is not None:
            known = gates.by_name(self._connection)
            others = (each for n, each in known.items() if n != name and n in config.gates)
            sharing = 1 + sum(each.verdict == Verdict.MEETS_GATE for each in others)
            left.append((float(total) - to_usd(standing.balance(Window.TOTAL).booked)) / sharing)
        if (own := self._declaration.gate.budget.total_usd) is not None:
            left.append(float(own) - to_usd(standing.balance(Window.TOTAL, name).booked))
        return max(min(left), 0) / monthly_usd * DAYS_A_MONTH if left else None

    def retiring(self) -> str | None:
        """Of the model that serves most of the calls which have not moved."""
        lines = self._volume.lines
        others = (kind for kind in lines if kind.answered and not self._is_candidate(kind))
        main = max(others, key=lambda kind: lines[kind].calls, default=None)
        return end_of(main) if main else None

    @property
    def _is_invoiced(self) -> bool:
        """The rows of a data set were served by no model, and are on no invoice."""
        lines = self._volume.lines
        return not lines or any(kind.families - {billing.UNNAMED} for kind in lines)

    def _watched_pair(self, tokens: dict[str, Sums], basis: Basis | None) -> float | None:
        """Replays are too far apart to count on the provider's prompt cache."""
        declaration, gate = self._declaration, self._declaration.gate
        lines = self._volume.lines.items()
        usual = Sums.total(s for kind, s in lines if not kind.reason and kind.pricing in COUNTED)
        answers = tokens.get("candidate", usual)
        if not answers.calls:
            return None
        calls = [(gate.candidate, answers), (gate.reference, tokens.get("reference", usual))]
        if declaration.judge and basis and is_judged_when_watched(basis):
            usage = prompt.likely_usage((answers.input + answers.output) // answers.calls)
            judging = Sums(1, usage.input_tokens or 0, output=usage.output_tokens or 0)
            calls += 2 * [(declaration.judge, judging)]
        total = 0.0
        for model, sums in (each for each in calls if each[0] != RECORDED):
            if (price := self._costs.configured(model)) is None or not sums.calls:
                return None
            uncached = sums._replace(cached=0, written=0)
            total += (price.cost(uncached.usage, sums.calls) or 0) / sums.calls
        return total

    def _switch(self, finding: Finding | None) -> Switch:
        usage = {role: sums.usage for role, sums in _tokens(finding).items()}
        ours, replayed, recorded = map(usage.get, ("candidate", "reference", "recorded"))
        to_former = Lengths.between(ours, replayed or recorded)
        # A replayed prompt is redacted, so only another replay can show that it needs fewer tokens.
        to_former = to_former if replayed else replace(to_former, input=max(to_former.input, 1))
        return Switch(
            costs=self._costs,
            candidate=self._declaration.gate.candidate,
            lengths=Lengths(to_former.input, Lengths.between(ours, recorded or replayed).output),
            lengths_to_former=to_former,
            is_candidate=self._is_candidate,
            former=self._former,
        )

    def _is_candidate(self, kind: CallKind) -> bool:
        return self._declaration.has_moved(kind, self._replied)

    def _former(self, kind: CallKind) -> Price | None:
        """The model that served the calls, or else the one that the candidate replaces."""
        reference, moved = self._declaration.gate.reference, self._is_candidate(kind)
        if reference == RECORDED:
            served = self._replaced if moved else kind
            return self._costs.served(served._replace(tier=kind.tier)) if served else None
        other = not moved and self._declaration.reference_family not in kind.families
        own = self._costs.served(kind) if other else None
        return own or self._costs.configured(reference, kind.tier)

    @functools.cached_property
    def _replaced(self) -> CallKind | None:
        """The busiest kind of call that another model served lately, or else longer ago."""
        until = self._volume.until
        for weeks in 1, 4, 16, 64:
            lines = self._lines(until - weeks * 7 * DAY)
            if others := [k for k in lines if k.answered and not self._is_candidate(k)]:
                return max(others, key=lambda kind: lines[kind].calls)
        return None

    def _lines(self, since: float) -> Lines:
        """Ask for the whole task's, which serve the gates of all its uses."""
        return billing.within(self._scope, billing.lines(self._connection, self._scope.task, since))


@shared
def _costs_at(_connection: Connection, _now: float) -> dict[tuple[object, ...], TrafficCosts]:
    """A price takes a while to look up, so the gates of one report share them."""
    return {}


def _is_configured(config: Config, name: str, model: str) -> bool:
    return name in config.models and config.models[name].model == model


def is_judged_when_watched(basis: Basis) -> bool:
    by_people = basis.decided_by == "people"
    return basis.decided_by == "judge" or basis.scale > 1 or (by_people and basis.prose)


def _tokens(finding: Finding | None) -> dict[str, Sums]:
    return {role: Sums(*counts) for role, counts in finding.tokens.items()} if finding else {}
