"""Tasks, conversations, partitions, cases and costs."""

import pytest

from spangate_core.records.cases import Provenance
from spangate_core.redact import Redactor
from spangate_core.store.cases import billing, calls, cases
from tests.support.clock import START
from tests.support.telemetry import chat, said, span, traces

OPENING = [said("user", "Hi"), said("assistant", "Hello")]


def turn(conversation, asked, answer="Fine", at=START, **options):
    named = {"gen_ai.conversation.id": conversation} if conversation else {}
    return span(chat(asked, answer, **options) | named, at=at)


def all_in(partition):
    return {"partitions": {partition: 100}}


async def test_the_order_of_task_sources(timeline):
    timeline.restart(tasks={"matched": {"match": {"tier": 2, "beta": True}}})
    sources = [
        ("stated", {"spangate.task": "stated"}),
        ("keyed", {"task_key": "keyed"}),
        ("matched", {"tier": "2"}),
        ("prompt", {"gen_ai.prompt.name": "prompt"}),
        ("agent", {"gen_ai.agent.name": "agent"}),
        ("support", {"beta": "true"}),
    ]
    attributes, spans = chat(), []
    for position, (_, source) in enumerate(reversed(sources)):
        attributes |= source
        spans.append(span(attributes, at=START - position))
    await timeline.send(traces(span(chat(), at=START + 1), service=""))
    filed = await timeline.curate(*spans)
    assert [each.task for each in filed] == [*(name for name, _ in sources), "unknown"]


async def test_names_from_telemetry_are_bounded(timeline):
    timeline.restart(limits={"tasks": 2, "models": 1}, tasks={"mine": {}})
    for name in ("a", "b", "c", "d", "mine", "a"):
        await timeline.curate(span(chat(model=f"m-{name}") | {"spangate.task": name}))
    assert await timeline.metric("traffic_unpriced_calls_total") == {
        ("a", "m-a"): 2,
        ("b", "(other)"): 1,
        ("(other)", "(other)"): 2,
        ("mine", "(other)"): 1,
    }


async def test_long_and_unprintable_names_stay_short_and_distinct(timeline):
    names = "x" * 200 + "a", "x" * 200 + "b", "a\nb", "a\0b"
    filed = await timeline.curate(*(span(chat() | {"spangate.task": name}) for name in names))
    tasks = {each.task for each in filed}
    assert sorted(map(len, tasks)) == [16, 16, 128, 128]
    assert all(task.isprintable() for task in tasks)


@pytest.mark.parametrize("together", [True, False])
async def test_a_conversation_is_its_id_then_what_it_extends_then_its_trace(timeline, together):
    second = [said("system", "It is noon."), *OPENING, said("user", "More")]
    third = [*second, said("assistant", "Fine "), said("user", "Again")]
    spans = [
        turn("c-1", [said("system", "It is ten."), OPENING[0]], "Hello"),
        turn(None, second, at=START + 1),
        turn(None, third, at=START + 2),
        turn("c-2", [*OPENING, said("user", "Mine")], at=START + 3),
        turn(None, [OPENING[0], said("assistant", "Other"), said("user", "More")], at=START + 4),
    ]
    for batch in [spans[::-1]] if together else [[each] for each in spans]:
        filed = await timeline.curate(*batch)
    want = ["c-1", "c-1", "c-1", "c-2", spans[4].trace_id.hex()]
    assert [each.conversation for each in filed] == want


async def test_an_opening_that_two_conversations_share_joins_neither(timeline):
    await timeline.curate(turn("c-1", "Hi", "Hello"), turn("c-2", "Hi", "Hello"))
    follower = turn(None, [*OPENING, said("user", "More")])
    assert (await timeline.curate(follower))[-1].conversation == follower.trace_id.hex()


async def test_a_conversation_keeps_its_partition_when_the_shares_change(timeline):
    names = [f"c-{n}" for n in range(40)]
    first = await timeline.curate(*(turn(name, f"First {name}") for name in names))
    timeline.restart(curation=all_in("train"), tasks={"support": all_in("calibration")})
    filed = await timeline.curate(*(turn(name, f"Second {name}") for name in [*names, "new"]))
    assert len({each.partition for each in first}) > 1
    want = {(each.conversation, each.partition) for each in first} | {("new", "calibration")}
    assert {(each.conversation, each.partition) for each in filed} == want


async def test_a_case_keeps_its_first_partition_and_its_strongest_answer(timeline, store):
    timeline.restart(curation=all_in("decision"))
    await timeline.curate(turn("c-1", "Hi", "Observed"))
    timeline.restart(curation=all_in("train"))
    await timeline.curate(turn("c-2", "Hi", "Wrong", model="gpt-4o-mini", expected="Stated"))
    await timeline.curate(turn("c-3", "Hi", "Later"), turn("c-4", "Hi", expected="Restated"))

    [entry] = await timeline.cases()
    assert (entry.partition, entry.conversation, entry.occurrences) == ("decision", "c-1", 4)
    assert (entry.provenance, entry.served_by) == (Provenance.DETERMINISTIC_OUTCOME, "gpt-4o-mini")
    assert (await store.read(cases.load, [entry.id]))[entry.id].expected["content"] == "Stated"
    assert await timeline.metric("cases") == {("support", "decision"): 1}
    assert [each.sealed for each in await store.read(calls.page, None, 0, 9)] == [True] * 4


async def test_costs(timeline, store, clock):
    price = {"input": 1, "cached_input": 0.5, "output": 10}
    models = {"own": {"provider": "local", "model": "own", "price": price}}
    timeline.restart(providers={"local": {}}, models=models)
    inside = {"gen_ai.usage.cache_read.input_tokens": 40, "gen_ai.usage.reasoning.output_tokens": 9}
    attributes = [
        chat(model="own") | inside,
        chat(model="own") | {"gen_ai.usage.input_tokens": "100"},
        chat(model="own") | {"gen_ai.usage.input_tokens": "many"},
        chat(model="unlisted"),
        chat(model="unlisted") | {"error.type": "timeout"},
    ]
    filed = await timeline.curate(*(span(a, at=START + n) for n, a in enumerate(attributes)))
    assert [each.cost for each in filed] == [180_000, 200_000, None, None, None]
    assert await timeline.metric("traffic_cost_usd_total") == {("support", "own"): 0.00038}
    unpriced = await timeline.metric("traffic_unpriced_calls_total")
    assert unpriced == {("support", "own"): 1, ("support", "unlisted"): 1}
    daily = await store.read(billing.calls_by_model, "support", 0)
    assert daily == {"own": 3, "unlisted": 1}


async def test_a_call_sealed_elsewhere_stays_sealed_in_an_open_conversation(timeline, store):
    timeline.restart(curation={"partitions": {"train": 100}})
    known = {"gen_ai.conversation.id": "c-1"}
    await timeline.curate(span(chat("first", "a") | known))
    await timeline.curate(span(chat("second", "b") | known | {"spangate.sealed": True}))
    assert [each.sealed for each in await store.read(calls.page, None, 0, 9)] == [False, True]
    assert [case.partition for case in await timeline.cases()] == ["train", "decision"]


@pytest.mark.parametrize(
    ("cue", "name"),
    [
        *(("Dr. Maria", name) for name in ("Keller", "Özdemir", "O'Neill", "Müller-Lang")),
        ("My account number is", "55512347"),
    ],
)
async def test_a_chat_stays_one_when_a_later_turn_shows_that_a_word_was_personal(
    timeline, configure, cue, name
):
    redactor = Redactor(b"k" * 32, configure())
    first = [said("user", f"Please refund {name} today.")]
    second = [*first, said("assistant", f"Which {name}?"), said("user", f"{cue} {name}")]
    assert name in str(redactor.json(first))
    second = redactor.json(second)
    assert name not in str(second)
    stranger = [said("user", "Please cancel <NAME_0123456789ab> today."), *second[1:]]
    await timeline.curate(span(chat(first, f"Which {name}?")))
    one, two, other = await timeline.curate(
        span(chat(second, "Done."), at=START + 1), span(chat(stranger, "No."), at=START + 2)
    )
    assert one.conversation == two.conversation != other.conversation


def recorded_by(library, *said, at=START):
    request = traces(span(chat(*said) | {"gen_ai.response.id": "r-1"}, at=at))
    request.resource_spans[0].scope_spans[0].scope.name = library
    return request


@pytest.mark.parametrize("apart", [0, 10])
@pytest.mark.parametrize("content", [(), ("Hi", "Hello")])
async def test_a_request_that_two_libraries_record_in_two_traces_counts_once(
    timeline, apart, content
):
    outer, inner = recorded_by("chain", *content), recorded_by("sdk", "Hi", "Hello", at=START + 0.1)
    for _ in "sent", "resent":
        await timeline.send(outer)
        await timeline.after(apart)
        await timeline.send(inner)
        await timeline.after(700)
    [filed] = await timeline.filed()
    assert filed.call.trace_id == outer.resource_spans[0].scope_spans[0].spans[0].trace_id.hex()
    assert await timeline.answers() == {"Hi": ("Hello", "observed_output")}
    assert await timeline.metric("calls_total") == {("support",): 1}


async def test_a_response_id_that_a_cache_repeats_joins_nothing(timeline):
    same_library = recorded_by("sdk", "Hi", "Hello"), recorded_by("sdk", "Hi", "Hello")
    await timeline.send(*same_library, recorded_by("chain", "Hi", "Hello", at=START + 5))
    assert await timeline.after(10) == 3
