"""`gate`, `eval`, `verify` and `audit`. They run in this process, unless a process is the point."""

import asyncio
import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from spangate import main
from spangate.commands.status import read_status
from spangate.output.summaries import exit_code, junit, markdown
from spangate_collector.pipeline import Pipeline
from spangate_core import logs
from spangate_core.config import load_config
from spangate_core.records.verdicts import Verdict
from spangate_core.store import open_store
from spangate_gate.gates import progress
from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.provider import completion, error, question
from tests.support.scenario import CHEAP, gated
from tests.support.spangate import COMMAND, PATIENCE, SHARED_KEY, eventually
from tests.support.telemetry import acknowledge, chat, span, traces

BIG = 10 * CHEAP
ARGUMENTS = "support", "--candidate", "small", "--reference", "big", "--reason", "cost review"
#: Nine ties pass.
LOOK = *ARGUMENTS, "--margin", "0.5", "--pairs", "9"
#: Nine pairs, and each model's check of its output limit.
COST = (9 + 1) * (BIG + CHEAP)
REPORTS = "--junit", "out/junit.xml", "--markdown", "summary.md"


@pytest.fixture
def cli(spangate, provider, database, monkeypatch, capsys):  # noqa: F811
    """Return a function that runs a command, on a store with 20 sealed cases."""
    spangate.configure(**gated(provider, "small") | database)
    monkeypatch.chdir(spangate.folder)
    monkeypatch.setattr(logs, "configure", lambda _level: None)
    for name, value in (SHARED_KEY | {"SPANGATE_ACTOR": "ada"}).items():
        monkeypatch.setenv(name, value)

    async def curate():
        config, now = load_config(None, {}), time.time()
        calls = (span(chat(f"question {n}", "OK", expected="OK"), at=now) for n in range(20))
        async with open_store(config) as store:
            await acknowledge(store, traces(*calls), now)
            await Pipeline(config, store, time.time).catch_up(force=True)

    asyncio.run(curate())

    def command(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["spangate", *arguments])
        with pytest.raises(SystemExit) as ended:
            main.main()
        out, err = capsys.readouterr()
        assert ended.value.code == expect, err
        assert "question" not in out + err
        return SimpleNamespace(out=" ".join(out.split()), err=err, json=lambda: json.loads(out))

    return command


@contextlib.contextmanager
def started(*arguments, stdout=subprocess.PIPE):
    with subprocess.Popen([*COMMAND, *arguments], stdout=stdout, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def actions(cli):
    return [each["action"] for each in cli("audit", "--json").json()["openings"]]


def outcome_in_junit():
    [case] = ElementTree.parse("out/junit.xml").iter("testcase")
    return [(each.tag, each.get("type")) for each in case if each.tag != "system-out"]


def test_from_an_estimate_to_verified_evidence(cli, provider, spangate):
    assert "would grade 9 pairs, from 20 sealed conversations" in cli("gate", *LOOK).out
    assert (cli("audit").out, provider.requests) == ("The seal has not been opened.", [])

    first = cli("gate", *LOOK, "--paid", "--json").json()
    assert (first["verdict"], first["pairs"], first["stored"]) == ("meets_gate", 9, False)
    assert first["spent_usd"] == pytest.approx(COST)
    again = cli(
        "eval", *LOOK, "--pairs", "20", "--reason", "for bo@example.com", "--paid", *REPORTS
    )
    assert "its verdict stands. Nothing was opened." in again.out
    assert (len(provider.requests), outcome_in_junit()) == (18, [])
    summary = (spangate.folder / "summary.md").read_text()
    assert "support:small:big: meets gate" in summary
    assert "This look was taken before, on 20" in summary

    opened, repeated = cli("audit", "support", "--json").json()["openings"]
    assert [opened[key] for key in ("actor", "action", "reason")] == ["ada", "gate", "cost review"]
    assert (repeated["action"], repeated["reason"][:11]) == ("repeat", "for <EMAIL_")

    assert "Verified" in cli("verify", first["declaration"][:12]).out
    with contextlib.closing(sqlite3.connect("spangate-data/spangate.db")) as store, store:
        store.execute("UPDATE pairs SET scores = json_set(scores, '$.candidate.score', 0)")
    assert "differs in verdict" in cli("verify", "support:small:big", expect=3).out


def test_bad_arguments_are_errors_and_open_nothing(cli):
    for arguments, words in [
        (("gate", *ARGUMENTS[:-2], "--paid"), "--reason"),
        (("eval", *ARGUMENTS[:-2], "--paid"), "--reason"),
        (("eval", *ARGUMENTS, "--paid", "--reason", " "), "--reason is empty"),
        (("eval", *LOOK, "--paid", "--pairs", "0"), "--pairs: must be"),
        (("eval", *LOOK, "--paid", "--margin", "nan"), "--margin"),
        (("eval", *LOOK, "--paid", "--max-cost-ratio", "inf"), "--max-cost-ratio"),
        (("eval", *LOOK, "--paid", "--candidate", "smal"), '"small"'),
        (("eval", *LOOK, "--paid", "--candidate", "recorded"), "must be a model"),
        (("eval", *LOOK, "--paid", "--junit", "."), "cannot write"),
        (("eval", "--gate", "small", "--margin", "0.5"), "takes no terms"),
        (("audit", "suport"), 'Did you mean "support"?'),
        (("verify", "small"), "no gate or declaration"),
    ]:
        assert words in cli(*arguments, expect=3).err
    assert actions(cli) == []


def test_a_model_that_broke_behind_its_id_does_not_pass_from_the_cache(cli, provider):
    cli("eval", *ARGUMENTS, "--margin", "0.5", "--paid")
    provider.answer = lambda body: "no" if body["model"] == "small" else "OK"
    again = cli("gate", *ARGUMENTS, "--margin", "0.45", "--paid", "--json").json()
    assert (again["verdict"], again["difference"]["mean"]) == ("insufficient_data", -1)
    provider.requests.clear()
    cli("eval", *ARGUMENTS, "--margin", "0.45", "--paid", expect=2)
    assert provider.requests == []


def test_a_pull_requests_template_is_tested_on_the_calls_that_fit(cli, spangate, provider):
    def changing(old, new):
        for name, text in ("old.txt", old), ("new.txt", new):
            (spangate.folder / name).write_text(text)
        config = gated(provider, "small")
        config["models"]["small"]["system_prompt"] = {"old_file": "old.txt", "file": "new.txt"}
        spangate.configure(**config)

    changing("question {{n}}", "Number {{m}}?")
    assert "nothing fills {{m}}" in cli("eval", *LOOK, "--paid", expect=3).err
    changing("question 1{{n}}", "Number {{n}}?")
    refused = cli("eval", *LOOK, "--paid", "--json", expect=2).json()
    assert (refused["coverage"], provider.requests, provider.limit_checks) == (11 / 20, [], [])
    assert "the old template does not fit" in refused["reason"]
    changing("question {{n}}\n", "Number {{n}}?\n")
    cli("eval", *LOOK, "--paid")
    numbers = [question(body).split()[1] for body in provider.asked("big")]
    assert sorted(map(question, provider.asked("small"))) == sorted(f"Number {n}?" for n in numbers)
    assert len(numbers) == 9


def test_eval_gives_1_or_2_only_for_a_verdict_or_the_lack_of_one(cli, provider, monkeypatch):
    look = "eval", *ARGUMENTS, "--margin", "0.5", *REPORTS
    cli(*look, expect=2)
    assert outcome_in_junit() == [("error", "insufficient_data")]
    assert "Refused unopened" in cli(*look, "--paid", "--pairs", "8", expect=2).out
    refused = cli(*look, "--paid", "--cap", "0.05", expect=3).err  # Only the candidate's would fit.
    assert ("more than --cap" in refused, "Nothing was opened" in refused) == (True, True)

    provider.answer = lambda _: error(401)
    assert "goes on with the same pairs" in cli(*look, "--paid", expect=3).err
    provider.answer = lambda body: "no" if body["model"] == "small" else "OK"
    assert "stopped short" in cli(*look, "--paid", "--cap", "0.1", expect=2).err
    with monkeypatch.context() as broken:
        broken.setattr(progress, "decide", None)
        assert "unexpected TypeError" in cli(*look, "--paid", expect=3).err
    assert outcome_in_junit() == [("error", "unfinished")]

    cli(*look, "--paid", expect=1)
    assert outcome_in_junit() == [("failure", "fails")]
    cli("gate", *ARGUMENTS, "--margin", "0.5")

    nobody, pipe = os.pipe()
    os.close(nobody)
    with started(*look, stdout=pipe) as process:
        os.close(pipe)
        assert process.wait(PATIENCE) == 1


@ON_BOTH
def test_two_at_once_draw_once_pay_once_and_agree(cli, provider):
    release = threading.Event()
    provider.answer = lambda _: release.wait(PATIENCE) and "OK"
    look = "eval", *LOOK, "--paid", "--json"
    with started(*look) as one, started(*look) as other:
        eventually(lambda: provider.requests)
        eventually(lambda: time.sleep(0.2) or len(actions(cli)) == 2)
        release.set()
        results = [json.loads(each.communicate(timeout=PATIENCE)[0]) for each in (one, other)]
        assert (one.returncode, other.returncode) == (0, 0)
    assert (actions(cli), len(provider.requests)) == (["gate", "continue"], 18)
    assert sum(each["spent_usd"] for each in results) == pytest.approx(COST)
    assert {(r["pairs"], r["attempt"], r["verdict_changes"]) for r in results} == {(9, 1, 1)}


def test_ctrl_c_keeps_what_was_paid_for_and_shows_nothing(cli, provider):
    release = threading.Event()
    provider.answer = lambda _: (len(provider.requests) <= 6 or release.wait(PATIENCE)) and "OK"
    with started("eval", *LOOK, "--paid", "--json") as process:
        eventually(lambda: len(provider.requests) > 6)
        process.send_signal(signal.SIGINT)
        assert any(b"Waiting for the calls in flight" in line for line in process.stderr)
        release.set()
        shown = json.loads(process.stdout.read())
        assert process.wait(PATIENCE) == 130
    assert (shown["final"], shown["difference"]["mean"]) == (False, None)
    cli("eval", *LOOK, "--paid")
    assert (actions(cli), len(provider.requests)) == (["gate", "continue"], 18)


def test_exit_codes_and_reports(cli):
    gate = read_status(None, None).gates["small"]
    codes = {verdict.value: exit_code(replace(gate, verdict=verdict)) for verdict in Verdict}
    assert list(codes.values()) == [0, 1, 1, 2, 2], codes
    for lapse in "expired", "superseded":
        lapsed = replace(gate, verdict=Verdict.MEETS_GATE, **{lapse: True})
        assert exit_code(lapsed) == 2
        assert ElementTree.fromstring(junit("g", lapsed)).get("errors") == "1"
        assert "no verdict that holds (it was: meets gate)" in markdown("g", lapsed)

    name = "a|b\n# c\x1b\0 ]]> <img src=x> [d](http://e.test) ![f](g) `h` *i* @j #1 WWW.k.test &lt;"
    hostile = replace(gate, task=name, reason=name, revision=name)
    assert ElementTree.fromstring(junit(name, hostile)).find(".//error") is not None
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown(name, hostile))
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text"}
    texts = [child.content for child in inline]
    assert sum(text.endswith(".k.test &lt;") for text in texts) == 2
    assert not [live for live in ("@j", "#1", "://", "WWW.") if live in " ".join(texts)]


def test_a_look_at_a_slice(cli):
    assert "meets `where`" in cli("gate", *LOOK, "--where", "{turns: {min: 2}}", "--paid").out
    assert "--where: expected a mapping" in cli("gate", *LOOK, "--where", "", expect=3).err
    assert "only about the calls where" in cli("eval", *LOOK, "--where", "turns: 1", "--paid").out


def test_a_look_that_an_overrun_halts_says_what_was_crossed(cli, provider):
    provider.answer = lambda _: completion("OK", usage=(100, 10**6))
    said = cli("gate", *LOOK, "--paid", "--cap", "1", expect=3).err
    assert "--cap of $1.00 is crossed by $" in said
    assert "is halted" in said
    assert actions(cli)
    assert "Nothing was opened" not in said
