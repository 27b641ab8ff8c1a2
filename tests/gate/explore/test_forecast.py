"""Prose is ranked with no judge, rubric or calibration in the config."""

import pytest

from tests.gate.gates.test_preference import is_judging, judged
from tests.support.judging import Desk, prose
from tests.support.provider import question

SHAPE = {"assertions": [{"type": "max_length", "max": 500}]}


@pytest.fixture
def database():
    return {}


@pytest.fixture
def desk(configure, provider, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("spangate_core.logs.configure", lambda level: None)
    made = Desk(configure, provider, tmp_path, capsys, monkeypatch)
    made.change(tasks=None, gates=None)
    made.traffic("train", 12)

    def answer(body):
        own = f"{prose(question(body), body['model'] != 'small-1')} So says {body['model']}."
        return judged(body) if is_judging(body) else own

    provider.answer = answer
    return made


@pytest.mark.parametrize("task", [{}, SHAPE])
def test_the_model_in_use_ranks_a_worse_model_last_and_every_format_says_forecast(desk, task):
    desk.change(tasks={"support": task | {"compare": {"incumbent": "big"}}})
    command = "experiment", "support", "small", "big"
    assert desk.json(*command)["estimate"]["models"]["big"]["calls"] == 12 + 2 * 24
    found = desk.json(*command, "--paid")
    assert {name: each["score"]["mean"] for name, each in found["models"].items()} == {
        "small": 0,
        "big": 1,
    }
    compared = desk.json("compare", "support")
    assert (list(compared["models"]), compared["proposal"]["model"]) == (["big", "small"], None)
    printed = [
        desk.run(*each).out
        for each in (command, ("compare", "support"), ("compare", "support", "--markdown"))
    ]
    for said in *printed, *(" ".join(each["warnings"]) for each in (found, compared)):
        assert "This ranking is a forecast" in said


def test_a_ranking_by_shape_says_that_it_shows_nothing_more(desk):
    desk.change(tasks={"support": SHAPE})
    for found in (
        desk.json("experiment", "support", "small", "--paid"),
        desk.json("compare", "support"),
    ):
        assert any("measure shape only" in each for each in found["warnings"])
