"""Make a plan: shortlist for every use, screen the biggest first, and keep what was found."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from spangate_core.clock import DAY
from spangate_core.config import RECORDED, Config
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.explore import plans
from spangate_core.text import counted
from spangate_gate.explore.bill.retirements import SOON_DAYS
from spangate_gate.explore.plan.demand import Demand, demands_of
from spangate_gate.explore.plan.draft import ConfigDraft
from spangate_gate.explore.plan.gate_terms import margin_of
from spangate_gate.explore.plan.prospect import Prospect
from spangate_gate.explore.plan.rows import Advice, PlanRow, SavingsPlan
from spangate_gate.explore.plan.screening import ROUNDS, Screening
from spangate_gate.explore.plan.sellers import (
    ModelLists,
    Offer,
    in_use,
    offers_of,
    propose_providers,
)
from spangate_gate.explore.plan.shortlist import is_suited, left_out, shortlist
from spangate_gate.gates.savings import Lengths
from spangate_gate.gates.traffic_costs import TrafficCosts
from spangate_gate.holds import Lack
from spangate_gate.providers.endpoint import Endpoint
from spangate_gate.providers.model_list import list_models
from spangate_gate.replay.replayer import Replayer

_KEPT = 30 * DAY
_ROW = TypeAdapter(PlanRow)
_NO_PROVIDER = (
    "No provider is set up for it. Add the one that serves it under `providers` in the config; "
    "`spangate init` writes an example."
)


class Planning:
    def __init__(
        self, config: Config, demands: list[Demand], environment: Mapping[str, str], now: float
    ) -> None:
        self.draft = ConfigDraft(config)
        self.prospects: list[Prospect] = []
        self._demands, self._environment, self._now = demands, environment, now
        #: By use, where the config names no provider: the one that served it.
        self._serving = (
            {} if config.providers else propose_providers(self.draft, demands, environment)
        )
        self._lists: ModelLists = {}

    async def ask_providers(self) -> None:
        providers = self.draft.config.providers
        wanted = {name for e in self._demands if not e.obstacle for name in self._providers(e)}
        endpoints = [Endpoint(name, providers[name], self._environment) for name in sorted(wanted)]
        try:
            lists = await asyncio.gather(*map(list_models, endpoints))
        finally:
            for endpoint in endpoints:
                await endpoint.close()
        self._lists = dict(zip(sorted(wanted), lists, strict=True))

    def shortlist(self) -> None:
        offers = offers_of(self.draft, self._lists, self._now)
        self.prospects = [self._prospect(each, offers) for each in self._demands]

    @property
    def progress(self) -> tuple[int, int]:
        return sum(each.tried for each in self.prospects), len(self.prospects)

    async def screen(self, store: Database, replayer: Replayer, *, paid: bool) -> None:
        """Unless ``paid``, go by the cache. Raises ``Held`` at the end if it fell short."""
        try:
            for prospect in self.prospects:
                await self._screen(prospect, store, replayer, paid)
        finally:
            for prospect in self.prospects:
                prospect.tried = True
        screened = [each for prospect in self.prospects for each in prospect.screened.values()]
        answered = any(each.tally for each in screened)
        for held in (each.held for each in screened if each.held):
            if held.cause is Lack.BUDGET or not answered:
                raise held

    def plan(self) -> SavingsPlan:
        return SavingsPlan.of([each.row() for each in self.prospects], list(self._notes()))

    async def _screen(
        self, prospect: Prospect, store: Database, replayer: Replayer, paid: bool
    ) -> None:
        gated, name = prospect.gated, prospect.demand.name
        if prospect.obstacle or not (
            gated or any(map(prospect.is_worth_trying, prospect.candidates))
        ):
            return
        screening = Screening(self.draft.config, store, replayer, name, prospect.judges)
        await screening.find_cases()
        if len(screening.cases) < ROUNDS[0] and not gated:
            prospect.obstacle = (
                f"It has {counted(len(screening.cases), 'open case')}, and screening takes "
                f"{ROUNDS[0]}. Run this again when it has more traffic."
            )
            return
        for candidate in [gated] if gated else prospect.candidates:
            if gated or prospect.is_worth_trying(candidate):
                # What has a gate is the gate's to decide, and is only looked up in the cache.
                margin, paying = margin_of(prospect.demand), paid and not gated
                screened = await screening.run(candidate, margin, paid=paying)
                prospect.screened[candidate] = screened
                if screened.held and screened.held.cause is Lack.BUDGET:
                    break
        prospect.tried = True

    def _providers(self, demand: Demand) -> list[str]:
        config = self.draft.stated
        allowed = config.task(demand.name).allowed_providers
        known = [*config.providers, *filter(None, [self._serving.get(demand.name)])]
        return [name for name in known if allowed is None or name in allowed]

    def _prospect(self, demand: Demand, offers: list[Offer]) -> Prospect:
        draft, now, providers = self.draft, self._now, self._providers(demand)
        obstacle = demand.obstacle or (None if providers else _NO_PROVIDER)
        price = TrafficCosts(draft.stated, now).served(demand.served)
        candidates, reference, judges = dict[str, Lengths](), RECORDED, list[str]()
        omitted: list[tuple[str, str]] = []
        references: dict[str, str] = {}
        if price and not obstacle:
            config = draft.config.model_copy(update={"models": draft.stated.models})
            current = in_use(demand, config, providers, offers, now)
            own = [each for each in offers if each.model.provider in providers]
            for each in shortlist(demand, config, own, current, price):
                candidates[draft.name_of(each.model)] = each.lengths
            chosen = [draft.config.models[name] for name in candidates]
            reached = [e for e in offers if e.stated or e.model.provider in providers]
            omitted = [*left_out(demand, config, reached, price, chosen)]
            omitted += [(name, "no known price") for name in self._unpriced(providers, own)]
            # Where the model in use does not answer, the dearest candidate is the best judge left.
            judges = list(candidates)[-1:]
            if current and not demand.ends_within(0, now):
                judges.insert(0, draft.name_of(current))
                # Recorded answers are free, but after the switch they are the candidate's own.
                reference = RECORDED if demand.ends_within(SOON_DAYS, now) else judges[0]
                # After a change of effort, the recorded calls no longer have the old one.
                stated = {"reasoning_effort": demand.effort} | current.params
                for name, model in zip(candidates, chosen, strict=True):
                    if model.model == current.model and "reasoning_effort" in model.params:
                        pinned = current.model_copy(update={"params": stated})
                        references[name] = draft.name_of(pinned)
            if judge := config.task(demand.name).judge:
                judges = [judge.model]
            for name in demand.gates[:1]:
                candidates.setdefault(config.gates[name].candidate, Lengths())
                reference, references = config.gates[name].reference, {}
        return Prospect(
            demand=demand,
            config=draft.config,
            costs=TrafficCosts(draft.config, now),
            candidates=candidates,
            reference=reference,
            references=references,
            judges=judges,
            obstacle=obstacle,
            left_out=omitted,
        )

    def _unpriced(self, providers: list[str], offers: list[Offer]) -> list[str]:
        lists = (self._lists.get(name) for name in providers)
        listed = {each.id for own in lists if isinstance(own, list) for each in own}
        return sorted(filter(is_suited, listed - {each.model.sent_as for each in offers}))

    def _notes(self) -> Iterator[str]:
        for name in dict.fromkeys(self._serving.values()):
            provider = self.draft.config.providers[name]
            key = provider.api_key_env or ""
            state = "with" if self._environment.get(key) else "for which you must set"
            yield (
                f"The config names no provider, so this uses the one in your traffic: {name} "
                f"({provider.base_url}), {state} {key}."
            )
        for name, why in self._lists.items():
            if isinstance(why, str):
                yield (
                    f'The model list of provider "{name}" could not be had ({why}). The shortlist '
                    "goes by the config and the price list instead."
                )


async def remember(store: Database, plan: SavingsPlan, now: float) -> None:
    """Keep the rows that rest on answers, and those that found nothing to try."""
    settled = Advice.KEEP, Advice.NOT_WORTH_IT
    screened = (row for row in plan.rows if row.was_tried or row.advice in settled)
    found = {
        row.name: _ROW.dump_python(row, mode="json")
        for row in screened
        if row.advice is not Advice.NOT_SCREENED
    }
    await store.commit(Lane.GATES, plans.save, found, now, now - _KEPT)


def latest_plan(connection: Connection, config: Config, now: float) -> SavingsPlan:
    """Return for each use what it was last screened to, or else the estimate from prices.

    It calls no provider, and reads only the bill's sums and each use's newest few calls.
    """
    planning = Planning(config, demands_of(connection, config, now), {}, now)
    planning.shortlist()
    kept = screened_rows(connection, now)
    return SavingsPlan.of([_updated(each, kept) for each in planning.prospects], [])


def screened_rows(connection: Connection, now: float) -> dict[str, PlanRow]:
    found = {}
    for name, stored in plans.since(connection, now - _KEPT).items():
        with contextlib.suppress(ValidationError):  # Another release has stored it.
            found[name] = _ROW.validate_python(stored)
    return found


def _updated(prospect: Prospect, kept: Mapping[str, PlanRow]) -> PlanRow:
    fresh = prospect.row()
    if (old := kept.get(fresh.name)) is None:
        return fresh
    failed = {prospect.config.models[name].model for name in prospect.demand.failed}
    overtaken = old.proposal in failed or fresh.proposal not in (None, old.proposal)
    by_prices = old.advice is Advice.NOT_WORTH_IT and not old.was_tried
    if overtaken or by_prices or old.current != fresh.current:
        return fresh
    return replace(old, monthly_usd=fresh.monthly_usd, gate=fresh.gate)
