"""What `spangate doctor` says of a gate's `where`."""

import pytest

from spangate.commands.doctor import diagnose
from spangate_core.config.settings import Settings
from spangate_gate.present.doctor.listeners import Listeners
from tests.support.databases import database  # noqa: F401
from tests.support.spangate import SHARED_KEY
from tests.support.traffic import answered, curate


@pytest.fixture
def look(configure, store, clock):
    async def look(**where):
        config = configure(
            providers={"local": {"base_url": "http://127.0.0.1:1/v1"}},
            models={name: {"provider": "local", "model": name} for name in ("big", "small")},
            gates={
                "g": {"task": "support", "candidate": "small", "reference": "big", "where": where}
            },
        )
        findings = (await diagnose(Settings(config, SHARED_KEY), Listeners(), clock())).findings
        return [each for each in findings if each.code == "unknown_attribute"]

    return look


async def test_an_attribute_that_no_call_has_is_reported(look, configure, store, clock):
    assert await look(intnet="faq") == []  # With no call yet, nothing is known.
    calls = [answered("yes") | {"intent": "refund"}, answered("no")]
    await curate(configure, store, clock, calls, "decision")

    [found] = await look(intnet={"not": "refund"}, turns=1)
    assert (found.severity, found.gate, found.facts) == ("blocker", "g", {"attribute": "intnet"})
    assert '"intnet", which no call of the task has' in found.seen
    assert found.fix.startswith('Did you mean "intent"?')
    assert len(await look(intnet="faq")) == 1
    assert await look(intent={"not": "faq"}, prompt_length={"min": 1}) == []
