"""Start the parts, send the traffic, and walk from the bill to a rollout."""

import asyncio
import contextlib
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import httpx
from prometheus_client.parser import text_string_to_metric_families
from rich.console import Console
from rich.text import Text

from spangate.demo import reviewer
from spangate.demo.application import Application, application, calls_for
from spangate.demo.extras import fill_the_pages
from spangate.demo.progress import ProgressBars
from spangate.demo.server import Server, command, serve
from spangate.demo.standins import Referee, standin_app
from spangate.demo.tickets import tickets
from spangate.output.render import console, print_gates, print_json
from spangate.service.process import stop_on_signals
from spangate_core.clock import wait
from spangate_core.config import Address, Config, load_config
from spangate_core.errors import SpangateError
from spangate_core.net.serving import serve_http
from spangate_core.store import Database, open_store
from spangate_core.text import counted
from spangate_gate.present.queues.reviews import ReviewQueue
from spangate_gate.present.store_status import Status, status_of

_TICKETS, _TRAFFIC_SEED = 1200, 2
CALLS = calls_for(_TICKETS)
_PATIENCE_SECONDS = 300
_INTRODUCTION = f"""\
A made-up support service sends a day's {CALLS:,} model calls to Spangate, through OpenTelemetry.
Its models are stand-ins, not LLMs: small programs on this machine, at made-up prices.
It runs on the dearest one. Which part of its bill can be cut, and is that safe?"""


def run(*, keep: bool, as_json: bool) -> None:
    # The user's own settings must not send the demo to their store or their collector.
    for name in [name for name in os.environ if name.startswith(("SPANGATE_", "OTEL_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="spangate-demo-") as folder:
        asyncio.run(_demo(Path(folder, "spangate.yaml"), keep, as_json))


async def _demo(path: Path, keep: bool, as_json: bool) -> None:
    stop, out, referee = stop_on_signals(), console(stderr=as_json), Referee()
    out.print(_INTRODUCTION)
    async with contextlib.AsyncExitStack() as stack:
        enter, anywhere = stack.enter_async_context, Address("127.0.0.1", 0)
        base_url = (
            f"http://{await enter(serve_http(standin_app(referee), anywhere, 'the demo'))}/v1"
        )
        template = resources.files(__package__).joinpath(path.name).read_text()
        path.write_text(template.replace("$BASE_URL", base_url))  # noqa: ASYNC240
        server = await enter(serve(path.parent))
        addresses = await server.addresses()
        app = await enter(application(addresses["otlp_grpc"], base_url))
        store = await enter(open_store(load_config(path, {})))
        tour = _Tour(path, addresses["web"], server, app, store, out)

        await _unless_stopped(tour.walk(referee), stop)
        if as_json:
            print_json(await tour.look())
        sys.stdout.flush()
        if keep:
            await _unless_stopped(tour.stay(), stop)
            for number, ticket in enumerate(tickets(_TRAFFIC_SEED + 1)):
                if await wait(stop, 0.5):
                    break
                await app.handle(number, ticket)
        else:
            out.print(
                "\n`spangate demo --keep` leaves it running, so that you can give those reviews. "
                "For your own traffic, run `spangate init`."
            )


@dataclass(slots=True)
class _Tour:
    path: Path
    web: str
    server: Server
    app: Application
    store: Database
    out: Console

    @property
    def config(self) -> Config:
        return load_config(self.path, {"SPANGATE_LISTEN_WEB": self.web})

    async def look(self) -> Status:
        self.server.require_running()
        return await self.store.read(status_of, self.config, time.time())

    async def walk(self, referee: Referee) -> None:
        await self._send_traffic()
        self.out.print(f"Redacted before anything was stored: {await self._redactions()}.")
        await self._show(
            "Where does the money go? Spangate has found three uses by itself.", "bill"
        )
        await self._show("What could be cut?", "plan --paid --cap 5 --write")

        config = self.config
        if len(config.gates) != 2:
            raise SpangateError("the demo's plan did not write its two gates.")
        routing, replying = config.gates
        self._step("Is it safe? Gates test that on calls that the plan never saw.", "serve")
        self.out.print(
            "Equal answers tie. Where they differ, a person picks the better one, blind. "
            f"Here a {reviewer.NAME} does that for the first gate, and nobody for the second."
        )
        queue = ReviewQueue(
            self.store, config, time.time, config.gates[routing].task, reviewer.NAME
        )

        async def is_done(status: Status) -> bool:
            await reviewer.review_what_is_owed(queue, referee)
            return status.gates[routing].final and status.gates[replying].reviews_owed > 0

        status = await self._until(is_done)
        print_gates(self.out, {routing: status.gates[routing]})
        self.out.print(
            f"\nThe gate {replying} has no verdict yet. Its replies all differ in wording, so it "
            "waits for a person's reviews."
        )
        await self._show(
            "How do I switch? Start with 5% of the calls.", f"rollout {routing} --only litellm"
        )

    async def stay(self) -> None:
        (_, routing), (name, replying) = self.config.gates.items()
        print("\nFilling the pages: a comparison, an A/B test, answers to label.", file=sys.stderr)
        await fill_the_pages(self.path, routing.task, self.app, self.look)
        owed = counted((await self.look()).gates[name].reviews_owed, "review")
        print(
            f"The gate {name} waits for {owed} of your own:"
            f"\n  http://{self.web}/review?{urlencode({'task': replying.task})}"
            "\nStill running, with a trickle of tickets. Ctrl-C ends it and removes its data."
            f"\n  http://{self.web}/\n  curl http://{self.web}/metrics"
            f"\n  spangate status --config {self.path}",
            file=sys.stderr,
        )

    async def _send_traffic(self) -> None:
        async def send() -> None:
            for number, ticket in enumerate(itertools.islice(tickets(_TRAFFIC_SEED), _TICKETS)):
                await self.app.handle(number, ticket)

        async def is_done(status: Status) -> bool:
            if sending.done():
                sending.result()
            return status.calls == CALLS

        sending = asyncio.create_task(send())
        try:
            await self._until(is_done)
        finally:
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)

    async def _until(self, is_done: Callable[[Status], Awaitable[bool]]) -> Status:
        progress, deadline = ProgressBars(CALLS), time.monotonic() + _PATIENCE_SECONDS
        with progress.bars:
            while not await is_done(status := await self.look()):
                progress.show(status)
                if time.monotonic() > deadline:
                    print_gates(console(stderr=True), status.gates)
                    raise SpangateError(f"the demo was not done in {_PATIENCE_SECONDS} seconds.")
                await asyncio.sleep(0.5)
        return status

    def _step(self, question: str, arguments: str) -> None:
        self.out.print(Text(f"\n{question}\n$ spangate {arguments}\n", "bold cyan"))

    async def _show(self, question: str, arguments: str) -> None:
        self._step(question, arguments)
        self.out.print(await command(self.path.parent, arguments), end="", soft_wrap=True)

    async def _redactions(self) -> str:
        async with httpx.AsyncClient(trust_env=False) as client:
            page = (await client.get(f"http://{self.web}/metrics")).raise_for_status().text
        return ", ".join(
            f"{sample.value:,.0f} {sample.labels['rule']}"
            for family in text_string_to_metric_families(page)
            for sample in family.samples
            if sample.name == "spangate_redactions_total" and sample.value
        )


async def _unless_stopped(work: Coroutine[Any, Any, None], stop: asyncio.Event) -> None:
    working = asyncio.create_task(work)
    while not (working.done() or await wait(stop, 0.1)):
        pass
    working.cancel()
    await asyncio.wait([working])
    if stop.is_set() or working.cancelled():
        raise SpangateError("the demo was interrupted.")
    working.result()
