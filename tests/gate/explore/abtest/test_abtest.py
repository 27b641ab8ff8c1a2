import asyncio
import itertools

import pytest

from spangate_collector.curate.retention import Retention
from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_collector.pipeline import Pipeline
from spangate_core.clock import DAY
from spangate_core.config.choosing import AbTest
from spangate_core.errors import ConfigError, SpangateError
from spangate_core.records.cases import Partition
from spangate_core.store import Lane
from spangate_core.store.cases import cases, labels
from spangate_gate.decide.stats.proportions import newcombe, trials_needed
from spangate_gate.explore.abtest import reading
from spangate_gate.explore.abtest.watching import abtest_metrics, keep_counting
from tests.support.telemetry import acknowledge, chat, span, traces

#: What a call costs in dollars, at the prices of `settings`.
SMALL, BIG = 0.00014, 0.0014


class Arms:
    def __init__(self, settings, store, clock):
        self._settings, self._store, self._clock = settings, store, clock
        self._numbers = itertools.count()
        self.config = settings()

    def configure(self, **changes):
        self.config = self._settings(**changes)

    def call(self, arm, outcome=None, *, model="big-1", conversation=None, at=0):
        more = {
            "spangate.arm": arm,
            "spangate.outcome": outcome,
            "gen_ai.conversation.id": conversation,
        }
        attributes = chat(f"secret {next(self._numbers)}", "answer", model=model)
        given = {key: value for key, value in more.items() if value is not None}
        return span(attributes | given, at=self._clock() + at)

    async def send(self, *spans):
        await acknowledge(self._store, traces(*spans), self._clock())
        await Pipeline(self.config, self._store, self._clock).catch_up(force=True)

    async def serve(self, arm, successes, outcomes, silent=0, **call):
        ended = ["success"] * successes + ["failure"] * (outcomes - successes) + [None] * silent
        await self.send(*(self.call(arm, outcome, **call) for outcome in ended))

    async def read(self, min_outcomes=1, a="a", b="b", **terms):
        test = AbTest(task="support", a=a, b=b, min_outcomes=min_outcomes, **terms)
        return await reading.read(self._store, self.config, test, self._clock)


@pytest.fixture
def arms(settings, store, clock):
    return Arms(settings, store, clock)


@pytest.mark.parametrize(
    ("a", "b", "interval"),
    [
        # Newcombe (1998), table II, method 10.
        ((56, 70), (48, 80), (0.2, 0.0524, 0.3339)),
        ((9, 10), (3, 10), (0.6, 0.1705, 0.8090)),
        ((0, 10), (0, 20), (0, -0.1611, 0.2775)),
        ((10, 10), (0, 10), (1, 0.6075, 1)),
    ],
)
def test_newcombes_interval(a, b, interval):
    assert newcombe(a, b) == pytest.approx(interval, abs=5e-5)


def test_the_outcomes_that_would_settle_it():
    assert trials_needed(0.8, 0.7) == 291  # 2.801585² (0.16 + 0.21) / 0.1², rounded up.
    assert trials_needed(0.5, 0.5) is None


async def test_a_dearer_winner_has_a_price_for_each_extra_success(arms):
    await arms.serve("a", 56, 70)
    await arms.serve("b", 48, 80, model="small-1")
    found = await arms.read(70)
    assert (found.result, found.final, found.read_early) == ("a_wins", True, False)
    bounds = found.difference.mean, found.difference.lower, found.difference.upper
    assert bounds == pytest.approx((0.2, 0.0524, 0.3339), abs=5e-5)
    assert found.usd_per_extra_success == pytest.approx((BIG - SMALL) / 0.2)
    assert (found.outcomes_needed_per_arm, found.warnings) == (None, [])
    assert "secret" not in repr(found)

    swapped = await arms.read(70, a="b", b="a")
    assert (swapped.result, swapped.declared_at) == ("b_wins", found.declared_at)
    assert swapped.usd_per_extra_success == found.usd_per_extra_success


async def test_arms_by_model_and_a_winner_that_is_cheaper(arms):
    await arms.serve(None, 9, 10, model="small-1-2026-01-01")
    await arms.serve(None, 3, 10)
    found = await arms.read(a="big", b="small-1")  # A name in the config, and a model's id.
    assert (found.by, found.result, found.usd_per_extra_success) == ("model", "b_wins", None)
    assert found.trade.startswith("Nothing is traded")


@pytest.mark.parametrize(
    ("a", "b", "needed", "reason"),
    [
        ((8, 10), (7, 10), 291, "291 outcomes in each arm"),
        ((5, 10), (5, 10), None, "No difference was observed"),
        ((5, 10), (0, 0, 3), None, "No outcome is recorded for b"),
    ],
)
async def test_not_separable(arms, a, b, needed, reason):
    await arms.serve("a", *a)
    await arms.serve("b", *b, model="small-1")
    found = await arms.read()
    assert (found.result, found.outcomes_needed_per_arm) == ("not_separable", needed)
    assert reason in found.reason
    assert found.usd_per_extra_success is None


async def test_an_unpriced_arm_never_looks_cheap(arms):
    await arms.serve("a", 9, 10, model="home-made")
    await arms.serve("b", 3, 10)
    found = await arms.read()
    assert (found.a.cost_per_call_usd, found.usd_per_extra_success) == (None, None)
    assert "What a costs is unknown" in found.trade


async def test_an_early_read_is_told_to_every_later_reader(arms, clock):
    await arms.serve("a", 9, 10)
    await arms.serve("b", 3, 10)
    early = await arms.read(20)
    assert (early.result, early.final, early.read_early) == ("a_wins", False, True)

    lowered = await arms.read(5)
    assert (lowered.final, lowered.min_outcomes, lowered.early_reads) == (False, 20, 2)
    assert "minimum of 20 outcomes was stored" in lowered.warnings[1]

    await arms.serve("a", 5, 10)
    assert not (await arms.read(20)).final  # Both arms need them.
    await arms.serve("b", 5, 10)
    late = await arms.read(20)
    assert (late.final, late.read_early, late.early_reads) == (True, True, 3)
    assert "was read 3 times before" in late.warnings[0]


async def test_a_result_is_stored_and_a_larger_size_is_a_stricter_look(arms):
    await arms.serve("a", 8, 10)
    await arms.serve("b", 7, 10)
    first = await arms.read(10)
    await arms.serve("a", 30, 30)
    await arms.serve("b", 0, 30)
    assert await arms.read(10) == first
    again = await arms.read(40)
    assert (again.result, again.attempt, again.alpha) == ("a_wins", 2, 0.025 / 4)
    assert again.difference.lower == pytest.approx(newcombe((38, 40), (7, 40), 0.025 / 4)[1])


async def test_a_conversation_has_one_outcome_and_all_of_its_cost(arms, store, clock):
    await arms.send(
        arms.call("a", "success", conversation="long"),
        arms.call("a", "success", conversation="long", at=10),
        arms.call("a", "failure", conversation="long", at=20),
        arms.call("a", conversation="told later"),
        arms.call("a", "success", conversation="mixed"),
        arms.call("b", "success", conversation="mixed", at=10),
        arms.call("b", "escalated"),
    )
    ended = [("conversation", "told later", "SUCCESS")]
    await store.commit(Lane.CURATION, labels.save_outcomes, ended, clock())
    found = await arms.read()
    assert (found.a.conversations, found.a.calls) == (2, 4)
    assert (found.a.outcomes, found.a.successes, found.mixed_conversations) == (2, 1, 1)
    assert found.a.cost_per_conversation_usd == pytest.approx(2 * BIG)
    assert (found.b.outcomes, found.b.undeclared_outcomes) == (0, {"escalated": 1})
    assert "does not declare are left out: escalated" in found.warnings[-1]


async def test_a_task_declares_its_own_outcomes(arms, store):
    outcomes = {"success": ["Resolved", True], "failure": "escalated"}
    own = {"outcomes": outcomes, "partitions": {"train": 100}}
    arms.configure(tasks={"support": own})
    sent = "resolved", "true", "escalated", "success"
    await arms.send(*(arms.call("a", value) for value in sent), arms.call("b", "escalated"))
    found = await arms.read()
    assert (found.a.successes, found.a.outcomes) == (2, 3)
    assert found.a.undeclared_outcomes == {"success": 1}
    standings = await store.read(cases.unsealed, "support", [Partition.TRAIN])
    assert sum(each.withdrawn for each in standings) == 2  # They are feedback, too.


async def test_arms_that_cannot_be_compared_fairly(arms, clock):
    await arms.serve("a", 10, 20)
    clock.advance(3 * DAY)
    await arms.serve("b", 10, 20, silent=20)
    coverage, timing = (await arms.read()).warnings
    assert "have an outcome: a 100%, b 50%" in coverage
    assert "different times" in timing

    await arms.serve("a", 1, 2)
    assert (await arms.read(since="2026-01-08")).a.outcomes == 2


async def test_a_mistyped_arm_declares_nothing(arms, stored_text):
    await arms.serve("control", 1, 1)
    await arms.serve("treated", 1, 1)
    with pytest.raises(SpangateError, match=r'the arm "treatd"\. Did you mean "treated"'):
        await arms.read(a="control", b="treatd")
    with pytest.raises(SpangateError, match="both big-1 to the recorded calls"):
        await arms.read(a="big", b="big-1")
    assert "early" not in await stored_text()


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"abtests": {"t": {"task": "s", "a": "x", "b": "y"}}}, "min_outcomes: this key is req"),
        ({"abtests": {"t": {"task": "s", "a": 1, "b": "1", "min_outcomes": 1}}}, "the same arm"),
        ({"tasks": {"s": {"outcomes": {"success": "failure"}}}}, "also under success"),
        ({"abtests": {"t": {"task": "s", "a": 1, "b": 2, "min_outcomes": 1, "since": 0}}}, "a day"),
    ],
)
def test_bad_config(settings, changes, fault):
    with pytest.raises(ConfigError, match=fault):
        settings(**changes)


async def test_the_daemon_exports_no_result_until_it_is_final(arms, store, clock):
    arms.configure(abtests={"t": {"task": "support", "a": "a", "b": "b", "min_outcomes": 10}})

    async def exported():
        stop = asyncio.Event()
        counting = asyncio.create_task(keep_counting(arms.config, store, clock, stop))
        await asyncio.sleep(0)
        await asyncio.sleep(0)  # Its first count has begun, and is seen through.
        stop.set()
        await counting
        found = await store.read(abtest_metrics, arms.config)
        return {
            (s.name.removeprefix("spangate_abtest_"), list(s.labels.values())[-1]): s.value
            for each in found
            for s in each.samples
            if s.value
        }

    await arms.serve("a", 9, 10)
    await arms.serve("b", 0, 9, model="small-1")
    progress = {("min_outcomes", "t"): 10, ("outcomes", "a"): 10}
    assert await exported() == progress | {("outcomes", "b"): 9}

    await arms.serve("b", 0, 1, model="small-1")
    series = await exported()
    assert (series["result", "a_wins"], series["difference", "mean"]) == (1, 0.9)
    assert series["extra_success_usd", "t"] == pytest.approx((BIG - SMALL) / 0.9)
    assert not (await arms.read(10)).read_early


async def test_a_tie_between_outcomes_is_no_success(arms):
    both = [arms.call("a", outcome, conversation="c") for outcome in ("success", "failure")]
    await arms.send(*both, arms.call("b", "failure"))
    found = await arms.read()
    assert (found.a.outcomes, found.b.outcomes) == (0, 1)
    assert "at the same time" in found.warnings[-1]


async def test_the_outcomes_needed_are_never_too_few_to_settle_it(arms):
    await arms.serve("a", 1, 1)
    await arms.serve("b", 0, 1)
    found = await arms.read()
    size = found.outcomes_needed_per_arm
    assert size > 1
    assert newcombe((size, size), (0, size))[1] > 0
    assert "As a further look" in found.reason


async def test_a_result_stands_until_the_next_look_is_in(arms, store):
    await arms.serve("a", 9, 10)
    await arms.serve("b", 1, 10)
    await arms.read(10)
    assert "at 10 outcomes, found that a wins" in (await arms.read(1000)).warnings[-1]
    test = AbTest(task="support", a="a", b="b", min_outcomes=10)
    for found in await arms.read(10), await store.read(reading.standing, test):
        assert (found.result, found.final, found.read_early) == ("a_wins", True, False)
        assert "further look, at 1,000" in found.warnings[-1]


async def test_another_day_or_name_does_not_wipe_out_what_was_seen(arms, clock):
    async def serve():
        await arms.serve(None, 2, 3)
        await arms.serve(None, 1, 3, model="small-1")

    await serve()
    await arms.read(100, a="big", b="small")
    renamed = await arms.read(3, a="big-1", b="small")
    assert (renamed.final, renamed.read_early, renamed.attempt) == (True, True, 1)
    earlier = await arms.read(3, a="big", b="small", since="2020-01-01")
    assert (earlier.read_early, earlier.attempt) == (True, 2)

    with pytest.raises(SpangateError, match="no call since 2026-01-08"):
        await arms.read(3, a="big", b="small", since="2026-01-08")
    clock.advance(3 * DAY)
    await serve()
    fresh = await arms.read(3, a="big", b="small", since="2026-01-08")
    assert (fresh.read_early, fresh.attempt) == (False, 1)


async def test_the_same_names_as_arms_and_as_models_are_two_tests(arms):
    await arms.serve("big", 5, 5, model="small-1")
    await arms.serve("small", 0, 5)
    for by, result in (None, "a_wins"), ("model", "b_wins"), ("arm", "a_wins"):
        assert (await arms.read(a="big", b="small", by=by)).result == result


async def test_a_test_of_arms_stays_one_when_retention_has_removed_them(arms, store, clock):
    await arms.serve("big", 2, 2)
    await arms.serve("small", 2, 2)
    assert (await arms.read(5, "big", "small")).by == "arm"
    clock.advance(32 * DAY)
    assert await Retention(arms.config, store, clock).catch_up(trust_clock=True) == {"age": 4}

    await arms.serve(None, 5, 5, model="big-1")
    await arms.serve(None, 0, 5, model="small-1")

    result = await arms.read(5, "big", "small")
    assert (result.by, result.final, result.a.outcomes) == ("arm", False, 0)


async def test_the_daemon_says_why_a_test_cannot_end(arms, store, clock, caplog):
    arms.configure(abtests={"t": {"task": "support", "a": "a", "b": "bb", "min_outcomes": 1}})
    await arms.serve("a", 1, 1)
    stop = asyncio.Event()
    counting = asyncio.create_task(keep_counting(arms.config, store, clock, stop))
    await asyncio.sleep(0)
    await asyncio.sleep(0)
    stop.set()
    await counting
    assert 'not "bb"' in caplog.records[-1].cause


async def test_forgetting_reaches_a_stored_test_and_leaves_its_result(
    arms, store, clock, stored_text
):
    await arms.serve("a", 9, 10)
    await arms.serve("b", 3, 10)
    await arms.send(arms.call("a", "sent to Zanzibar"))
    assert (await arms.read()).a.undeclared_outcomes == {"sent to Zanzibar": 1}
    await Erasure(Forgettable(["Zanzibar"], is_conversation=False), store, clock).run()
    assert "Zanzibar" not in await stored_text()
    assert (await arms.read()).result == "a_wins"


async def test_no_winner_is_named_where_the_counts_contradict_the_split(arms):
    await arms.serve("a", 55, 60)
    await arms.serve("b", 2, 20)
    assert (await arms.read(share_b=0.25)).result == "a_wins"
    uneven = await arms.read(share_b=0.5)
    assert uneven.result == "not_separable"
    assert uneven.reason.startswith("b has 25.0% of 80 conversations, too far from the 50.0%")
