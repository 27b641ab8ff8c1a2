"""One answer can be written in many ways, and two answers can look much alike."""

import pytest

from spangate_core.config import Task
from spangate_core.records.calls import Request
from spangate_gate.grade.assertions import Grader, Subject
from spangate_gate.grade.assertions.matches_expected import same_answer
from tests.support.grading import MATCHES, VALID, graded

ALIKE = [
    ("```sql\nSELECT count(*) FROM orders\n```", "SELECT count(*) FROM orders"),
    ("```text\r\nbilling\r\n```", "billing"),
    ("```delivery```", "Delivery"),
    ("```delivery\n```", "delivery"),
    ("~~~c++\nint n\n~~~", "int n"),
    ('```JSON {"a": 1, "b": 2}```', '{"b":2.0,"a":1}'),
    ("```jsonify```", "jsonify"),
    ("1,000", "1000.0"),
    ("12,500.50", "12500.5"),
    ("1,00,000", "100'000"),
    ("$1,000.00", "$1000"),
    ("50.0 %", "50%"),
    ("\u22120.5", "-.5"),
    ("15.", "15"),
    ("Yes!", "yes"),
    ("A,", "A"),
    ("是\u3002", "是"),
    ('**"Billing".**', "BILLING"),
    ("\u201cbilling\u201d", "billing"),
    ("can\u2019t tell", "can't tell"),
    ("<think>Not returns.</think>\n\nbilling", "billing"),
    ("Not returns.\n</think>\n\nbilling", "<reasoning>So.</reasoning>billing"),
    ("if a:\n    b()  \n\n", "```python\nif a:\n    b()\n```"),
]
DIFFERENT = [
    ("```text\nreturns\n```", "billing"),
    ("10,000", "1,000"),
    ("1,5", "15"),
    ("1.500", "1,500"),
    ("$5", "€5"),
    ("5%", "5"),
    ("007", "7"),
    ("A,B", "A"),
    ("C#", "C"),
    ("C++", "C"),
    ("yes?", "yes"),
    ("!", "."),
    ("can tell", "can't tell"),
    ("<think>billing", "billing"),
    ("End it with </think> here", "here"),
    ('{"a": true}', '{"a": 1}'),
    ('{"a": "x"}', '{"a": "X"}'),
    ('{"a": 1}', "a"),
]
# Right as an answer to one that is expected, but nobody has said which of these is.
DOUBTFUL = [
    ("5 mW", "5 MW"),
    ("aB3x", "Ab3X"),
    ("print('A')", "print('a')"),
    ("5!", "5"),
    ("1.000", "1"),
    ("100 200", "100200"),
    ("if a:\n  b()\n  c()", "if a:\n  b()\nc()"),
    ("```yes\nit is\n```", "```no\nit is\n```"),
]


def said(text, *calls):
    called = [
        {"id": str(n), "function": {"name": "find", "arguments": each}}
        for n, each in enumerate(calls)
    ]
    return {"role": "assistant", "content": text, "tool_calls": called}


@pytest.mark.parametrize(
    ("pairs", "matches", "same"),
    [(ALIKE, 1, True), (DIFFERENT, 0, False), (DOUBTFUL, 1, False)],
    ids=["alike", "different", "doubtful"],
)
def test_spellings(pairs, matches, same):
    for one, other in [*pairs, *map(reversed, pairs)]:
        assert graded(one, other).score == matches, (one, other)
        assert same_answer(said(one), said(other), Task()) is same, (one, other)


def test_the_same_answer_has_the_same_calls_and_the_same_words_beside_them():
    one = said(None, '{"id": 1, "why": "a"}', "{}")
    assert same_answer(one, said("", "", '{"why":"a","id":1}'), Task())
    assert not same_answer(one, said("I have refunded you.", "{}", '{"why":"a","id":1}'), Task())
    other = said(None, '{"id": 1, "why": "b"}', "{}")
    assert not same_answer(one, other, Task())
    assert same_answer(one, other, Task(tool_rules={"find": {"match": ["id"]}}))


def test_a_phrase_is_found_with_either_apostrophe():
    refuses = {"type": "not_contains", "value": "I can't"}
    assert graded("I can\u2019t help.", None, refuses).score == 0


@pytest.mark.parametrize(
    ("prefill", "answer", "expected", "assertions", "score"),
    [
        ("{", '"b":2,"a":1}', '"a": 1, "b": 2}', [VALID, MATCHES], 1),
        ("{", '"a": 1', '"a": 1}', [VALID, MATCHES], 0),
        ("{", '"a": 1}', '{"a": 1}', [VALID, MATCHES], 1),
        ("{", '{"a": 1}', '"a": 1}', [VALID, MATCHES], 1),
        ("{", '"a"', None, [VALID], 0),
        ("[", "[1],[2]]", "[[1], [2]]", [VALID, MATCHES], 1),
        ("Queue:", " billing", "billing", [MATCHES], 1),
        ("Queue:", " billing", "Queue: billing", [MATCHES], 1),
        ("Queue:", " returns", "billing", [MATCHES], 0),
        ('{"a": 0}', '{"a": 1}', None, [VALID], 1),
    ],
)
def test_a_prefill_is_part_of_the_answer(prefill, answer, expected, assertions, score):
    request = Request([{"role": "user", "content": "Route it."}, said(prefill)])
    subject = Subject(request, said(answer), expected and said(expected))
    assert Grader(Task(assertions=assertions)).grade(subject).score == score
