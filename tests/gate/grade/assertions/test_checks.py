"""Each assertion that needs no expected answer, and how it says why it failed."""

import pytest

from tests.support.grading import graded

ORDER = {"order": {"items": [{"sku": "A-1"}], "paid": True, "note": None}, "a/b": {"~": 1}, "": 0}
REFUND = [("refund", {"id": "R-1", "sum": {"value": 5, "unit": "EUR"}})]
TWO = [*REFUND, ("refund", {"id": "x"})]


def of(kind, **keys):
    return {"type": kind} | keys


def arg(**keys):
    return of("tool_call_arg", name="refund", **keys)


def schema(**keywords):
    return of("json_schema", schema=keywords)


@pytest.mark.parametrize(
    ("assertion", "answer", "why"),
    [
        (of("contains", value="Refund"), "A Refund.", None),
        (of("contains", value="Refund"), "A refund.", 'lacks "Refund"'),
        (of("contains", value="STRASSE", ignore_case=True), "Straße", None),
        (of("contains", value="A-", path="order.items"), ORDER, None),
        (of("not_contains", value="caf\u00e9"), "cafe\u0301", 'holds "café"'),
        (of("not_contains", value="sorry"), REFUND, None),
        (of("not_contains", value="x", path="/gone"), ORDER, "nothing at /gone"),
        (of("regex", pattern="^b.c$", flags="gims"), "a\nB\nc", None),
        (of("regex", pattern="^b"), "a\nb", 'does not match "^b"'),
        (of("regex", pattern="^.{2}$"), "é\ud800", None),
        (of("max_length", max=2), "字😀", None),
        (of("max_length", max=2), "abc", "is over 2 characters"),
        (of("equals", value="yes"), "yes\n", None),
        (of("equals", value="yes", path="content"), "Yes", 'is not "yes"'),
        (of("equals", value={"a": [1]}), '{"a": [1.0]}', None),
        (of("equals", value=1), "true", "is not 1"),
        (of("json_path_equals", path="order.items.0.sku", value="A-1"), ORDER, None),
        (of("json_path_equals", path="order.paid", value=1), ORDER, "order.paid is not 1"),
        (of("json_path_equals", path="order.note", value=None), ORDER, None),
        (of("json_path_equals", path="gone", value=None), ORDER, "nothing at gone"),
        (of("json_path_equals", path="a", value=1), '```json\n{"a": 1}\n```', None),
        (of("json_path_equals", path="sum.value", value=5), REFUND, None),
        (of("json_pointer", pointer="/a~1b/~0", value=1), ORDER, None),
        (of("json_pointer", pointer="/", value=0), ORDER, None),
        (of("json_pointer", pointer="/~01", value=0), {"~1": 0}, None),
        (of("json_pointer", pointer="", value=[1]), "[1]", None),
        (of("json_pointer", pointer="/01", value=2), "[1, 2]", "nothing at /01"),
        (of("json_pointer", pointer="/-1", value=2), "[1, 2]", "nothing at /-1"),
        (of("json_pointer", pointer="/0", value="a"), '"a"', "nothing at /0"),
        (of("json_pointer", pointer="/order/note", value=None), ORDER, None),
        (of("json_pointer", pointer="/order/paid", pattern="^true$"), ORDER, None),
        (of("json_pointer", pointer="/a", pattern="x"), {"a": "y"}, '/a does not match "x"'),
        (of("one_of", values=["card lost", 3]), "**Card lost**.", None),
        (of("one_of", values=["card lost", 3]), "3.0", None),
        (of("one_of", values=["a", "b"]), "a b", 'is not one of ["a", "b"]'),
        (of("one_of", values=["a"], path="/l"), {"l": "A"}, '/l is not one of ["a"]'),
        (of("valid_json", path="order.paid"), ORDER, None),
        (of("valid_json"), [("f", "")], None),
        (of("valid_json"), "[" * 64 + "]" * 64, None),
        (of("valid_json"), "[" * 65 + "]" * 65, "nested too deep"),
        (of("json_schema", path="/order/items", schema={"maxItems": 1}), ORDER, None),
        (schema(pattern=r"^\p{Lu}$"), '"É"', None),
        (schema(pattern="^a$"), '"a\\n"', "breaks #/pattern"),
        (schema(properties={"pattern": {"const": {"pattern": "(?=a)"}}}), {}, None),
        (schema(patternProperties={"^x": {}}, additionalProperties=False), {"x1": 1}, None),
        (
            schema(patternProperties={"^x": {"type": "null"}}),
            {"x1": 1},
            "breaks #/patternProperties/^x/type",
        ),
        (schema(additionalProperties=False), {"y": 1}, "breaks #/additionalProperties"),
        (schema(unevaluatedProperties=False), {"y": 1}, "breaks #/unevaluatedProperties"),
        (schema(uniqueItems=True), '[1, true, {"a": 1}]', None),
        (schema(uniqueItems=True), '[{"a": 1}, 2, {"a": 1.0}]', "breaks #/uniqueItems"),
        (of("tool_called", name="refund", min_times=2), TWO, None),
        (of("tool_called", name="refund"), "refund", "refund was not called"),
        (
            of("tool_called", name="refund", min_times=2),
            REFUND,
            "refund was called fewer than 2 times",
        ),
        (of("tool_not_called", name="erase"), REFUND, None),
        (of("tool_not_called", name="refund"), REFUND, "refund was called"),
        (of("tool_arg_equals", name="refund", arg="id", value="x"), TWO, None),
        (
            of("tool_arg_equals", name="refund", arg="id", value="x", every=True),
            TWO,
            'id of refund is not "x"',
        ),
        (arg(arg="sum.unit", match={"equals": "EUR"}), REFUND, None),
        (arg(arg="gone", match={"equals": None}), REFUND, "gone of refund is missing"),
        (arg(arg="id", match={"regex": "^r-", "flags": "i"}), REFUND, None),
        (arg(arg="/sum", match={"subset": {"value": 5}}), REFUND, None),
        (
            arg(match={"subset": {"id": "R-1", "n": None}}),
            REFUND,
            'input of refund lacks {"n": null}',
        ),
        (arg(match={"schema": {"required": ["n"]}}), REFUND, "input of refund breaks #/required"),
        (arg(match={"schema": {}}), [("other", {})], "refund was not called"),
        (
            arg(match={"schema": {}}),
            [("refund", "x")],
            "input of refund cannot be read: not JSON from character 0",
        ),
    ],
)
def test_passes_or_says_why(assertion, answer, why):
    result = graded(answer, "", assertion)
    assert (result.score, result.notes) == (
        (0, [f"{assertion['type']}: {why}"]) if why else (1, [])
    )


def test_tool_assertions_see_the_calls_before_the_answer():
    for assertion, score in [
        (of("tool_called", name="refund", min_times=2), 1),
        (of("tool_arg_equals", name="refund", arg="id", value="R-1"), 1),
        (of("tool_not_called", name="find"), 0),
    ]:
        assert graded(TWO[1:], "", assertion, earlier=[("find", {}), *REFUND]).score == score


def test_details_quote_the_answer_without_control_characters():
    [detail] = graded("no \x1b[2J\x9b\u202e", "", of("contains", value="yes")).details
    assert detail.startswith('contains: lacks "yes" (got "no ')
    assert detail.isprintable()
