"""Each format, from a file's bytes to the calls in the store."""

import json

import pytest

from spangate_collector.files.scores import ImportedScores
from spangate_core.records.calls import Usage
from spangate_core.store.cases import cases
from tests.support.exports import (
    ASKED,
    GENERATION,
    NOON,
    SCORE,
    SPAN,
    TRACE,
    TRACE_ROW,
    as_csv,
    compound_trace,
    langfuse_files,
    lines,
    otlp_files,
)


@pytest.fixture
def database():
    """A format knows nothing of the store, so one kind is enough."""
    return {}


def assert_is_the_call(filed, task="support"):
    (only,) = filed
    call = only.call
    assert (call.request.messages, call.output["content"]) == (ASKED, "billing")
    assert (call.model, call.usage.input_tokens, call.reason) == ("gpt-4o", 20, None)
    assert (only.task, call.started_at, call.duration) == (task, NOON, 2)


@pytest.mark.parametrize("name", otlp_files())
async def test_otlp_and_jaeger(load, importer, name):
    filed = await load(otlp_files()[name])
    assert_is_the_call(filed)
    assert (filed[0].call.trace_id, filed[0].call.span_id, importer.faults) == (TRACE, SPAN, [])


@pytest.mark.parametrize("name", langfuse_files())
async def test_langfuse_shapes_are_one_call(load, importer, name):
    filed = await load(langfuse_files()[name])
    assert_is_the_call(filed)
    assert (filed[0].call.request.params, importer.faults) == ({"temperature": 0.5}, [])
    assert len(await load(lines(GENERATION))) == 1


async def test_langfuse_rows_join_across_files(load, importer):
    filed = await load(lines(SCORE), lines(GENERATION | {"metadata": None}), as_csv(TRACE_ROW))
    assert_is_the_call(filed, task="bot")
    assert filed[0].conversation == "s-1"
    assert [each["trace"] for each in importer.feedback()] == [filed[0].call.trace_id]


@pytest.mark.parametrize("together", [True, False])
async def test_a_correction_has_reached_its_case_when_the_import_ends(load, store, together):
    fix = SCORE | {"dataType": "CORRECTION", "stringValue": "refund", "source": "ANNOTATION"}
    if not together:
        await load(lines(GENERATION))
    (filed,) = await load(lines(fix), *[lines(GENERATION)] * together)
    case = (await store.read(cases.load, [filed.case]))[filed.case]
    assert (case.expected["content"], case.provenance) == ("refund", "human_golden")


async def test_langfuse_tools_and_schema_outside_the_input(load):
    schema = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "object"}}}
    tool = {"description": "Finds.", "parameters": {"type": "object"}}
    extras = {
        "toolDefinitions": {"find": json.dumps(tool)},
        "metadata": {"response_format": schema},
    }
    (filed,) = await load(lines(GENERATION | extras))
    assert filed.call.request.tools == [{"type": "function", "function": {"name": "find"} | tool}]
    assert filed.call.request.response_format == schema


def test_langfuse_scores(importer):
    ours = {"traceId": TRACE, "observationId": SPAN}
    importer.read(
        lines(
            SCORE | ours | {"comment": "Ask ann@example.com"},
            SCORE | ours | {"dataType": "CATEGORICAL", "value": 0, "stringValue": "good"},
            {"name": "ok", "dataType": "BOOLEAN", "value": False, "source": "ANNOTATION"}
            | {"subject": {"kind": "trace", "id": TRACE}},
            {"traceId": TRACE, "name": "output", "value": 0, "dataType": "CORRECTION"}
            | {"longStringValue": "shipping", "source": "API"},
            SCORE | {"traceId": None, "sessionId": "s-1"},
            GENERATION
            | {"traceId": TRACE, "id": SPAN, "tags": ["a"], "stars": ["4"], "tone": None},
        )
    )
    *found, column = importer.feedback()
    assert found[0].pop("explanation").startswith("Ask <EMAIL_")
    call, trace = {"trace": TRACE, "span": SPAN}, {"trace": TRACE, "span": ""}
    assert found == [
        call | {"name": "helpful", "value": 0.25, "source": "model"},
        call | {"name": "helpful", "label": "good", "source": "model"},
        trace | {"name": "ok", "value": 0, "source": "human"},
        trace | {"name": "output", "expected": "shipping", "source": "user"},
    ]
    assert column == call | {"name": "stars", "value": 4}
    assert (importer.readings[0].ignored, importer.faults) == (1, [])


@pytest.mark.parametrize("twice", [True, False])
@pytest.mark.parametrize(
    ("column", "cell", "read"),
    [
        ("user_feedback", "1", {"value": 1}),
        ("user_feedback", "0", {"value": 0}),
        ("user_feedback", "[0]", {"value": 0}),
        ("Is Correct", "FALSE", {"value": 0, "label": "false"}),
        ("thumbs", "down", {"label": "down"}),
        ("stars", "4,5", {"value": 4.5}),
        ("user_feedback", "", None),
        ("user_feedback", "N/A", None),
        ("retries", "1", None),
        ("latency", "1", None),
        ("totalCost", "0", None),
    ],
)
def test_a_single_value_is_a_score_by_its_columns_name(importer, column, cell, read, twice):
    row = GENERATION | {"traceId": TRACE, "id": SPAN, column: cell}
    importer.read(as_csv(row, twice=twice), score_names={"stars", "latency", "totalCost"})
    about = {"trace": TRACE, "span": SPAN, "name": column}
    assert (importer.feedback(), importer.faults) == ([about | read] if read else [], [])


async def test_a_waiting_score_is_attached_once_its_call_is_imported(load, importer):
    score = lines(SCORE | {"name": "correctness", "value": 1})
    await load(score)
    assert importer.delivered.scores == ImportedScores(read=1, waiting=1)
    await load(lines(GENERATION))
    await load(score)
    assert (importer.delivered.scores, importer.delivered.known) == (
        ImportedScores(read=1, attached=1),
        0,
    )


async def test_compound(load, importer):
    asking, answering = await load(lines(compound_trace()))
    assert importer.faults == [(1, 'step 4: "input" is not a JSON list.')]
    assert json.loads(asking.call.output["tool_calls"][0]["function"]["arguments"]) == {"order": 7}
    for filed in (asking, answering):
        assert (filed.task, filed.conversation, filed.call.reason) == ("support", "s-1", None)
        assert filed.call.attributes["spangate.permissions.judging"] is False
    ids = {"trace": answering.call.trace_id, "span": answering.call.span_id}
    assert importer.feedback() == [
        ids | {"name": "thumbs", "value": 0, "correct": False, "source": "user"},
        ids | {"name": "correction", "expected": "refund", "source": "user"},
        ids | {"name": "tone", "value": 0.5, "source": "model"},
    ]


async def test_plain_shapes_of_one_call_have_one_id(load, importer):
    answer = {"role": "assistant", "content": "billing"}
    common = {"model": "gpt-4o", "usage": {"prompt_tokens": 20, "completion_tokens": 1}}
    (filed,) = await load(
        lines(common | {"messages": ASKED, "output": "billing"}),
        lines(common | {"messages": [*ASKED, answer | {"role": "Assistant "}]}),
        lines({"messages": ASKED, "output": common | {"choices": [{"message": answer}]}}),
        as_csv(common | {"Messages": ASKED, "Output": answer}),
        task="routing",
    )
    assert (filed.task, filed.call.request.messages, importer.faults) == ("routing", ASKED, [])
    assert filed.call.usage == Usage(input_tokens=20, output_tokens=1)


@pytest.mark.parametrize("text", ['{"content": "a post"}', '"quoted"', "None", "42"])
async def test_an_answer_is_kept_as_it_was_written(load, text):
    (filed,) = await load(lines({"messages": ASKED, "output": text}))
    assert filed.call.output["content"] == text


@pytest.mark.parametrize(("cell", "seed"), [(2**63 - 1, 2**63 - 1), ("12.345", 12345), (-1.0, -1)])
async def test_a_seed_keeps_every_digit(load, cell, seed):
    (filed,) = await load(as_csv({"messages": ASKED, "output": "billing", "seed": cell}))
    assert filed.call.request.params == {"seed": seed}


def test_half_an_emoji_in_an_events_name_does_not_cost_a_jaeger_trace(importer):
    log = {"fields": [{"key": "event", "value": "cut \ud83d"}]}
    span = {"traceID": TRACE, "spanID": SPAN, "logs": [log]}
    (read,) = importer.read(lines({"traceID": TRACE, "spans": [span]})).spans()
    assert read.events[0].name == "cut \ufffd"


def test_a_model_call_of_an_unknown_type_is_not_lost_in_silence(importer):
    importer.read(
        lines(GENERATION | {"type": "GENERATION."}, GENERATION | {"type": "NEW", "model": ""})
    )
    assert [(line, cause[:6]) for line, cause in importer.faults] == [(1, '"type"')]


def test_faults_name_line_and_cause_and_quote_nothing(importer):
    rows = [
        {"messages": "PRIVATE"},
        {"PRIVATE": 1},
        "PRIVATE",
        GENERATION | {"startTime": "PRIVATE"},
        GENERATION | {"id": "1.23457E+15"},
        {"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "PRIVATE"}]}]}]},
        {"messages": [{"role": "user", "content": "half an emoji \ud83d"}], "output": "ok"},
    ]
    importer.read(lines(*rows) + "{PRIVATE")
    causes = "not a JSON list", "no known format", "not an object", "not a date", "rounded", "hex"
    assert [line for line, _ in importer.faults] == [1, 2, 3, 4, 5, 6, 8]
    assert all(cause in fault for cause, (_, fault) in zip(causes, importer.faults, strict=False))
    assert "PRIVATE" not in str(importer.faults)
    assert len(importer.spans()) == 1
