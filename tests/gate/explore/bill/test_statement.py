"""The bill adds up to what was recorded, whatever happens to the calls afterwards."""

from collections import Counter
from datetime import date

import pytest
from sqlalchemy import delete, update

from spangate_collector.curate.retention import Retention
from spangate_core.clock import DAY, HOUR
from spangate_core.store import Lane, schema
from spangate_core.store.engine.sql import add_to
from tests.support.clock import START
from tests.support.telemetry import chat, details, logs, said, span, traces

#: 100 tokens in and 10 out, on gpt-4o.
A_CALL = 0.00035
EU = {"region": "eu"}
SPLIT = {"tasks": {"eu": {"match": EU}}}


def asked(count, at=START - 60, more=None, **kinds):
    return [span(chat(f"q{n}", "a", **kinds) | (more or {}), at=at) for n in range(count)]


def by_task(found):
    tasks = {row.task for row in found.rows}
    own = {task: [row for row in found.rows if row.task == task] for task in tasks}
    return {
        task: (sum(r.calls for r in rows), round(sum(r.usd for r in rows) / A_CALL, 6))
        for task, rows in own.items()
    }


def priced(model, dollars):
    price = {"input": dollars, "output": dollars}
    return {
        "providers": {"p": {}},
        "models": {"m": {"provider": "p", "model": model, "price": price}},
    }


async def test_a_row_has_tokens_tiers_and_what_cannot_be_replayed(timeline, bill):
    cached = {
        "gen_ai.usage.cache_read.input_tokens": 80,
        "gen_ai.response.model": "gpt-4o-2024-08-06",
    }
    batch, failed = {"spangate.service_tier": "batch"}, {"error.type": "timeout"}
    bare = {key: value for key, value in chat("q").items() if "usage" not in key}
    await timeline.curate(*asked(2, more=cached), *asked(1, more=batch), span(bare | failed))
    rows = (found := await bill()).rows
    assert found.total_usd == pytest.approx(2 * 0.00025 + A_CALL / 2)
    assert (found.monthly_usd, found.unpriced_calls) == (pytest.approx(30 * found.total_usd), 0)
    [row] = (each for each in rows if each.usd)
    assert (row.input_tokens, row.cached_share, row.output_tokens) == (300, 160 / 300, 30)
    assert (row.tiers["batch"], row.response_models) == (1, ["gpt-4o-2024-08-06"])
    assert (row.retires, row.successor) == (date(2027, 1, 14), "gpt-6-luna")
    assert sum(each.replayable_share * each.calls for each in rows) == 3
    assert [(why, n.calls) for r in rows for why, n in r.not_replayable.items()] == [
        ("call_failed", 1)
    ]


async def test_what_has_no_price_is_apart_until_one_is_stated(timeline, bill):
    uncounted = {"gen_ai.usage.input_tokens": "many"}
    await timeline.curate(*asked(1), *asked(2, model="ours"), *asked(1, more=uncounted))
    known, unknown = (found := await bill()).rows
    assert (found.total_usd, found.unpriced_calls, known.calls_without_usage) == (A_CALL, 3, 1)
    assert (unknown.usd, unknown.monthly_usd, unknown.calls_without_price) == (None, None, 2)
    found = await bill(priced("ours", 1))
    assert (found.total_usd, found.unpriced_calls) == (pytest.approx(A_CALL + 0.00022), 1)


async def test_the_month_follows_a_price_change_and_the_past_does_not(timeline, bill):
    await timeline.curate(*asked(10))
    found = await bill(priced("gpt-4o", 1))
    assert (found.total_usd, found.monthly_usd) == pytest.approx((10 * A_CALL, 300 * 0.00011))


async def test_a_few_long_prompts_are_priced_at_their_own_rate(timeline, bill):
    long = {"gen_ai.usage.input_tokens": 300_000}
    await timeline.curate(
        *asked(9, model="gpt-6.1-terra"), *asked(1, more=long, model="gpt-6.1-terra")
    )
    found = await bill()
    assert found.monthly_usd == pytest.approx(30 * found.total_usd) == 30 * (0.600075 + 0.00135)


async def test_it_adds_up_through_sorting_sampling_and_retention(
    timeline, bill, store, configure, clock
):
    await timeline.curate(*asked(6), *asked(4, more=EU))
    timeline.restart(**SPLIT)
    await timeline.after(0)
    assert by_task(await bill()) == {"support": (6, 6), "eu": (4, 4)}
    timeline.restart()
    await timeline.after(0)
    assert by_task(await bill()) == {"support": (10, 10)}

    for curation, wait in ({"max_cases_per_task": 2}, 0), ({}, 31 * DAY):
        clock.advance(wait)
        retention = Retention(configure(curation=curation), store, clock)
        assert (await retention.catch_up(trust_clock=True)).total() > 0
        assert by_task(await bill()) == {"support": (10, 10)}
    assert await timeline.filed() == []


async def test_late_content_makes_a_call_testable_and_counts_once(timeline, bill):
    await timeline.curate(bare := span(chat()))
    assert [row.replayable_share for row in (await bill()).rows] == [0]
    await timeline.send(logs(details(bare, chat("q", "a"))))
    await timeline.after(10)
    assert [(r.calls, r.usd, r.replayable_share) for r in (await bill()).rows] == [(1, A_CALL, 1)]


async def test_old_dates_have_a_month_and_a_stopped_task_has_none(timeline, bill, clock):
    long_ago = START - 200 * DAY
    await timeline.curate(*(s for day in range(9) for s in asked(2, at=long_ago + day * DAY)))
    found = await bill()
    assert (found.first_day, found.last_day, found.calls) == ("2025-06-19", "2025-06-27", 18)
    assert found.monthly_usd == pytest.approx(60 * A_CALL)
    assert (await bill(since=long_ago + DAY, until=long_ago + 3 * DAY)).calls == 4

    clock.advance(8 * DAY)
    await timeline.send(traces(*asked(1, at=clock()), service="new"))
    await timeline.after(10)
    found = await bill()
    assert (found.calls, found.monthly_usd) == (19, pytest.approx(30 * A_CALL))
    assert found.observed["support"].stopped


async def test_the_first_day_does_not_drift(timeline, bill, clock):
    for _ in range(4):
        clock.advance(3 * HOUR)
        await timeline.curate(*(span(chat("q", "a"), at=clock() - 1800 * n) for n in range(6)))
        assert (await bill()).monthly_usd == pytest.approx(48 * 30 * A_CALL, rel=0.01)


async def test_telemetry_cannot_make_rows_without_end(timeline, bill):
    timeline.restart(limits={"models": 1})
    named = ({"gen_ai.response.model": f"r{n}", "gen_ai.provider.name": f"p{n}"} for n in range(20))
    await timeline.curate(*(span(chat("q", "a") | each) for each in named))
    [row] = (await bill()).rows
    assert (row.calls, len(row.response_models), row.usd) == (20, 6, pytest.approx(20 * A_CALL))


async def test_what_the_earlier_release_counted_carries_over(timeline, bill, store):
    """It re-sorted four calls, and sampling then removed two of them and one other."""
    await timeline.curate(*asked(6), *asked(4, more=EU))
    timeline.restart(**SPLIT)
    await timeline.after(0)

    def as_it_left_the_store(connection):
        calls, hour = schema.calls, int((START - 60) // HOUR)
        connection.execute(delete(schema.billing))
        connection.execute(update(calls).values(billed=None))
        connection.execute(delete(calls).where(calls.c.id.in_([1, 9, 10])))
        row = {"hour": hour, "model": "gpt-4o"}
        counts = [row | {"task": "support", "calls": 6}, row | {"task": "eu", "calls": 4}]
        add_to(connection, schema.traffic, counts)

    await store.commit(Lane.CURATION, as_it_left_the_store)
    for _ in range(2):
        await timeline.after(0)
        assert by_task(await bill()) == {"support": (6, 6), "eu": (4, 4)}


async def test_rows_follow_uses_as_they_are_found_and_merged(timeline, bill):
    def prompted(prompt, count):
        asked = ([said("system", prompt), said("user", f"q{n}")] for n in range(count))
        return [span(chat(each, "a"), at=START - 60) for each in asked]

    route = "Route the ticket to the billing, shipping or account queue. Answer with one word."
    write = "Write a short and friendly reply to this customer, and sign it as the support team."
    await timeline.curate(*prompted(route, 1))
    await timeline.curate(*prompted(route, 39), *prompted(write, 20))
    await timeline.pipeline.catch_up(force=True)
    held = Counter(each.use for each in await timeline.filed())
    assert {row.use: row.calls for row in (await bill()).rows} == held
    assert sorted(held.values()) == [20, 40]
    merged = await bill({"tasks": {"support": {"uses": {"all": list(held)}}}})
    assert [(row.use, row.calls) for row in merged.rows] == [("all", 60)]
