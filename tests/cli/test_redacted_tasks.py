"""What redaction means for a verdict, through a served process."""

import re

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


def test_an_experiment_says_where_text_goes_until_it_has_gone_there(spangate, provider):
    sections = gated(provider, "small") | {"gates": {}}
    sections["curation"] = sections["curation"] | {"partitions": {"train": 100}}
    sections["providers"]["other"] = {"base_url": provider.url.replace("127.0.0.1", "localhost")}
    sections["models"]["small"]["provider"] = "other"
    spangate.configure(**sections)
    request = traces(span(chat("question", "OK", model="big", expected="OK")))
    (spangate.folder / "calls.pb").write_bytes(request.SerializeToString())
    spangate.run("import", "calls.pb")

    def notices(*flags):
        said = spangate.run("experiment", "support", "big", "small", *flags).stderr
        return re.findall(r'(?m)^spangate: Replaying task "support" sends .* "(\w+)"', said)

    assert [notices(), notices("--paid"), notices("--paid")] == [["other"], ["other"], []]
