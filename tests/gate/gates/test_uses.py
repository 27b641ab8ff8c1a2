"""A gate on one use, and a gate on a whole task that guards its uses."""

import pytest

from spangate_collector.pipeline import Pipeline
from spangate_core.records.verdicts import Verdict
from spangate_core.store.engine import audit
from spangate_gate.gates.known import gate_names
from tests.support.mixes import asking
from tests.support.telemetry import acknowledge, traces

ROUTE, SUMMARY = "Route the ticket to a queue.", "Summarize the thread."
KNOWN = {"gen_ai.request.model": "big-1", "spangate.expected": "yes"}


@pytest.fixture
async def mixed(world, store, clock, provider):
    """`small` routes well, and gets every summary wrong. Those are a sixth of the calls."""
    spans = [asking(ROUTE if n % 6 else SUMMARY, f"Item {n}", "yes", **KNOWN) for n in range(120)]
    await acknowledge(store, traces(*spans), clock())
    await Pipeline(world.config, store, clock).catch_up(force=True)
    provider.answer = lambda body: (
        "no" if body["model"] == "small-1" and body["messages"][0]["content"] == SUMMARY else "yes"
    )
    return world


def prompts_sent(provider):
    return {body["messages"][0]["content"] for body in provider.requests}


async def test_a_gate_on_a_use_tests_only_its_calls(mixed, provider, store):
    tasks = {"support": {"uses": {"route": "route-ticket"}}}
    await mixed.start(gate={"task": "support/route"}, tasks=tasks)
    status = await mixed.tick()
    assert (status.verdict, status.task, status.coverage) == (
        Verdict.MEETS_GATE,
        "support/route",
        1,
    )
    assert prompts_sent(provider) == {ROUTE}
    assert await store.read(gate_names, mixed.config, "support") == ["g"]
    assert {each.subject for each in await store.read(audit.latest, None, "support")} == {
        "support/route"
    }

    # With more calls under the name, the pass is no longer about them all.
    tasks = {"support": {"uses": {"route": ["route-ticket", "summarize-thread"]}}}
    await mixed.start(gate={"task": "support/route"}, tasks=tasks)
    assert (await mixed.status()).verdict is Verdict.INSUFFICIENT_DATA


async def test_a_bad_use_blocks_the_whole_task_and_is_named(mixed):
    await mixed.start(providers={"fake": {"concurrency": 8}})
    status = await mixed.tick()
    assert status.verdict is not Verdict.MEETS_GATE
    assert "summarize-thread" in status.reason


async def test_one_look_at_a_use(mixed, provider):
    await mixed.start()
    await mixed.look(task="support/summarize-thread")
    assert prompts_sent(provider) == {SUMMARY}


async def test_a_gate_on_an_unknown_use_says_which_there_are(mixed, provider):
    await mixed.start(gate={"task": "support/rout"})
    status = await mixed.tick()
    assert 'no use "rout". Its uses are: route-ticket, summarize-thread.' in status.hold
    assert not provider.requests
