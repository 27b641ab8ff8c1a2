"""Time the same work on two stores, one of which had ten times the traffic in the same days.

A few calls go through the curator, and their rows are copied in SQL under new ids and lots.
Each measure runs in a process of its own: `python -m benchmarks.growth NAME`, in a store's folder.
"""

import asyncio
import contextlib
import io
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import httpx

from benchmarks.filler import TASK, filled
from benchmarks.usage import cpu_seconds, peak_megabytes, until_idle
from spangate.main import app
from spangate_core.clock import HOUR
from spangate_core.config import Gate, load_config
from spangate_core.records.verdicts import Finding, QualityMetric, Verdict
from spangate_core.store import Connection, Lane, open_store
from spangate_core.store.cases import uses
from spangate_core.store.cases.billing import Sums
from spangate_core.store.gates import pairs
from spangate_gate.gates import lifecycle
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.draw import top_up
from spangate_gate.gates.run_traffic import TrafficReader
from tests.support.spangate import PATIENCE, SHARED_KEY, Spangate, eventually

_CURATED = 10_000
_RANDOM_LOT = "abs(random()) % (1 << 48)"
_COUNTED = "calls", "curated", "cases", "not_replayable", "traffic_cost"


@dataclass(frozen=True)
class Work:
    cpu_seconds: float
    megabytes: float


def _copy(database: Path, times: int) -> None:
    """Copies follow their original, so that ids still rise with time."""

    def own(*columns: str) -> dict[str, str]:
        return {c: f"substr({c}, 1, length({c}) - 3) || printf('%03x', n)" for c in columns}

    changes = {
        "conversations": own("id") | {"lot": _RANDOM_LOT},
        "cases": own("id", "conversation", "trace_id", "span_id"),
        "calls": own("trace_id", "span_id", "conversation", "case_id", "response")
        | {"id": "id + n"},
    }
    with contextlib.closing(sqlite3.connect(database)) as store:
        for setting in "journal_mode = OFF", "synchronous = OFF", "cache_size = -1000000":
            store.execute(f"PRAGMA {setting}")
        store.execute("CREATE TEMP TABLE copies (n)")
        store.executemany("INSERT INTO copies VALUES (?)", [(n,) for n in range(1, times)])
        store.execute(f"UPDATE calls SET id = -id * {times}")
        store.execute("UPDATE calls SET id = -id")
        for table, changed in changes.items():
            names = [row[1] for row in store.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(changed.get(name, f'"{name}"') for name in names)
            store.execute(f"CREATE TEMP TABLE first AS SELECT * FROM {table}")
            # One copy in some thousands would get its original's id again.
            store.execute(
                f"INSERT OR IGNORE INTO {table} SELECT {values} FROM first CROSS JOIN copies"
            )
            store.execute("DROP TABLE first")
        store.execute(
            f"UPDATE billing SET {', '.join(f'{c} = {c} * {times}' for c in Sums._fields)}"
        )
        store.execute(f"UPDATE tallies SET value = value * {times} WHERE name IN {_COUNTED}")
        store.execute(f"UPDATE use_searches SET curated = curated * {times}")
        store.commit()


@contextlib.contextmanager
def stores(folder: Path, calls: int) -> Iterator[list[Path]]:
    """Yield the folders of stores with a tenth of ``calls``, and with all. They are filled once."""
    first = min(_CURATED, calls // 20)
    with filled(folder / "curated", first, first):
        places = {size: folder / str(size) for size in (calls // 10, calls)}
        for size, place in places.items():
            if not place.exists():
                draft = shutil.copytree(folder / "curated", folder / "draft")
                _copy(next(draft.glob("spangate-data/*.db")), size // first)
                draft.rename(place)
        yield list(places.values())


def _command(*arguments: str) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        started = time.process_time()
        app(list(arguments), standalone_mode=False)
        return time.process_time() - started


class _Undone(Exception):
    """Rolls a transaction back, and carries what it found."""


async def _draw(
    *, use: bool = False, watch: bool = False, widest: bool = False, **terms: object
) -> float:
    """From reading the traffic to storing the pairs. A watch is of a pass four hours ago."""
    config, now = load_config(Path("spangate.yaml"), {}), time.time()
    async with open_store(config) as store:
        found = await store.read(uses.names_in, config, TASK)
        task = f"{TASK}/{next(e for e in found if e not in uses.UNMATCHED)}" if use else TASK
        gate = Gate.model_validate(
            {"task": task, "candidate": "small", "reference": "large"} | terms
        )
        declaration = Declaration.of(config.model_copy(update={"gates": {"g": gate}}), "g")
        epoch = await store.commit(Lane.GATES, lifecycle.begin, declaration, now)
        if watch:
            newest = await store.read(_newest_call)
            passed = Finding(
                verdict=Verdict.MEETS_GATE, reason="", quality_metric=QualityMetric.VALUE
            )
            epoch = replace(epoch, finding=passed, closed_at=newest - 4 * HOUR)
        started = time.process_time()
        reader = TrafficReader(store, time.time, asyncio.Event())
        traffic = await reader.read(declaration, epoch, time.monotonic(), widest=widest)

        def draw(connection: Connection) -> None:
            top_up(connection, declaration, epoch, traffic, random.Random(0), now)
            raise _Undone(pairs.repeats(connection, epoch.id).total())

        try:
            await store.commit(Lane.GATES, draw)
        except _Undone as drawn:
            if drawn.args[0] != (gate.watch_pairs_per_run if watch else gate.pairs_per_run):
                print(f"Only {drawn} pairs were drawn.", file=sys.stderr)
        return time.process_time() - started


def _newest_call(connection: Connection) -> float:
    return connection.exec_driver_sql("SELECT max(curated_at) FROM calls").scalar_one()


MEASURES: dict[str, Callable[[], float]] = {
    "`bill`": partial(_command, "bill"),
    "`plan`'s estimate": partial(_command, "plan"),
    "`status`": partial(_command, "status"),
    "A test's draw": lambda: asyncio.run(_draw()),
    "The same, on one of five uses": lambda: asyncio.run(_draw(use=True)),
    "The same, with a `where`": lambda: asyncio.run(_draw(where={"turns": 1})),
    "The same, from the largest sample": lambda: asyncio.run(_draw(widest=True)),
    "A watch's draw": lambda: asyncio.run(_draw(watch=True)),
}


def work_of(folder: Path, name: str) -> Work:
    command = sys.executable, "-m", "benchmarks.growth", name
    environment = os.environ | SHARED_KEY | {"PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{name} failed: {done.stderr}")
    print(done.stderr, end="", file=sys.stderr)
    return Work(*map(float, done.stdout.split()))


def first_page(folder: Path) -> Work:
    """The first request, with whatever it leaves to be worked out in the background."""
    spangate = Spangate(folder)
    spangate.environment |= SHARED_KEY
    with spangate.start("daemon") as server:
        pids = [server.process.pid]
        eventually(lambda: server.said("running this gate"))
        until_idle(pids)
        used = cpu_seconds(pids)
        httpx.get(server.url("web", "/"), timeout=PATIENCE, trust_env=False).raise_for_status()
        until_idle(pids)
        return Work(cpu_seconds(pids) - used, peak_megabytes(pids[0]))


if __name__ == "__main__":
    MEASURES[sys.argv[1]]()  # The first time also imports modules and compiles statements.
    print(MEASURES[sys.argv[1]](), peak_megabytes(os.getpid()))
