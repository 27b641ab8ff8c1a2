"""`spangate review`, in a terminal and with sheets. Every reviewer here is scripted."""

import csv
import json

import pytest

from spangate_core.store.engine import audit
from tests.support.in_process import in_process  # noqa: F401
from tests.support.judging import PERSON, Desk

LOOK = "gate", "support", "--candidate", "small", "--reference", "big", "--reason", "a test"


@pytest.fixture
def database():
    return {}


@pytest.fixture
def desk(configure, provider, tmp_path, capsys, monkeypatch, in_process):  # noqa: F811
    """Gate g is owed 20 reviews. Small's answers are brisk, and big's are calm."""
    made = Desk(configure, provider, tmp_path, capsys, monkeypatch)
    made.change(tasks={"support": {"judge": None}}, gates={"g": {"decided_by": "people"}})
    made.traffic("decision", 20)
    assert made.tick().reviews_owed == 20
    return made


def exported(desk, name="sheet.jsonl"):
    path = desk.folder / name
    path.unlink(missing_ok=True)
    desk.run("review", "support", "--export", path)
    assert path.stat().st_mode & 0o777 == 0o600
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


def hand_in(desk, rows, who=PERSON, expect=0):
    (desk.folder / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    output = desk.run("review", "support", "--from", "in.jsonl", *who, "--json", expect=expect)
    return output.err if expect else json.loads(output.out)


def preferring(style, rows):
    return [row | {"label": "a" if style in row["a"] else "b"} for row in rows]


def openings(desk):
    logged = desk.on_store(lambda store: store.read(audit.latest, None))
    return [(each.actor, each.subject, each.detail) for each in logged if each.action == "review"]


@pytest.mark.parametrize(("style", "verdict"), [("brisk", "meets_gate"), ("calm", "fails")])
def test_a_sheet_comes_back_in_parts_and_decides_the_gate(desk, monkeypatch, style, verdict):
    monkeypatch.setenv("SPANGATE_ACTOR", "ada")
    rows = exported(desk)
    assert list(rows[0]) == ["item", "request", "a", "b", "label"]
    assert rows == exported(desk, "sheet.csv")
    assert {"brisk" in row["a"] for row in rows} == {True, False}
    assert [each for each in ("small", "big", "old-1") if each in json.dumps(rows)] == []
    assert openings(desk) == [("ada", "support", "a sheet of 20 pairs")] * 2

    part = hand_in(desk, preferring(style, rows[:2]) + rows[2:5])
    assert (part["stored"], part["reviews_owed"], part["gates"][0]["state"]) == (2, 18, "owed")
    assert exported(desk) == rows[2:]
    rest = hand_in(desk, [rows[0] | {"label": "TIE"}, *preferring(style, rows[1:])])
    assert (rest["stored"], rest["already_reviewed"], rest["reviews_owed"]) == (18, 2, 0)
    assert rest["gates"][0]["verdict"] == desk.json("status")["gates"]["g"]["verdict"] == verdict

    assert exported(desk) == exported(desk, "sheet.csv") == []
    assert len(openings(desk)) == 3
    for empty in "sheet.jsonl", "sheet.csv":
        assert desk.json("review", "support", "--from", empty, *PERSON)["stored"] == 0


def test_a_bad_sheet_or_a_models_labels_store_nothing(desk):
    rows = preferring("brisk", exported(desk))
    for last, who, fault in [
        ({"label": "both"}, PERSON, ":20: the label is a, b or tie"),
        ({"item": "item-0"}, PERSON, ":20: no gate has asked"),
        ({"source": "model"}, PERSON, ":20: labels from a model never decide"),
        ({}, ("--by", "wise", "--source", "model"), "labels from a model never decide"),
        ({}, ("--by", "wise-1", "--source", "human"), "is a model of the config"),
        ({}, ("--by", "ann"), "--source"),
    ]:
        assert fault in hand_in(desk, [*rows[:-1], rows[-1] | last], who, expect=3)
    assert "exists" in desk.run("review", "support", "--export", "in.jsonl", expect=3).err
    assert "no task" in desk.run("review", "suport", "--export", "new.csv", expect=3).err
    assert (desk.json("status")["gates"]["g"]["reviews_owed"], len(openings(desk))) == (20, 1)


def test_keys_choose_undo_and_skip_and_the_verdict_ends_the_sitting(desk):
    rows = exported(desk)
    first = desk.run("review", "support", *PERSON, keys="atusbq")
    assert "Stored 2 reviews." in first.out
    assert exported(desk) == [rows[1], *rows[3:]]
    assert [each for each in ("small", "big") if each in first.err] == []

    second = desk.run("review", "support", *PERSON, keys="t" * 18)
    assert "g: meets gate." in second.out
    assert [actor for actor, _, detail in openings(desk) if "sheet" not in detail] == ["ann"]


def test_a_single_look_is_decided_by_its_reviews_at_no_new_cost(desk):
    desk.change(gates=None)
    desk.change(gates={})
    look = *LOOK, "--margin", "0.5", "--pairs", "20", "--paid"
    assert desk.json(*look)["reviews_owed"] == 20
    paid = len(desk.provider.requests)
    hand_in(desk, [row | {"label": "tie"} for row in exported(desk)])
    assert (desk.json(*look)["verdict"], len(desk.provider.requests)) == ("meets_gate", paid)
