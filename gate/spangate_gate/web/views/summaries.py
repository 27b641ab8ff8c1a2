"""What is said of the whole store, exactly as the commands of the same names say it."""

from dataclasses import replace

from pydantic import Field

from spangate_gate.present.doctor.diagnosis import Diagnosis
from spangate_gate.present.store_status import Status, status_of
from spangate_gate.replay.spending import Spending, SpendItem, spending
from spangate_gate.web.parameters import Page, Paging, Parameters, page_of
from spangate_gate.web.site import Site
from spangate_gate.web.views.tasks import days_until, tasks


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
    key = settings, any(task.calls for task in (await tasks(site, Paging(page_size=1))).items)
    return await site.memo.get(
        key, lambda: site.slow.run(lambda: site.diagnose(settings)), wait=wait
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
