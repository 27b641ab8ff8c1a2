"""Each guide's commands run, and print what it shows. Figures may differ."""

import os
import re
import shlex
from pathlib import Path

import pytest

from tests.guides import shop
from tests.guides.reader import GUIDES, not_printed, steps_of
from tests.support.prometheus import program, prometheus_server
from tests.support.scenario import verdict_is
from tests.support.spangate import eventually


def record(spangate, **traffic):
    shop.write_traffic(spangate.folder / "traces.jsonl", **traffic)
    spangate.run("import", "traces.jsonl")


def passed(guide):
    return guide.server.metrics()("spangate_gate_verdict", verdict="meets_gate")


def test_cut_a_bill(guide, spangate):
    shop.write_traffic(spangate.folder / "traces.jsonl", route=500, reply=300, refund=200)
    guide.follow(until="spangate status")
    eventually(lambda: passed(guide) and guide.server.metrics()("spangate_gate_reviews_owed") > 50)
    guide.follow()
    assert passed(guide) == 2
    assert "gpt-6-luna" in (spangate.folder / "canary.py").read_text()


def test_the_readme_opens_with_the_commands_of_the_first_guide():
    readme = (GUIDES.parents[1] / "README.md").read_text()
    install, *lines = re.search(r"```sh\n(.*?)\n```", readme, re.S)[1].split("\n")
    followed = [step.line for step in steps_of(GUIDES / "cut-a-bill.md")]
    followed = [re.sub(r"rollout \S+", "rollout GATE", line) for line in followed]
    followed.remove("spangate status")
    assert install.startswith("pip install .")
    shown, run = ([shlex.split(e, comments=True) for e in each] for each in (lines, followed[:7]))
    assert shown == run


def test_replace_a_retiring_model(guide, spangate, provider):
    provider.answer.current = "gpt-4o"
    record(spangate, route=500, model="gpt-4o")
    guide.follow(until="spangate rollout")
    eventually(lambda: passed(guide))
    guide.follow()


def test_test_a_prompt_in_ci(guide, spangate, provider):
    record(spangate, route=500)
    guide.follow()
    prompts = {body["messages"][0]["content"] for body in provider.requests}
    assert "Route the ticket. Answer with one word from: billing, shipping, account." in prompts


def test_privacy_review(guide, spangate, provider):
    record(spangate, route=100)  # Partitions are drawn at random, and some must be sealed.
    guide.swaps["http://127.0.0.1:8000/v1"] = f"{provider.root}/openai/v1"
    guide.follow()
    assert provider.requests == []


@pytest.mark.real
def test_answer_an_alert(guide, spangate, provider, tmp_path):
    gate = {"task": "support/route-ticket", "candidate": "gpt-6-luna", "reference": shop.CURRENT}
    spangate.configure(
        curation={"conversation_idle": "1s", "partitions": {"decision": 100}},
        providers={"openai": {"base_url": provider.url}},
        models={
            name: {"provider": "openai", "model": name} for name in (shop.CURRENT, "gpt-6-luna")
        },
        budget={"daily_usd": 5},
        gates={"route-ticket": gate | {"schedule": "1s", "watch_pairs_per_run": 50}},
    )
    record(spangate, route=120, solved=True)
    with (
        spangate.serve() as server,
        prometheus_server(tmp_path, [(server.addresses["web"], {})]) as prometheus,
    ):
        eventually(verdict_is(server, "route-ticket", "meets_gate"))
        provider.answer.weak_at.add("route")
        switched = {"route": 100, "solved": True, "model": "gpt-6-luna", "ago": 0, "seconds": 1}
        record(spangate, first=2000, **switched)
        eventually(lambda: prometheus.query('ALERTS{severity="critical", alertstate="firing"}'))
        record(spangate, first=3000, **switched)
        eventually(verdict_is(server, "route-ticket", "fails"))
        guide.swaps["http://127.0.0.1:9090"] = prometheus.root
        spangate.environment["PATH"] += f"{os.pathsep}{Path(program('prometheus')).parent}"
        guide.follow()


@pytest.mark.parametrize(
    ("shown", "printed", "agrees"),
    [
        ("saves $1,200.50\n a month", "It saves $87 a month.", True),
        ("gate: met ... 3 reviews", "gate: met\nwhy\n41 reviews", True),
        ("gate: meets gate", "gate: fails", False),
        ("Would erase 3 calls", "Would erase 0 calls", False),
        ("to gpt-6-luna", "to gpt-5-luna", False),
    ],
)
def test_only_figures_and_spacing_may_differ(shown, printed, agrees):
    assert (not_printed(shown, printed) == []) == agrees
