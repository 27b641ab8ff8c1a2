"""What is said of the whole store, exactly as the commands of the same names say it."""

from dataclasses import dataclass, replace

from pydantic import Field

from spangate_core.store.cases import billing
from spangate_gate.explore.plan.planning import latest_plan
from spangate_gate.explore.plan.rows import SavingsPlan
from spangate_gate.notices import Notice
from spangate_gate.present.doctor.diagnosis import Diagnosis
from spangate_gate.present.doctor.rejection import rejected_config
from spangate_gate.present.store_status import Status, status_of
from spangate_gate.replay.spending import Spending, SpendItem, spending
from spangate_gate.web.figure_cache import NotReady
from spangate_gate.web.parameters import Page, Paging, Parameters, page_of
from spangate_gate.web.site import Site
from spangate_gate.web.views.tasks import days_until


@dataclass(frozen=True, slots=True)
class FirstSteps:
    #: ``None`` while it is being worked out.
    diagnosis: Diagnosis | None


class Period(Parameters):
    days: int = Field(default=30, ge=1, le=366, description="Of the breakdowns, today included.")


class Ledger(Period, Paging):
    pass


async def status(site: Site, _asked: Parameters) -> Status:
    """As `status --json`."""
    return await site.quick.read(status_of, site.config, site.clock())


async def doctor(site: Site, _asked: Parameters, *, wait: bool = True) -> Diagnosis:
    """As `doctor --json`."""
    settings = site.settings()
    # Or "nothing has arrived" would stand in for a while beside the first calls.
    key = settings, await _has_calls(site)
    found = await site.memo.get(
        key, lambda: site.slow.run(lambda: site.diagnose(settings)), wait=wait
    )
    return replace(found, findings=[*filter(None, [rejection(site)]), *found.findings])


def rejection(site: Site, *, says_why: bool = True) -> Notice | None:
    if (why := site.rejected()) is None:
        return None
    return rejected_config(why if says_why else "whoever runs Spangate can see why.")


async def first_steps(site: Site, *, wait: bool) -> FirstSteps | None:
    """Return them until the first call has arrived."""
    if await _has_calls(site):
        return None
    try:
        return FirstSteps(await doctor(site, Parameters(), wait=wait))
    except NotReady:
        return FirstSteps(None)


async def _has_calls(site: Site) -> bool:
    return bool(await site.quick.read(billing.tasks))


async def plan(site: Site, _asked: Parameters, *, wait: bool = True) -> SavingsPlan:
    """What the last paid `plan` found for each use, or else the estimate from prices."""
    settings, now = site.settings(), site.clock()
    key = "plan", settings, await _has_calls(site)
    return await site.memo.get(
        key, lambda: site.slow.read(latest_plan, settings.config, now), wait=wait
    )


async def spend(site: Site, asked: Period) -> Spending:
    """As `spend --json`. Its `items` are left empty, and paged at `/api/v1/ledger`."""
    return replace(await _spending(site, asked), items=[])


async def ledger(site: Site, asked: Ledger) -> Page[SpendItem]:
    """What Spangate spent by day, gate, model and purpose, oldest first."""
    return page_of((await _spending(site, asked)).items, asked)


async def _spending(site: Site, asked: Period) -> Spending:
    now = site.clock()
    return await site.quick.read(spending, site.config, now, days_until(now, asked.days)[0])
