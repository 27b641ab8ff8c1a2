import pytest

from spangate_core.config import Gate
from spangate_core.config.slices import is_in
from spangate_core.records.calls import Call, Request

CALL = Call(
    trace_id="t",
    span_id="s",
    started_at=0,
    request=Request([{"role": "system", "content": "abc"}, {"role": "user", "content": "de"}]),
    attributes={"intent": "refund", "tier": "2", "paid": True},
)


def where(given):
    return Gate(task="t", candidate="a", reference="b", where=given).where


@pytest.mark.parametrize(
    ("given", "holds"),
    [
        ({}, True),
        ({"intent": "refund", "tier": 2, "paid": True}, True),
        ({"intent": "refund", "tier": 3}, False),
        ({"intent": ["faq", "refund"]}, True),
        ({"intent": {"not": "refund"}}, False),
        ({"intent": {"not": ["faq"]}}, True),
        ({"absent": {"not": "x"}}, True),
        ({"absent": "x"}, False),
        ({"absent": {"max": 1}}, False),
        ({"tier": {"min": 2, "max": 2}}, True),
        ({"intent": {"min": 0}}, False),
        ({"prompt_length": {"max": 5}, "turns": 1}, True),
        ({"prompt_length": {"max": 4}}, False),
    ],
)
def test_where(given, holds):
    assert is_in(CALL, where(given)) is holds


@pytest.mark.parametrize(
    ("condition", "fault"),
    [
        (None, "expected a value"),
        ({"not": None}, "expected a value"),
        ([], "at least 1"),
        (1.1, "Quote a version"),
        ({"min": 2, "max": 1}, "above max"),
        ({"nto": "x"}, 'Did you mean "not"'),
    ],
)
def test_a_condition_that_cannot_be_meant(condition, fault):
    with pytest.raises(ValueError, match=fault):
        where({"a": condition})


def test_a_call_without_content_is_not_a_short_one():
    blank = Call(trace_id="t", span_id="s", started_at=0)
    assert not is_in(blank, where({"prompt_length": {"max": 5}}))
