"""Feedback finds its call whenever either arrives, and says only what it plainly says."""

import pytest
from sqlalchemy import select

from spangate_collector import pipeline
from spangate_collector.feedback.meaning import is_correct, provenance_of
from spangate_core.clock import DAY, HOUR
from spangate_core.config.curation import Score
from spangate_core.store import schema
from tests.support.clock import START
from tests.support.databases import ON_BOTH
from tests.support.feedback import RESULT, result, score
from tests.support.telemetry import chat, details, key_values, logs, span, traces

UP, DOWN = score("user_feedback", 1), score("user_feedback", 0)
OBSERVED, USER, STATED = "observed_output", "user_feedback", "deterministic_outcome"


def rows(store, *columns):
    return store.read(lambda connection: sorted(connection.execute(select(*columns))))


@pytest.mark.parametrize(
    ("attributes", "rule", "correct", "provenance"),
    [
        (score("userFeedback", -1), {}, False, USER),
        (score("thumbs", "up"), {}, True, USER),
        (score("Answer correctness", 1.0), {}, True, "synthetic_label"),
        (score("review", "PASS", source="human"), {}, True, "human_golden"),
        (score("review", 0, correct=True), {}, True, "synthetic_label"),
        (score("correctness", 0.8), {}, None, "synthetic_label"),
        (score("toxicity", 0), {}, None, "synthetic_label"),
        (score("sentiment", "positive"), {}, None, "synthetic_label"),
        (score("negative_feedback", 1), {}, None, "synthetic_label"),
        (score("user_rating", 1), {}, None, USER),
        (score("stars", 4), {"min": 4, "source": "user"}, True, USER),
        (score("user_feedback", 1), {"min": 4}, False, USER),
        (score("errors", 0), {"max": 0}, True, "synthetic_label"),
        (score("errors", float("nan")), {"max": 0}, None, "synthetic_label"),
        (score("grade", "Off-topic"), {"labels": {"off_topic": False}}, False, "synthetic_label"),
    ],
)
def test_polarity_is_never_guessed(attributes, rule, correct, provenance):
    given = attributes["gen_ai.evaluation.name"], attributes, Score(**rule)
    assert (is_correct(*given), provenance_of(*given)) == (correct, provenance)


@pytest.mark.parametrize("late", ["feedback", "calls"])
async def test_each_way_of_naming_a_call_works_hours_apart(timeline, late):
    root = span()
    step = span(parent=root)
    own = span(chat("span", "a"), parent=root)
    beneath = span(chat("ancestor", "b"), parent=step, at=START + 1)
    by_id = span(chat("response", "c") | {"gen_ai.response.id": "r-1"}, parent=root, at=START + 2)
    passed_over = span(chat("none", "d"), parent=root, at=START + 3)
    last = span(chat("trace", "e"), parent=root, at=START + 4)
    judge = span(chat("judge", "f") | {"gen_ai.response.id": "r-2"})
    requests = [
        traces(root, step, own, beneath, by_id, passed_over, last, judge),
        logs(
            result(own, score("review", "fail", source="human", expected="A")),
            result(step, DOWN),
            result(judge, UP | {"gen_ai.response.id": "r-1"}),
            result(root, score("correctness", 1), span_id=b""),
            result(own, score("toxicity", 0)),
        ),
    ]
    for request in 2 * (requests if late == "feedback" else requests[::-1]):
        await timeline.send(request)
        await timeline.after(5 * HOUR)
    assert await timeline.answers() == {
        "span": ("A", "human_golden"),
        "ancestor": None,
        "response": ("c", USER),
        "none": ("d", OBSERVED),
        "trace": ("e", "synthetic_label"),
        "judge": ("f", OBSERVED),
    }
    assert await timeline.metric("feedback_total") == {("attached",): 4, ("unclear",): 1}


async def test_feedback_on_a_trace_waits_for_its_last_call(timeline):
    root = span()
    await timeline.curate(root, span(chat("first", "a"), parent=root))
    await timeline.send(logs(result(root, UP, span_id=b"")))
    await timeline.after(5)
    await timeline.send(traces(span(chat("last", "b"), parent=root, at=START + 1)))
    await timeline.after(6)
    await timeline.after(10)
    assert await timeline.answers() == {"first": ("a", OBSERVED), "last": ("b", USER)}


async def test_the_newest_opinion_stands_whatever_the_order_of_arrival(timeline):
    event = {"name": RESULT, "attributes": key_values(UP), "time_unix_nano": int(START * 1e9)}
    call = span(chat("q", "a"), events=[event])
    await timeline.curate(call)
    assert await timeline.answers() == {"q": ("a", USER)}
    await timeline.send(logs(result(call, DOWN, at=START + 9), result(call, UP, at=START + 5)))
    await timeline.pipeline.catch_up(force=True)
    assert await timeline.answers() == {"q": None}


async def test_a_label_is_about_the_answer_of_its_own_call(timeline):
    calls = [span(chat("q", answer), at=START + n) for n, answer in enumerate("abc")]
    await timeline.curate(*calls)
    for call, said, want in (1, DOWN, ("a", OBSERVED)), (0, DOWN, None), (2, UP, ("c", USER)):
        await timeline.send(logs(result(calls[call], said)))
        await timeline.after(10)
        assert await timeline.answers() == {"q": want}


async def test_a_label_follows_content_that_comes_late(timeline):
    call = span(chat())
    await timeline.send(logs(result(call, DOWN)))
    await timeline.curate(call)
    await timeline.send(logs(details(call, chat("q", "a", structured=True))))
    await timeline.after(10)
    assert await timeline.answers() == {"q": None}


async def test_outcomes_and_stated_answers_on_any_span(timeline, store):
    roots = [span() for _ in range(4)]
    await timeline.curate(*roots, *(span(chat(f"q{n}", "a"), parent=roots[n]) for n in range(4)))
    await timeline.after(3 * HOUR)
    said = [
        (0, {"spangate.outcome": "success"}),
        (1, {"spangate.outcome": "failure"}),
        (2, {"spangate.expected": "b"}),
        (2, {"spangate.outcome": "success"}),
        (3, {"spangate.outcome": "success"}),
        (3, {"spangate.outcome": "refunded"}),
    ]
    await timeline.curate(
        *(span(a, parent=roots[n], at=START + t) for t, (n, a) in enumerate(said))
    )
    assert await timeline.answers() == {
        "q0": ("a", STATED),
        "q1": None,
        "q2": ("b", STATED),
        "q3": ("a", OBSERVED),
    }
    ended = await rows(store, *schema.outcomes.c["subject", "value"])
    assert [value for _, value in ended] == ["success", "failure", "success", "refunded"]


async def test_a_stated_answer_stays_with_the_call_beneath_its_span(timeline):
    root = span({"spangate.outcome": "success"})
    step = span({"spangate.expected": "x"}, parent=root)
    first, last = span(chat("first", "a"), parent=step), chat("last", "b", expected="y")
    await timeline.curate(root, step, first, span(last, parent=root, at=START + 1))
    assert await timeline.answers() == {"first": ("x", STATED), "last": ("y", STATED)}


async def test_an_outcome_in_another_trace_reaches_its_conversations_last_call(timeline, store):
    named = {"gen_ai.conversation.id": "c-1"}
    await timeline.curate(span(chat("first", "a") | named))
    await timeline.curate(span(named | {"spangate.outcome": "success"}, at=START + 9))
    await timeline.curate(span(chat("last", "b") | named, at=START + 1))
    await timeline.after(600)
    assert await timeline.answers() == {"first": ("a", OBSERVED), "last": ("b", STATED)}
    assert await rows(store, *schema.outcomes.c["kind", "subject"]) == [("conversation", "c-1")]


async def test_what_names_no_one_call_is_dropped_after_30_days(timeline, store):
    same = {"gen_ai.response.id": "always-the-same"}
    await timeline.send(logs(result(span(), UP), result(None, UP | same), result(None, UP)))
    await timeline.curate(span(chat("q1", "a") | same), span(chat("q2", "a") | same))
    await timeline.after(29 * DAY)
    assert len(await rows(store, schema.feedback.c.id)) == 3
    await timeline.after(DAY)
    assert await rows(store, schema.feedback.c.id) == await rows(store, schema.labels) == []
    assert await timeline.metric("feedback_total") == {("unmatched",): 3}


@ON_BOTH
async def test_a_batch_jobs_trace_is_not_read_again_for_every_few_outcomes(timeline, monkeypatch):
    def counting(connection, due, *more, **options):
        steps.append(len(due))
        attach(connection, due, *more, **options)

    steps, attach, job = [], pipeline.attach, span()
    monkeypatch.setattr(pipeline, "attach", counting)
    monkeypatch.setattr(pipeline, "_FEEDBACK_A_STEP", 5)
    ended = {f"q{n}": ("success", "failure")[n % 2] for n in range(40)}
    await timeline.curate(
        job, *(span(chat(q, "a") | {"spangate.outcome": e}, parent=job) for q, e in ended.items())
    )
    assert steps == [40]
    assert await timeline.answers() == {
        asked: ("a", "deterministic_outcome") if outcome == "success" else None
        for asked, outcome in ended.items()
    }
