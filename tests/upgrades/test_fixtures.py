"""What earlier versions wrote opens whole, and goes on working.

Every later version must pass these unchanged, on unchanged fixtures.
"""

import pytest
import yaml

from spangate_core.clock import DAY, HOUR
from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.spangate import Spangate, eventually
from tests.upgrades.comparing import losses, losses_in_reports
from tests.upgrades.fixture import SPOOL, STORE
from tests.upgrades.history import EXPERIMENT
from tests.upgrades.product import ENVIRONMENT, running

UNSEALED = "--reason", "a test"


def spans_of(request):
    return [s for group in request.resource_spans for g in group.scope_spans for s in g.spans]


def in_new_conversations(request):
    for span in spans_of(request):
        span.trace_id = b"\xff" + span.trace_id[1:]
        for attribute in span.attributes:
            if attribute.key == "gen_ai.conversation.id":
                attribute.value.string_value += "-again"
    return request


def recorded(old, *arguments):
    return next(output for asked, output in old.record["reports"] if tuple(asked) == arguments)


@ON_BOTH
def test_it_opens_whole(old, product):
    assert losses_in_reports(old, product) == []


def test_stored_calls_get_their_use_without_a_collector(old, product):
    uses = {each["use"] for each in product.json("calls")}
    assert "name-queue" in uses
    assert None not in uses


@pytest.mark.real
def test_it_is_whole_after_a_copy_to_postgresql(old, tmp_path, postgres_url):
    old.unpack(STORE, tmp_path / "spangate-data")
    with running(tmp_path, old.config, old.record["now"]) as product:
        product.run("store", "copy", postgres_url)
        product.move_to(postgres_url)
        assert losses_in_reports(old, product) == []


@ON_BOTH
def test_what_waited_is_curated_and_forwarded(old, product, backend):
    product.forward(backend.urls["http"])
    [queued] = backend.received
    assert [span.span_id.hex() for span in spans_of(queued)] == old.record["waiting"][1:]

    product.send(old.request("parent"), old.request("new"))
    product.run("curate", "--now")
    calls = {call["span_id"]: call for call in product.json("calls", *UNSEALED)}
    # The same salt and hashes give the same partitions, and a new turn finds its conversation.
    assert list(losses(old.record["filed_next"], calls)) == []
    assert len(calls) == len(recorded(old, "calls")) + len(old.record["filed_next"])
    joined, spooled = (calls[span] for span in old.record["waiting"])
    assert (joined["conversation"], joined["output"]["content"]) == ("unfinished", "It is.")
    assert spooled["messages"][0]["content"].startswith("Is it spooled, <EMAIL_")
    [case] = (each for each in product.json("cases", *UNSEALED) if each["case"] == joined["case"])
    assert (case["expected"]["content"], case["provenance"]) == ("It was.", "human_golden")


def test_a_resend_is_known_and_a_repeat_joins_its_old_case(old, product):
    def cases():
        return {case["case"]: case for case in product.json("cases")}

    product.run("curate", "--now")
    before = cases()
    product.send(*map(old.request, ("curated", "feedback", "sealed", "spooled")))
    assert product.json("curate", "--now")["new_calls"] == 0
    assert cases() == before

    # Whatever is taken for new now goes to a partition that none of the old cases has.
    product.configure(curation={"partitions": {"calibration": 100}})
    repeats = [in_new_conversations(old.request(name)) for name in ("curated", "sealed", "retired")]
    product.send(*repeats)
    product.run("curate", "--now")
    after, repeated = cases(), {s.span_id.hex() for each in repeats for s in spans_of(each)}
    assert [(after[key]["partition"], after[key]["count"]) for key in before] == [
        (case["partition"], case["count"] + (case["span_id"] in repeated))
        for case in before.values()
    ]
    returned = [case["partition"] for key, case in after.items() if key not in before]
    assert returned == ["validation"] * len(spans_of(repeats[-1]))


def test_a_resend_of_what_was_sampled_away_counts_once(old, product):
    product.run("curate", "--now")
    counted = product.traffic()
    product.send(old.request("sampled"))
    assert product.json("curate", "--now")["new_calls"] == 2
    assert product.traffic() == counted > 0


@ON_BOTH
def test_nothing_is_paid_for_twice_and_the_gates_go_on(old, product):
    product.run(*EXPERIMENT)
    assert product.json("judge", "calibrate", "reply", "--paid")["trusted"]
    assert (
        "is halted"
        in product.json("experiment", "support", "greedy", "--paid", expect=3)["stopped"]
    )
    assert product.provider.requests == []

    before, spent = recorded(old, "status")["gates"], recorded(old, "spend")
    graded = product.graded_pairs(before["pending"]["declaration"])
    product.now += 2 * HOUR
    product.run_gates(*before)
    after = product.json("status")["gates"]
    for name, gate in before.items():
        assert (after[name]["declaration"], after[name]["attempt"]) == (gate["declaration"], 1)
        verified = product.json("verify", name)
        assert (verified["verified"], len(verified["tests"])) == (True, 1)
    assert (after["passed"]["verdict"], after["failed"]["verdict"]) == ("meets_gate", "fails")
    assert after["passed"]["watch_pairs"] > before["passed"]["watch_pairs"] > 0
    assert after["pending"]["verdict"] == "meets_gate" != before["pending"]["verdict"]
    assert len(product.provider.asked("slow-1")) == (
        product.graded_pairs(before["pending"]["declaration"]) - graded
    )
    # The call that was in flight is booked at its worst case.
    now = product.json("spend")
    assert (now["assumed_usd"], now["reserved_usd"]) == (spent["reserved_usd"], 0)
    assert spent["reserved_usd"] > 0


def test_a_pass_by_a_judge_that_was_not_named_is_tested_again(old, product):
    product.configure(gates=yaml.safe_load(old.config_as_written)["gates"])
    before = recorded(old, "status")["gates"]["judged"]
    product.run_gates("judged")
    after = product.json("status")["gates"]["judged"]
    metric = "preference" if old.record["format"] == "0001" else "judge"
    assert (before["quality_metric"], after["quality_metric"]) == ("judge", metric)
    assert product.json("verify", before["declaration"])["verified"]


def test_a_year_later_retention_removes_calls_and_no_evidence(old, product):
    product.now += 365 * DAY
    assert product.json("curate")["removed_calls"] > 0
    assert product.json("status")["gates"]["failed"]["expired"]
    for report in ("verify", "passed"), ("verify", "support:once:big"), ("audit",):
        assert list(losses(recorded(old, *report), product.json(*report))) == []
    assert product.json("spend")["total_usd"] >= recorded(old, "spend")["total_usd"]


def test_the_spool_of_a_sidecar_is_delivered(old, tmp_path, backend):
    old.unpack(SPOOL, tmp_path / "spangate-data")
    sidecar = Spangate(tmp_path)
    sidecar.environment = ENVIRONMENT
    sidecar.configure()
    with sidecar.start("collector", "--forward", backend.urls["grpc"]) as server:
        eventually(lambda: server.metrics()("spangate_spool_bytes") == 0)
    assert backend.received == [old.request("sidecar traces"), old.request("sidecar logs")]


@ON_BOTH
def test_the_bill_has_all_that_was_counted(old, product):
    bill = product.json("bill")
    assert bill["total_usd"] == pytest.approx(product.traffic_cost())
    assert bill["calls"] == product.traffic() > len(recorded(old, "calls"))
