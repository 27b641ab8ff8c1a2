import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spangate_core.answers import is_prose
from spangate_core.calls import Request
from spangate_core.config import Task
from spangate_gate.grade import Grader, Subject, best_metric

MATCHES, VALID = {"type": "matches_expected"}, {"type": "valid_json"}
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


def message(answer):
    """Text, or a list of tool calls as (name, arguments)."""
    if not isinstance(answer, list):
        return {"role": "assistant", "content": answer}
    functions = [{"name": name, "arguments": arguments} for name, arguments in answer]
    return {"content": None, "tool_calls": [{"id": id(f), "function": f} for f in functions]}


def grade(answer, expected="", *assertions):
    grader = Grader(Task.model_validate({"assertions": list(assertions)}))
    graded = grader.grade(Subject(Request(), message(answer), message(expected)))
    return graded.score, graded.notes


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


PRIVATE = st.recursive(
    st.just("PRIVATE") | st.integers(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["n", "PRIVATE"]), inner),
    max_leaves=4,
).map(json.dumps)
ANSWERS = PRIVATE | PRIVATE.map(lambda text: text[:-1]) | PRIVATE.map(lambda t: [("PRIVATE", t)])


@settings(derandomize=True, database=None, deadline=None)
@given(ANSWERS, ANSWERS)
def test_notes_never_quote_the_case_and_an_answer_matches_itself(answer, expected):
    assert "PRIVATE" not in str(grade(answer, expected, MATCHES, VALID, SCHEMA)).upper()
    assert grade(answer, answer) == (1, [])


@pytest.mark.parametrize(
    ("task", "metric"),
    [
        ({}, "value"),
        ({"assertions": [VALID, MATCHES]}, "value"),
        ({"assertions": [VALID, SCHEMA]}, "conformance"),
        ({"judge": {"model": "big", "rubric": "Is it right?"}}, "judge"),
    ],
)
def test_best_metric(task, metric):
    assert best_metric(Task.model_validate(task)) == metric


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
