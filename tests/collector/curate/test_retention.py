"""Retention by age and by sampling, as timelines."""

import random
from collections import Counter

import pytest
from sqlalchemy import Connection, func, insert, select, update

from spangate_collector.curate.retention import Retention
from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_core.clock import DAY, HOUR
from spangate_core.records.cases import Partition, Provenance
from spangate_core.store import Lane, schema
from spangate_core.store.cases import cases, labels
from spangate_core.store.engine.sql import pack
from spangate_core.store.intake import spool
from spangate_core.store.spend import completions
from tests.support.clock import ManualClock
from tests.support.databases import ON_BOTH
from tests.support.feedback import result, score
from tests.support.telemetry import chat, logs, said, span, traces

SYSTEM = said("system", "You answer the questions of a shop's customers. " * 10)
COUNTERS = {"identity", "tallies", "names", "billing", "sorting", "retention"}
COUNTERS |= {"uses", "use_searches"}


def turn(asked, conversation=None, answer="yes", **more):
    named = {"gen_ai.conversation.id": conversation} if conversation else {}
    return span(chat([SYSTEM, said("user", asked)], answer) | named | more)


def bare(conversation):
    return span(chat() | {"gen_ai.conversation.id": conversation})


@pytest.fixture
def sweep(configure, store, clock):
    """Apply retention with these settings, by a clock that is known to be right."""

    def run(**curation):
        return Retention(configure(curation=curation), store, clock).catch_up(trust_clock=True)

    return run


@pytest.fixture
def rows(store):
    def count(connection):
        tables = (table for table in schema.metadata.sorted_tables if table.name not in COUNTERS)
        found = {t.name: connection.scalar(select(func.count()).select_from(t)) for t in tables}
        return {name: count for name, count in found.items() if count}

    return lambda: store.read(count)


async def questions(timeline):
    return [each.call.request.messages[-1]["content"] for each in await timeline.filed()]


async def test_all_that_traffic_leaves_goes_by_age_and_the_totals_stay(
    timeline, store, clock, sweep, rows
):
    await timeline.curate(
        turn("a", "c-1", **{"spangate.outcome": "success"}), turn("b"), span(chat())
    )
    await store.commit(Lane.CURATION, labels.save_outcomes, [("trace_id", "f" * 32, "x")], clock())
    await store.commit(Lane.CURATION, spool.put_aside, "traces", "bad", b"", clock())
    totals = [await timeline.metric(name) for name in ("calls_total", "traffic_cost_usd_total")]
    await timeline.after(30 * DAY)
    assert await sweep() == {}
    assert {"labels", "outcomes", "threads", "preambles", "set_aside"} <= set(await rows())

    await timeline.after(DAY + 2)
    assert await sweep() == {"age": 3}
    assert await rows() == {}
    assert [await timeline.metric(n) for n in ("calls_total", "traffic_cost_usd_total")] == totals
    assert await timeline.metric("cases") == await timeline.metric("calls_not_replayable") == {}
    assert await timeline.metric("calls_removed_total") == {("support", "age"): 3}
    assert await timeline.metric("calls_without_content") == {("support",): 1}


async def test_a_conversation_that_never_ends_loses_its_old_turns(timeline, sweep):
    for day in range(5):
        await timeline.curate(turn(f"day {day}", "endless"))
        await timeline.after(DAY)
    await sweep(retention="3d")
    assert await questions(timeline) == ["day 3", "day 4"]


async def test_a_repeated_case_outlasts_its_first_call_in_its_first_partition(timeline, sweep):
    timeline.restart(curation={"partitions": {"train": 100}})
    await timeline.curate(turn("same", "first"))
    await timeline.after(20 * DAY)
    timeline.restart(curation={"partitions": {"decision": 100}})
    await timeline.curate(turn("same", "second", "newer"))
    await timeline.after(20 * DAY)
    await sweep()
    [case] = await timeline.cases()
    assert (case.partition, case.occurrences, case.conversation) == ("train", 1, "second")
    assert await timeline.answers() == {"same": ("newer", "observed_output")}


@pytest.mark.parametrize(("shown", "partition"), [(True, "train"), (False, "decision")])
async def test_a_case_that_was_shown_is_never_sealed(timeline, store, sweep, shown, partition):
    timeline.restart(curation={"partitions": {"train": 100}})
    [first] = await timeline.curate(turn("same"))
    await store.commit(Lane.CURATION, cases.mark_shown, [first.case] * shown)
    timeline.restart(curation={"partitions": {"decision": 100}})
    for _ in range(2):
        await timeline.after(31 * DAY)
        assert await sweep() == {"age": 1}
        await timeline.curate(turn("same"))
        assert [case.partition for case in await timeline.cases()] == [partition]


async def test_a_persons_label_keeps_its_call(timeline, store, clock, sweep):
    filed = await timeline.curate(*(turn(f"q{n}", f"c-{n % 4}") for n in range(8)))
    for each, provenance in zip(filed, Provenance, strict=False):
        terms = {"author": "ada", "at": clock(), "correct": False, "correction": "no"}
        label = labels.on(each.call, provenance=provenance, **terms)
        await store.commit(Lane.CURATION, labels.save, label)
    golden = filed[0].call.request.messages[-1]["content"]
    await sweep(max_cases_per_task=1)
    assert (await timeline.answers())[golden] == ("no", "human_golden")
    await timeline.after(365 * DAY)
    await sweep()
    assert await timeline.answers() == {golden: ("no", "human_golden")}


async def test_sampling_keeps_whole_conversations_and_favours_no_kind(timeline, store, sweep):
    """Kinds differ in when they come, in their turns, in their size and in their partition."""
    fix = update(schema.identity).where(schema.identity.c.name == "salt").values(value="fixed")
    await store.commit(Lane.SCHEMA, lambda connection: connection.execute(fix))
    turns = {"early": 1, "long": 4, "large": 1, "late": 1}
    for kind, count in turns.items():
        text = "word " * (200 if kind == "large" else 1)
        spans = [
            turn(f"{text}{kind} {n} {t}", f"{kind} {n}") for n in range(200) for t in range(count)
        ]
        await timeline.send(traces(*spans))
        await timeline.after(10)
        await sweep(max_cases_per_task=700)
    filed = await timeline.filed()
    kept = Counter(each.conversation for each in filed)
    assert 700 - 4 < len(await timeline.cases()) <= 700
    assert all(count == turns[name.split()[0]] for name, count in kept.items())
    # Half are kept. Three standard deviations of 200 draws are 21.
    by_kind = Counter(name.split()[0] for name in kept)
    assert all(79 <= by_kind[kind] <= 121 for kind in turns), by_kind
    sealed = {each.conversation for each in filed if each.partition is Partition.DECISION}
    assert 0.23 < len(sealed) / len(kept) < 0.37
    assert await timeline.metric("calls_total") == {("support",): 1400}


async def test_one_tasks_limit_costs_another_nothing(timeline, sweep):
    await timeline.curate(
        *(turn(f"q{n}", f"c{n % 2}", **{"spangate.task": "rare"}) for n in range(2))
    )
    await timeline.curate(*(turn(f"q{n}", f"c{n}") for n in range(20)))
    await sweep(max_cases_per_task=2)
    assert Counter(each.task for each in await timeline.filed()) == {"rare": 2, "support": 2}


async def test_a_later_turn_without_an_id_follows_its_conversation_out(timeline, clock, sweep):
    await timeline.curate(*(span(chat(f"q{n}", "a")) for n in range(20)))
    await sweep(max_cases_per_task=10)
    kept = {each.conversation for each in await timeline.filed()}
    await timeline.after(HOUR)
    await sweep(max_cases_per_task=10)
    history = (
        [said("user", f"q{n}"), said("assistant", "a"), said("user", "more")] for n in range(20)
    )
    await timeline.curate(*(span(chat(each, "b")) for each in history))
    await sweep(max_cases_per_task=20)
    assert {each.conversation for each in await timeline.filed()} == kept


@pytest.mark.parametrize("curation", [{"retention": "3d"}, {"max_cases_per_task": 40}])
async def test_endless_traffic_leaves_every_table_flat(timeline, sweep, rows, curation):
    rng, sizes = random.Random(1), []
    for day in range(12):
        spans = [
            span(chat([said("system", f"{day} {n} " * 100), said("user", "q")], "a"))
            if n % 2
            else turn(f"{day} {n}", f"c {day} {rng.randrange(10)}")
            for n in range(20)
        ]
        await timeline.curate(*spans)
        await timeline.after(DAY)
        await sweep(**curation)
        sizes.append(await rows())
    assert sizes[-1].keys() == sizes[4].keys()
    assert all(count <= 45 for count in sizes[-1].values()), sizes[-1]


async def test_a_clock_that_leaps_does_not_empty_the_store(timeline, configure, store, clock):
    steady = ManualClock()
    await timeline.curate(turn("kept"))
    retention = Retention(configure(), store, clock, steady)
    await retention.catch_up()
    clock.advance(365 * DAY)
    steady.advance(HOUR)
    assert await retention.catch_up() == {}
    restarted = Retention(configure(), store, clock, steady)
    assert await restarted.catch_up() == {}
    # If the time is right after all, it catches up, at a day an hour.
    steady.advance(28 * HOUR)
    assert await restarted.catch_up() == {}
    steady.advance(HOUR)
    assert await restarted.catch_up() == {"age": 1}


async def test_forget_reaches_what_outlasts_the_calls(timeline, store, clock, sweep, rows):
    timeline.restart(curation={"partitions": {"decision": 100}})
    filed = await timeline.curate(turn("a", "c-1"), turn("b", "c-2"))
    await store.commit(Lane.CURATION, cases.mark_opened, [each.case for each in filed], clock())
    await timeline.after(HOUR)
    await sweep(max_cases_per_task=1)
    assert {"calls": 1, "threads": 2, "conversations": 2}.items() <= (await rows()).items()
    await Erasure(Forgettable(["c-1", "c-2"], is_conversation=True), store, clock).run()
    assert await rows() == {"places": 1, "sampled": 1}


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
async def test_the_file_gives_its_space_back(timeline, store, sweep):
    def pages(connection):
        return connection.exec_driver_sql("PRAGMA page_count").scalar()

    empty, rng = await store.read(pages), random.Random(1)
    await timeline.curate(*(turn(rng.randbytes(50_000).hex()) for _ in range(40)))
    await timeline.after(31 * DAY)
    assert await store.read(pages) > empty + 200
    await sweep()
    assert await store.read(pages) <= empty + 64


async def lots(store):
    query = select(schema.conversations.c.id).order_by(schema.conversations.c.lot)
    return await store.read(lambda connection: connection.scalars(query).all())


async def test_long_conversations_go_by_their_lots_and_whole(timeline, store, sweep, monkeypatch):
    monkeypatch.setattr("spangate_collector.curate.retention._CALLS_A_STEP", 10)
    await timeline.curate(*(turn(f"{n} {t}", f"c-{n}") for n in range(12) for t in range(15)))
    luckiest = await lots(store)
    await sweep(max_cases_per_task=100)
    kept = Counter(each.conversation for each in await timeline.filed())
    assert kept == dict.fromkeys(luckiest[:6], 15)


async def test_a_label_does_not_spare_a_conversations_later_turns(timeline, store, clock, sweep):
    filed = await timeline.curate(*(turn(f"q{n}", f"c-{n}") for n in range(3)))
    first, _, last = await lots(store)
    [call] = (each.call for each in filed if each.conversation == last)
    terms = {"author": "ada", "at": clock(), "correct": True, "correction": None}
    label = labels.on(call, provenance=Provenance.HUMAN_GOLDEN, **terms)
    await store.commit(Lane.CURATION, labels.save, label)
    await sweep(max_cases_per_task=1)
    await timeline.curate(*(turn(f"more {n}", last) for n in range(5)))
    await sweep(max_cases_per_task=1)
    assert sorted(each.conversation for each in await timeline.filed()) == sorted([first, last])


async def test_a_repeat_across_the_seal_that_nobody_saw_leaves_nothing(timeline, sweep, rows):
    for partition in "decision", "train":
        timeline.restart(curation={"partitions": {partition: 100}})
        await timeline.curate(turn("same", partition))
        await timeline.after(20 * DAY)
    for _ in range(2):
        assert await sweep() == {"age": 1}
        await timeline.after(20 * DAY)
    assert await rows() == {}


async def test_replayed_cases_with_the_same_messages_all_keep_their_place(
    timeline, store, clock, sweep
):
    def both():
        return (turn("same", **{"gen_ai.request.temperature": t}) for t in (0.1, 0.2))

    timeline.restart(curation={"partitions": {"train": 100}})
    first, _ = await timeline.curate(*both())
    answer = completions.row_of("f", first.call.request, {}, clock())
    await store.commit(Lane.GATES, completions.save, [answer])
    await timeline.after(31 * DAY)
    await sweep()
    timeline.restart(curation={"partitions": {"decision": 100}})
    await timeline.curate(*both())
    assert [case.partition for case in await timeline.cases()] == ["train", "train"]


async def test_sorting_leaves_nothing_that_retention_and_forget_miss(
    timeline, store, clock, sweep, rows
):
    [filed] = await timeline.curate(turn("a", "c-1"))
    answer = {"case_id": filed.case, "body": pack("an answer")}
    for statement in (
        insert(schema.replays).values(task="support", model="m", graders="", figures={}, **answer),
        insert(schema.calibration_items).values(calibration=1, id="i", answer="", **answer),
    ):
        await store.commit(Lane.GATES, Connection.execute, statement)
    timeline.restart(tasks={"other": {"match": {"service.name": "support"}}})
    await timeline.after(31 * DAY)
    assert await sweep() == {"age": 1}
    assert await rows() == {"calibration_items": 1}
    await Erasure(Forgettable(["c-1"], is_conversation=True), store, clock).run()
    assert await rows() == {}


async def test_sorting_takes_along_the_mark_of_a_turn_that_has_gone(timeline, store, clock, sweep):
    sealed = {"partitions": {"decision": 100}}
    timeline.restart(curation=sealed)
    [seen] = await timeline.curate(turn("a", "c"))
    await store.commit(Lane.CURATION, cases.mark_opened, [seen.case], 7)
    await timeline.after(31 * DAY)
    await sweep()
    await timeline.curate(turn("b", "c"), turn("c", "c", **{"spangate.task": "other"}))
    timeline.restart(curation=sealed, tasks={"other": {"match": {"service.name": "support"}}})
    await timeline.after(1)
    query = select(schema.conversations.c.opened_at).filter_by(task="other")
    assert await store.read(Connection.scalar, query) == 7


async def test_a_failed_call_does_not_take_the_answers_to_its_retry(
    timeline, store, clock, sweep, rows
):
    await timeline.curate(span(chat([SYSTEM, said("user", "same")]), status={"code": 2}))
    await timeline.after(20 * DAY)
    _, retry = await timeline.curate(turn("same"))
    answer = completions.row_of("f", retry.call.request, {}, clock())
    await store.commit(Lane.GATES, completions.save, [answer])
    await timeline.after(20 * DAY)
    assert await sweep() == {"age": 1}
    assert (await rows())["completions"] == 1


async def test_feedback_waits_for_its_call_no_longer_than_retention(timeline, sweep, rows):
    wrong = score("review", "fail", expected="the right answer")
    await timeline.send(logs(result(span(), wrong)))
    await timeline.after(DAY)
    await timeline.send(logs(result(late := turn("late"), wrong)))
    await timeline.after(DAY - HOUR)
    await sweep(retention="2d")
    assert (await rows())["feedback"] == 2

    await timeline.after(2 * HOUR)
    await sweep(retention="2d")
    assert await rows() == {"feedback": 1}
    assert await timeline.metric("feedback_total") == {("unmatched",): 1}
    await timeline.curate(late)
    assert (await timeline.answers())["late"][0] == "the right answer"


async def test_a_removed_call_that_is_sent_again_gets_its_feedback_again(timeline, sweep, rows):
    call = turn("a")
    for _ in range(2):
        await timeline.send(logs(result(call, score("review", "fail", expected="no"))))
        await timeline.curate(call)
        assert (await timeline.answers())["a"][0] == "no"
        await timeline.after(3 * DAY)
        assert await sweep(retention="2d") == {"age": 1}
    assert await timeline.metric("feedback_total") == {("attached",): 2}


@ON_BOTH
async def test_a_call_that_was_sampled_away_and_sent_again_counts_once(timeline, sweep, rows):
    async def counted():
        names = "calls_total", "traffic_cost_usd_total", "calls_removed_total", "cases"
        return [await timeline.metric(name) for name in (*names, "calls_without_content")]

    spans = [each for n in range(20) for each in (turn(f"q{n}", f"c{n}"), bare(f"c{n}"))]
    await timeline.curate(*spans)
    assert await sweep(max_cases_per_task=5) == {"sampling": 30}
    once = await counted()
    for _ in range(2):
        await timeline.after(DAY - HOUR)
        await sweep(max_cases_per_task=5)
        # It is stored again, or a higher limit could not bring it back.
        assert len(await timeline.curate(*spans)) == 40
        await sweep(max_cases_per_task=5)
        assert await counted() == once

    await timeline.after(DAY + 2)
    await sweep(max_cases_per_task=5)
    assert "sampled" not in await rows()
