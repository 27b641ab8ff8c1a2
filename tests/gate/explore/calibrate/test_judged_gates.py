"""From prose traffic to a verdict, and every way in which a judge is kept from giving one."""

import json

import pytest

from spangate_core.errors import ConfigError
from spangate_core.records.verdicts import Verdict
from spangate_core.store.gates import epochs
from spangate_gate.decide.stats import detector
from spangate_gate.gates.declaration import Declaration
from tests.support.judging import LOOK, number_of, shown, verdict
from tests.support.provider import completion, error

EXPERIMENT = "experiment", "support", "small"


def look(desk):
    return desk.json(*LOOK, "--candidate", "small", "--paid")


def assert_abstains(desk, why):
    before = len(desk.provider.requests)
    scheduled, manual = desk.tick(), look(desk)
    assert scheduled.verdict == manual["verdict"] == Verdict.JUDGE_ABSTAINED
    assert why in scheduled.reason
    assert why in manual["reason"]
    assert len(desk.provider.requests) == before


def test_a_calibrated_judge_passes_a_good_model_and_watches_by_the_tightened_margin(desk):
    desk.traffic("decision", 30)
    assert_abstains(desk, "not calibrated")
    assert "decision question" not in desk.run("audit").out
    factor = desk.trust()["agreement"]["factor"]
    assert "decision question" not in json.dumps(desk.provider.requests)

    status = desk.tick()
    assert (status.verdict, status.quality_metric) == (Verdict.MEETS_GATE, "judge")
    assert status.threshold == pytest.approx(-0.5 * factor)
    assert 0.8 < factor < 0.9
    manual = look(desk)
    assert (manual["verdict"], manual["threshold"]) == ("meets_gate", status.threshold)

    desk.traffic("decision", 1)
    assert desk.tick().watch_pairs == 1
    digest = Declaration.of(desk.config, "g").digest
    watch = desk.on_store(lambda store: store.read(epochs.latest, digest))[0].watch
    assert watch.detector == pytest.approx(detector.advance([], 0, -0.5 * factor))


def test_a_bad_model_fails_and_the_judges_words_about_sealed_cases_stay_sealed(desk):
    desk.trust()
    desk.traffic("decision", 30)
    desk.small_is_right = lambda asked: False
    manual, scheduled = look(desk), desk.tick()
    assert scheduled.verdict == manual["verdict"] == Verdict.FAILS
    assert "does not meet the rubric" in scheduled.reason
    told = [scheduled, manual, desk.calibrate(), desk.sheet(), desk.json("verify", "g")]
    assert "decision question" in json.dumps(desk.judged)
    assert "decision question" not in repr(told)


def test_a_voided_or_failed_calibration_withdraws_a_pass(desk):
    desk.trust()
    desk.traffic("decision", 20)
    assert desk.tick().verdict is Verdict.MEETS_GATE
    desk.traffic("decision", 5)
    desk.change_task(judge={"rubric": "groundedness"})
    assert_abstains(desk, "voids its calibration")
    desk.change_task(judge={"rubric": "correctness"})
    assert desk.tick().verdict is Verdict.MEETS_GATE

    desk.traffic("calibration", 10)
    desk.judge = lambda body: verdict(body, "wrong" in shown(body)["answer"]["text"])
    desk.prepare(labels=70)
    report = desk.calibrate()
    assert (report["trusted"], report["final"], report["labels_owed"]) == (True, False, 20)
    desk.label()
    assert not desk.calibrate()["trusted"]
    desk.traffic("decision", 5)
    assert_abstains(desk, "not trusted")


def test_a_judge_that_often_abstains_gives_no_verdict(desk):
    desk.trust()
    desk.traffic("decision", 20)
    usual = desk.judge
    desk.judge = lambda body: "Hm." if "brisk" in shown(body)["answer"]["text"] else usual(body)
    scheduled, manual = desk.tick(), look(desk)
    assert scheduled.verdict == manual["verdict"] == Verdict.JUDGE_ABSTAINED
    assert scheduled.candidate_failures == 0


def test_an_unreadable_reply_is_not_kept_for_the_next_test(desk):
    desk.trust()
    desk.traffic("decision", 20)
    usual = desk.judge
    desk.judge = lambda body: "Hm." if "brisk" in shown(body)["answer"]["text"] else usual(body)
    assert desk.tick().verdict == Verdict.JUDGE_ABSTAINED
    desk.judge = usual
    assert look(desk)["unknown_ratio"] == 0


def test_no_fault_of_the_judge_is_a_zero(desk):
    replies = [
        lambda body: "Looks fine to me.",
        lambda body: completion(verdict(body, False), finish_reason="length"),
        lambda body: completion(verdict(body, False), finish_reason="content_filter"),
        lambda body: completion(None, refusal="I will not grade this."),
        lambda body: error(400, "context_length_exceeded"),
        lambda body: verdict(body, True),
    ]
    desk.traffic("train", len(replies))
    desk.judge = lambda body: replies[number_of(shown(body)["answer"]["text"])](body)
    card = desk.json(*EXPERIMENT, "--paid")["models"]["small"]
    assert (card["unknown"], card["score"]["mean"]) == (5, 1)


def test_a_preview_is_blind_cached_and_on_the_ledger_and_assertions_spare_calls(desk):
    desk.change(models={"small": {"system_prompt": "You are Tiny."}})
    desk.change_task(assertions=[{"type": "not_contains", "value": "wrong"}])
    desk.traffic("train", 3)
    desk.traffic("train", 1, **{"spangate.expected": "The stated answer."})
    desk.small_is_right = lambda asked: number_of(asked) > 0
    results = desk.json(*EXPERIMENT, "--paid")
    assert (results["preview"], results["models"]["small"]["score"]["mean"]) == (True, 0.75)

    assert len(desk.judged) == 3
    everything = json.dumps(desk.judged)
    assert [word for word in ("small", "Tiny", "old-1", "recorded way") if word in everything] == []
    expected = [shown(body).get("expected_answer") for body in desk.judged]
    assert list(filter(None, expected)) == [{"text": "The stated answer."}]

    assert "Forecast" in desk.run(*EXPERIMENT, "--paid").out
    assert len(desk.judged) == 3
    ledger = desk.run("spend", "--by", "model,purpose").out
    assert ["wise", "judge", "4"] in [line.split()[:3] for line in ledger.split("\n")]


def test_a_judge_is_refused_where_it_may_not_go_or_would_lose_its_rubric(desk):
    desk.traffic("calibration", 25)
    prepare = "judge", "prepare", "support", "small", "big", "--labels", 50, "--paid"
    with pytest.raises(ConfigError, match="replaces the system prompt"):
        desk.change(models={"wise": {"system_prompt": "You are a poet."}})

    path = desk.folder / "spangate.yaml"
    desk.change(
        providers={"far": {"base_url": desk.provider.url}},
        models={"wise": {"provider": "far", "system_prompt": None}},
    )
    path.write_text(path.read_text().replace("judge:", "allowed_providers: [fake]\n    judge:"))
    assert "allowed_providers" in desk.run(*prepare, expect=3).err
    assert desk.provider.requests == []
