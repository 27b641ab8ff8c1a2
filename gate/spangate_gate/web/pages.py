"""The pages. None of them changes anything, or shows sealed content."""

import re
from collections.abc import Awaitable
from typing import Any, TypeVar

from pydantic import Field
from starlette.responses import Response

from spangate_gate.present.overview import words
from spangate_gate.present.overview.figures import overview_of
from spangate_gate.present.rollout import steps
from spangate_gate.web import media
from spangate_gate.web.figure_cache import NotReady
from spangate_gate.web.html import render
from spangate_gate.web.parameters import Named, OfTask, Page, Paging, Parameters, page_of
from spangate_gate.web.refusal import HttpError
from spangate_gate.web.routes import EVERY_ROLE, READERS, Route
from spangate_gate.web.views import cases, gates, summaries, tasks
from spangate_gate.web.visitor import Visitor

T = TypeVar("T")

_RECENT, _IN_A_REPORT = 10, 200


class UsePaging(Paging):
    page_size: int = Field(default=20, ge=1, le=200)


async def overview(visitor: Visitor, asked: UsePaging) -> Response:
    site = visitor.site
    found = await site.recent.get(site.quick.read, overview_of)
    spend = await summaries.spend(site, summaries.Period(days=1))
    waiting = words.UseState.UNTESTED, words.UseState.WORTH_TESTING
    ungated = {each.name for each in found.uses if each.state in waiting}
    planned = await _unless_slow(summaries.plan(site, asked, wait=False)) if ungated else None
    return await render(
        visitor,
        "overview",
        asked=asked,
        overview=found,
        uses=page_of(found.uses, asked),
        spend=spend,
        ungated=ungated,
        plan=planned,
    )


async def plan(visitor: Visitor, asked: UsePaging) -> Response:
    found = await _unless_slow(summaries.plan(visitor.site, asked, wait=False))
    rows = page_of(found.rows if found else [], asked)
    site = visitor.site
    # A gate has the last word on its use.
    uses = (await site.quick.read(overview_of, site.config, site.clock())).uses
    gated = {each.name: each for each in uses if each.gate}
    return await render(visitor, "plan", asked=asked, plan=found, rows=rows, gated=gated)


async def gate_list(visitor: Visitor, asked: gates.Listing) -> Response:
    return await render(visitor, "gates", asked=asked, gates=await gates.gates(visitor.site, asked))


async def gate(visitor: Visitor, asked: Named) -> Response:
    shown = await _gate(visitor, asked, _RECENT)
    narrowing = await _unless_slow(gates.narrowing(visitor.site, asked, wait=False))
    return await render(visitor, "gate", narrowing=narrowing, person=await visitor.name(), **shown)


async def report(visitor: Visitor, asked: Named) -> Response:
    site, shown = visitor.site, await _gate(visitor, asked, _IN_A_REPORT)
    response = await render(
        visitor,
        "report",
        narrowing=await gates.narrowing(site, asked),
        verified=await gates.verified(site, shown["gate"]),
        **shown,
    )
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", asked.name)[:100]
    response.headers["Content-Disposition"] = f'attachment; filename="spangate-{name}.html"'
    return response


async def rollout(visitor: Visitor, asked: Named) -> Response:
    site = visitor.site
    shown: dict[str, Any] = {"gate": await gates.gate(site, asked), "refusal": None}
    try:
        found = await site.quick.read(steps.rollout_of, site.config, asked.name, site.clock())
        shown |= {"facts": steps.facts(found.status, found.tested), "steps": steps.steps_of(found)}
    except steps.NotMet as refusal:
        shown["refusal"] = str(refusal)
    return await render(visitor, "rollout", **shown)


async def verdicts(visitor: Visitor, asked: gates.History) -> Response:
    found = await gates.verdicts(visitor.site, asked)
    return await render(visitor, "verdicts", asked=asked, verdicts=found)


async def audit(visitor: Visitor, asked: gates.Audit) -> Response:
    return await render(visitor, "audit", asked=asked, audit=await gates.audit(visitor.site, asked))


async def task_list(visitor: Visitor, asked: Paging) -> Response:
    return await render(visitor, "tasks", asked=asked, tasks=await tasks.tasks(visitor.site, asked))


async def task(visitor: Visitor, asked: Named) -> Response:
    site, name = visitor.site, asked.name
    return await render(
        visitor,
        "task",
        detail=await tasks.task(site, asked),
        gates=await gates.gates(site, gates.Listing(task=name, page_size=5)),
        abtests=await tasks.abtests(site, tasks.AbTests(task=name)),
    )


async def models(visitor: Visitor, asked: OfTask) -> Response:
    await visitor.site.quick.read(tasks.require_task, visitor.site.config, asked.task)
    try:
        found, why = await _unless_slow(tasks.compared(visitor.site, asked, wait=False)), None
    except HttpError as nothing:
        found, why = None, str(nothing)
    own = await gates.gates(visitor.site, gates.Listing(task=asked.task, page_size=50))
    if not own.items and (above := asked.task.rpartition("/")[0]):
        whole = await gates.gates(visitor.site, gates.Listing(task=above, page_size=50))
        own = Page([each for each in whole.items if each.status.task == above], "")
    first = min(own.items, key=lambda each: words.urgency(each.status), default=None)
    step = first and words.gate_step(words.gate_sentence(first.status)[0], first.name, first.status)
    return await render(
        visitor, "models", task=asked.task, found=found, why=why, gates=own, step=step
    )


async def case_list(visitor: Visitor, asked: cases.CaseSearch) -> Response:
    found = await cases.search(visitor.site, asked)
    named = cases.models_of(visitor.site.config, asked.task)
    replayed = [model for model in named if any(model in each.scores for each in found.items)]
    return await render(visitor, "cases", asked=asked, cases=found, models=named, columns=replayed)


async def case(visitor: Visitor, asked: cases.OfCase) -> Response:
    return await render(visitor, "case", case=await cases.case(visitor.site, asked))


async def spend(visitor: Visitor, asked: summaries.Period) -> Response:
    found = await summaries.spend(visitor.site, asked)
    days = tasks.days_until(visitor.site.clock(), asked.days)
    by_day = {day: found.by_day.get(day, 0) for day in days}
    return await render(visitor, "spend", asked=asked, spend=found, by_day=by_day)


async def doctor(visitor: Visitor, asked: Parameters) -> Response:
    found = await _unless_slow(summaries.doctor(visitor.site, asked, wait=False))
    return await render(visitor, "doctor", diagnosis=found)


async def _gate(visitor: Visitor, asked: Named, most: int) -> dict[str, Any]:
    site, history = visitor.site, gates.History(name=asked.name, page_size=most)
    found = await gates.gate(site, asked)
    return {
        "gate": found,
        "epochs": await gates.tests(site, history),
        "verdicts": await gates.verdicts(site, history),
        "audit": await gates.audit(site, gates.Audit(task=found.status.task, page_size=most)),
    }


async def _unless_slow(working: Awaitable[T]) -> T | None:
    try:
        return await working
    except NotReady:
        return None


ROUTES = [
    Route("GET", "/", READERS, overview),
    Route("GET", "/plan", READERS, plan),
    Route("GET", "/gates", READERS, gate_list),
    Route("GET", "/gate", READERS, gate),
    Route("GET", "/gate/report", READERS, report),
    Route("GET", "/gate/rollout", READERS, rollout),
    Route("GET", "/gate/verdicts", READERS, verdicts),
    Route("GET", "/audit", READERS, audit),
    Route("GET", "/tasks", READERS, task_list),
    Route("GET", "/task", READERS, task),
    Route("GET", "/models", READERS, models),
    Route("GET", "/cases", READERS, case_list),
    Route("GET", "/case", READERS, case),
    Route("GET", media.PATH, EVERY_ROLE, media.media_file),
    Route("GET", "/spend", READERS, spend),
    Route("GET", "/doctor", READERS, doctor),
]
