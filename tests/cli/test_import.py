"""`spangate import`, as a user runs it."""

import gzip
import json
import subprocess

from tests.support.spangate import COMMAND, PATIENCE, SHARED_KEY, Spangate

ADDRESS = "ann@example.com"


def lines(numbers):
    rows = (
        {
            "messages": [{"role": "user", "content": f"Ticket {n} from {ADDRESS}"}],
            "output": "billing",
            "expected": "shipping" if n % 2 else None,
            "permissions": {"fine_tuning": n % 3 > 0},
            "model": "gpt-4o",
            "temperature": 0.5,
            "usage": {"input_tokens": 20, "cached_input_tokens": 8, "output_tokens": 1},
            "started_at": f"2026-01-05T10:00:{n:02}Z",
            "duration_seconds": 1.5,
        }
        for n in numbers
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_a_folder_beside_a_running_server(spangate):
    folder = spangate.folder / "exports"
    (folder / "day").mkdir(parents=True)
    (folder / "a.jsonl").write_text(lines([0]) + f"{{{ADDRESS}\n" + lines([1]))
    (folder / "day" / "b.jsonl.gz").write_bytes(gzip.compress(lines([1, 2]).encode()))
    (folder / "README.md").write_text("Not an export.")
    (folder / "other.json").write_text('{"name": "something else"}')
    with spangate.serve() as server:
        done = spangate.run("import", "exports", "--task", "support", expect=3)
        assert server.metrics()("spangate_cases", task="support") == 3
    assert "Added 3 calls. The store holds 3." in done.stdout
    assert "exports/a.jsonl:2: not valid JSON" in done.stderr
    assert "nothing usable in exports/other.json. The other files were imported." in done.stderr
    stored = b"".join(path.read_bytes() for path in (spangate.folder / "spangate-data").iterdir())
    assert ADDRESS.encode() not in stored + done.stderr.encode()

    spangate.environment = SHARED_KEY
    assert "redaction key" in spangate.run("import", "exports", expect=3).stderr


def test_calls_round_trip_through_a_pipe_and_stay_sealed(spangate, tmp_path):
    (spangate.folder / "calls.jsonl").write_text(lines(range(40)))
    assert spangate.json("import", "calls.jsonl", "--task", "support")["new_calls"] == 40
    exported = spangate.run("calls", "--json", "--reason", "moving").stdout

    other = Spangate(tmp_path / "other")
    command = [*COMMAND, "import", "-"]
    subprocess.run(command, cwd=other.folder, input=exported.encode(), check=True, timeout=PATIENCE)
    before, after = map(json.loads, exported.splitlines()), other.calls("--reason", "checking")
    dealt_again = {"partition": None, "sealed": None}
    for old, new in zip(before, after, strict=True):
        assert old | dealt_again == new | dealt_again
        assert new["sealed"] or not old["sealed"]


def test_scores_are_applied_and_reported(spangate):
    (spangate.folder / "spangate.yaml").write_text("curation: {feedback: {stars: {min: 4}}}")
    (spangate.folder / "calls.csv").write_text(
        "id,traceId,type,model,input,output,user_feedback,stars\n"
        "o1,t1,GENERATION,gpt-4o,first,billing,0,\n"
        "o2,t2,GENERATION,gpt-4o,second,billing,,5\n"
    )
    (spangate.folder / "scores.csv").write_text(
        "traceId,name,value\nt2,correctness,1\nunknown,correctness,1\nt2,tone,0.3\n"
    )
    scores = spangate.json("import", "calls.csv")["scores"]
    assert scores == {"read": 2, "attached": 2, "unclear": 0, "waiting": 0}
    said = spangate.run("import", "scores.csv").stdout
    assert "Added 0 calls. The store holds 2." in said
    assert "Read 3 scores: 1 attached, 1 unclear, 1 waiting for a call." in said


def test_an_import_beyond_the_limit_says_so_and_curate_samples_it(spangate):
    spangate.configure(curation={"max_cases_per_task": 4})
    (spangate.folder / "calls.jsonl").write_text(lines(range(7)))
    warned = spangate.run("import", "calls.jsonl", "--task", "tickets").stderr
    assert "beyond curation.max_cases_per_task: tickets 3." in warned
    assert spangate.json("curate") == {"new_calls": 0, "removed_calls": 3, "calls": 4}


def test_a_data_set_can_be_gated_but_has_no_recorded_reference(spangate, provider):
    rows = "".join(f"Ticket {n},billing\n" for n in range(90))
    (spangate.folder / "set.csv").write_text(f"input,expected_output\n{rows}")
    model = {"provider": "fake", "price": {"input": 1, "output": 1}, "params": {"max_tokens": 10}}
    spangate.configure(
        providers={"fake": {"base_url": provider.url}},
        models={name: model | {"model": name} for name in ("small", "big")},
        budget={"daily_usd": 1},
        curation={"partitions": {"train": 25, "decision": 75}},
    )
    provider.answer = lambda body: "Billing." if body["model"] == "small" else "billing"
    assert spangate.json("import", "set.csv", "--task", "support")["not_replayable"] == {}

    tried = spangate.json("experiment", "support", "small", "--paid")
    assert (tried["quality_metric"], tried["models"]["small"]["score"]["mean"]) == ("value", 1)
    assert list(spangate.json("compare", "support")["models"]) == ["small"]
    assert "no recorded" in spangate.run("experiment", "support", "recorded", expect=3).stderr

    gate = (
        "gate",
        "support",
        "--candidate",
        "small",
        "--reason",
        "test",
        "--margin",
        "0.2",
        "--paid",
    )
    refused = spangate.json(*gate, "--reference", "recorded")
    assert (refused["verdict"], refused["pairs"]) == ("insufficient_data", 0)
    assert "`recorded` has no answer" in refused["reason"]
    passed = spangate.json(*gate, "--reference", "big", "--where", "where: {turns: 1}")
    assert (passed["verdict"], passed["projected_monthly_savings_usd"]) == ("meets_gate", None)


def test_what_was_asked_and_not_done_is_an_error(spangate):
    minified = f"[{','.join(lines(range(5)).splitlines())}]"
    (spangate.folder / "calls.json").write_text(minified.replace("Ticket 2", '"'))
    done = spangate.run("import", "calls.json", "--task", "support", expect=3)
    assert "Added 2 calls." in done.stdout
    assert "only a part of calls.json was imported" in done.stderr
    (spangate.folder / "calls.json").write_text(minified)
    assert spangate.json("import", "calls.json", "--task", "support")["new_calls"] == 3
    moved = spangate.run("import", "calls.json", "--task", "sales", expect=3)
    assert "does not move calls that are already stored: support 5." in moved.stderr


def test_a_trace_too_large_to_curate_stores_nothing(spangate):
    spangate.configure(limits={"request_size": "8KiB"})
    path = spangate.folder / "calls.jsonl"
    path.write_text(lines(range(40)).replace('{"messages"', '{"trace_id": "run", "messages"'))
    assert 'their own "trace_id"' in spangate.run("import", path, expect=3).stderr
    path.write_text(lines(range(40)))
    assert spangate.json("import", path)["calls"] == 40
