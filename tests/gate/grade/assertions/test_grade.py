import json

import pytest

from spangate_core.records.answers import is_prose
from spangate_core.records.calls import Request
from spangate_gate.grade import assertions as grading
from spangate_gate.grade.assertions import Grader, Subject, best_metric, free_score, terms_of
from tests.support.grading import MATCHES, VALID, graded, message, task

SCHEMA = {
    "type": "json_schema",
    "schema": {
        "type": "object",
        "required": ["n"],
        "properties": {"n": {"$ref": "#/$defs/count"}},
        "additionalProperties": {"type": "boolean"},
        "$defs": {"count": {"type": "integer", "minimum": 0}},
    },
}


def grade(answer, expected="", *assertions):
    result = graded(answer, expected, *assertions)
    return result.score, result.notes


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (" Card  Lost.\n", "card lost"),
        ('"billing"', "billing"),
        ("**Billing**.", "`billing`"),
        ("cafe\u0301", "caf\u00e9"),
        ("42.0", "42"),
        ("-1.50.", "-1.5"),
        ('{"b": [1, 2], "a": 1.0}', '{"a":1,"b":[1,2]}'),
        ('```json\n{"a": 1}\n```', '{"a": 1}'),
        ("[]", "```\n[]\n```"),
        ([("f", '{"a": 1, "b": 2}'), ("g", "{}")], [("g", "{ }"), ("f", '{"b":2,"a":1}')]),
    ],
)
def test_matches_what_differs_only_in_form(answer, expected):
    assert grade(answer, expected) == (1, [])


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("not billing", "billing"),
        ("billing, shipping", "billing"),
        ("bill", "billing"),
        ("", "billing"),
        (None, "billing"),
        ("", "."),
        ("7", "007"),
        ("-5", "5"),
        (".5", "5"),
        ("5%", "5"),
        ("1,000", "1.000"),
        ("12345678901234567890123", "12345678901234567890124"),
        ('{"id": 12345678901234567890123}', '{"id": 12345678901234567890124}'),
        ('{"a": true}', '{"a": 1}'),
        ('{"a": "1"}', '{"a": 1}'),
        ('{"a": "X"}', '{"a": "x"}'),
        ('{"a": 1, "b": null}', '{"a": 1}'),
        ("[2, 1]", "[1, 2]"),
        ("[]", "{}"),
        ('Sure: {"a": 1}', '{"a": 1}'),
        pytest.param("[" * 5000 + "]" * 5000, "[]", id="deep"),
        ([("f", '{"a": 2}')], [("f", '{"a": 1}')]),
        ([("g", "{}")], [("f", "{}")]),
        ([("f", "{}"), ("f", "{}")], [("f", "{}")]),
        ([("f", "{broken")], [("f", "{}")]),
        ([("f", "{}")], ""),
        ("f", [("f", "{}")]),
    ],
)
def test_a_near_miss_fails(answer, expected):
    assert grade(answer, expected)[0] == 0


@pytest.mark.parametrize(
    ("assertion", "answer", "note"),
    [
        (VALID, '{"a": [1]}', None),
        (VALID, "3", None),
        (VALID, [("f", "{}")], None),
        (VALID, "```json\n{}\n```", "in a code fence"),
        (VALID, '{"a": NaN}', "not JSON from character 6"),
        (VALID, "", "not JSON from character 0"),
        (VALID, [("f", "{}"), ("f", "x")], "not JSON from character 0"),
        (SCHEMA, '{"n": 3}', None),
        (SCHEMA, [("f", '{"n": 3}')], None),
        (SCHEMA, "{}", "breaks #/required"),
        (SCHEMA, '{"n": -1}', "breaks #/properties/n/minimum"),
        (SCHEMA, '{"n": 1, "private": "private"}', "breaks #/additionalProperties/type"),
        (SCHEMA, [("f", '{"n": 3}'), ("f", "[]")], "breaks #/type"),
        (SCHEMA, "private", "not JSON from character 0"),
    ],
)
def test_shape(assertion, answer, note):
    expected = (0, [f"{assertion['type']}: {note}"]) if note else (1, [])
    assert grade(answer, "", assertion) == expected


@pytest.mark.parametrize(
    ("answer", "score"), [('{"n": 1}', 1), ('{"n": 2}', 3 / 8), ("{}", 1 / 8), ("{", 0)]
)
def test_score_is_the_weighted_share_unless_a_required_assertion_fails(answer, score):
    optional = [
        SCHEMA | {"required": False, "weight": 2},
        MATCHES | {"required": False, "weight": 5},
    ]
    assert grade(answer, '{"n": 1}', VALID, *optional)[0] == score


def test_a_required_assertion_outweighs_any_weight():
    assert grade("{}", "[]", VALID | {"weight": 99}, MATCHES)[0] == 0


def test_a_weightless_assertion_bars_and_earns_nothing():
    both = VALID | {"weight": 0}, MATCHES | {"field_accuracy": True}
    assert grade({"a": 1, "b": 0}, {"a": 1, "b": 2}, *both)[0] == 0.5
    assert grade('```json\n{"a": 1}\n```', {"a": 1}, *both)[0] == 0
    fields = MATCHES | {"field_accuracy": True, "weight": 0}
    assert grade({"a": 1, "b": 0}, {"a": 1, "b": 2}, VALID, fields)[0] == 0


OPTIONAL, FIELDS = {"required": False}, MATCHES | {"field_accuracy": True}
HOLDS = {"type": "contains", "value": "1"}
LIKE = {"type": "text_similarity", "metric": "jaccard", "pass_threshold": 0.5}
OWN = {"type": "python", "function": "never.imported:check"}
JUDGED = {"judge": {"model": "big", "rubric": "Is it right?"}}


@pytest.mark.parametrize(
    ("answer", "conforms", "unaided"),
    [("[1]", True, True), ("[1, 2]", True, True), ("[2]", True, False), ("1,", False, False)],
)
def test_conformance_and_passing_without_the_expected_answer(answer, conforms, unaided):
    result = graded(answer, "[1]", VALID, HOLDS, MATCHES)
    assert (result.conforms, result.passes_unaided) == (conforms, unaided)


def test_without_the_expected_answer_the_score_is_unknown():
    assert Grader(task()).grade(Subject(Request(), message(""), None)).score is None
    assert Grader(task(VALID)).grade(Subject(Request(), message("1"), None)).score == 1


@pytest.mark.parametrize(
    ("graders", "metric", "traits"),
    [
        (task(), "value", "compares needs_exact_answer"),
        (task(replay="trajectory"), "agreement", "compares needs_exact_answer imitates"),
        (task({"type": "matches_recorded_calls"}, replay="trajectory"), "agreement", "imitates"),
        (task(VALID, HOLDS), "value", ""),
        (task(LIKE), "value", "compares"),
        (task(LIKE | {"reference": "Hello"}), "value", ""),
        (task(OWN), "value", "compares"),
        (task(OWN | {"reads_expected": False}), "value", ""),
        (task(**JUDGED), "judge", ""),
        (task(**JUDGED, replay="trajectory"), "judge", ""),
        (
            task(
                VALID,
                SCHEMA,
                {"type": "not_contains", "value": "x"},
                {"type": "regex", "pattern": "[0-9]"},
                {"type": "json_pointer", "pointer": "/a", "pattern": "."},
                {"type": "max_length", "max": 9},
                {"type": "one_of", "values": ["a"]},
                {"type": "tool_called", "name": "f"},
                {"type": "tool_not_called", "name": "g"},
                {"type": "tool_call_arg", "name": "f", "match": {"schema": {}}},
            ),
            "conformance",
            "",
        ),
    ],
)
def test_what_a_task_measures(graders, metric, traits):
    assert best_metric(graders) == metric
    for trait in ("compares", "needs_exact_answer", "imitates"):
        assert getattr(grading, trait)(graders) == (trait in traits)


@pytest.mark.parametrize(
    ("graders", "free"),
    [
        (task(), 0),
        (task(VALID, SCHEMA), 0),
        (task(VALID, SCHEMA, MATCHES), 0),
        (task(VALID, SCHEMA, MATCHES | OPTIONAL), 2 / 3),
        (task(VALID, HOLDS | OPTIONAL), 1 / 2),
        (task(HOLDS, MATCHES | OPTIONAL | {"weight": 3}), 1 / 4),
        (task(VALID, FIELDS), 1 / 2),
        (task(VALID | {"weight": 0}, FIELDS), 0),
        (task(VALID, MATCHES | OPTIONAL, **JUDGED), 0),
    ],
)
def test_free_score(graders, free):
    assert free_score(graders) == free


def test_terms_hold_all_that_is_not_a_default():
    assert terms_of(task()) == terms_of(task(MATCHES | {"weight": 1})) == [MATCHES]
    nothing = {"type": "equals", "path": "/a", "value": None}
    assert terms_of(task(SCHEMA, FIELDS, nothing)) == [SCHEMA, FIELDS, nothing]
    rules = {"find": {"match": ["id"]}}
    assert terms_of(task(VALID, MATCHES, tool_rules=rules)) == [
        VALID,
        MATCHES | {"tool_rules": rules},
    ]


@pytest.mark.parametrize(
    ("answer", "prose"),
    [
        ("word " * 6, False),
        ("word " * 7, True),
        ("字" * 100, False),
        ("字" * 101, True),
        (json.dumps("word " * 7), True),
        (f"```json\n{json.dumps({'a': 'word ' * 7})}\n```", False),
        ([("f", "word " * 7)], False),
    ],
)
def test_prose(answer, prose):
    assert is_prose(message(answer)) is prose
