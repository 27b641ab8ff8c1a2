"""The commands that read a store, and the command line's own conduct."""

import json
import re
import shutil
import subprocess

import pytest

from spangate_core.config import load_config
from tests.support.spangate import COMMAND, Spangate
from tests.support.telemetry import chat, span, traces

UNRULY = "[bold]plain[/bold] \x1b[2J\x1b]0;title\x07"
TASKS = {"open": {"partitions": {"train": 100}}, "closed": {"partitions": {"decision": 100}}}


@pytest.fixture(scope="module")
def collected(tmp_path_factory):
    command = Spangate(tmp_path_factory.mktemp("collected"))
    command.configure(tasks=TASKS)
    with command.serve() as server:
        conversation = {"gen_ai.conversation.id": "c-17", "gen_ai.request.temperature": 0.3}
        server.send(traces(span(chat("Where is it?", "In transit") | conversation), service="open"))
        server.send(traces(span(chat(UNRULY, "yes"), at=2e9), span(chat(), at=3e9), service="open"))
        server.send(traces(span(chat("a sealed question", "a sealed answer")), service="closed"))
    command.run("curate", "--now")
    return command.folder


@pytest.fixture
def filled(collected, tmp_path):
    return Spangate(shutil.copytree(collected, tmp_path / "filled"))


def test_calls_are_exported_in_chat_shape(filled):
    call = filled.calls("open")[0]
    assert re.fullmatch(
        "[0-9a-f]{32}/[0-9a-f]{16}", f"{call.pop('trace_id')}/{call.pop('span_id')}"
    )
    assert re.fullmatch("[0-9a-f]{32}", call.pop("case"))
    assert call == {
        "task": "open",
        "use": "free-chat",
        "conversation": "c-17",
        "partition": "train",
        "sealed": False,
        "operation": "chat",
        "provider": "openai",
        "model": "gpt-4o",
        "started_at": "2026-01-05T10:00:00Z",
        "duration_seconds": 1,
        "messages": [{"role": "user", "content": "Where is it?"}],
        "tools": [],
        "response_format": None,
        "params": {"temperature": 0.3},
        "output": {"role": "assistant", "content": "In transit", "tool_calls": []},
        "expected": None,
        "usage": {
            "input_tokens": 100,
            "cached_input_tokens": None,
            "cache_write_tokens": None,
            "output_tokens": 10,
            "reasoning_tokens": None,
        },
        "service_tier": None,
        "cost_usd": 0.00035,
        "error": None,
        "permissions": {"judging": True, "optimization": True, "fine_tuning": True},
        "replayable": True,
        "reason": None,
    }
    assert [call["reason"] for call in filled.calls("open", "--limit", "1")] == ["no_content"]


def test_sealed_content_needs_a_reason_which_is_logged(filled):
    for arguments in (["calls"], ["calls", "--json"]):
        done = filled.run(*arguments)
        assert "a sealed" not in done.stdout
        assert done.stderr == "Sealed content is withheld for 1; --reason opens it.\n"
    assert "is empty" in filled.run("calls", "--reason", " ", expect=3).stderr
    filled.run("calls", "open", "--reason", "nothing here is sealed")
    assert filled.json("status")["openings"] == []

    (call,) = filled.calls("closed", "--reason", "asked for by ada@example.com")
    assert call["output"]["content"] == "a sealed answer"
    (opening,) = filled.json("status")["openings"]
    assert opening["subject"] == "closed"
    assert re.fullmatch("asked for by <EMAIL_[0-9a-f]{12}>", opening["reason"])


def test_trace_text_stays_text_in_a_terminal(filled):
    table = filled.run("calls").stdout
    assert "[bold]plain[/bold] ?[2J?]0;title?" in table
    assert "\x1b" not in table


def test_status_counts_and_says_why_calls_are_not_cases(filled):
    status = filled.json("status")
    assert status["calls"] == 4
    assert status["cases"]["open"] == {"train": 2, "validation": 0, "calibration": 0, "decision": 0}
    assert status["not_replayable"] == {"open": {"no_content": 1}}
    assert "CAPTURE_MESSAGE_CONTENT=span_only" in filled.run("status").stdout


def test_an_unknown_task_gets_the_nearest_name(filled):
    assert 'Did you mean "closed"?' in filled.run("calls", "closd", expect=3).stderr


def test_the_config_is_found_from_another_folder(filled, spangate):
    path = str(filled.folder / "spangate.yaml")
    assert spangate.json("status", "--config", path)["calls"] == 4
    spangate.environment["SPANGATE_CONFIG"] = path
    assert spangate.json("status")["calls"] == 4


@pytest.mark.parametrize("arguments", [["calls", "open", "--json"], ["status"]])
def test_a_reader_that_leaves_is_no_error(filled, arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, *arguments], cwd=filled.folder, **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_report_without_a_store_is_empty_and_creates_none(spangate):
    done = spangate.run("spend")
    assert "Spent $0.00" in done.stdout
    assert "no store at spangate-data/spangate.db yet" in done.stderr
    assert [path.name for path in spangate.folder.iterdir()] == ["spangate.yaml"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Usage:"),
        (["stats"], "No such command"),
        (["status", "--jsn"], "--json"),
        (["calls", "--limit", "0"], "--limit"),
        (["status", "--config", "absent.yaml"], "absent.yaml: no such file"),
        (["init"], "spangate.yaml exists, and was left alone"),
    ],
)
def test_an_error_exits_3_which_is_no_verdict(spangate, arguments, cause):
    done = spangate.run(*arguments, expect=3)
    assert cause in done.stderr
    assert done.stdout == ""


def test_init_writes_a_config_whose_examples_work(spangate):
    spangate.run("init", "--force")
    path = spangate.folder / "spangate.yaml"
    assert load_config(path, {}).gates == {}
    path.write_text(re.sub("^# ", "", path.read_text(), flags=re.MULTILINE))
    config = load_config(path, {})
    assert (config.task("support").allowed_providers, config.budget.daily_usd) == (["openai"], 5)


def test_a_backup_of_a_live_store_opens_whole(filled, tmp_path):
    restored = Spangate(tmp_path / "restored")
    (folder := restored.folder / "spangate-data").mkdir()
    target = folder / "spangate.db"
    with filled.serve() as server:
        server.send(traces(span(chat("Only in the write-ahead log", "so far"))))
        assert "redaction.key" in filled.run("store", "backup", target).stdout
    assert "exists, and was left alone" in filled.run("store", "backup", target, expect=3).stderr
    assert ([path.name for path in folder.iterdir()], target.stat().st_mode & 0o777) == (
        ["spangate.db"],
        0o600,
    )
    assert restored.json("curate", "--now") == {"new_calls": 1, "removed_calls": 0, "calls": 5}


def test_errors_and_parameters_do_not_show_sealed_text(spangate):
    asked = {"messages": [{"role": "user", "content": "a sealed question"}]}
    records = [
        asked | {"error": "Cannot answer: a sealed question"},
        asked | {"error": "RateLimitError"},
        asked | {"output": "yes", "params": {"stop": ["a sealed stop"], "temperature": 0.5}},
    ]
    (spangate.folder / "calls.jsonl").write_text("\n".join(map(json.dumps, records)))
    spangate.configure(curation={"partitions": {"decision": 100}})
    spangate.run("import", "calls.jsonl")
    calls = spangate.calls()
    assert {call["error"] for call in calls} == {"error", "RateLimitError", None}
    assert "a sealed" not in json.dumps(calls)
    assert spangate.json("cases")["params"] == {"temperature": 0.5}


def test_help_loads_nothing_that_is_slow_to_import(spangate):
    spangate.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    loaded = {line.split()[-1] for line in spangate.run("--help").stderr.splitlines()}
    assert loaded & {"typer", "asyncio", "pydantic", "rich", "sqlalchemy"} == {"typer"}
