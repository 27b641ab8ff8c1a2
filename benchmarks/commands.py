"""Time what a person or Prometheus waits for."""

import contextlib
import statistics
import subprocess
import sys
import time
from pathlib import Path

import httpx

from benchmarks.profiling import Watch
from benchmarks.usage import cpu_seconds, until_idle
from tests.support.spangate import PATIENCE, SHARED_KEY, Metrics, Spangate

_SCRAPES = 30
# In a new process, so that no statement is compiled and no page is read beforehand.
_STATUS = """
import sys, time
from spangate.commands import status
started = time.perf_counter()
status.run(None, server=None, as_json=False)
print(time.perf_counter() - started, file=sys.stderr)
"""


def seconds(folder: Path, *arguments: str) -> float:
    started = time.perf_counter()
    Spangate(folder).run_afresh(*arguments).check_returncode()
    return time.perf_counter() - started


def stored_calls(folder: Path) -> int:
    return Spangate(folder).json("status")["calls"]


def status_work(folder: Path) -> float:
    """The seconds to load the config, open the store, read it and print."""
    command = sys.executable, "-c", _STATUS
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"`status` failed: {done.stderr}")
    return float(done.stderr)


def scrapes(folder: Path, watch: Watch = contextlib.nullcontext) -> tuple[float, float, float]:
    """In milliseconds: the first answer of /metrics, the median of the rest, and their CPU."""
    spangate = Spangate(folder)
    spangate.environment |= SHARED_KEY
    with spangate.serve() as server, httpx.Client(timeout=PATIENCE, trust_env=False) as client:
        url, pid = server.url("web", "/metrics"), server.process.pid
        until_idle([pid])
        first = client.get(url)
        metrics = Metrics(first.text)
        if not (metrics("spangate_calls_total") and metrics("spangate_gate_pairs")):
            raise RuntimeError("/metrics lacks the series of the store, or of its gates.")
        with watch(pid):
            used = cpu_seconds([pid])
            rest = [client.get(url).raise_for_status().elapsed for _ in range(_SCRAPES)]
            used = cpu_seconds([pid]) - used
        server.stop()
    usual = statistics.median(each.total_seconds() for each in rest)
    return 1000 * first.elapsed.total_seconds(), 1000 * usual, 1000 * used / _SCRAPES
