"""One use's shortlist, and the row that follows from what is known of it. Pure."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from spangate_core.config import RECORDED, Config
from spangate_core.records.calls import JsonObject, model_family
from spangate_core.records.money import format_usd
from spangate_core.text import counted
from spangate_gate.explore.plan.demand import Demand
from spangate_gate.explore.plan.gate_terms import (
    USUALLY_DIFFERING,
    CallCosts,
    GateTerms,
    margin_of,
    terms_for,
)
from spangate_gate.explore.plan.rows import Advice, CandidateRow, PlanRow, Standing
from spangate_gate.explore.plan.screening import ROUNDS, Screened
from spangate_gate.explore.plan.tally import FEWEST_CASES, MANY_UNKNOWN, ScreenTally
from spangate_gate.gates.savings import Lengths, Switch
from spangate_gate.gates.traffic_costs import TrafficCosts
from spangate_gate.holds import Held, Lack

#: A test must repay itself in this many months, and have its traffic by then.
_MONTHS = 3
#: Less than this a month does not repay anyone's time.
_LEAST_SAVING_USD = 1
_MOST_NAMED = 5
_NO_SUCCESSOR = (
    "Add another provider or model to the config, or try a changed prompt with "
    "`spangate experiment`."
)


@dataclass(slots=True, kw_only=True)
class Prospect:
    demand: Demand
    config: Config
    costs: TrafficCosts
    #: By name under ``models``, the cheapest first: the best that can be hoped of its lengths.
    candidates: dict[str, Lengths]
    reference: str
    #: For a candidate that needs another than that.
    references: dict[str, str] = field(default_factory=dict)
    judges: list[str]
    #: Why nothing can be shortlisted or screened.
    obstacle: str | None = None
    #: The models that are not on the shortlist, each with the reason.
    left_out: list[tuple[str, str]] = field(default_factory=list)
    screened: dict[str, Screened] = field(default_factory=dict)
    #: Whether answers were asked for, so that prices alone no longer count as a saving.
    tried: bool = False

    @property
    def gated(self) -> str | None:
        """The candidate that a gate in the config tests already."""
        return next((self.config.gates[name].candidate for name in self.demand.gates), None)

    def is_worth_trying(self, candidate: str) -> bool:
        """Not if one that looks good has been seen to save as much as this could."""
        good = [n for n, each in self.screened.items() if each.standing is Standing.PROMISING]
        beaten = any(self.saving(each) >= self.saving(candidate) for each in good)
        return not (beaten or self._objection(candidate))

    def saving(self, candidate: str) -> float:
        family = model_family(self.config.models[candidate].model)
        moved = {family} - self.demand.served.families
        switch = Switch(
            costs=self.costs,
            candidate=candidate,
            lengths=self._lengths(candidate),
            is_candidate=lambda kind: bool(kind.families & moved),
        )
        saving = switch.saving(self.demand.volume)
        return saving.monthly_usd if saving else 0

    def gate_to_add(self) -> JsonObject | None:
        best = None if self.gated else self._best()
        return self._terms(best).entry if best else None

    def row(self) -> PlanRow:
        demand, listed = self.demand, list(map(self._candidate_row, self.candidates))
        row = PlanRow(
            task=demand.task,
            use=demand.use,
            current=demand.served.model,
            monthly_usd=demand.monthly_usd,
            retires=demand.ending.retires if demand.ending else None,
            advice=Advice.KEEP,
            shortlist=list(dict.fromkeys(each.model for each in listed)),
            candidates=listed,
            forecast=any(each.tally and each.tally.judged for each in self.screened.values()),
            gate=next(iter(demand.gates), None),
        )
        if self.obstacle:
            unknown = None if demand.monthly_usd is None else 0
            row = replace(row, advice=Advice.UNTESTABLE, monthly_saving_usd=unknown)
            return replace(row, note=self.obstacle)
        if best := self.gated or self._best():
            proposal = self.config.models[best].model
            note = self._case_for(best)
            return replace(self._about(row, best), advice=Advice.TEST, proposal=proposal, note=note)
        row = self._without_a_proposal(row)
        if row.advice not in (Advice.KEEP, Advice.NOT_WORTH_IT):
            return row
        said = [row.note, *_omissions(self.left_out), *([_NO_SUCCESSOR] if row.retires else [])]
        return replace(row, note=" ".join(said))

    def _without_a_proposal(self, row: PlanRow) -> PlanRow:
        if not self.candidates:
            kind = "other" if self.demand.ending else "cheaper"
            return replace(row, note=f"Its providers offer no {kind} model that fits it.")
        standings = {name: each.standing for name, each in self.screened.items()}
        left = [name for name in self.candidates if standings.get(name) is not Standing.DROPPED]
        if not left:
            unjudged = any(each.is_unjudged for each in row.candidates)
            how = "was shown to do" if unjudged else "did"
            return replace(row, note=self._with_forecast(f"No candidate {how} well enough."))
        hopeful = [name for name in left if not self._objection(name)]
        best = max(hopeful or left, key=self.saving)
        if not hopeful:
            about = replace(self._about(row, best), monthly_saving_usd=0)
            return replace(about, advice=Advice.NOT_WORTH_IT, note=self._objection(best) or "")
        if self.tried:
            stops = (each.held for each in self.screened.values() if each.held)
            said = (f"Screening stopped: {_briefly(held)}" for held in stops)
            why = next(said, "It is not screened yet.")
            return replace(row, advice=Advice.NOT_SCREENED, note=why)
        about = self._about(row, best)
        return replace(about, advice=Advice.ESTIMATE, screening_usd=self._screening_usd(hopeful))

    def _best(self) -> str | None:
        """The good one that saves most, or else the likeliest.

        A retiring model cannot be kept, so there one that nothing could judge is worth a gate too.
        """
        tallies = {n: e.tally for n, e in self.screened.items() if e.tally}
        allowed = [Standing.PROMISING, Standing.DOUBTFUL]
        if self.demand.ending and not any(each.may_go_on for each in self.screened.values()):
            allowed.append(Standing.DROPPED)
        for standing in allowed:
            names = [n for n in tallies if self.screened[n].standing is standing]
            if standing is Standing.DROPPED:
                names = [n for n in names if tallies[n].is_unjudged(margin_of(self.demand))]
            if not (names := [name for name in names if not self._objection(name)]):
                continue
            if standing is Standing.PROMISING:
                return max(names, key=self.saving)
            return max(names, key=lambda name: tallies[name].mean - tallies[name].unknown)
        return None

    def _objection(self, candidate: str) -> str | None:
        if self.demand.ending:
            return None
        terms, saving = self._terms(candidate), self.saving(candidate)
        start = f"{self._candidate_row(candidate).label} would save {_usd(max(saving, 0))} a month"
        if saving < _LEAST_SAVING_USD:
            return f"{start}, which is not worth a test."
        if _MONTHS * (saving - terms.watch_monthly_usd) < terms.usd:
            return (
                f"{start}. That would not repay a test of {_usd(terms.usd)} and a watch of "
                f"{_usd(terms.watch_monthly_usd)} a month within {_MONTHS} months."
            )
        if terms.days_of_traffic is None or terms.days_of_traffic > 30 * _MONTHS:
            return f"{start}, but its traffic would not fill a test within {_MONTHS} months."
        return None

    def _about(self, row: PlanRow, candidate: str) -> PlanRow:
        terms = self._terms(candidate)
        return replace(
            row,
            subject=self._candidate_row(candidate).label,
            monthly_saving_usd=self.saving(candidate),
            verdict_usd=terms.usd,
            pairs=terms.pairs,
            days_of_traffic=terms.days_of_traffic,
            reviews=terms.reviews,
            watch_monthly_usd=terms.watch_monthly_usd,
        )

    def _case_for(self, candidate: str) -> str:
        said, screened = [], self.screened.get(candidate)
        if self._candidate_row(candidate).is_unjudged:
            said.append("It may well be worse. Only its gate, with your reviews, can tell.")
        elif screened and screened.standing in (Standing.DOUBTFUL, Standing.DROPPED):
            said.append("It did best, but not clearly well, so its test may be long or fail.")
        if self.demand.ending and self.saving(candidate) < 0:
            said.append("It costs more, but the model in use is retiring.")
        watch = f"about {_usd(self._terms(candidate).watch_monthly_usd)} a month"
        if self.reference == RECORDED:
            said += [
                "The gate compares with recorded answers, so it cannot watch after the switch.",
                f"Until you switch, watching a pass costs {watch}.",
            ]
        else:
            said.append(f"After a pass, watching it costs {watch}.")
        return self._with_forecast(" ".join(said))

    def _with_forecast(self, said: str) -> str:
        judged = (e.judge for e in self.screened.values() if e.tally and e.tally.judged)
        if (judge := next(judged, None)) is None:
            return said
        by = self.config.models[judge].model
        return f"{said} This is a forecast: {by} judged the answers that differ.".lstrip()

    def _terms(self, candidate: str) -> GateTerms:
        demand, tally = self.demand, self._tally(candidate)
        return terms_for(
            demand,
            self.config,
            CallCosts(demand, self.costs),
            candidate,
            self.references.get(candidate, self.reference),
            lengths=self._lengths(candidate),
            differing=tally.differing if tally else self._usually_differing,
            at_stake=(demand.monthly_usd or 0) if demand.ending else self.saving(candidate),
        )

    def _screening_usd(self, candidates: list[str]) -> float:
        """Most are dropped or never tried, so each is taken to get a short look and one a long."""
        costs, judge = CallCosts(self.demand, self.costs), next(iter(self.judges), None)
        judging = self._usually_differing * costs.comparison(judge) * self.demand.needs_reviews
        each = [costs.answer(name, self.candidates[name]) + judging for name in candidates]
        return FEWEST_CASES * sum(each) + (ROUNDS[-1] - FEWEST_CASES) * each[0]

    @property
    def _usually_differing(self) -> float:
        return 1 if self.demand.prose and self.demand.needs_reviews else USUALLY_DIFFERING

    def _tally(self, candidate: str) -> ScreenTally | None:
        return self.screened[candidate].tally if candidate in self.screened else None

    def _lengths(self, candidate: str) -> Lengths:
        tally = self._tally(candidate)
        return tally.lengths if tally else self.candidates[candidate]

    def _candidate_row(self, name: str) -> CandidateRow:
        model, screened, tally = (
            self.config.models[name],
            self.screened.get(name),
            self._tally(name),
        )
        effort = model.params.get("reasoning_effort")
        note = _briefly(screened.held) if screened and screened.held else ""
        margin = margin_of(self.demand)
        return CandidateRow(
            model=model.model,
            provider=model.provider,
            reasoning_effort=str(effort) if effort else None,
            monthly_saving_usd=self.saving(name),
            standing=screened.standing if screened else Standing.UNTRIED,
            cases=tally.cases if tally else 0,
            difference=tally.mean if tally and not tally.is_unjudged(margin) else None,
            note=note or (_seen(tally, margin) if tally else ""),
        )


def _omissions(left_out: list[tuple[str, str]]) -> Iterator[str]:
    for why in dict.fromkeys(why for _, why in left_out):
        names = [name for name, own in left_out if own == why]
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        yield f"Left out ({why}): {', '.join(names[:_MOST_NAMED])}{more}."


def _seen(tally: ScreenTally, margin: float) -> str:
    if tally.unknown > MANY_UNKNOWN:
        return f"{tally.unknown:.0%} of its answers differ and got no opinion that could be read."
    if len(tally.failures) > margin * tally.cases:
        cause, count = Counter(tally.failures).most_common(1)[0]
        return f"{counted(count, 'answer')} failed: {cause}."
    return ""


def _usd(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.01 else format_usd(amount)


def _briefly(held: Held) -> str:
    """A halt's cure is long, and the same for every use that meets it."""
    return "a model is halted; see `spangate doctor`." if held.cause is Lack.HALT else str(held)
