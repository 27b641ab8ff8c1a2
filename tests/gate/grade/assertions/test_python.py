"""A team's own function as an assertion."""

import asyncio
import copy
import sys
from pathlib import Path

import pytest
import yaml

from spangate_core.config import load_config
from spangate_core.errors import ConfigError
from spangate_gate.grade.assertions import Grader, terms_of
from spangate_gate.grade.assertions.quiet import silent
from spangate_gate.grade.threads import in_thread
from tests.gate.replay.asking import until
from tests.support.grading import MATCHES, VALID, subject


@pytest.fixture
def load(tmp_path):
    """Load a task from a config that is not in the working folder."""

    def load(source=None, *others, function="checks.py:check", **keys):
        if source is not None:
            (tmp_path / "checks.py").write_text(source)
        assertions = [{"type": "python", "function": function} | keys, *others]
        path = tmp_path / "spangate.yaml"
        path.write_text(yaml.safe_dump({"tasks": {"t": {"assertions": assertions}}}))
        return load_config(path, {}).task("t")

    return load


def returning(expression):
    module = "numpy" if "numpy" in expression else "sys"
    return f"import {module}\ndef check(answer):\n    return {expression}\n"


@pytest.mark.parametrize(
    ("expression", "score"),
    [
        *[(each, 1) for each in ("True", "1", "1.0, 'fine'", "numpy.True_", "True, None")],
        *[(each, 0) for each in ("False", "0", "False, answer")],
        *[(each, 0.25) for each in ("0.25", "numpy.float32(0.25), answer")],
        *[(each, None) for each in ("None", "answer", "2", "-0.1", "float('nan')", "[True]")],
        *[(each, None) for each in ("True, 1", "answer, True", "int(answer)", "sys.exit(answer)")],
    ],
)
def test_what_it_returns(load, expression, score):
    grader = Grader(load(returning(expression)))
    result = grader.grade(subject("PRIVATE"))
    assert (result.score, grader.blocks) == (score, True)
    assert "PRIVATE" not in str(result.notes)
    assert ("PRIVATE" in str(result.details)) == ("answer" in expression)


def test_an_exception_is_unknown_unless_the_score_is_zero_anyway(load):
    result = Grader(load(returning("{}[answer]"))).grade(subject("PRIVATE"))
    assert result.notes == ["python: check raised KeyError"]
    assert result.details == ["python: check raised KeyError (KeyError: 'PRIVATE' at line 3)"]
    assert Grader(load(None, VALID)).grade(subject("PRIVATE")).score == 0


def test_it_is_given_copies_of_what_it_names(load):
    source = """
def check(messages, tool_calls, expected_tool_calls, earlier_calls, answer, expected, strict=True):
    call = {"name": "f", "arguments": {"a": 1}}
    fine = tool_calls == expected_tool_calls == earlier_calls == [call] and answer == expected == ""
    for each in (*messages, *tool_calls, *expected_tool_calls, *earlier_calls):
        each.clear()
    return fine
"""
    given = subject(*[[("f", {"a": 1})]] * 3)
    before = copy.deepcopy(given)
    assert Grader(load(source, MATCHES)).grade(given).score == 1
    assert given == before


def test_it_gets_no_expected_answer_unless_it_reads_one(load):
    source = "def check(**all): return all['expected'] is all['expected_tool_calls'] is None"
    assert Grader(load(source, reads_expected=False)).grade(subject("a", "b")).score == 1
    assert Grader(load()).grade(subject("a", "b")).score == 0


def test_the_code_that_was_hashed_is_the_code_that_runs(load, tmp_path):
    old = load(returning("1"))
    terms = terms_of(old)
    new = load(returning("0"))
    assert terms_of(old) == terms != terms_of(new)
    assert [Grader(each).grade(subject("")).score for each in (old, new)] == [1, 0]
    assert str(tmp_path) not in str(terms)


def test_a_module_is_hashed_without_importing_it_or_its_package(load, tmp_path, monkeypatch):
    package = tmp_path / "okapi_team" / "graders"
    package.mkdir(parents=True)
    (package.parent / "__init__.py").write_text("RIGHT = 'a'")
    (package / "support.py").write_text(
        "from dataclasses import dataclass\nfrom .. import RIGHT\n"
        "@dataclass\nclass Note:\n    text: 'str'\n"
        "def check(answer): return answer == RIGHT"
    )
    monkeypatch.syspath_prepend(tmp_path)
    task = load(function="okapi_team.graders.support:check")
    assert len(terms_of(task)[0]["sha256"]) == 64
    assert "okapi_team" not in sys.modules
    assert Grader(task).grade(subject("a")).score == 1


@pytest.mark.parametrize(
    ("source", "function", "said"),
    [
        (None, "gone.py:check", "No such file or directory. A path is relative to the config"),
        (None, "json.gone.deeper:check", "no module json.gone.deeper"),
        ("\ndef check(:", "checks.py:check", r"SyntaxError \(.*\) at line 2"),
        ("import okapi_gone", "checks.py:check", "No module named 'okapi_gone'"),
        ("raise SystemExit('a key')", "checks.py:check", "raised SystemExit at line 1"),
        ("def checks(answer): ...", "checks.py:check", 'Did you mean "checks"'),
        ("def check(output): ...", "checks.py:check", 'nothing is passed as "output"'),
        ("def check(expected): ...", "checks.py:check", "does not take the answer"),
        ("async def check(answer): ...", "checks.py:check", "it is async"),
        ("from json import loads as check", "checks.py:check", "it is defined in json"),
    ],
)
def test_a_config_loads_without_it_but_a_grader_does_not(load, source, function, said):
    task = load(source, function=function)
    with pytest.raises(ConfigError, match=f'python assertion "{function}": .*{said}'):
        Grader(task)


def test_what_it_prints_stays_out_of_the_results_and_in_a_gate_out_of_sight(load, capfd):
    source = (
        "import os\nprint('loading')\ndef check(answer): return os.system(f'echo {answer}') == 0"
    )
    grader = Grader(load(source))
    with silent():
        assert grader.grade(subject("sealed", "x")).score == 1
    grader.grade(subject("said", "x"))
    assert capfd.readouterr() == ("", "loading\nsaid\n")


HANGS = """
import os, pathlib, re
def check(answer):
    if answer == "crash":
        os._exit(0)
    if answer == "hang":
        with pathlib.Path(__file__).with_name("hung").open("a") as file:
            print(os.getpid(), file=file)
        re.match("(a*)*b", "a" * 99)  # No signal handler or other thread would get a turn.
    return True
"""


def hung(folder):
    """Return whether each process that has hung is still there."""
    named = (folder / "hung").read_text().split() if (folder / "hung").exists() else []
    return [Path("/proc", each).exists() for each in named]


def test_one_that_hangs_or_crashes_is_ended_and_the_next_answer_is_graded(load, tmp_path):
    grader = Grader(load(HANGS, timeout="500ms"))
    grades = [grader.grade(subject(each, "x")) for each in ("hang", "fine", "crash", "fine")]
    assert [(each.score, *each.notes) for each in grades] == [
        (None, "python: check did not finish within its timeout of 0.5 s"),
        (1,),
        (None, "python: check ended its process"),
        (1,),
    ]
    assert hung(tmp_path) == [False]


async def test_cancelling_ends_it_at_once(load, tmp_path):
    grading = asyncio.create_task(
        in_thread(Grader(load(HANGS, timeout="1h")).grade, subject("hang", "x"))
    )
    await until(lambda: hung(tmp_path) == [True])
    grading.cancel()
    await until(lambda: hung(tmp_path) == [False])


async def test_a_gate_says_that_its_grader_hangs_and_does_not_wait_for_each_pair(
    world, provider, tmp_path
):
    (tmp_path / "checks.py").write_text(HANGS)
    check = {"type": "python", "function": "checks.py:check", "timeout": "300ms"}
    await world.start(tasks={"support": {"assertions": [check]}})
    await world.traffic(40)
    provider.answer = lambda _: "hang"
    status = await world.tick()
    assert (status.verdict, status.final) == ("insufficient_data", True)
    assert "check did not finish within its timeout of 0.3 s" in status.reason
    assert (any(hung(tmp_path)), len(hung(tmp_path)) <= 4 < 2 * status.pairs) == (False, True)


async def test_editing_what_it_imports_starts_a_new_test(world, tmp_path, monkeypatch):
    (team := tmp_path / "lib" / "ibex_team").mkdir(parents=True)
    (team / "__init__.py").write_text("")
    (team / "rules.py").write_text("import json, yaml\nfrom .words import RIGHT")
    (team / "words.py").write_text("RIGHT = 'yes'")
    (tmp_path / "checks.py").write_text(
        "def check(answer):\n    from ibex_team import rules\n    return answer == rules.RIGHT"
    )
    monkeypatch.syspath_prepend(team.parent)
    tasks = {"support": {"assertions": [{"type": "python", "function": "checks.py:check"}]}}
    await world.start(tasks=tasks)
    imported = world.config.task("support").assertions[0].function.code.imports
    assert set(imported) == {"ibex_team", "ibex_team.rules", "ibex_team.words"}

    (team / "words.py").write_text("RIGHT = 'yep'")  # What was hashed is still what runs.
    await world.traffic(25)
    first = await world.tick()
    assert first.verdict == "meets_gate"

    await world.start(tasks=tasks)
    assert (await world.status()).verdict == "insufficient_data"
    second = await world.tick()
    assert (second.declaration, second.attempt) == (first.declaration, 2)
    assert (second.verdict, second.candidate_score) == ("insufficient_data", 0)
