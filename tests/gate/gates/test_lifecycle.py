"""What happens to a verdict as the application, its traffic and the models change."""

import pytest

from spangate_core.clock import DAY, HOUR
from spangate_core.records.verdicts import Cause
from spangate_core.redact import Redactor
from spangate_core.store import Lane
from spangate_core.store.cases import calls
from spangate_core.store.gates import epochs
from spangate_gate.api import feedback
from spangate_gate.api import gate_pb2 as pb
from spangate_gate.gates.verify import verify
from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.provider import Raw, completion

SAVING = 0.0014 - 0.00014


@pytest.fixture
def alarm(world, store, clock):
    """Do what the detector does, without the two dozen pairs."""

    async def raise_it():
        [current] = await store.read(epochs.latest, (await world.status()).declaration)
        await store.commit(Lane.GATES, epochs.open_next, current, Cause.ALARM, "", clock())

    return raise_it


@pytest.mark.parametrize(("metric", "expected"), [("value", "yes"), ("agreement", None)])
async def test_the_whole_life(world, store, clock, scrape, metric, expected):
    await world.traffic(15, expected=expected)
    gate = {"margin": 0.3, "watch_pairs_per_run": 50}
    await world.start(gate=gate | ({"decided_by": "assertions"} if metric == "agreement" else {}))
    status = await world.tick(after=1)
    assert (status.verdict, status.quality_metric, status.pairs) == ("meets_gate", metric, 15)

    clock.advance(HOUR)  # The application switches.
    await world.traffic(26, model="small-1", expected=expected)
    series = await scrape()
    assert series["gate_realised_savings_usd g"] == pytest.approx(26 * SAVING)
    assert series["gate_switched_ratio g"] == 26 / 41
    if metric == "value":  # Another declaration caches the good answers to the new calls.
        await world.start(gate={"margin": 0.01})
        assert (await world.tick()).candidate_score == 1
        await world.start(gate={"margin": 0.3, "watch_pairs_per_run": 50})

    world.wrong = {"small-1"}
    assert (await world.status()).verdict == "meets_gate"
    status, series = await world.tick(), await scrape()
    assert (status.verdict, status.pairs, status.final) == ("insufficient_data", 0, False)
    assert status.reason.startswith("A regression alarm withdrew the pass.")
    assert series["gate_regression_alarm g"] == 1
    assert series["gate_verdict g support small big meets_gate"] == 0
    history = await store.read(epochs.latest, status.declaration, None)
    assert [each.cause for each in history] == ["alarm", "declared"]
    assert (await store.read(verify, "g")).verified


@ON_BOTH
async def test_a_revision_that_takes_over_is_tested_on_its_own_cases(world, clock):
    async def traffic(count, revision, **more):
        clock.advance(10)
        key = "gen_ai.prompt.version" if revision == "2" else "spangate.revision"
        return await world.traffic(count, tags={key: revision}, **more)

    await traffic(12, "1")
    await world.start(gate={"watch_pairs_per_run": 0})
    assert (await world.tick()).verdict == "meets_gate"

    new = await traffic(10, "2")  # A canary
    await traffic(45, "0", ago=DAY)  # and an import of old traffic.
    await traffic(30, "1")
    status = await world.next_run()
    assert (status.revision, status.attempt, status.holds) == ("1", 1, True)

    new |= await traffic(39, "2")
    assert (await world.status()).holds
    new |= await traffic(1, "2")
    status = await world.status()
    assert (status.verdict, status.holds) == ("meets_gate", False)
    assert status.reason.endswith("Another revision has taken over the task's traffic since.")
    status = await world.next_run()
    assert (status.revision, status.attempt, status.holds) == ("2", 2, True)
    assert set() < set(world.asked()[8:]) <= new

    await traffic(40, "1")  # A rollback.
    status = await world.next_run()
    assert (status.verdict, status.revision, status.attempt) == ("meets_gate", "1", 3)
    assert not set(world.asked()[18:]) & new


async def test_a_pass_ends_when_its_revision_has_lost_the_traffic_to_several(world, clock):
    await world.traffic(12, tags={"spangate.revision": "1"})
    await world.start()
    assert (await world.tick(after=1)).verdict == "meets_gate"
    for revision in "23":
        clock.advance(10)
        await world.traffic(25, tags={"spangate.revision": revision})
    assert not (await world.status()).holds
    world.wrong = {"small-1"}
    status = await world.next_run()
    assert (status.verdict, status.revision, status.attempt) == ("fails", None, 2)


async def test_a_changed_model_version_is_told_and_outlasts_an_alarm(
    world, provider, scrape, alarm
):
    versions = {"small-1": "small-1-january", "big-1": "big-1"}
    provider.answer = lambda b: Raw(200, completion("yes").body | {"model": versions[b["model"]]})
    await world.traffic(8)
    await world.start()
    assert "version" not in (await world.tick(after=1)).reason

    versions["small-1"] = "small-1-june"
    await world.traffic(1, ago=-1)
    told = "changed the candidate's version from small-1-january to small-1-june"
    status = await world.next_run()
    assert (status.verdict, told in status.reason) == ("meets_gate", True)
    await alarm()
    assert told in (await world.status()).reason
    await world.traffic(10)
    status = await world.next_run()
    assert (status.verdict, told in status.reason) == ("meets_gate", False)
    assert (await scrape())["gate_model_version_changes g"] == 1


@pytest.mark.parametrize(
    ("served", "task", "scores"),
    [
        # A wrong answer is no key, so there is nothing to grade by.
        ("big-1", {}, None),
        # The candidate's own never was one, and its mistakes must stay in.
        ("small-1", {}, (0, 1)),
        ("big-1", {"assertions": [{"type": "equals", "value": "yes"}]}, (0, 1)),
    ],
)
async def test_cases_marked_wrong(world, store, clock, served, task, scores):
    world.wrong = {"small-1"}
    await world.traffic(2, "no", model=served, expected=None)
    said = {"correct": False, "source": pb.LABEL_SOURCE_HUMAN, "author": "ada"}
    found = await store.read(calls.page, None, 0, 9)
    labels = [pb.Label(trace_id=each.filed.call.trace_id, **said) for each in found]
    redactor = Redactor(b"k" * 32, world.config)
    await store.commit(Lane.CURATION, feedback.record_labels, labels, redactor, clock())
    await world.start(gate={"decided_by": "assertions"}, tasks={"support": task})
    status = await world.tick()
    assert status.pairs == (2 if scores else 0)
    assert (status.candidate_score, status.reference_score) == (scores or (None, None))


@pytest.mark.parametrize(("pairs", "verdict"), [(8, "meets_gate"), (7, "insufficient_data")])
async def test_returning_to_an_older_declaration_does_not_undo_an_alarm(
    world, alarm, pairs, verdict
):
    await world.traffic(pairs)
    await world.start()
    assert (await world.tick()).verdict == verdict
    await world.start(gate={"margin": 0.6})
    await alarm()
    await world.traffic(10)
    assert (await world.tick()).verdict == "meets_gate"

    await world.start()
    status = await world.status()
    assert (status.verdict, status.pairs, status.regression_alarm) == ("insufficient_data", 0, True)
    assert "regression alarm on the same candidate" in status.reason

    # That was no second alarm, so the pass that came after the first stands.
    await world.start(gate={"margin": 0.6})
    status = await world.status()
    assert (status.verdict, status.holds, status.regression_alarm) == ("meets_gate", True, False)


async def test_a_superiority_pass_is_withdrawn_when_the_gain_goes(world, provider, scrape):
    def big_misses_every_other(body):
        missed = body["model"] == "big-1" and len(provider.asked("big-1")) % 2 == 0
        return "no" if missed else "yes"

    provider.answer = big_misses_every_other
    await world.traffic(18)
    await world.start(gate={"mode": "superiority", "margin": 0, "watch_pairs_per_run": 20})
    assert (await world.tick(after=1)).reason == "small is better than big."
    assert (await scrape())["gate_threshold g"] == 0

    provider.answer, world.wrong = world.answer, {"small-1"}
    await world.traffic(20, ago=-1)
    assert (await world.next_run()).regression_alarm


async def test_a_gate_on_a_slice_draws_and_saves_only_there(world):
    faq = await world.traffic(30, tags={"intent": "faq"})
    await world.traffic(10, "no", expected="no", tags={"intent": "refund"})
    await world.start(gate={"where": {"intent": {"not": "refund"}}})
    status = await world.tick()
    assert (status.verdict, status.pairs) == ("meets_gate", 8)
    assert set(world.asked()) <= faq
    assert 'only about the calls where {"intent":{"not":["refund"]}}' in status.reason
    assert status.projected_monthly_savings_usd == pytest.approx(30 * 30 * (0.0014 - 0.00014))

    await world.start(gate={"where": {"intent": "refnud"}})
    assert 'Did you mean "refund"?' in (await world.tick()).hold


@pytest.mark.parametrize("looked", [False, True])
async def test_an_alarm_counts_against_its_candidate_beside_any_reference(world, alarm, looked):
    await world.traffic(9)
    await world.start()
    # Either way, the candidate's good answers are in the cache.
    earlier = await world.look(reference="recorded" if looked else "big")
    assert earlier.status.verdict == "meets_gate"
    world.wrong = {"small-1"}
    await alarm()
    status = (await world.look(reference="recorded")).status
    assert (status.verdict, status.candidate_score) == ("insufficient_data", None if looked else 0)


async def test_the_reason_tells_what_the_watch_has_seen(world, alarm):
    await world.traffic(8)
    await world.start()
    await world.tick(after=1)
    assert "blind" in (await world.next_run()).reason
    await world.traffic(1)
    await world.next_run()
    assert "has used every sealed conversation" in (await world.next_run()).reason

    world.wrong = {"small-1"}
    await alarm()
    await world.traffic(30)
    status = await world.next_run()
    assert (status.verdict, "alarm withdrew the pass" in status.reason) == ("fails", True)


async def test_calls_from_before_the_pass_are_no_saving(world):
    await world.traffic(20)
    await world.traffic(5, model="small-1")
    await world.start()
    assert (await world.tick(after=60)).realised_savings_usd == 0
    await world.traffic(3, model="small-1")
    assert (await world.status()).realised_savings_usd == pytest.approx(3 * SAVING)
