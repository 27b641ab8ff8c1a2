from datetime import UTC, datetime

from spangate_core.clock import DAY
from spangate_gate.explore.bill.retirements import retirements
from spangate_gate.metrics.series import gate_metrics
from spangate_gate.present.doctor.retiring import check_retirements
from tests.support.telemetry import chat, span

END = datetime(2027, 1, 14, tzinfo=UTC).timestamp()
GATED = {
    "providers": {"openai": {}},
    "models": {
        "big": {"provider": "openai", "model": "gpt-4.1"},
        "small": {"provider": "openai", "model": "gpt-6-luna"},
    },
    "gates": {"g": {"task": "chat", "candidate": "small", "reference": "big"}},
}


async def test_doctor_and_the_metric_name_what_is_in_use(timeline, store, configure, clock):
    async def series():
        return {
            (sample.labels["task"], sample.labels["model"]): sample.value
            for family in await store.read(gate_metrics, config, clock())
            for sample in family.samples
            if sample.name == "spangate_model_retirement_timestamp_seconds"
        }

    config = configure(**GATED)
    deployed = chat("q", "a", model="ours") | {"gen_ai.response.model": "gpt-4o-2024-08-06"}
    await timeline.curate(span(deployed), span(chat("q", "a", model="gpt-6-luna")))
    assert await series() == {("support", "ours"): END, ("chat", "gpt-4.1"): END}

    found = await store.read(retirements, config, clock())
    for now, severity, words in [
        (END - 91 * DAY, "note", "retires on 2027-01-14, in 91 days"),
        (END - 15 * DAY, "warning", "in 15 days. Its provider names gpt-6-luna"),
        (END + DAY, "warning", "was due to retire on 2027-01-14"),
    ]:
        of_gate, of_traffic = check_retirements(found, now)
        assert (of_traffic.severity, words in of_traffic.seen) == (severity, True)
        assert (of_gate.gate, "reference: recorded" in of_gate.fix) == ("g", True)

    clock.advance(8 * DAY)
    assert await series() == {("chat", "gpt-4.1"): END}
