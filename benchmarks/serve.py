"""Measure the way from a request to a curated case, with all the work that follows it."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from benchmarks.load import Load, over_grpc, send
from benchmarks.postgresql import lock_seconds
from benchmarks.profiling import Watch
from benchmarks.usage import Figures, cpu_seconds, peak_megabytes, require_all, until_idle
from spangate_core.config import Config, load_config
from spangate_core.store import open_store
from spangate_core.store.engine.sqlite import spare_pages
from spangate_gate.present.store_status import Status, status_of
from tests.support.spangate import SHARED_KEY, Spangate

#: So that nothing is sampled away, and a filled store does not age.
KEEP_ALL = {"max_cases_per_task": 100_000_000, "retention": "3650d"}


@contextlib.contextmanager
def _reading(config: Config) -> Iterator[tuple[Callable[[], Status], Callable[[], int]]]:
    """Read the status, and the pages still to be given back, at no cost to the measured process."""
    plain = config.model_copy(update={"gates": {}})
    with asyncio.Runner() as runner:
        stack = contextlib.AsyncExitStack()
        store = runner.run(stack.enter_async_context(open_store(config)))
        try:
            yield (
                lambda: runner.run(store.read(status_of, plain, time.time())),
                lambda: runner.run(store.read(spare_pages)),
            )
        finally:
            runner.run(stack.aclose())


def _sum(by_task: Mapping[str, Mapping[str, int]]) -> int:
    return sum(sum(counts.values()) for counts in by_task.values())


def disk_of(folder: Path) -> tuple[int, int]:
    """The bytes of a stopped store's files, and those less the pages that will be used again."""
    size, free = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()), 0
    for file in folder.rglob("*.db"):
        with contextlib.closing(sqlite3.connect(file)) as connection:
            query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
            free += connection.execute(query).fetchone()[0]
    return size, size - free


def measure(
    folder: Path,
    spans: int,
    size: int,
    idle: float,
    *,
    sections: Mapping[str, object] | None = None,
    limit: int | None = None,
    command: str = "serve",
    collectors: int = 1,
    tangled: bool = False,
    warm: int = 2,
    database: Sequence[int] = (),
    watch: Watch = contextlib.nullcontext,
) -> Figures:
    """``idle`` is ``curation.conversation_idle``, and ``database`` a server's process id.

    The first ``warm`` requests are not measured.

    The rate leaves out the time in which the processes only wait for a trace to fall due.
    """
    spangate = Spangate(folder)
    spangate.environment |= SHARED_KEY
    curation = KEEP_ALL | {"settle": f"{min(1, idle / 8):.3f}s"}
    curation |= {"max_cases_per_task": limit} if limit else {}
    curation["conversation_idle"] = f"{idle:.3f}s"
    spangate.configure(**{**(sections or {}), "curation": curation})
    config = load_config(folder / "spangate.yaml", {})
    with contextlib.ExitStack() as stack:
        status, spare = stack.enter_context(_reading(config))
        before = status()
        servers = [stack.enter_context(spangate.start(command)) for _ in range(collectors)]
        load = Load.of(spans, size, seed=before.calls, warm=warm, tangled=tangled)
        pids = [server.process.pid for server in servers]
        addresses = [server.addresses["otlp_grpc"] for server in servers]
        curated_at = None

        def finished() -> bool:
            nonlocal curated_at
            now = status()
            if (
                curated_at is None
                and now.calls + _sum(now.removed) >= before.calls + load.all_spans
            ):
                curated_at = time.monotonic()
            over = limit and max(now.calls_by_task.values(), default=0) > limit
            return not (now.spool_bytes or now.open_traces or over or spare())

        # The clearing of the warm-up's traces falls into the measure, and counts against it.
        send(over_grpc, addresses, load.warm_up)
        until_idle(pids, lambda: status().calls >= before.calls + load.warm_spans or finished())
        with watch(pids[0]), lock_seconds((sections or {}).get("store")) as locks:
            started, used, served = time.monotonic(), cpu_seconds(pids), cpu_seconds(database)
            send(over_grpc, addresses, load.measured)
            sent_at = time.monotonic()
            seconds = sent_at - started + until_idle([*pids, *database], finished)
            used, served = cpu_seconds(pids) - used, cpu_seconds(database) - served
        megabytes = max(map(peak_megabytes, pids))
        for server in servers:
            server.stop()
    after = spangate.json("status")
    if after["spool_bytes"] or after["open_traces"] or after["set_aside"]:
        raise RuntimeError("`spangate status` shows work that waits, or that was set aside.")
    removed = _sum(after["removed"])
    require_all("New calls", after["calls"] + removed - before.calls, load.all_spans)
    cases = _sum(after["cases"]) + removed - _sum(before.cases)
    require_all("New cases", cases, load.all_spans)
    disk, in_use = disk_of(config.data_dir)
    return Figures(
        arrived=cases,
        microseconds=1e6 * used / load.spans,
        rate=load.spans / seconds,
        megabytes=megabytes,
        server_microseconds=1e6 * (served - locks.looking) / load.spans,
        disk=disk / after["calls"],
        disk_in_use=in_use / after["calls"],
        lag=curated_at - sent_at,
        waiting=locks.waited / seconds / collectors,
        locked=locks.held / seconds,
    )
