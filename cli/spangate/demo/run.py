"""Start the parts, send the traffic, and report what the gates found."""

import asyncio
import contextlib
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Coroutine
from importlib import resources
from pathlib import Path
from typing import Any

import httpx
from prometheus_client.parser import text_string_to_metric_families

from spangate.commands.status import print_tasks
from spangate.demo.application import Application, application
from spangate.demo.extras import fill_the_pages
from spangate.demo.progress import ProgressBars
from spangate.demo.server import serve
from spangate.demo.standins import TRAINING, standin_app
from spangate.demo.tickets import tickets
from spangate.output.render import console, print_gates, print_json
from spangate.service.process import stop_on_signals
from spangate_core.clock import wait
from spangate_core.config import Address, load_config
from spangate_core.errors import SpangateError
from spangate_core.net.serving import serve_http
from spangate_core.store import open_store
from spangate_gate.present.store_status import Status, status_of

CALLS = 3000
TRAFFIC_SEED = 2
_PATIENCE_SECONDS = 300
_INTRODUCTION = f"""\
A made-up support application sends {CALLS:,} calls through the OpenTelemetry SDK to Spangate.
The models are stand-ins, not LLMs: classifiers served on loopback, at made-up prices.
They learned from {", ".join(f"{n:,} ({m.rpartition('-')[2]})" for m, n in TRAINING.items())} \
tickets. Can small or tiny replace large?
"""


def run(*, keep: bool, as_json: bool) -> None:
    # The user's own settings must not send the demo to their store or their collector.
    for name in [name for name in os.environ if name.startswith(("SPANGATE_", "OTEL_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="spangate-demo-") as folder:
        asyncio.run(_demo(Path(folder), keep, as_json))


async def _demo(folder: Path, keep: bool, as_json: bool) -> None:
    stop = stop_on_signals()
    print(_INTRODUCTION, file=sys.stderr if as_json else sys.stdout, flush=True)
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        standins = await enter(serve_http(standin_app(), Address("127.0.0.1", 0), "the demo"))
        base_url, path = f"http://{standins}/v1", folder / "spangate.yaml"
        template = resources.files(__package__).joinpath(path.name).read_text()
        path.write_text(template.replace("$BASE_URL", base_url))
        config = load_config(path, {})
        server = await enter(serve(folder))
        addresses = await server.addresses()
        app = await enter(application(addresses["otlp_grpc"], base_url))
        store = await enter(open_store(config))

        async def look() -> Status:
            if not stop.is_set():
                server.require_running()
            return await store.read(status_of, config, time.time())

        status = await _until_decided(app, look, stop)
        metrics = f"http://{addresses['web']}/metrics"
        if as_json:
            print_json(status)
        else:
            _report(status, await _redactions(metrics))
        sys.stdout.flush()
        if keep:
            print(
                "\nFilling the pages: a comparison, an A/B test, answers to label.", file=sys.stderr
            )
            await _unless_stopped(fill_the_pages(path, app, look), stop)
            print(
                "Still running, with a trickle of tickets. Ctrl-C ends it and removes its data."
                f"\n  http://{addresses['web']}/\n  curl {metrics}"
                f"\n  spangate compare support --config {path}",
                file=sys.stderr,
            )
            for ticket in tickets(TRAFFIC_SEED + 1):
                if await wait(stop, 0.5):
                    break
                await app.handle(ticket)


async def _until_decided(
    app: Application, look: Callable[[], Awaitable[Status]], stop: asyncio.Event
) -> Status:
    async def send() -> None:
        for ticket in itertools.islice(tickets(TRAFFIC_SEED), CALLS):
            await app.handle(ticket)

    progress = ProgressBars(CALLS)
    sending, deadline = asyncio.create_task(send()), time.monotonic() + _PATIENCE_SECONDS
    try:
        with progress.bars:
            while not await wait(stop, 0.25):
                if sending.done():
                    sending.result()
                progress.show(status := await look())
                if status.calls == CALLS and all(gate.final for gate in status.gates.values()):
                    return status
                if time.monotonic() > deadline:
                    print_gates(console(stderr=True), status.gates)
                    raise SpangateError(f"the demo was not done in {_PATIENCE_SECONDS} seconds.")
    finally:
        sending.cancel()
        await asyncio.gather(sending, return_exceptions=True)
    raise SpangateError("the demo was interrupted.")


async def _unless_stopped(work: Coroutine[Any, Any, None], stop: asyncio.Event) -> None:
    working = asyncio.create_task(work)
    while not (working.done() or await wait(stop, 0.1)):
        pass
    working.cancel()
    await asyncio.wait([working])
    if stop.is_set():
        raise SpangateError("the demo was interrupted.")
    working.result()


async def _redactions(url: str) -> dict[str, float]:
    async with httpx.AsyncClient(trust_env=False) as client:
        page = (await client.get(url)).raise_for_status().text
    return {
        sample.labels["rule"]: sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
        if sample.name == "spangate_redactions_total"
    }


def _report(status: Status, redactions: dict[str, float]) -> None:
    out = console()
    print_tasks(out, status)
    counts = ", ".join(f"{count:,.0f} {rule}" for rule, count in redactions.items() if count)
    out.print(f"Redacted before anything was stored: {counts}.")
    print_gates(out, status.gates)
    out.print(f"\nSavings assume {CALLS:,} calls a day. For your own traffic, run `spangate init`.")
