"""No gate starves another, and none is kept money that it cannot use."""

import pytest

from spangate_core.clock import DAY, HOUR
from spangate_core.store import Lane
from spangate_core.store.gates import gates
from spangate_core.store.gates.gates import GateRecord
from spangate_core.store.spend import ledger
from spangate_core.store.spend.ledger import Account, Wish
from spangate_gate.gates.budget_shares import share_of
from spangate_gate.replay.limits import NEVER_FITS

RULE = {"task": "support", "candidate": "small", "reference": "big"}
DOLLAR = 10**9


@pytest.fixture
def share(settings, store, clock):
    """Return the dollars that gate g may have spent of 90, beside the gates that are given."""

    def book(connection, gate, usd):
        account = Account(gate, "small", "replay")
        wish = Wish(id="w", account=account, amount=0, limits=[], fingerprint="", lifetime=1)
        ledger.reserve(connection, [wish], holder="", is_gone=bool, now=clock())
        ledger.settle(connection, {"w": usd * DOLLAR})

    async def share(others, *, window="daily", spent=(), held=()):
        budget = {"daily_usd": None, f"{window}_usd": 90}
        config = settings(budget=budget, gates={n: RULE | {"budget": b} for n, b in others.items()})
        for gate, usd in dict(spent).items():
            await store.commit(Lane.GATES, book, gate, usd)
        for gate, (cause, why) in dict(held).items():
            await store.commit(Lane.GATES, gates.save, GateRecord(gate, hold=why, hold_cause=cause))
        limits = await store.read(share_of, config, "g", clock())
        return pytest.approx(limits[0].amount / DOLLAR) if limits else "all"

    return share


@pytest.mark.parametrize(
    ("others", "state", "usd"),
    [
        ({}, {}, "all"),
        ({"h": {}, "i": {}}, {}, 30),
        ({"h": {}}, {"spent": {"(experiment)": 30}}, 30),
        ({"h": {}}, {"spent": {"g": 10, "h": 20}}, 45),
        # What one took while it was alone must not leave the others waiting for each other.
        ({"h": {}, "i": {}}, {"spent": {"h": 60}}, 15),
        ({"h": {"daily_usd": 10}, "i": {}}, {}, 40),
        ({"h": {"total_usd": 5}}, {"spent": {"h": 5}}, 85),
        ({"h": {"daily_usd": 1}}, {"window": "monthly"}, 90 - 27),
        ({"h": {"daily_usd": 1}}, {"window": "total"}, 45),
        ({"h": {}}, {"held": {"h": ("budget", "its share is spent")}}, 45),
        ({"h": {}}, {"held": {"h": ("budget", f"{NEVER_FITS} $100")}}, "all"),
        ({"h": {}}, {"held": {"h": ("cases", "no cases yet")}}, "all"),
    ],
)
async def test_a_gates_share(share, others, state, usd):
    assert await share(others, **state) == usd


@pytest.fixture
def two_gates(world):
    """A pair costs g $0.00154, and h a tenth of that. The day has $0.02."""

    def start(margin=0.01):
        short = {"params": {"max_tokens": 10}}
        cheap = {"provider": "fake", "price": {"input": 0.7, "output": 0.7}} | short
        models = {"small": short, "big": short | {"price": {"input": 0, "output": 140}}}
        models |= {name: cheap | {"model": name} for name in ("one", "two")}
        other = {"task": "support", "candidate": "one", "reference": "two", "margin": margin}
        return world.start(
            gate={"margin": 0.01}, gates={"h": other}, models=models, budget={"daily_usd": 0.02}
        )

    return start


async def test_a_dear_gate_leaves_a_cheap_one_its_half(world, two_gates):
    await two_gates()
    await world.traffic(70)
    assert "its share of the daily budget is spent" in (await world.tick()).hold
    spent = await world.spending()
    assert spent.by_gate == pytest.approx({"g": 0.01, "h": 0.01}, rel=0.2)
    assert 0.018 <= spent.total_usd <= 0.02


async def test_what_a_watch_does_not_use_goes_to_the_others_by_midnight(world, two_gates, clock):
    await two_gates(margin=0.5)
    await world.traffic(30)
    await world.tick()
    assert (await world.status("h")).verdict == "meets_gate"
    assert (await world.spending()).total_usd < 0.014
    await world.tick(after=DAY - clock() % DAY - HOUR / 2)
    assert 0.018 <= (await world.spending()).total_usd <= 0.02
