"""`cases` and `forget`, beside a running server."""

import json
import shlex
import sqlite3
from contextlib import closing

from tests.support.feedback import result, score
from tests.support.scenario import AT_ONCE
from tests.support.spangate import eventually
from tests.support.telemetry import chat, logs, span, traces


def test_cases_are_exported_and_forgotten(spangate):
    def exported(*arguments):
        return list(
            map(json.loads, spangate.run("cases", *arguments, "--json").stdout.splitlines())
        )

    def files():
        return b"".join(path.read_bytes() for path in data.glob("spangate.db*"))

    data = spangate.folder / "spangate-data"
    spangate.configure(curation=AT_ONCE | {"partitions": {"train": 100}})
    repeated = [span(chat("Where is it?", "billing")) for _ in range(2)]
    personal = {"spangate.sealed": True, "session.id": "conversation-of-ada"}
    with spangate.serve() as server:
        server.send(traces(*repeated, span(chat("I am ada@example.com", "ok") | personal)))
        server.send(logs(result(repeated[1], score("user_feedback", 0, expected="shipping"))))
        eventually(lambda: server.metrics()("spangate_feedback_total"))
        sealed, shown = sorted(exported(), key=lambda case: case["partition"])
        assert (sealed["sealed"], sealed["messages"], sealed["expected"]) == (True, None, None)
        assert shown["messages"] == [{"role": "user", "content": "Where is it?"}]
        said = shown["expected"]["content"], shown["provenance"], shown["count"]
        assert said == ("shipping", "user_feedback", 2)
        (opened,) = exported("support", "--partition", "decision", "--reason", "a complaint")
        assert opened["messages"][0]["content"].startswith("I am <EMAIL_")

        assert b"conversation-of-ada" in files()
        assert (
            spangate.run("forget", "--value", "ada@example.com").stdout
            == "Erased 1 call, 1 case.\n"
        )
        assert b"conversation-of-ada" not in files()
        server.send(traces(span(chat("Still there?", "yes"))))
        eventually(lambda: server.metrics()("spangate_calls_total") == 4)
        assert server.metrics()("spangate_cases") == 2
    with closing(sqlite3.connect(data / "spangate.db")) as store:
        assert store.execute("SELECT action, reason FROM audit").fetchall() == [
            ("cases", "a complaint"),
            ("forget", "Forgot a value: 1 call, 1 case."),
        ]


def test_a_server_applies_retention_and_what_was_listed_stays_unsealed(spangate):
    def send(*asked):
        before = server.metrics()("spangate_calls_total") or 0
        server.send(traces(*(span(chat(each, "yes")) for each in asked)))
        eventually(lambda: server.metrics()("spangate_calls_total") == before + len(asked))

    spangate.configure(curation=AT_ONCE | {"partitions": {"train": 100}})
    with spangate.serve() as server:
        send("exported as a case")
        spangate.run("cases", "--json")
        send("not seen", "listed as a call")
        spangate.run("calls", "--limit", "1")
        sealing = AT_ONCE | {"partitions": {"decision": 100}}
        spangate.configure(curation=sealing | {"retention": "1s"})
        eventually(lambda: server.metrics()("spangate_calls_removed_total", cause="age") == 3)
    spangate.configure(curation=sealing | {"max_cases_per_task": 4})
    with spangate.serve() as server:
        send("exported as a case", "not seen", "listed as a call")
        assert server.metrics()("spangate_cases", partition="train") == 2
        send(*"abcde")
        eventually(lambda: server.metrics()("spangate_calls_removed_total", cause="sampling") == 4)
        assert server.metrics()("spangate_cases") == 4


def test_forget_gives_no_assurance_without_a_store(spangate):
    assert "no store at" in spangate.run("forget", "--conversation", "c-1", expect=3).stderr
    assert not (spangate.folder / "spangate-data").exists()


def test_forget_says_what_remains_of_the_conversations_and_how_to_erase_it(spangate):
    def call(conversation, text):
        messages = [{"role": "user", "content": text}]
        return {"messages": messages, "output": "ok", "model": "m", "conversation": conversation}

    calls = [call(id, text) for id in ("it's 1", "-2") for text in ("Hello", "I am zq-77")]
    calls += [call("whole", "zq-77 again"), call("another", "Hello")]
    (spangate.folder / "calls.jsonl").write_text("\n".join(map(json.dumps, calls)))
    spangate.run("import", "calls.jsonl")
    foreseen = json.loads(spangate.run("forget", "--value", "zq-77", "--dry-run", "--json").stdout)
    assert foreseen["remaining"] == {"calls": 2, "conversations": ["-2", "it's 1"]}
    erased, left, command = spangate.run("forget", "--value", "zq-77").stdout.splitlines()
    assert erased.startswith("Erased 3 calls")
    assert left.startswith("Left 2 other calls of the same 2 conversations")
    (erased,) = spangate.run(*shlex.split(command)[1:]).stdout.splitlines()
    assert erased.startswith("Erased 2 calls")
