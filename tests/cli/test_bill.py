import json

import pytest


@pytest.fixture
def imported(spangate):
    def call(number, model, task):
        return {
            "messages": [{"role": "user", "content": f"Ticket {number}"}],
            "output": "billing",
            "model": model,
            "task": task,
            "started_at": f"2026-01-0{1 + number % 4}T10:00:00Z",
            "usage": {"input_tokens": 10_000, "cached_input_tokens": 9000, "output_tokens": 100},
        }

    kinds = ("gpt-4o", "support"), ("gpt-6-luna", "[a](b)|c"), ("ours", "support")
    lines = (json.dumps(call(n, *kind)) for kind in kinds for n in range(8))
    (spangate.folder / "calls.jsonl").write_text("\n".join(lines))
    spangate.run("import", "calls.jsonl")
    return spangate


def test_the_three_forms_agree(imported):
    bill, text = imported.json("bill"), imported.run("bill").stdout
    assert bill["total_usd"] == pytest.approx(8 * (0.01475 + 0.00024))
    assert [(row["model"], row["calls"], row["retires"]) for row in bill["rows"]] == [
        ("gpt-4o", 8, "2027-01-14"),
        ("gpt-6-luna", 8, None),
        ("ours", 8, None),
    ]
    assert (bill["rows"][2]["usd"], bill["unpriced_calls"]) == (None, 8)
    priced, apart = text.split("Not in these figures")
    assert priced.startswith("At least $0.90 a month\nRecorded from 2026-01-01 to 2026-01-04")
    assert ("ours" in priced, "no known price" in apart, "2027-01-14" in apart) == (
        False,
        True,
        True,
    )
    markdown = imported.run("bill", "--markdown").stdout
    assert markdown.startswith(r"### At least \$0.90 a month")
    assert r"| \[a\](b)\|c" in markdown
    assert "model_retiring" in {each["code"] for each in imported.json("doctor")["findings"]}


def test_a_task_a_period_and_what_is_refused(imported):
    assert (
        imported.json("bill", "support", "--since", "2026-01-02", "--until", "2026-01-03")["calls"]
        == 8
    )
    [row] = imported.json("bill", "[a](b)|c")["rows"]
    assert imported.json("bill", f"[a](b)|c/{row['use']}")["rows"] == [row]
    assert "those days" in imported.run("bill", "--since", "2026-02-01").stdout
    assert '"support"' in imported.run("bill", "suport", expect=3).stderr
    assert "UTC date" in imported.run("bill", "--until", "May", expect=3).stderr


def test_without_a_store(spangate):
    assert "spangate import" in spangate.run("bill").stdout
    assert spangate.json("bill")["rows"] == []


def test_it_says_what_keep_media_would_open(spangate):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 400}}
    usage = {"input_tokens": 1000, "output_tokens": 0}
    calls = (
        {"messages": [{"role": "user", "content": each}], "output": "a", "usage": usage}
        for each in ([image], "one", "two", "three")
    )
    lines = (json.dumps(each | {"model": "gpt-6.1-terra", "task": "scans"}) for each in calls)
    (spangate.folder / "calls.jsonl").write_text("\n".join(lines))
    spangate.run("import", "calls.jsonl")
    said = " ".join(spangate.run("bill").stdout.split())
    assert "`keep_media: true` on scans would open 25% of the bill" in said
    spangate.configure(tasks={"scans": {"keep_media": True}})
    assert "would open" not in spangate.run("bill").stdout
