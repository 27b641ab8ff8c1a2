"""An id or a trace that names too many calls is split, and a real conversation never is."""

from collections import Counter

import pytest

from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_core.records.cases import Partition, Provenance
from spangate_core.store import schema
from spangate_core.store.cases.conversations import id_of
from spangate_core.store.explore import abtests
from tests.support.clock import START
from tests.support.telemetry import chat, details, logs, said, span

JOB = {"gen_ai.conversation.id": "job"}


def unrelated(numbers, opening=(), answer="Fine", attributes=JOB, **fields):
    return [
        span(
            chat([*opening, said("user", f"Item {n}")], answer) | attributes, at=START + n, **fields
        )
        for n in numbers
    ]


def sizes(filed):
    return sorted(Counter(each.conversation for each in filed).values(), reverse=True)


async def in_batches(timeline, spans, size):
    for start in range(0, len(spans), size):
        filed = await timeline.curate(*spans[start : start + size])
    return filed


@pytest.mark.parametrize("by", ["id", "trace"])
async def test_a_batch_job_lands_on_both_sides_of_the_seal(timeline, by):
    root = span()
    spans = (
        unrelated(range(200)) if by == "id" else unrelated(range(200), (), "Ok", {}, parent=root)
    )
    await timeline.curate(root, *spans[:10])
    await timeline.curate(*spans[10:])
    await timeline.after(600)
    filed = await timeline.filed()
    assert sizes(filed) == [16] + [1] * 184
    assert {id_of(each.conversation) for each in filed} == {
        "job" if by == "id" else root.trace_id.hex()
    }
    assert 0.12 < sum(each.partition is Partition.DECISION for each in filed) / 200 < 0.5


def growing(turn, history):
    return history


def sliding(turn, history):
    return [said("system", f"It is minute {turn}."), *history[-3:]]


def with_documents(turn, history):
    return [*history[:-1], said("user", f"Documents: {turn}. Question {turn}")]


@pytest.mark.parametrize("batch", [7, 100])
@pytest.mark.parametrize(
    ("sent", "question", "answer"),
    [
        (growing, "Go on", "Done"),
        (sliding, "Question {}", "Yes"),
        (with_documents, "Question {}", "Answer {}"),
    ],
)
async def test_a_long_chat_is_never_cut(timeline, batch, sent, question, answer):
    history, spans = [], []
    for turn in range(50):
        history.append(said("user", question.format(turn)))
        spans.append(span(chat(sent(turn, history), answer.format(turn)) | JOB, at=START + turn))
        history.append(said("assistant", answer.format(turn)))
    assert sizes(await in_batches(timeline, spans, batch)) == [50]


async def test_agent_runs_under_one_id_each_stay_whole(timeline):
    spans = []
    for run in range(4):
        history = [said("user", f"Run {run}")]
        for step in range(20):
            call = {"type": "tool_call", "id": f"{run}-{step}", "name": "look", "arguments": {}}
            answer = {"role": "assistant", "parts": [call]}
            spans.append(span(chat(history, [answer]) | JOB, at=START + len(spans)))
            result = {"type": "tool_call_response", "id": call["id"], "response": "Nothing"}
            history = [history[0], answer, {"role": "tool", "parts": [result]}]
    assert sizes(await in_batches(timeline, spans, 9)) == [20] * 4


@pytest.mark.parametrize("attributes", [JOB, {}])
async def test_calls_that_all_go_on_from_one_exchange_are_no_conversation(timeline, attributes):
    primer = span(chat("The rules", "Understood") | attributes, at=START - 1)
    opening = [said("user", "The rules"), said("assistant", "Understood")]
    filed = await in_batches(
        timeline, [primer, *unrelated(range(99), opening, "Ok", attributes)], 30
    )
    assert sizes(filed) == [33] + [1] * 67


async def test_examples_that_real_answers_repeat_join_nothing(timeline):
    example = [said("user", "Item 20"), said("assistant", "billing")]
    filed = await in_batches(timeline, unrelated(range(60), example, "billing"), 25)
    assert sizes(filed) == [16] + [1] * 44


async def test_late_content_leaves_a_call_where_it_was(timeline):
    bare = span(chat() | JOB, at=START - 1)
    before = await timeline.curate(bare, *unrelated(range(20)))
    await timeline.send(logs(details(bare, chat("Late", "Fine", structured=True))))
    await timeline.after(700)
    after = await timeline.filed()
    assert all(each.case for each in after)
    assert sizes(after) == sizes(before)


async def test_an_outcome_by_the_id_finds_its_last_call_and_counts_once(timeline, store):
    await timeline.curate(*unrelated(range(30), attributes=JOB | {"spangate.arm": "a"}))
    await timeline.curate(span(JOB | {"spangate.outcome": "success"}, at=START + 99))
    await timeline.after(700)
    answers = await timeline.answers()
    assert [q for q, (_, p) in answers.items() if p is not Provenance.OBSERVED_OUTPUT] == [
        "Item 29"
    ]
    [counted] = await store.read(abtests.conversations, "support", "arm", ["a"], 0)
    assert (counted.outcome, counted.arms["a"].calls) == ("success", 30)


async def test_forgetting_the_id_erases_every_part(timeline, store, clock):
    await timeline.curate(*unrelated(range(30)))
    counts = await Erasure(Forgettable(["job"], is_conversation=True), store, clock).run()
    assert counts["calls"] == 30
    for table in schema.calls, schema.conversations, schema.threads:
        assert (
            await store.read(lambda connection, t=table: connection.execute(t.select()).all()) == []
        )
