"""MLflow's OTLP endpoint on SQLite: the peer that times are divided by, since they drift."""

import contextlib
import functools
import os
import signal
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks.load import Load, over_http, send
from benchmarks.usage import Figures, cpu_seconds, peak_megabytes, require_all, until_idle
from tests.support.programs import free_port

TOOLS = Path(__file__).resolve().parents[1] / ".tools" / "bench" / "bin"
_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    # Or it fetches prices from GitHub.
    "MLFLOW_MODEL_CATALOG_URI": "",
    # The job runners take no part in ingest, and their polling would count against it.
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}
_START_SECONDS = 300


class Mlflow:
    def __init__(self, pid: int, address: str, database: Path) -> None:
        self._pid, self._address, self._database = pid, address, database

    def measure(self, spans: int, size: int) -> Figures:
        before, pids = self._stored(), [self._pid]
        load = Load.of(spans, size, seed=before)
        connect = functools.partial(over_http, headers={"x-mlflow-experiment-id": "0"})
        send(connect, [self._address], load.warm_up)
        until_idle(pids)
        started, used = time.monotonic(), cpu_seconds(pids)
        send(connect, [self._address], load.measured)
        seconds = time.monotonic() - started + until_idle(pids)
        used = cpu_seconds(pids) - used
        require_all("Spans in MLflow's store", arrived := self._stored() - before, load.all_spans)
        return Figures(
            arrived, 1e6 * used / load.spans, load.spans / seconds, peak_megabytes(self._pid)
        )

    def _stored(self) -> int:
        with contextlib.closing(sqlite3.connect(self._database, timeout=60)) as connection:
            return connection.execute("SELECT count(*) FROM spans").fetchone()[0]


def _is_ready(address: str) -> bool:
    try:
        return httpx.get(f"http://{address}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


@contextlib.contextmanager
def running_mlflow() -> Iterator[Mlflow]:
    if not (TOOLS / "mlflow").exists():
        raise RuntimeError(f"MLflow is not in {TOOLS}. `make bench` installs it.")
    with tempfile.TemporaryDirectory() as name:
        port, database, log = free_port(), Path(name, "mlflow.db"), Path(name, "log")
        command = [TOOLS / "mlflow", "server", "--backend-store-uri", f"sqlite:///{database}"]
        command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
        with log.open("w") as output:
            process = subprocess.Popen(
                command,
                cwd=name,
                env=_ENVIRONMENT | {"HOME": name, "PATH": f"{TOOLS}:{os.defpath}"},
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_ready(address := f"127.0.0.1:{port}"):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"MLflow did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.5)
            yield Mlflow(process.pid, address, database)
        finally:
            # Its whole group, or the worker would outlive it.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
