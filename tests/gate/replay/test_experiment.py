"""An experiment's estimate, its reruns, and the cases that it must not touch."""

import asyncio
import threading

import pytest
from sqlalchemy import update

from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_core.store import Lane, schema
from spangate_gate.holds import Held
from tests.gate.replay.asking import WORST, until
from tests.support.provider import Raw, completion, error, question
from tests.support.spangate import PATIENCE
from tests.support.telemetry import chat
from tests.support.traffic import curate


@pytest.fixture
def cases(configure, store, clock):
    return lambda *asked: curate(configure, store, clock, [chat(each, "OK") for each in asked])


async def test_the_estimate_is_what_is_then_paid(cases, experiment, provider, booked):
    await cases("a", "b")
    first = await experiment("small")
    quote = first.quotes["small"]
    assert (quote.cache_hits, quote.calls, quote.worst_case_usd) == (0, 2, 2 * WORST / 1e9)
    assert not provider.requests
    await first.run()
    assert await booked() / 1e9 == quote.likely_usd

    await cases("c")
    second = await experiment("small")
    assert (second.quotes["small"].cache_hits, second.quotes["small"].calls) == (2, 1)
    assert (await second.results()).models == (await first.results()).models


async def test_many_cases_that_always_fail_do_not_block_every_run(cases, experiment, provider):
    await cases(*"abcdef", "fine")
    provider.answer = lambda body: error(400) if len(question(body)) == 1 else "OK"
    for _ in range(2):
        made = await experiment("small")
        await made.run()
        assert (await made.results()).models["small"].failures == {"HTTP 400": 6}


async def test_an_outage_ends_a_run_and_scores_nothing(cases, experiment, provider):
    await cases(*map(str, range(30)))
    made, provider.answer = await experiment("small"), lambda _: error(503)
    with pytest.raises(Held, match="HTTP 503, even for a trivial prompt"):
        await made.run()
    assert (await made.results()).compared == 0
    assert len(provider.requests) <= 8


@pytest.mark.parametrize(
    ("answer", "advice"),
    [(error(400), "stream to false"), (Raw(200, "<html>"), "trivial prompt; check base_url")],
)
async def test_a_refusal_of_everything_says_what_to_try(
    cases, experiment, provider, answer, advice
):
    await cases("a")
    provider.answer = lambda _: answer
    with pytest.raises(Held, match=advice):
        await (await experiment("small")).run()


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (completion("", finish_reason="length"), "Raise max_tokens"),
        (completion("OK", usage=None), "left out the usage"),
    ],
)
async def test_a_loss_that_a_setting_would_cure_is_pointed_out(
    cases, experiment, provider, answer, advice
):
    await cases("a")
    made, provider.answer = await experiment("small"), lambda _: answer
    await made.run()
    (warning,) = (await made.results()).warnings
    assert advice in warning


async def test_a_case_that_is_sealed_after_the_estimate_is_not_sent(
    cases, experiment, provider, store
):
    await cases("a", "b")
    made = await experiment("small")
    seal = update(schema.cases).where(schema.cases.c.id == made.cases[0].case)
    await store.commit(Lane.CURATION, lambda on: on.execute(seal.values(partition="decision")))
    await made.run()
    assert (len(provider.requests), (await made.results()).compared) == (1, 1)


async def test_an_answer_on_its_way_during_an_erasure_is_not_kept(
    cases, experiment, provider, store, clock, stored_text
):
    await cases("about Zoë Adler")
    go = threading.Event()
    provider.answer = lambda _: go.wait(PATIENCE) and "her address"
    running = asyncio.create_task((await experiment("small")).run())
    await until(lambda: provider.requests)
    await Erasure(Forgettable(["Zoë Adler"], is_conversation=False), store, clock).run()
    go.set()
    await running
    assert "her address" not in await stored_text()
