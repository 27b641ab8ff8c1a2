"""What holds for every assertion, on any answer."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spangate_core.config.assertions import TYPES
from spangate_gate.grade.assertions import Grader
from spangate_gate.replay.tool_calls import frozen
from tests.support.grading import MATCHES, VALID, subject, task

METRICS = "fuzzy", "cosine", "jaccard", "rouge_1", "rouge_2", "rouge_l"
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "items": {"$ref": "#"},
    "uniqueItems": True,
    "pattern": "^(a+)+$",
    "patternProperties": {"^(a+)+$": {"type": "null"}},
    "properties": {"n": {"$ref": "#"}},
    "additionalProperties": False,
}
FIELDS = MATCHES | {"field_accuracy": True}
ALL = [
    VALID,
    MATCHES,
    FIELDS | {"tolerance": 0.5, "ignore": ["/n/*/n"]},
    {"type": "matches_recorded_calls", "ordered": True},
    {"type": "json_schema", "schema": SCHEMA},
    {"type": "contains", "value": "z", "ignore_case": True},
    {"type": "not_contains", "value": "P", "path": "/n"},
    {"type": "regex", "pattern": "^(a+)+$"},
    {"type": "max_length", "max": 3},
    {"type": "equals", "value": [1]},
    {"type": "json_path_equals", "path": "n.0", "value": 1},
    {"type": "json_pointer", "pointer": "/n", "pattern": "z"},
    {"type": "one_of", "values": ["a", 1]},
    {"type": "tool_called", "name": "f"},
    {"type": "tool_not_called", "name": "f"},
    {"type": "tool_arg_equals", "name": "f", "arg": "n", "value": 1},
    *(
        {"type": "tool_call_arg", "name": "f", "match": match}
        for match in ({"regex": "z"}, {"subset": {"n": 1}}, {"schema": SCHEMA})
    ),
    *({"type": "text_similarity", "metric": m, "pass_threshold": 0.9} for m in METRICS),
]
EVERYTHING = Grader(task(*(each | {"required": False} for each in ALL), replay="trajectory"))
WHOLE, BY_FIELD = Grader(task()), Grader(task(FIELDS))

VALUES = st.recursive(
    st.sampled_from(["PRIVATE", "", None, True, 1, 1.0, 2.5, 10**30]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["n", "PRIVATE"]), inner),
    max_leaves=4,
)
TEXTS = st.one_of(
    VALUES.map(json.dumps),
    VALUES.map(lambda value: json.dumps(value)[:-1]),
    st.text(max_size=5).map("PRIVATE {}".format),
)
CALLS = st.lists(st.tuples(st.sampled_from(["f", "PRIVATE"]), TEXTS), max_size=2)
ANSWERS = TEXTS | CALLS
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=120)


def test_every_type_is_tried_here_but_python():
    assert set(TYPES) - {each["type"] for each in ALL} == {"python"}


@seeded
@given(ANSWERS, ANSWERS, CALLS, CALLS)
def test_no_check_breaks_and_no_note_quotes_the_case(answer, expected, earlier, recorded):
    result = EVERYTHING.grade(subject(answer, expected, earlier, recorded))
    assert 0 <= result.score <= 1
    assert not any("raised" in note for note in result.notes)
    assert "PRIVATE" not in str(result.notes).upper()
    assert all(map(str.isprintable, result.details))
    assert WHOLE.grade(subject(answer, answer)).score == 1


@seeded
@given(VALUES, VALUES)
def test_the_whole_record_passes_only_if_equal_and_fields_score_no_less(one, other):
    pair = subject({"n": one}, {"n": other})
    assert WHOLE.grade(pair).score == (frozen(one) == frozen(other))
    assert WHOLE.grade(pair).score <= BY_FIELD.grade(pair).score <= 1


# Where time is quadratic or worse, these take minutes or hours, and not a second.
@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda end: json.dumps(["a" * 10**6 + end]), id="backtracking"),
        pytest.param(lambda end: "[" * 500_000 + "]" * 500_000 + end, id="deep"),
        pytest.param(lambda end: "a" + "\u0316\u0301" * 250_000 + end, id="marks"),
        pytest.param(lambda end: "9" * 10**6 + str(ord(end)), id="number"),
        pytest.param(lambda end: "```" * 300_000 + end, id="fences"),
    ],
)
def test_a_megabyte(make):
    result = EVERYTHING.grade(subject(make("!"), make("?")))
    assert result.score is not None
    assert len(str(result.details)) < 10_000


@pytest.mark.parametrize(("keyword", "score"), [("uniqueItems", 1), ("unevaluatedItems", 0)])
def test_a_long_array(keyword, score):
    grader = Grader(task({"type": "json_schema", "schema": {keyword: True}}))
    assert grader.grade(subject(json.dumps([{"n": n} for n in range(70_000)]))).score == score
