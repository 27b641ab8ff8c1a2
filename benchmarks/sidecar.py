"""Measure a sidecar: under load, and its time to ready and its idle memory."""

import contextlib
import http.client
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.load import TRANSPORTS, Load, send
from benchmarks.profiling import Watch
from benchmarks.sink import running_sink
from benchmarks.usage import Figures, cpu_seconds, peak_megabytes, require_all, until_idle
from tests.support.programs import free_port
from tests.support.spangate import SHARED_KEY, Metrics, Spangate

_IDLE_SECONDS = 2


def measure(
    folder: Path, load: Load, transport: str = "grpc", watch: Watch = contextlib.nullcontext
) -> Figures:
    """Received over ``transport``, redacted, made durable, and forwarded over gRPC."""
    spangate = Spangate(folder)
    spangate.environment |= SHARED_KEY
    spangate.configure()
    with running_sink() as sink, spangate.start("collector", "--forward", sink.url) as server:
        pid, addresses = server.process.pid, [server.addresses[f"otlp_{transport}"]]

        def deliver(bodies: list[bytes]) -> None:
            send(TRANSPORTS[transport], addresses, bodies)
            until_idle([pid])
            # Asked only once it rests, since a scrape costs it CPU.
            while server.metrics()("spangate_forward_queue_bytes"):
                until_idle([pid])

        deliver(load.warm_up)
        with watch(pid):
            started, used = time.monotonic(), cpu_seconds([pid])
            deliver(load.measured)
            used = cpu_seconds([pid]) - used
        require_all("Spans at the sink", arrived := sink.spans(), load.all_spans)
        rate = load.spans / (sink.last_at - started)
        return Figures(arrived, 1e6 * used / load.spans, rate, peak_megabytes(pid))


def _get(port: int, path: str) -> str | None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.read().decode() if response.status == 200 else None
    except ConnectionError:
        return None
    finally:
        connection.close()


def start_once(destination: str) -> tuple[float, float]:
    """Return the seconds until /readyz answers, and the resident megabytes when idle."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "SPANGATE_REDACTION_KEY": os.urandom(16).hex(),
            "SPANGATE_LISTEN_OTLP_GRPC": "127.0.0.1:0",
            "SPANGATE_LISTEN_OTLP_HTTP": "127.0.0.1:0",
            "SPANGATE_LISTEN_WEB": f"127.0.0.1:{port}",
        }
        command = [sys.executable, "-m", "spangate", "collector", "--forward", destination]
        started = time.monotonic()
        with subprocess.Popen(command, cwd=folder, env=settings, stderr=subprocess.DEVNULL) as run:
            while not _get(port, "/readyz"):
                if run.poll() is not None:
                    raise RuntimeError("the sidecar did not start")
                time.sleep(0.01)
            seconds = time.monotonic() - started
            time.sleep(_IDLE_SECONDS)
            resident = Metrics(_get(port, "/metrics"))("process_resident_memory_bytes")
            run.terminate()
    return seconds, resident / 1e6
