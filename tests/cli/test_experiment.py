"""`spangate experiment` and `spangate spend`. A process is started only where it adds something."""

import asyncio
import contextlib
import json
import os
import pty
import signal
import subprocess
import sys
import threading
import time

import pytest

from spangate.main import main
from spangate_core.config import load_config
from spangate_core.store import open_store
from tests.support.backend import DOWN
from tests.support.provider import completion, question
from tests.support.spangate import COMMAND, PATIENCE, eventually
from tests.support.telemetry import chat, said
from tests.support.traffic import curate

ESCAPE = "\x1b]0;title\x07\x1b[2J\x9b2J[red]"
CASES = {"train": 8, "validation": 2, "calibration": 3, "decision": 3}
PAID = "experiment", "support", "small", "--paid"


@pytest.fixture
def configure(spangate, provider):
    """A call costs $0.00014 on small and $0.0014 on big."""
    short = {"provider": "fake", "params": {"max_tokens": 10}}
    usual = {
        "providers": {"fake": {"base_url": provider.url, "concurrency": 2}},
        "models": {
            "small": short | {"model": "small-1", "price": {"input": 1, "output": 4}},
            "big": short | {"model": "big-1", "price": {"input": 10, "output": 40}},
            "unpriced": short | {"model": "unpriced-1"},
        },
        "budget": {"daily_usd": 1},
    }

    def configure(**changes):
        spangate.configure(**usual | changes)
        return load_config(spangate.folder / "spangate.yaml", {})

    async def fill():
        async with open_store(configure()) as store:
            for partition, count in CASES.items():
                calls = [chat(f"{partition} {n} {ESCAPE}", "OK") for n in range(count)]
                await curate(configure, store, time.time, calls, partition)

    asyncio.run(fill())
    return configure


@pytest.fixture
def run(spangate, configure, monkeypatch, capsys):
    """Run a command in this process, and return what it printed."""
    monkeypatch.chdir(spangate.folder)
    monkeypatch.setenv("GRPC_VERBOSITY", "NONE")
    monkeypatch.setattr("spangate_core.logs.configure", lambda _: None)

    def run(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["spangate", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == expect, printed.err
        return json.loads(printed.out) if "--json" in arguments else printed

    return run


@contextlib.contextmanager
def started(spangate, *arguments, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, *arguments], cwd=spangate.folder, env=environment, text=True, **streams
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_without_paid_there_is_only_an_estimate(run, provider):
    arguments = "experiment", "support", "small", "big", "--cap", "1"
    assert "likely costs $0.0154" in run(*arguments).out
    found = run(*arguments, "--json")
    assert (found["cases"], found["estimate"]["calls"], found["compared"]) == (10, 20, 0)
    assert (provider.requests, run("spend", "--json")["total_usd"]) == ([], 0)


def test_the_estimate_says_what_would_stop_the_run(run, configure):
    assert "stop it short" in run("experiment", "support", "big", "--cap", "0.01").out
    configure(budget={})
    assert "no budget is set" in run("experiment", "support", "big").out


def test_spend_that_is_only_assumed_is_called_so(run, provider):
    assert "may bill less" not in run(*PAID, "--limit", "1").err
    provider.answer = lambda _: completion("OK", usage=None)
    assert "may bill less" in run(*PAID, "--limit", "2").err


def test_results_show_where_models_differ_and_only_open_cases_are_sent(run, provider):
    def answer(body):
        return f"No{ESCAPE}" if body["model"] == "small-1" and " 1 " in question(body) else "OK"

    provider.answer = answer
    shown = run(*PAID, "big").out
    assert "The scores differ on 2" in shown
    assert "validation 1" in shown
    assert all(each.isprintable() for each in shown.split("\n"))
    found = run(*PAID, "big", "--json")
    assert [card["score"]["mean"] for card in found["models"].values()] == [0.8, 1]
    assert (found["spent_usd"], found["models"]["big"]["cost_per_case_usd"]) == (0, 0.0014)
    sent = [question(body).split()[0] for body in provider.requests]
    assert sorted(sent) == ["train"] * 16 + ["validation"] * 4

    spent = run("spend", "--json")
    total = 0.01694  # Of each model, ten answers and the check of its output limit.
    assert spent["by_model"] == {"big": 0.0154, "small": 0.00154}
    assert (spent["by_gate"], spent["by_purpose"]) == ({"(experiment)": total}, {"replay": total})
    assert ["big", "11", "$0.0154"] in map(str.split, run("spend", "--by", "model").out.split("\n"))
    later = run("spend", "--since", "2999-01-01", "--json")
    assert (later["total_usd"], later["items"]) == (total, [])


def test_a_cap_stops_a_run_and_the_next_goes_on(run, provider):
    found = run(*PAID, "--cap", "0.002", "--json")
    assert "--cap of $0.0020 is spent" in found["stopped"]
    assert 0 < found["compared"] == len(provider.requests) < 10
    assert (run(*PAID, "--json")["compared"], len(provider.requests)) == (10, 10)


def test_a_halt_on_the_last_call_is_not_passed_over(run, provider):
    provider.answer = lambda _: completion("OK", usage=(100, 5000))
    assert "is halted" in run(*PAID, "--limit", "1", expect=3).err


def test_a_crossed_cap_is_named_with_the_amount(run, configure, provider):
    configure(budget={"daily_usd": 0.6, "monthly_usd": 50})
    within = run(*PAID, "--limit", "1", "--cap", "0.1")
    assert "crossed" not in within.err + run("spend").out

    provider.answer = lambda _: completion("OK", usage=(99_720, 300_000))
    said = run(*PAID, "--limit", "2", "--cap", "0.1", expect=3).err
    daily = "daily budget of $0.6000 is crossed by $0.7000: $1.30 is spent."
    assert "--cap of $0.1000 is crossed by $1.20: $1.30 is spent." in said
    for text in said, " ".join(run("spend").out.split()):
        assert daily in text
        assert "monthly budget" not in text
    assert run("spend", "--json")["budgets"]["daily"]["remaining_usd"] == 0

    # A command that pays nothing has crossed nothing.
    assert "crossed" not in run("experiment", "support", "big").err


def test_what_is_refused_before_any_call(run, configure, provider):
    for arguments, message in {
        "experiment suport small": '"support"',
        "experiment support smal": '"small"',
        "experiment support small unpriced": "Add price:",
        "experiment support small --partition decision": "train or validation",
        "experiment support small --partition calibration": "train or validation",
        "experiment support small --cap -1": "number of dollars",
        "experiment support small --cap nan": "number of dollars",
        "experiment support small --cap 0": "more than --cap",
        "experiment support small --limit 0": "--limit",
    }.items():
        assert message in run(*arguments.split(), "--paid", expect=3).err
    assert '"model"' in run("spend", "--by", "modle", expect=3).err
    assert "UTC date" in run("spend", "--since", "monday", expect=3).err
    configure(budget={})
    assert "no budget is set" in run(*PAID, "--cap", "1", expect=3).err
    configure(tasks={"support": {"allowed_providers": []}})
    assert "allowed_providers" in run(*PAID, expect=3).err
    assert not provider.requests


@pytest.mark.parametrize("twice", [False, True])
def test_after_ctrl_c_nothing_is_paid_for_twice(spangate, run, provider, twice):
    free, go = threading.Semaphore(3), threading.Event()
    provider.answer = lambda _: (free.acquire(blocking=False) or go.wait(PATIENCE)) and "OK"
    with started(spangate, *PAID, "--json") as process:
        eventually(lambda: len(provider.requests) == 5)
        process.send_signal(signal.SIGINT)
        next(line for line in process.stderr if "calls in flight" in line)
        if twice:
            process.send_signal(signal.SIGINT)
            process.wait(PATIENCE)
        go.set()
        found = json.load(process.stdout)
        assert (process.wait(PATIENCE), found["compared"]) == (130, 3 if twice else 5)
        assert ("worst case" if twice else "is kept") in process.stderr.read()
    spent = run("spend", "--json") if twice else spangate.json("spend")
    assert (spent["total_usd"], spent["reserved_usd"]) == (found["spent_usd"], 0)
    assert bool(spent["assumed_usd"]) == twice
    assert (run(*PAID, "--json")["compared"], len(provider.requests)) == (10, 10 + 2 * twice)


def test_a_terminal_shows_progress_and_a_dead_collector_one_line(
    spangate, configure, provider, backend, monkeypatch
):
    free, go, shown = threading.Semaphore(3), threading.Event(), b""
    provider.answer = lambda _: (free.acquire(blocking=False) or go.wait(PATIENCE)) and "OK"
    backend.otherwise = DOWN
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", backend.urls["grpc"])
    ours, theirs = pty.openpty()
    with (
        started(spangate, *PAID, "--json", stderr=theirs) as process,
        os.fdopen(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        with contextlib.suppress(OSError):  # As a terminal ends.
            while piece := screen.read(4096):
                shown += piece
                if b" 3/10" in shown and b"$0.000560 spent" in shown:
                    go.set()
        assert (process.wait(PATIENCE), json.load(process.stdout)["compared"]) == (0, 10)
    assert go.is_set()
    assert shown.count(b'"level"') == shown.count(b"OTEL_EXPORTER_OTLP_ENDPOINT") == 1


def test_a_use_is_accepted_wherever_a_task_is(run, configure, provider):
    prompts = "Route the ticket.", "Summarize the thread."

    async def fill():
        async with open_store(configure()) as store:
            for partition in "train", "calibration":
                calls = [
                    chat([said("system", prompt), said("user", f"{partition} {n}")], "OK")
                    | {"spangate.task": "shop/eu", "spangate.arm": "ab"[n % 2]}
                    for prompt in prompts
                    for n in range(12)
                ]
                await curate(configure, store, time.time, calls, partition)

    asyncio.run(fill())
    judged = {"judge": {"model": "big"}, "uses": {"route": "route-ticket"}}
    configure(tasks={"shop/eu": judged})
    use = "shop/eu/route"

    def lines(*arguments):
        return run(*arguments, use).out

    assert "route" in lines("calls")
    assert "Summarize" not in lines("calls") + lines("cases")
    assert run("suggest-assertions", use, "--json")["cases"] == 12
    assert run("experiment", use, "small", "--json")["cases"] == 12
    assert (
        run("judge", "prepare", use, "small", "big", "--labels", "50", expect=3).err.count(
            "has 12 calibration"
        )
        == 1
    )
    assert "has 12 train and 0 validation" in run("optimize", use, "small", expect=3).err
    configure(tasks={"shop/eu": {"uses": judged["uses"]}})
    run("experiment", use, "small", "big", "--paid")
    assert {body["messages"][0]["content"] for body in provider.requests} == {prompts[0]}
    assert [run("compare", name, "--json")["cases"] for name in (use, "shop/eu")] == [12, 12]
    tested = run("abtest", use, "--a", "a", "--b", "b", "--min-outcomes", "50", "--json")
    assert tested["a"]["conversations"] == 12
    refused = run("cases", "shop/eu/rout", expect=3).err
    assert 'has no use "rout". Its uses are: route, summarize-thread.' in refused
