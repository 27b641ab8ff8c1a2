"""`compare` and `abtest`, run in this process on a real store."""

import asyncio
import io
import json
import sys
import time

import pytest
import yaml
from markdown_it import MarkdownIt
from rich.console import Console

from spangate import main
from spangate.output.report import Grid, print_grid
from spangate_collector.pipeline import Pipeline
from spangate_core import logs
from spangate_core.config import load_config
from spangate_core.store import open_store
from tests.support.provider import question
from tests.support.scenario import BIG, gated
from tests.support.spangate import SHARED_KEY
from tests.support.telemetry import acknowledge, chat, span, traces

HOSTILE = "<b>x</b> | [a](http://example.com) \x1b[31m"


@pytest.fixture
def cli(spangate, provider, monkeypatch, capsys):
    """Return a function that runs a command, on 80 conversations of which about half are sealed."""
    monkeypatch.chdir(spangate.folder)
    monkeypatch.setattr(logs, "configure", lambda _level: None)
    for name, value in SHARED_KEY.items():
        monkeypatch.setenv(name, value)

    def configure(**compare):
        sections = gated(provider, "small", "best") | {"gates": {}}
        sections["models"]["best"] |= {"price": {"input": 20, "output": 40}}
        sections["models"]["best"] |= {"params": {"max_tokens": 10}}
        task = {"partitions": {"train": 50, "decision": 50}, "compare": compare}
        spangate.configure(**sections, tasks={"support": task})

    def call(n):
        arm = {"spangate.arm": "ab"[n % 2], "spangate.outcome": "failure" if n % 2 else "success"}
        kind = {"kind": HOSTILE if n % 3 else "plain"}
        asked = chat(f"question {n}", "OK", model="big", expected="OK")
        return span(asked | arm | kind, at=time.time())

    async def curate():
        config = load_config(None, {})
        async with open_store(config) as store:
            await acknowledge(store, traces(*map(call, range(80))), time.time())
            await Pipeline(config, store, time.time).catch_up(force=True)

    def command(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["spangate", *arguments])
        with pytest.raises(SystemExit) as ended:
            main.main()
        out, err = capsys.readouterr()
        assert ended.value.code == expect, err
        assert "\x1b" not in out + err
        return out if expect == 0 else err

    configure()
    asyncio.run(curate())
    command.configure = configure
    return command


def test_a_comparison_as_a_table_json_and_markdown(cli, provider):
    assert "spangate experiment support" in cli("compare", "support", expect=3)
    cli("experiment", "support", "big", "small", "--paid")
    provider.requests.clear()

    found = json.loads(cli("compare", "support", "--json"))
    assert found["proposal"]["model"] == "small"
    assert found["cases"] == json.loads(cli("status", "--json"))["cases"]["support"]["train"]
    table = cli("compare", "support", "--by", "kind", "--priority", "cost=1")
    assert found["proposal"]["gate"] in table

    page = MarkdownIt("commonmark").enable("table")
    text = cli("compare", "support", "--by", "kind", "--markdown")
    [fence] = [token for token in page.parse(text) if token.type == "fence"]
    assert yaml.safe_load(fence.content)["gates"]["support-small"]["reference"] == "big"
    html = page.render(text)
    assert (html.count("<table>"), "&lt;b&gt;x" in html, "<a " in html) == (4, True, False)
    assert provider.requests == []


def test_the_ceiling_is_replayed_under_its_own_budget(cli, provider):
    cli("experiment", "support", "big", "small", "--paid")
    opened = {question(body) for body in provider.requests}
    cli.configure(ceiling="auto", ceiling_budget={"total_usd": 0.04})
    assert "--paid replays the ceiling" in cli("compare", "support")
    assert provider.asked("best") == []

    for _ in range(2):  # Its budget is not each run's.
        ceiling = json.loads(cli("compare", "support", "--paid", "--json"))["ceiling"]
        assert (ceiling["model"], ceiling["partial"]) == ("best", True)
        assert 0 < ceiling["cases"] == len(provider.asked("best")) <= 0.04 / (2 * BIG)

    cli.configure(ceiling="best")
    found = json.loads(cli("compare", "support", "--paid", "--json"))
    assert (found["ceiling"]["partial"], found["models"]["small"]["regret"]["mean"]) == (False, 0)
    assert sorted(map(question, provider.asked("best"))) == sorted(opened)


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (["compare", "support", "smal"], 'Did you mean "small"'),
        (["compare", "support", "--objective", "cheap"], "--objective: must be 'cost-first'"),
        (["compare", "support", "--paid"], "names none"),
        (["abtest", "support", "--a", "a", "--b", "b"], "--min-outcomes"),
        (["abtest", "support", "--a", "a", "--b", "b", "--min-outcomes", "0"], "--min-outcomes:"),
    ],
)
def test_bad_arguments(cli, arguments, fault):
    assert fault in cli(*arguments, expect=3)


def test_an_ab_test_read_early(cli):
    arguments = "abtest", "support", "--a", "a", "--b", "b", "--min-outcomes", "50"
    text = cli(*arguments)
    assert "A (a) wins so far" in text
    assert "Read early" in text
    found = json.loads(cli(*arguments, "--json"))
    assert (found["result"], found["read_early"], found["difference"]["mean"]) == (
        "a_wins",
        True,
        1,
    )
    assert (found["outcomes_needed_per_arm"], found["usd_per_extra_success"]) == (None, None)


def test_a_wide_table_is_split_between_its_columns():
    out, figure = Console(width=80, file=io.StringIO(), markup=False), "0.950 [0.924, 0.967]"
    print_grid(out, Grid(["Model", *"ABCD"], [["small-support-d554c7", *[figure] * 4]]))
    text = out.file.getvalue()
    assert (text.count(figure), text.count("small-support-d554c7")) == (4, 2)
