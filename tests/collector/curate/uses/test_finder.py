"""Stored calls get their uses, and keep them across restarts and replicas."""

import asyncio

import pytest
from sqlalchemy import delete, select, update

from spangate_collector.curate.uses.finder import UseFinder
from spangate_core.errors import ConfigError, SpangateError
from spangate_core.store import Lane, schema
from spangate_core.store.cases import templates, uses
from spangate_core.store.cases.uses import Scope
from tests.support.mixes import asking

ROUTE, SUMMARY = "Route the ticket to a queue.", "Summarize the thread."
BOTH = ["route-ticket"] * 25 + ["summarize-thread"] * 25


def spans(**attributes):
    return [asking(p, f"Ticket {n}", **attributes) for p in (ROUTE, SUMMARY) for n in range(25)]


async def uses_of(timeline):
    return sorted(each.use for each in await timeline.filed())


def as_the_last_release_wrote(connection):
    connection.execute(update(schema.calls).values(use=None, answered_by=None))
    for table in schema.uses, schema.use_searches:
        connection.execute(delete(table))


async def test_the_first_calls_join_a_use_once_it_is_found(timeline):
    await timeline.curate(*(asking(ROUTE, f"Early {n}") for n in range(4)))
    assert await uses_of(timeline) == ["other"] * 4
    timeline.restart()
    await timeline.curate(asking(ROUTE, "Fifth"))
    assert await uses_of(timeline) == ["route-ticket"] * 5


async def test_a_use_that_starts_later_is_found_once_the_traffic_pauses(timeline):
    await timeline.curate(*(asking(ROUTE, f"Ticket {n}") for n in range(60)))
    await timeline.curate(*(asking(SUMMARY, f"Thread {n}") for n in range(6)))
    assert (await uses_of(timeline)).count("other") == 6
    await timeline.after(2)
    assert await uses_of(timeline) == ["route-ticket"] * 60 + ["summarize-thread"] * 6


async def test_a_known_task_is_searched_at_once_only_for_calls_that_fit_no_use(
    timeline, monkeypatch
):
    monkeypatch.setattr(templates, "SPREAD", 60)
    await timeline.curate(*(asking(ROUTE, f"Ticket {n}") for n in range(60)))
    searches, sample = [], templates.sample
    monkeypatch.setattr(templates, "sample", lambda *given: searches.append(1) or sample(*given))
    await timeline.curate(*(asking(ROUTE, f"More {n}") for n in range(20)))
    await timeline.after(2)
    assert not searches
    await timeline.after(60)
    assert len(searches) == 1
    await timeline.curate(*(asking(SUMMARY, f"Thread {n}") for n in range(10)))
    await timeline.after(2)
    assert (await uses_of(timeline)).count("summarize-thread") == 10


async def test_calls_of_an_earlier_release_get_their_use_and_keep_their_place(timeline, store):
    before = await timeline.curate(*spans(**{"gen_ai.response.model": "Small-2026-01-05"}))
    answered_by = select(schema.calls.c.answered_by).distinct()
    assert await store.read(lambda connection: connection.scalars(answered_by).all()) == ["small"]
    await store.commit(Lane.CURATION, as_the_last_release_wrote)
    timeline.restart()
    await timeline.after(0)
    assert await timeline.filed() == before
    assert await uses_of(timeline) == BOTH
    assert await store.read(lambda connection: connection.scalars(answered_by).all()) == ["small"]


async def test_collectors_that_search_at_once_agree(timeline, store, configure, clock):
    await timeline.curate(*spans())
    await store.commit(Lane.CURATION, as_the_last_release_wrote)
    await asyncio.gather(*(UseFinder(configure(), store, clock).finish() for _ in range(3)))
    assert await uses_of(timeline) == BOTH


async def test_calls_that_move_to_another_task_get_a_use_there(timeline):
    await timeline.curate(*spans())
    timeline.restart(tasks={"threads": {"match_prompt": "Summarize"}})
    await timeline.after(0)
    placed = {(each.task, each.use) for each in await timeline.filed()}
    assert placed == {("support", "route-ticket"), ("threads", "summarize-thread")}


async def test_names_after_renames_and_merges(timeline, store, configure):
    await timeline.curate(*spans(), *spans(**{"spangate.task": "support/eu"}))
    config = configure(tasks={"support": {"uses": {"all": ["route-ticket", "summarize-thread"]}}})

    async def scope(name):
        return await store.read(uses.require, config, name)

    assert await store.read(uses.count_calls, config, "support") == {"all": 50}
    assert await scope("support/all") == Scope("support", frozenset({"all", *BOTH}))
    assert await scope("support/route-ticket") == Scope("support", frozenset({"route-ticket"}))
    assert await scope("support/eu") == Scope("support/eu")
    assert await scope("support/eu/route-ticket") == Scope(
        "support/eu", frozenset({"route-ticket"})
    )
    with pytest.raises(
        SpangateError, match=r'task "support" has no use "rout"\. Its uses are: all'
    ):
        await scope("support/rout")
    with pytest.raises(SpangateError, match='there is no task "suport/all"'):
        await scope("suport/all")


def test_a_use_has_its_tasks_settings_and_then_its_own(configure):
    own = {"support/route": {"max_turns": 2}, "support/eu": {"match": {"region": "eu"}}}
    config = configure(tasks={"support": {"allowed_providers": [], "max_turns": 3}, **own})
    settings = map(config.task, ("support/reply", "support/route", "support/eu"))
    assert [(e.allowed_providers, e.max_turns) for e in settings] == [([], 3), ([], 2), (None, 8)]


def test_a_use_has_one_name(configure):
    with pytest.raises((ConfigError, ValueError), match='"x" is already under "a"'):
        configure(tasks={"support": {"uses": {"a": "x", "b": ["x"]}}})
