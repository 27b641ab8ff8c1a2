"""`judge prepare` and `judge calibrate`."""

import json
import re

import pytest
from sqlalchemy import update

from spangate_core.config.tasks import Judge
from spangate_core.records.calibrations import Measurement
from spangate_core.redact import Redactor
from spangate_core.store import Lane, schema
from spangate_core.store.cases import cases
from spangate_gate.api import gate_pb2
from spangate_gate.api.feedback import record_labels
from spangate_gate.explore.calibrate.measure import agreement_of
from spangate_gate.grade.judge.trust import fault_of
from tests.support.example import ROOT
from tests.support.feedback import result, score
from tests.support.judging import number_of, shown, verdict
from tests.support.telemetry import chat, logs, span, traces

BOTH_STORES = pytest.mark.parametrize(
    "database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.real)], indirect=True
)


def praise_by_api(desk, call, source):
    label = gate_pb2.Label(trace_id=call.trace_id.hex(), author="api", correct=True, source=source)
    given = [label], Redactor(b"k" * 32, desk.config), 0
    assert desk.on_store(lambda store: store.commit(Lane.CURATION, record_labels, *given)).recorded


def test_the_judge_is_measured_once_at_the_declared_size(desk):
    desk.traffic("calibration", 30)
    for partition in "decision", "train":
        desk.traffic(partition, 5)
    unpaid = desk.json("judge", "prepare", "support", "small", "big", "--labels", 50)
    assert (unpaid["declared"], unpaid["estimate"]["calls"]) == (False, 50 + 50)
    assert "has no calibration" in desk.run("label", "support", "--export", "x.csv", expect=3).err
    assert 0 < desk.prepare("--cap", 0.02)["answers"] < 50
    assert desk.prepare()["answers"] == len(desk.judged) == len(desk.provider.requests) - 50 == 50

    rows = desk.sheet()
    assert not re.search("small|big", json.dumps(rows))
    desk.label(rows[:49])
    early = desk.calibrate()
    assert (early["trusted"], early["final"], early["labels_owed"]) == (False, False, 1)
    assert (early["agreement"]["kappa"], len(desk.judged)) == (1, 50)

    desk.label(rows[49:])
    done = desk.calibrate()
    assert (done["trusted"], done["final"], done["labellers"]) == (True, True, {"ann": 50})

    desk.label(rows, passes=lambda row: False)
    assert desk.calibrate()["agreement"] == done["agreement"]
    assert len(desk.judged) == 50
    assert not re.search("(decision|train) question", json.dumps(desk.provider.requests))
    manual = set(re.findall(r"`(\w+)`", (ROOT / "docs/commands.md").read_text()))
    assert {*unpaid, *done, *done["agreement"], *desk.label(rows)} - manual == set()


def test_cases_for_labelling_count_as_shown_though_no_model_was_asked(desk):
    desk.traffic("calibration", 55)
    desk.json("judge", "prepare", "support", "recorded", "--labels", 50)
    found = desk.on_store(lambda store: store.read(cases.page, "support", None, "", 99))
    assert (sum(each.shown for each in found), desk.provider.requests) == (50, [])


def test_labels_changed_to_suit_the_judge_never_count(desk):
    desk.traffic("calibration", 50)
    desk.judge = lambda body: verdict(body, number_of(shown(body)["answer"]["text"]) % 3)
    desk.prepare()
    rows = desk.sheet()
    desk.label(rows)
    first = desk.calibrate()
    assert not first["trusted"]
    said = desk.run("judge", "calibrate", "support").out
    assert f"item-{first['disagreements'][0]['item']}" in said
    assert "I read: To calibration question" in said

    desk.label(rows, passes=lambda row: bool(number_of(row["answer"]) % 3))
    desk.change_task(judge={"rubric": "It is right."})
    second = desk.calibrate()
    assert (second["trusted"], second["attempt"], second["alpha"]) == (False, 2, 0.025 / 4)
    assert second["agreement"]["kappa"] == first["agreement"]["kappa"]
    assert second["agreement"]["lower"] < first["agreement"]["lower"]
    assert second["changed_labels"] == len(first["disagreements"])

    desk.prepare()
    fresh = {row["conversation"] for row in desk.sheet()}
    assert len(fresh) == 25
    assert fresh.isdisjoint(row["conversation"] for row in rows)


def test_most_people_decide_and_no_model_has_a_vote(desk):
    desk.traffic("calibration", 25)
    desk.prepare()
    rows = desk.sheet()
    assert desk.label(rows, who=("--by", "bot", "--source", "model"))["labels"] == 0
    assert desk.label([row | {"Source": "Model", "author": "bot"} for row in rows])["labels"] == 0
    posing = "--by", "vendor/Wise-1", "--source", "human"
    assert "is a model of the config" in desk.label(rows, who=posing, expect=3)
    assert "no terminal" in desk.run("label", "support", keys="yyy", expect=3).err
    piped = desk.json("label", "support", "--by", "wise", "--source", "model", keys="yy")
    assert (piped["stored"], piped["labels"]) == (2, 0)
    report = desk.calibrate()
    assert (report["model_labels"], report["labels_owed"]) == (52, 50)

    def dissent(name):
        who = "--by", name, "--source", "human"
        return desk.label(rows[:2], who=who, passes=lambda row: "wrong" in row["answer"])

    desk.label(rows)
    assert dissent("bob")["labels_owed"] == 2
    assert dissent("cy@example.com")["labels_owed"] == 0
    assert len(desk.calibrate()["disagreements"]) == 2
    assert "cy@example.com" not in desk.stored_text()


def test_imported_scores_count_only_from_people_and_do_not_reach_the_judge(desk):
    desk.traffic("calibration", 20)
    spans = desk.traffic("calibration", 50, is_right=lambda number: number % 2)
    said = [score("correctness", number % 2, source="human") for number in range(49)]
    desk.curate(logs(*map(result, spans, said)))
    praise_by_api(desk, spans[49], "LABEL_SOURCE_HUMAN")
    assert desk.json("judge", "prepare", "support", "recorded", "--labels", 50)["answers"] == 50
    assert desk.provider.requests == []
    assert desk.calibrate()["trusted"]
    assert [body for body in desk.judged if "expected_answer" in shown(body)] == []


def test_scores_of_models_and_users_are_no_labels(desk):
    spans = desk.traffic("calibration", 50)
    desk.prepare(models=["recorded"])
    said = [score("correctness", 1, source=source) for source in ("model", "user", "human")]
    desk.curate(logs(*map(result, spans, [*said, score("correctness", 1)])))
    praise_by_api(desk, spans[4], "LABEL_SOURCE_MODEL")
    praise_by_api(desk, spans[5], "LABEL_SOURCE_USER")
    report = desk.calibrate()
    assert (report["labels"], report["model_labels"]) == (1, 3)


def test_too_little_is_refused_and_what_no_judge_would_see_is_replaced(desk):
    def refusal(labels, *models):
        return desk.run("judge", "prepare", "support", *models, "--labels", labels, expect=3).err

    desk.traffic("calibration", 40)
    desk.traffic("calibration", 5, **{"gen_ai.conversation.id": "one"})
    assert "at least 50 labels" in refusal(49, "small")
    assert "has 41 calibration conversations" in refusal(50, "small")
    assert "cover 25 cases" in refusal(50, "small", "big", "recorded")
    desk.change_task(assertions=[{"type": "not_contains", "value": "wrong"}])
    assert desk.prepare()["answers"] == 50
    assert "wrong" not in json.dumps(desk.sheet())


@pytest.mark.parametrize(
    ("cells", "abstentions", "fault"),
    [
        ((40, 0, 0, 10), 0, None),
        ((41, 0, 0, 9), 0, "10 of each"),
        ((9, 0, 0, 41), 0, "10 of each"),
        ((39, 0, 0, 10), 1, "needs 50"),
        ((75, 0, 0, 20), 5, None),
        ((74, 0, 0, 20), 6, "no readable verdict on 6 of 100"),
        ((22, 3, 3, 22), 0, "Prepare a larger"),
        ((25, 0, 25, 0), 0, "Sharpen the rubric"),
    ],
)
def test_what_it_takes_to_be_trusted(cells, abstentions, fault):
    cases = [[int(cell == n) for cell in range(4)] for n in range(4) for _ in range(cells[n])]
    found = agreement_of(cases, len(cases) + abstentions, 0.025, seed=1)
    said = fault_of(Measurement(calibration=1, judge="", attempt=1, result=found), Judge(model="m"))
    assert fault in said if fault else said is None


@BOTH_STORES
def test_a_case_that_is_forgotten_sealed_or_forbidden_leaves_the_calibration(desk):
    spans = desk.traffic("calibration", 25)
    desk.prepare()
    desk.label()
    desk.provider.requests.clear()
    forbidden = chat("calibration question 11", "No.") | {"spangate.permissions.judging": False}
    desk.curate(traces(span(forbidden)))
    # As sorting leaves a case that it has merged with a sealed one.
    sealing = update(schema.cases).where(schema.cases.c.trace_id == spans[12].trace_id.hex())
    desk.on_store(
        lambda s: s.commit(Lane.CURATION, lambda c: c.execute(sealing.values(partition="decision")))
    )
    assert "only 46 of 50 answers are prepared" in desk.calibrate()["reason"]
    assert not re.search(r"question 1[12]\b", json.dumps([desk.judged, desk.sheet()]))

    assert "I read: To calibration question 13 " in desk.stored_text()
    desk.run("forget", "--conversation", spans[13].trace_id.hex())
    assert "question 13" not in desk.stored_text()

    desk.traffic("calibration", 25)
    assert desk.prepare(labels=52)["answers"] == 52
    assert desk.calibrate()["labels_owed"] == 8


def test_forgetting_reaches_the_items_of_a_case_that_was_sorted_anew(desk):
    spans = desk.traffic("calibration", 50)
    desk.prepare(models=["recorded"])
    desk.change(tasks={"other": {"match": {"service.name": "support"}}})
    desk.curate()
    desk.run("forget", "--conversation", spans[13].trace_id.hex())
    assert "question 13" not in desk.stored_text()


def test_a_calibration_stays_open_until_the_judges_opinions_are_paid_for(desk):
    desk.traffic("calibration", 50, is_right=lambda number: number % 2)
    desk.json("judge", "prepare", "support", "recorded", "--labels", 50)
    desk.label()
    assert "--paid" in desk.json("judge", "calibrate", "support")["reason"]
    assert not desk.calibrate("--cap", 0.0000001, expect=3)["final"]
    assert (desk.judged, desk.calibrate()["final"]) == ([], True)


@pytest.mark.parametrize(("wrong", "hopeless"), [(7, True), (15, False)])
def test_a_sample_that_cannot_reach_trust_is_named_before_any_label(desk, wrong, hopeless):
    desk.traffic("calibration", 25)
    desk.small_is_right = lambda asked: number_of(asked) >= wrong
    said = desk.run("judge", "prepare", "support", "small", "big", "--labels", "50", "--paid").out
    assert (f"passes {50 - wrong}, fails {wrong}" in said, "Next:" in said) == (
        hopeless,
        not hopeless,
    )
