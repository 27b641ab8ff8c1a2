"""`spangate suggest-assertions`."""

import json

import pytest

from spangate.commands.suggest import as_yaml, mine
from spangate_collector.curate.retention import Retention
from spangate_core.clock import DAY
from spangate_core.config import load_config
from spangate_core.store.cases import cases
from spangate_gate.grade.assertions import terms_of
from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.spangate import Spangate
from tests.support.telemetry import chat, said
from tests.support.traffic import answered, curate

PROSE = "Thank you for writing to us about matter number {}, which we will look into."


@pytest.fixture
def suggested(configure, store, clock, tmp_path):
    """Return each suggestion with its share, having checked that the YAML loads as just that."""

    async def suggested(calls, **task):
        await curate(configure, store, clock, calls)
        found = await mine(configure(tasks={"support": task}), "support")
        text = as_yaml(found)
        assert text.replace("\n", "").isprintable()
        path = tmp_path / "pasted.yaml"
        path.write_text(text + "    replay: trajectory\n" * bool(task.get("replay")))
        if found.suggestions:
            pasted = terms_of(load_config(path, {}).task("support"))
            assert pasted == [each.assertion for each in found.suggestions]
        return {each.assertion["type"]: (each.assertion, each.share) for each in found.suggestions}

    return suggested


@ON_BOTH
async def test_only_train_cases_that_may_be_judged_are_read(suggested, configure, store, clock):
    for partition in ("validation", "calibration", "decision"):
        await curate(configure, store, clock, [answered(partition) for _ in range(9)], partition)
    barred = [answered("barred") | {"spangate.permissions.judging": False} for _ in range(9)]
    assert await suggested(barred) == {}
    found = await suggested([answered(label) for label in "ab" * 5])
    assert found["one_of"] == ({"type": "one_of", "values": ["a", "b"]}, 1)


async def test_a_case_that_was_mined_never_comes_back_sealed(suggested, configure, store, clock):
    calls = [answered(label) for label in "ab" * 5]
    await suggested(calls)
    clock.advance(31 * DAY)
    assert await Retention(configure(), store, clock).catch_up(trust_clock=True) == {"age": 10}
    await curate(configure, store, clock, calls, "decision")
    again = await store.read(cases.page, "support", None, "", 20)
    assert [each.partition for each in again] == ["train"] * 10


async def test_labels_survive_yaml_and_leave_out_what_is_no_label(suggested):
    labels = ["no", "1e3", "a: b, #c", "été 😀", "007"]
    odd = ["once", *["<EMAIL_3f9a1c2b7d40>", "\x1b[2Jred", "\x9b2J"] * 2]
    calls = [answered(each) for each in [*labels * 18, "No.", *odd]]
    calls += [answered("no", expected="rare") for _ in range(2)]
    found = await suggested(calls)
    assert found == {
        "one_of": ({"type": "one_of", "values": sorted([*labels, "rare"])}, 0.93),
        "matches_expected": ({"type": "matches_expected"}, 0.98),
    }


async def test_json(suggested):
    def record(n):
        known = {"kind": "ab"[n % 2], "sum": n / 2 if n % 2 else n, "why": PROSE.format(n)}
        return (
            known
            | {"tags": [f"t{n}"], f"key {n}": 1, "\x1b[0m": 1}
            | ({"vip": None} if n % 2 else {})
        )

    found = await suggested([*(answered(record(n)) for n in range(19)), answered("Sorry.")])
    assert found["valid_json"][1] == found["json_schema"][1] == 0.95
    assert found["json_schema"][0]["schema"] == {
        "type": "object",
        "required": ["kind", "sum", "why", "tags"],
        "properties": {
            "kind": {"type": "string"},
            "sum": {"type": "number"},
            "why": {"type": "string"},
            "tags": {"type": "array", "items": {"type": "string"}},
            "vip": {"type": "null"},
        },
    }
    assert found["one_of"][0] == {"type": "one_of", "path": "/kind", "values": ["a", "b"]}
    assert found["matches_expected"][0]["ignore"] == ["/why"]


async def test_prose_gets_a_length_and_no_exact_match(suggested):
    found = await suggested([answered(PROSE.format(n)) for n in range(10)])
    assert found == {"max_length": ({"type": "max_length", "max": 120}, 1)}


@pytest.mark.parametrize("replay", ["call", "trajectory"])
async def test_tools(suggested, replay):
    def calls(n):
        asked = said("user", f"order {n}")
        part = {"type": "tool_call", "id": "1", "name": "find", "arguments": {"id": n}}
        called = {"role": "assistant", "parts": [part]}
        result = {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": "1", "response": "x"}],
        }
        yield chat([asked], [called])
        if replay == "trajectory":
            yield chat([asked, called, result], "found")

    offered = [{"name": name, "parameters": {"type": "object"}} for name in ("find", "erase")]
    tools = {"gen_ai.tool.definitions": json.dumps(offered)}
    task = {"replay": replay} if replay == "trajectory" else {}
    found = await suggested([each | tools for n in range(30) for each in calls(n)], **task)
    assert found["tool_called"] == ({"type": "tool_called", "name": "find"}, 1)
    assert found["tool_not_called"] == ({"type": "tool_not_called", "name": "erase"}, 1)
    assert found["tool_call_arg"][0]["match"]["schema"]["required"] == ["id"]
    assert ("matches_recorded_calls" in found) == bool(task)


async def test_the_command(configure, store, clock, tmp_path):
    await curate(configure, store, clock, [answered(PROSE.format(n)) for n in range(10)])
    spangate = Spangate(tmp_path)
    printed = spangate.run("suggest-assertions", "support")
    assert "- {type: max_length, max: 120}  # 100% pass (10 of 10)\n" in printed.stdout
    assert "shape only" in printed.stderr
    assert spangate.json("suggest-assertions", "support") == {
        "task": "support",
        "cases": 10,
        "suggestions": [
            {"assertion": {"type": "max_length", "max": 120}, "passed": 10, "share": 1}
        ],
        "share": 1,
        "quality_metric": "conformance",
        "yaml": printed.stdout,
    }
