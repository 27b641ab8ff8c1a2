"""Changing the rules sorts stored calls again, and the seal holds through it."""

import asyncio
from dataclasses import replace

import pytest
from sqlalchemy import update

from spangate_collector.pipeline import Pipeline
from spangate_core.records.cases import Permissions
from spangate_core.store import Lane, schema
from spangate_core.store.cases import billing, calls
from spangate_core.store.engine import tallies
from spangate_gate.present.store_status import status_of
from tests.support.clock import START
from tests.support.feedback import result, score
from tests.support.telemetry import chat, logs, said, span, traces

SEALED, OPEN = {"partitions": {"decision": 100}}, {"partitions": {"train": 100}}
EU = {"region": "eu"}


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr("spangate_collector.pipeline._CALLS_A_STEP", 2)


async def tasks_of(timeline):
    return [each.task for each in await timeline.filed()]


async def test_match_prompt_reads_only_the_system_prompt(timeline):
    both = {"match": EU, "match_prompt": "(?i)^you route"}
    timeline.restart(tasks={"eu": both, "route": {"match_prompt": "route"}})
    prompted = chat([said("system", "You route tickets."), said("user", "Hi")], "a")
    spans = prompted | EU, prompted, chat("You route tickets.", "a") | EU
    await timeline.curate(*(span(each, at=START + n) for n, each in enumerate(spans)))
    assert await tasks_of(timeline) == ["eu", "route", "support"]


async def test_calls_move_with_all_that_is_theirs_and_back(timeline, store, configure, clock):
    timeline.restart(curation=SEALED)
    spans = [span(chat(f"q{n % 4}", "a") | (EU if n % 2 else {}), at=START + n) for n in range(6)]
    await timeline.send(logs(result(spans[1], score("review", "fail", expected="b"))))
    before = await timeline.curate(*spans, span(chat("bare") | EU, at=START + 9))
    cases_before, answers = await timeline.cases(), await timeline.answers()

    timeline.restart(curation=OPEN, tasks={"eu": {"match": EU}})
    assert await timeline.after(60) == 0
    assert await tasks_of(timeline) == 3 * ["support", "eu"] + ["eu"]
    assert {each.partition for each in await timeline.filed()} == {"decision"}
    moved = [replace(each, id="", task="") for each in await timeline.cases()]
    assert moved == [replace(each, id="", task="") for each in cases_before]
    assert await timeline.answers() == answers
    assert await timeline.metric("calls_total") == {("support",): 7}
    assert await timeline.metric("cases") == {("support", "decision"): 2, ("eu", "decision"): 2}
    status = await store.read(status_of, configure(), clock())
    assert (status.calls_by_task, status.not_replayable) == (
        {"eu": 4, "support": 3},
        {"eu": {"no_answer": 1}},
    )
    assert await store.read(billing.calls_by_model, "eu", 0) == {"gpt-4o": 4}

    timeline.restart(curation=OPEN)
    await timeline.after(0)
    assert (await timeline.filed(), await timeline.cases()) == (before, cases_before)
    assert await store.read(billing.calls_by_model, "eu", 0) == {}


async def test_the_next_turn_of_a_moved_conversation_stays_sealed(timeline):
    timeline.restart(curation=SEALED)
    await timeline.curate(span(chat("Hi", "Hello") | EU))
    timeline.restart(curation=OPEN, tasks={"eu": {"match": EU}})
    history = [said("user", "Hi"), said("assistant", "Hello"), said("user", "Bye")]
    first, second = await timeline.curate(span(chat(history, "Bye") | EU))
    assert (second.conversation, second.partition) == (first.conversation, "decision")


@pytest.mark.parametrize("sides", [(SEALED, OPEN), (OPEN, SEALED)])
async def test_a_case_merged_across_the_seal_is_neither_shown_nor_drawn(timeline, sides):
    timeline.restart(tasks={"a": sides[0], "b": sides[1]})
    await timeline.send(*(traces(span(chat("q", "a") | EU), service=name) for name in "ab"))
    await timeline.after(10)
    timeline.restart(tasks={"b": {"match": EU}})
    await timeline.after(0)
    (case,) = await timeline.cases()
    assert (case.partition, case.opened_at, case.occurrences) == ("decision", 0, 2)
    assert await timeline.metric("cases") == {("b", "decision"): 1}


async def test_a_split_does_not_show_a_sealed_request(timeline, store):
    timeline.restart(curation=OPEN)
    sealed = span(chat("q", "a") | {"spangate.sealed": True})
    await timeline.curate(sealed, span(chat("q", "a") | EU, at=START + 1))
    timeline.restart(curation=OPEN, tasks={"eu": {"match": EU}})
    await timeline.after(0)
    listed = await store.read(calls.page, None, 0, 10)
    assert [(e.filed.partition, e.sealed) for e in listed] == [("decision", True), ("train", True)]
    assert [(c.opened_at, c.occurrences) for c in await timeline.cases()] == [(None, 1), (0, 1)]


async def test_what_a_task_supplies_mends_stored_calls_and_can_be_changed(timeline, store):
    timeline.restart(curation=SEALED)
    (bare,) = await timeline.curate(span(chat("q", "{}") | {"gen_ai.output.type": "json"}))
    await store.commit(Lane.CURATION, calls.mark_opened, [bare.call], 7)
    for wanted in {"type": "json_object"}, {"type": "json_schema", "json_schema": {"schema": {}}}:
        timeline.restart(tasks={"support": {"response_format": wanted}})
        await timeline.after(0)
        (mended,), (case,) = await timeline.filed(), await timeline.cases()
        assert (mended.call.request.response_format, case.opened_at) == (wanted, 7)
        assert await timeline.metric("calls_not_replayable") == {}
    timeline.restart()
    await timeline.after(0)
    assert (await timeline.filed(), await timeline.metric("cases")) == ([bare], {})


async def test_sorting_resumes_and_passes_over_what_it_cannot_read(timeline, store, monkeypatch):
    await timeline.curate(*(span(chat(f"q{n}", "a") | EU) for n in range(6)))
    spoil = update(schema.calls).where(schema.calls.c.id == 4).values(body=b"spoilt")
    await store.commit(Lane.CURATION, lambda connection: connection.execute(spoil))
    stop, move = asyncio.Event(), calls.move
    monkeypatch.setattr(calls, "move", lambda *given: (stop.set(), move(*given)))
    for limit, moved in (stop, 2), (None, 5):
        timeline.restart(tasks={"eu": {"match": EU}})
        await timeline.pipeline.catch_up(stop=limit)
        assert (await store.read(tallies.by_first_label, tallies.Tally.CALLS))["eu"] == moved


async def test_replicas_with_other_rules_do_not_fight(timeline, store, configure, clock):
    await timeline.curate(span(chat("q1", "a") | EU))
    newer = Pipeline(configure(tasks={"eu": {"match": EU}}), store, clock)
    await newer.catch_up()
    await timeline.curate(span(chat("q2", "a") | EU))
    assert await tasks_of(timeline) == ["eu", "support"]
    for _ in range(3):
        await newer.catch_up()
        await timeline.after(200)
        await Pipeline(configure(), store, clock, sorts=False).catch_up()
        assert await tasks_of(timeline) == ["eu", "eu"]
    await timeline.after(200)  # The newer one is gone.
    assert await tasks_of(timeline) == ["support", "support"]


async def test_a_case_keeps_the_strictest_permissions(timeline):
    def refusing(use, **fields):
        return span(chat("q", "a") | {f"spangate.permissions.{use}": False}, **fields)

    first = refusing("fine_tuning")
    await timeline.curate(first, refusing("optimization"), span(chat("q", "a") | EU, at=START + 1))
    timeline.restart(tasks={"eu": {"match": EU}})
    await timeline.after(600)
    assert [c.permissions for c in await timeline.cases()] == 2 * [Permissions(True, False, False)]
    await timeline.curate(refusing("judging", trace_id=first.trace_id, span_id=first.span_id))
    assert [case.permissions.judging for case in await timeline.cases()] == [False, True]
