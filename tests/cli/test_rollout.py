"""`spangate status` and `rollout`, after a real process has decided its gates."""

import yaml

from tests.support.scenario import gated, questions, verdict_is
from tests.support.spangate import eventually


def test_a_pass_gives_snippets_and_anything_else_exits_3(spangate, provider):
    provider.answer = lambda body: "no" if body["model"] == "poor" else "OK"
    spangate.configure(**gated(provider, "good", "poor"))
    with spangate.serve() as server:
        server.send(questions(30))
        eventually(verdict_is(server, "good", "meets_gate"))
        eventually(verdict_is(server, "poor", "fails"))
        remote = spangate.json("status", "--server", server.url("api"))["overview"]
    assert remote == spangate.json("status")["overview"]
    said = " ".join(spangate.run("status").stdout.split())
    assert f"Safe to cut now ${remote['safe_usd']:.4f}" in said
    assert "Next step: Roll out good" in said
    assert remote["uses"][0]["words"] in said
    assert "interval" not in said
    evidence = spangate.run("status", "poor").stdout
    assert "poor: Needs a successor: gpt-4o retires on 2027-01-14, and poor gives worse" in evidence
    assert "interval" in evidence
    assert 'Did you mean "poor"?' in spangate.run("status", "por", expect=3).stderr

    printed, parts = spangate.run("rollout", "good").stdout, spangate.json("rollout", "good")
    for part in "litellm", "litellm_rollback", "python", "abtest", "summary":
        assert parts[part] in printed
    alone = yaml.safe_load(spangate.run("rollout", "good", "--only", "litellm").stdout)
    assert [each["litellm_params"]["weight"] for each in alone["model_list"]] == [95, 5]
    refused = spangate.run("rollout", "poor", expect=3)
    assert (refused.stdout, 'gate "poor" is not met' in refused.stderr) == ("", True)
