"""Made-up files of the kinds that people have. `reports/expected.jsonl` holds the right values."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

from spangate_core.store.cases import cases
from spangate_gate.grade.assertions import Grader, Subject
from tests.support.grading import message, task

FOLDER = Path(__file__).with_name("reports")
EXPECTED = [json.loads(line) for line in (FOLDER / "expected.jsonl").read_text().splitlines()]


@pytest.fixture
def database():
    return {}


def having(key):
    rows = [row for row in EXPECTED if key in row]
    return pytest.mark.parametrize("row", rows, ids=[row["files"][0] for row in rows])


def contents(row):
    return [(FOLDER / name).read_bytes() for name in row["files"]]


def cut_to(given, wanted):
    if isinstance(wanted, dict) and isinstance(given, dict):
        return {key: cut_to(given.get(key), value) for key, value in wanted.items()}
    return given


@having("calls")
async def test_calls(load, importer, row):
    filed = await load(*contents(row))
    found = [
        asdict(each.call) | asdict(each.call.request) | {"replayable": each.call.reason is None}
        for each in filed
    ]
    assert (len(found), importer.faults) == (len(row["calls"]), [])
    for wanted in row["calls"]:
        assert wanted in [cut_to(each, wanted) for each in found]
    assert len(await load(*reversed(contents(row)))) == len(filed)


@having("replies")
async def test_replies(load, store, row):
    loaded = await store.read(cases.load, [each.case for each in await load(*contents(row))])
    by_question = {case.call.request.messages[0]["content"]: case for case in loaded.values()}
    grader = Grader(task(*row.get("assertions", [])))
    assert len(by_question) == len(row["replies"])
    for reply in row["replies"]:
        case = by_question[reply["asked"]]
        assert "</think>" not in case.expected["content"]
        answers = (message(reply[kind]) for kind in ("right", "wrong"))
        grades = [grader.grade(Subject(case.call.request, each, case.expected)) for each in answers]
        assert [grade.score for grade in grades] == [1, 0], reply["asked"]
