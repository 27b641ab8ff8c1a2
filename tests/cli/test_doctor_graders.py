"""What `spangate doctor` says of a task's assertions."""

import pytest

from spangate.commands.doctor import diagnose
from spangate_core.config.settings import Settings
from spangate_gate.present.doctor.listeners import Listeners
from tests.support.databases import database  # noqa: F401
from tests.support.grading import MATCHES, VALID
from tests.support.spangate import SHARED_KEY
from tests.support.traffic import answered, curate

CODES = "grader_accepts_wrong", "grader_rejects_right", "grader_unusable", "dominant_answer"
RECORDS = [{"okapi": n} for n in range(30)]
OTHER_TASK = {"spangate.task": "sales"}
MODELS = {
    "providers": {"local": {"base_url": "http://127.0.0.1:1/v1"}},
    "models": {name: {"provider": "local", "model": name} for name in ("big", "small")},
}


@pytest.fixture
def look(configure, store, clock):
    async def look(answers, *assertions, partition="train", gates=None, **task):
        if answers:
            calls = [each if "gen_ai.provider.name" in each else answered(each) for each in answers]
            await curate(configure, store, clock, calls, partition)
        tasks = {"support": {"assertions": list(assertions)} | task}
        settings = Settings(configure(tasks=tasks, gates=gates, **MODELS), SHARED_KEY)
        findings = (await diagnose(settings, Listeners(), clock())).findings
        assert "okapi" not in str(findings)
        return {each.code: each for each in findings if each.code in CODES}

    return look


async def test_shape_alone_accepts_any_other_answer(look):
    found = await look(RECORDS, VALID, partition="validation")
    assert list(found) == ["grader_accepts_wrong"]
    assert found["grader_accepts_wrong"].facts == {"cases": 30, "right_score": 1, "other_score": 1}
    assert await look([], VALID) == found
    assert await look([], VALID, MATCHES) == {}
    assert list(await look([], VALID | {"weight": 9}, MATCHES | {"required": False})) == list(found)
    assert await look([], VALID, judge={"model": "big", "rubric": "Is it right?"}) == {}


@pytest.mark.parametrize("partition", ["calibration", "decision"])
async def test_other_partitions_are_not_read(look, partition):
    assert await look(RECORDS, VALID, partition=partition) == {}


@pytest.mark.parametrize(
    ("rare", "severity"), [(20, None), (4, "note"), (1, "warning"), (0, "warning")]
)
async def test_a_dominant_label_is_not_blamed_on_the_grader(look, rare, severity):
    found = await look(["okapi"] * (40 - rare) + ["spam"] * rare, MATCHES)
    assert {code: each.severity for code, each in found.items()} == (
        {"dominant_answer": severity} if severity else {}
    )


async def test_the_right_answer_is_the_expected_one_where_production_was_wrong(look):
    assert await look([answered("okapi", expected=f"label {n}") for n in range(30)], MATCHES) == {}
    assert list(await look([], VALID)) == ["grader_rejects_right"]


async def test_a_function_that_is_missing_or_breaks(look, tmp_path):
    own = {"type": "python", "function": "checks.py:check"}
    gates = {"g": {"task": "support", "candidate": "small", "reference": "big"}}
    assert (await look(RECORDS, own, gates=gates))["grader_unusable"].severity == "blocker"
    (tmp_path / "checks.py").write_text("def check(answer): return int(answer)")
    broken = (await look([], own))["grader_rejects_right"]
    assert (broken.severity, broken.facts["unknown"]) == ("blocker", 30)


async def test_a_function_that_hangs_is_waited_for_once(configure, store, clock, tmp_path):
    await curate(configure, store, clock, list(map(answered, RECORDS)), "train")
    await curate(configure, store, clock, [answered(e) | OTHER_TASK for e in RECORDS], "train")
    (tmp_path / "checks.py").write_text("import time\ndef check(answer): time.sleep(600)")
    task = {"assertions": [{"type": "python", "function": "checks.py:check", "timeout": "0.1s"}]}
    for names in ["sales"], ["support", "sales"]:
        settings = Settings(configure(tasks=dict.fromkeys(names, task)), SHARED_KEY)
        findings = (await diagnose(settings, Listeners(), clock())).findings
        [found] = (each for each in findings if each.code in CODES)
        assert (found.task, found.severity) == (names[0], "blocker")
        assert "did not finish within its timeout" in found.seen
