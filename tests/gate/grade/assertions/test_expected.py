"""Comparisons with the expected answer and with the recording."""

import random

import pytest

from spangate_gate.grade.assertions import similarity as measures
from spangate_gate.grade.assertions.similarity import similarity
from tests.support.grading import MATCHES, VALID, graded

FIELDS = MATCHES | {"field_accuracy": True}
INVOICE = {"id": "x", "total": 9, "lines": [{"sku": "a", "n": 1}, {"sku": "b", "n": 2}]}
FIND, PAY, LOG = ("find", {"id": 1, "why": "a"}), ("pay", {"sum": 2}), ("log", {"text": "a"})


@pytest.mark.parametrize(
    ("keys", "answer", "expected", "score"),
    [
        ({"tolerance": 0.01}, "0.31", "0.3", 1),
        ({"tolerance": 0.01}, "0.311", "0.3", 0),
        ({"tolerance": 0.01}, {"a": [0.31]}, {"a": [0.3]}, 1),
        ({"tolerance": 5}, {"a": True}, {"a": 1}, 0),
        ({"tolerance": 5}, {"a": "2"}, {"a": "1"}, 0),
        ({"tolerance": 5}, "008", "007", 0),
        ({"relative_tolerance": 0.1}, "-110", "-100", 1),
        ({"relative_tolerance": 0.1}, "111", "100", 0),
        ({"relative_tolerance": 0.1}, "0.001", "0", 0),
        ({}, "```json\n42\n```", "42", 1),
        ({"ignore": ["/id"]}, {"id": 1, "a": 1}, {"id": 2, "a": 1}, 1),
        ({"ignore": ["/id"]}, {"a": 1}, {"id": 2, "a": 1}, 1),
        ({"ignore": ["/id"]}, {"id": 1, "a": 1}, {"a": 1}, 1),
        ({"ignore": ["/id"]}, {"a": {"id": 1}}, {"a": {"id": 2}}, 0),
        ({"ignore": ["/id"]}, "no", {"id": 2}, 0),
        ({"ignore": ["/*/id"]}, '[{"id": 1, "a": 1}]', '[{"id": 2, "a": 1}]', 1),
        ({"ignore": ["/*/id"]}, '[{"id": 1}, {"id": 1}]', '[{"id": 2}]', 0),
        ({"ignore": ["/*/id"]}, "[]", '[{"id": 2}]', 0),
    ],
)
def test_tolerance_and_ignored_fields(keys, answer, expected, score):
    assert graded(answer, expected, MATCHES | keys).score == score


@pytest.mark.parametrize(
    ("answer", "expected", "accuracy", "fields"),
    [
        (INVOICE | {"total": 8}, INVOICE, 5 / 6, ["/total"]),
        (INVOICE | {"lines": INVOICE["lines"][:1]}, INVOICE, 4 / 6, ["/lines/*/sku", "/lines/*/n"]),
        (INVOICE | {"lines": INVOICE["lines"] * 2}, INVOICE, 6 / 8, ["/lines/*"]),
        (INVOICE | {"more": 1}, INVOICE, 1, []),
        ("Sorry.", {"a": 1, "b": None}, 0, ["/a", "/b"]),
        ({"a": 1, "b": ["made up"]}, {"a": 1, "b": []}, 1 / 2, ["/b/*"]),
        ({"a": 0, "b": []}, {"a": 1, "b": []}, 1 / 2, ["/a"]),
        ({"made up": 1}, {}, 0, ["/*"]),
        ({}, {"Ann Lee": 1, "<EMAIL_3f9a1c2b7d40>": 1, "A1234": 1}, 0, ["/*"]),
    ],
)
def test_losses_by_field_in_both_modes(answer, expected, accuracy, fields):
    whole, partial = graded(answer, expected), graded(answer, expected, FIELDS)
    assert (whole.score, whole.fields) == (0, fields)
    assert (partial.score, partial.fields) == (accuracy, fields)


def test_credit_counts_where_a_required_assertion_would_score_zero():
    result = graded({"a": 1, "b": 3}, {"a": 1, "b": 2}, VALID, FIELDS)
    assert result.score == 0.75
    assert result.notes == ["matches_expected: 1 of 2 fields wrong"]
    assert result.details == ["matches_expected: 1 of 2 fields wrong (/b: expected 2, got 3)"]
    assert graded({"a": 0}, {"a": 1}, VALID, FIELDS).score == 0


def test_tool_rules_say_which_arguments_count():
    other = [("find", {"id": 1, "why": "b", "page": None})]
    assert graded(other, [FIND]).notes == ["matches_expected: the right tools with other arguments"]
    assert graded(other, [FIND], tool_rules={"find": {"match": ["id"]}}).score == 1


@pytest.mark.parametrize(
    ("earlier", "ordered", "why"),
    [
        ([PAY, FIND], False, None),
        ([FIND, LOG, LOG, PAY], True, None),
        ([PAY, FIND], True, "the same tool calls in another order"),
        ([FIND], False, "too few tool calls"),
        ([FIND, PAY, PAY], False, "too many tool calls"),
        ([FIND, ("erase", {})], False, "other tool calls"),
        ([LOG], False, "no tool call, where one is expected"),
    ],
)
def test_recorded_calls(earlier, ordered, why):
    result = graded(
        "done",
        "",
        {"type": "matches_recorded_calls", "ordered": ordered},
        earlier=earlier,
        recorded=[FIND, PAY, LOG],
        replay="trajectory",
        tool_rules={"log": {"result": "ok"}},
    )
    assert result.notes == ([f"matches_recorded_calls: {why}"] if why else [])
    assert result.passes_unaided


@pytest.mark.parametrize(
    ("answer", "earlier", "score"), [("a", [PAY], 1), ("a", [], 0), ("b", [PAY], 0)]
)
def test_a_trajectory_needs_both_the_answer_and_the_calls(answer, earlier, score):
    assert graded(answer, "a", earlier=earlier, recorded=[PAY], replay="trajectory").score == score


@pytest.mark.parametrize(
    ("metric", "given", "wanted", "score"),
    [
        ("fuzzy", "kitten", "sitting", 4 / 7),
        ("jaccard", "a b, b c", "b c d!", 2 / 4),
        ("cosine", "a a b", "a c", 2 / 10**0.5),
        ("rouge_1", "a a a b", "a b c", 4 / 7),
        # The two candidates of Lin (2004), which ROUGE-2 ties and ROUGE-L tells apart.
        ("rouge_2", "police kill the gunman", "police killed the gunman", 1 / 3),
        ("rouge_2", "the gunman kill police", "police killed the gunman", 1 / 3),
        ("rouge_l", "police kill the gunman", "police killed the gunman", 3 / 4),
        ("rouge_l", "the gunman kill police", "police killed the gunman", 2 / 4),
        ("rouge_2", "yes", "no", 0),
        ("rouge_2", "yes.", "yes", 1),
        ("cosine", "👍", "👎", 0),
        ("jaccard", "今天下雨", "今天下雪", 3 / 5),
        ("jaccard", "किताब", "कातिब", 0),
    ],
)
def test_similarity(metric, given, wanted, score):
    assert similarity(metric, given, wanted) == pytest.approx(score)


@pytest.mark.parametrize("metric", measures.ALIGNING)
def test_aligning_in_pieces_never_overstates(metric, monkeypatch):
    rng = random.Random(1)
    pairs = [[" ".join(rng.choices("abc", k=rng.randrange(40))) for _ in "ab"] for _ in range(200)]
    exact = [similarity(metric, *pair) for pair in pairs]
    monkeypatch.setattr(measures, "_LONGEST_ALIGNED", 5)
    assert all(0 <= similarity(metric, *p) <= e for p, e in zip(pairs, exact, strict=True))


@pytest.mark.parametrize(
    ("keys", "answer", "expected", "score"),
    [
        ({}, "a b", "a b c d", 1),
        ({}, "a", "a b c d", 0),
        ({}, "A B", "a b", 0),
        ({"ignore_case": True, "reference": "A b"}, "a B", "other", 1),
        ({"path": "/t"}, {"t": "a b", "n": 1}, {"t": "a b c", "n": 2}, 1),
        ({"path": "/t"}, "no JSON", "none here either", 0),
        ({}, [FIND], [PAY], 0),
        ({}, "", [PAY], 0),
        ({}, [PAY], [PAY], 1),
    ],
)
def test_text_similarity(keys, answer, expected, score):
    like = {"type": "text_similarity", "metric": "jaccard", "pass_threshold": 0.5}
    assert graded(answer, expected, like | keys).score == score
