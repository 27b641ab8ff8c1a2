"""Time every page and route of a daemon whose SQLite store holds a million calls.

Usage: .venv/bin/python -m benchmarks.pages [--calls N] [--folder DIR]

A folder that is named is filled once, and used again. A tenth of the calls are distinct cases.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import httpx

from benchmarks.filler import TASK, filled, label_item
from spangate_gate.web.app import ROUTES
from tests.support.spangate import SHARED_KEY, Spangate

_RUNS = 7


def _requests(client: httpx.Client) -> list[tuple[str, str, dict[str, object]]]:
    case = client.get(f"/api/v1/cases?task={TASK}").json()["items"][0]["id"]
    client.post("/label/name", data={"task": "chat", "by": "benchmark"})
    item = label_item(0)
    usual = {"name": "small", "task": TASK, "id": case, "reason": "a benchmark", "by": "ci"}
    labelling = {"task": "chat", "item": item, "label": "fail", "correction": "Another answer."}
    found = []
    for route in ROUTES:
        asked = usual | ({"name": TASK} if route.path.endswith("/task") else {})
        asked |= labelling if route.path.startswith("/label") else {}
        asked |= {"task": ""} if route.path == "/" else {}
        no_pair = route.method == "POST" and "/review" in route.path
        if not (route.path.startswith("/sign-") or no_pair):
            found.append((route.method, route.path, asked))
        if route.path.endswith("/cases"):
            found.append(("GET", f"{route.path} (a search)", asked | {"q": "in no case"}))
    # Last, or its work in the background would be timed with whatever came next.
    return sorted(found, key=lambda each: each[1].endswith("/doctor"))


def _milliseconds(client: httpx.Client, method: str, path: str, asked: dict[str, object]) -> float:
    how = "params" if method == "GET" else "json" if path.startswith("/api") else "data"
    start = time.perf_counter()
    response = client.request(method, path.split()[0], **{how: asked})
    assert response.status_code in (200, 303), response.text
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        spangate = Spangate(options.folder or Path(scratch))
        spangate.environment |= SHARED_KEY
        with (
            filled(spangate.folder, options.calls, options.calls // 10),
            spangate.start("daemon") as server,
            httpx.Client(base_url=server.url("web"), timeout=120, trust_env=False) as client,
        ):
            print("| Request | First, ms | Median, ms | Slowest after the first, ms |")
            print("| --- | ---: | ---: | ---: |")
            for method, path, asked in _requests(client):
                first, *rest = (_milliseconds(client, method, path, asked) for _ in range(_RUNS))
                figures = (f"{each:.0f}" for each in (first, statistics.median(rest), max(rest)))
                print(f"| `{method} {path}` | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
