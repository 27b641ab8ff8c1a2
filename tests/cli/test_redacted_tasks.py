"""What redaction means for a verdict, through a served process."""

from tests.support.provider import question
from tests.support.scenario import gated
from tests.support.spangate import eventually
from tests.support.telemetry import chat, span, traces


def test_a_model_that_only_echoes_does_not_pass_a_task_that_redaction_solved(spangate, provider):
    provider.answer = question
    spangate.configure(**gated(provider, "echo"))
    pairs = [(f"(415) 555-01{n:02}", f"+141555501{n:02}") for n in range(20)]
    pairs += [(f"Ada{n}@Example.com", f"ada{n}@example.com") for n in range(20)]

    with spangate.serve() as server:
        server.send(traces(*(span(chat(asked, right, expected=right)) for asked, right in pairs)))
        eventually(lambda: server.metrics()("spangate_calls_total", task="support") == 40)
        eventually(lambda: "allow.kinds" in spangate.json("status")["gates"]["echo"]["reason"])

    gate = spangate.json("status")["gates"]["echo"]
    assert (gate["verdict"], gate["coverage"]) == ("insufficient_data", 0)
    assert {call["reason"] for call in spangate.calls("--reason", "test")} == {
        "solved_by_redaction"
    }
    assert provider.requests == []
