"""Time every page and route of a daemon whose SQLite store holds a million calls.

Usage: .venv/bin/python -m benchmarks.pages [--calls N] [--folder DIR]

A folder that is named is filled once, and used again. It takes about 2 GB.
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import httpx
from sqlalchemy import Connection, insert

from spangate_core.calibrations import Item
from spangate_core.calls import Call, Request, Usage
from spangate_core.clock import DAY, HOUR, day_of
from spangate_core.config import Config, load_config
from spangate_core.digest import digest
from spangate_core.replays import Figures, Replay, Said
from spangate_core.store import Lane, audit, calibrations, open_store, replays, schema, tallies
from spangate_core.store.sql import pack
from spangate_core.store.tallies import Tally
from spangate_core.verdicts import Key, Scores, Side
from spangate_gate import lifecycle
from spangate_gate.compare.keeping import graders_key, model_key
from spangate_gate.decide import decide
from spangate_gate.declaration import Declaration
from spangate_gate.judge.prompt import Exhibit
from spangate_gate.web.app import ROUTES
from tests.support.provider import FakeProvider
from tests.support.spangate import Spangate

_RUNS, _PAIRS, _REPLAYED, _LABELS, _COST = 7, 5000, 2000, 200, 1_500_000
_MODELS = "small", "medium", "large", "big"
_SHARES = ["train"] * 8 + ["validation"] * 3 + ["calibration"] * 3 + ["decision"] * 6
_WORDS = [f"{a}{b}{c}" for a in "bdklmst" for b in "aeiou" for c in ("ck", "ng", "rt", "lle")]
_ANSWER = {"role": "assistant", "content": '{"queue": "billing"}'}


def _sections(provider: str) -> dict[str, object]:
    """There is no budget and no watch, so the daemon calls nothing."""
    gate = {"task": "support", "reference": "big", "watch_pairs_per_run": 0}
    return {
        "providers": {"fake": {"base_url": provider}},
        "models": {
            name: {"provider": "fake", "model": name, "price": {"input": n, "output": 4 * n}}
            for n, name in enumerate(_MODELS, 1)
        },
        "tasks": {"chat": {"judge": {"model": "big"}}},
        "gates": {name: gate | {"candidate": name} for name in _MODELS[:-1]},
    }


def _call(number: int, now: float) -> Call:
    """About 2 kB of text."""
    rng = random.Random(number)
    messages = [
        {"role": "system", "content": " ".join(_WORDS * 2)},
        {"role": "user", "content": " ".join(rng.choices(_WORDS, k=100))},
    ]
    return Call(
        trace_id=digest(number),
        span_id="0" * 16,
        started_at=now,
        model="big",
        request=Request(messages),
        output=_ANSWER,
        usage=Usage(input_tokens=500, output_tokens=10),
    )


def _fill_traffic(connection: Connection, calls: int, now: float) -> dict[str, list[int]]:
    """A tenth of the calls are distinct cases. Return their numbers by partition."""
    count, by_partition, hourly = calls // 10, {part: [] for part in _SHARES}, Counter()
    bodies = [pack(_call(number, now)) for number in range(count)]
    ids = [digest("case", number) for number in range(count)]

    def place(number: int) -> dict[str, object]:
        return {
            "task": "support",
            "partition": _SHARES[number % count % len(_SHARES)],
            "conversation": digest(number),
            "trace_id": digest(number),
            "span_id": "0" * 16,
            "revision": "",
        }

    call = {"arm": "", "model": "big", "cost": _COST, "ancestors": "", "stated": True}
    for start in range(0, calls, count):
        rows = []
        for number in range(start, start + count):
            at = now - 20 * DAY * (1 - number / calls)
            hourly["support", int(at // HOUR), "big"] += 1
            own = {"case_id": ids[number - start], "body": bodies[number - start]}
            rows.append(place(number) | call | own | {"started_at": at, "curated_at": at})
        connection.execute(insert(schema.calls), rows)
    case = {"provenance": "deterministic_outcome", "served_by": "big", "prose": False, "tool": ""}
    case |= dict.fromkeys(("judging", "optimization", "fine_tuning"), True)
    case |= {"answer": "", "occurrences": 10, "seen_at": now}
    rows = [place(number) | case | {"id": ids[number]} for number in range(count)]
    connection.execute(insert(schema.cases), rows)
    idle = [row | {"id": row["conversation"], "idle_at": 0} for row in rows]
    connection.execute(insert(schema.conversations), idle)
    for number, row in enumerate(rows):
        by_partition[row["partition"]].append(number)
    amounts = {(Tally.CASES, "support", part): len(own) for part, own in by_partition.items()}
    amounts[Tally.CALLS, "support", ""] = calls
    amounts[Tally.TRAFFIC_COST, "support", "big"] = calls * _COST
    tallies.add(connection, amounts)
    tallies.add_traffic(connection, hourly)
    return by_partition


def _fill_gate(connection: Connection, gate: Declaration, sealed: list[int], now: float) -> None:
    """It loses just the margin, and so runs to its last pair."""
    epoch, scores, rows = lifecycle.adopt(connection, gate, now), [], []
    for position, number in enumerate(sealed[:_PAIRS]):
        ours = Side(float(position % 20 != 19), cost=1, seconds=1, fingerprint=digest(position))
        scores.append(Scores(ours, Side(1.0, cost=4, seconds=1, fingerprint=digest(-position))))
        rows.append(
            {"epoch": epoch.id, "phase": "test", "position": position, "strikes": []}
            | {"conversation": digest(number), "case_id": digest("case", number)}
            | {"trace_id": digest(number), "span_id": "0" * 16, "provenance": "observed_output"}
            | {"drawn_at": now, "graded_at": now, "scores": asdict(scores[-1])}
            | {"body": pack(Key(_ANSWER, _ANSWER, _COST))}
        )
    connection.execute(insert(schema.pairs), rows)
    lifecycle.record(connection, gate, epoch.id, decide(scores, gate.rule), now)


def _fill(connection: Connection, config: Config, calls: int, now: float) -> None:
    numbers = _fill_traffic(connection, calls, now)
    for name in config.gates:
        _fill_gate(connection, Declaration.of(config, name), numbers["decision"], now)
    rng, graders = random.Random(0), graders_key(config, "support")
    first = sorted(digest("case", n) for n in numbers["train"] + numbers["validation"])[:_REPLAYED]
    for rank, model in enumerate(_MODELS, 1):
        key, given = model_key(config, "support", model), []
        for case in first:
            figures = Figures(
                score=float(rng.random() < 0.8 + rank / 25),
                cost=rank * _COST,
                conforms=True,
                passes_unaided=True,
                agreement=False,
                calls=1,
                failure=None,
                seconds=1,
                first_token=None,
                tokens_a_second=None,
            )
            said = Said(_ANSWER)
            given.append(Replay(case=case, model=key, graders=graders, figures=figures, said=said))
        replays.save(connection, "support", given)
    items = [
        Item(
            id=digest(n)[:16],
            case=digest("case", n),
            answer="",
            exhibit=Exhibit.of(_call(n, now).request, [], _ANSWER, None).document,
        )
        for n in numbers["calibration"][:_LABELS]
    ]
    calibrations.fill(connection, calibrations.declare(connection, "chat", _LABELS, {}, now), items)
    lines = [
        {"day": day_of(now - ago * DAY), "gate": gate, "model": model, "purpose": "replay"}
        | {"calls": 100, "cost": 100 * _COST, "assumed": 0}
        for ago in range(365)
        for gate in config.gates
        for model in (gate, "big")
    ]
    connection.execute(insert(schema.spend), lines)
    opening = audit.Opening(at=now, actor="ci", action="gate", subject="support", reason="a test")
    connection.execute(insert(schema.audit), [asdict(opening)] * 1000)


async def _filled(config: Config, calls: int) -> None:
    async with open_store(config) as store:
        if not await store.read(tallies.total, Tally.CALLS):
            await store.commit(Lane.CURATION, _fill, config, calls, time.time())


def _requests(client: httpx.Client) -> list[tuple[str, str, dict[str, object]]]:
    case = client.get("/api/v1/cases?task=support").json()["items"][0]["id"]
    client.post("/label/name", data={"task": "chat", "by": "benchmark"})
    item = digest(_SHARES.index("calibration"))[:16]
    usual = {"name": "small", "task": "support", "id": case, "reason": "a benchmark", "by": "ci"}
    labelling = {"task": "chat", "item": item, "label": "fail", "correction": "Another answer."}
    found = []
    for route in ROUTES:
        asked = usual | ({"name": "support"} if route.path.endswith("/task") else {})
        asked |= labelling if route.path.startswith("/label") else {}
        asked |= {"task": ""} if route.path == "/" else {}
        if not route.path.startswith("/sign-"):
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
    with tempfile.TemporaryDirectory() as scratch, FakeProvider() as provider:
        spangate = Spangate(options.folder or Path(scratch))
        # The address is part of a declaration, so a folder keeps its first config.
        if not (path := spangate.folder / "spangate.yaml").exists():
            spangate.configure(**_sections(provider.url))
        asyncio.run(_filled(load_config(path, {}), options.calls))
        with (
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
