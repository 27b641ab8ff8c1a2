"""Run `serve` with a gate for each of several candidates on each use of several tasks."""

import asyncio
import contextlib
import itertools
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks import filler, workload
from benchmarks.profiling import Watch
from benchmarks.usage import cpu_seconds, peak_megabytes
from spangate_core.clock import HOUR
from spangate_core.config import Config, load_config
from spangate_core.records.calls import Call, Request
from spangate_core.store import open_store
from spangate_core.store.cases import uses
from tests.support.provider import FakeProvider
from tests.support.spangate import PATIENCE, SHARED_KEY, Metrics, Server, Spangate, eventually

_TASKS, _USES, _CANDIDATES, _CALLS_A_USE = 5, 8, 5, 160
_ANSWER_SECONDS, _LOOKS, _IDLE_SECONDS = 0.1, 5, 9


class Wait(NamedTuple):
    seconds: float
    #: What the whole process used meanwhile. It is the wait where the machine has a core to spare.
    cpu_seconds: float


@dataclass(frozen=True)
class GateFigures:
    gates: int
    #: From the start of the process, so with its imports.
    first_call: Wait
    #: By path, while gates run.
    busy: dict[str, list[Wait]]
    stop_seconds: float
    megabytes: float
    #: By path, the CPU seconds of a request once no gate is due.
    cpu: dict[str, float]
    #: Of one core, for `daemon`.
    idle_share: float


def _calls(tasks: int, now: float) -> Iterator[Call]:
    rng, count = random.Random("gates"), tasks * _USES * _CALLS_A_USE
    prompts = [workload.prose(rng, 600) for _ in range(tasks * _USES)]
    answer = {"role": "assistant", "content": "billing"}
    for number, call in enumerate(filler.calls_of(count, count, now)):
        use = number % len(prompts)
        system = {"role": "system", "content": prompts[use]}
        yield replace(
            call,
            request=Request([system, call.request.messages[-1]]),
            output=answer,
            expected=answer,
            attributes={"service.name": f"task-{use % tasks}"},
        )


async def _uses(config: Config, tasks: int) -> list[str]:
    async with open_store(config) as store:
        await filler.curate(config, store, _calls(tasks, time.time() - HOUR))
        return [
            f"task-{n}/{use}"
            for n in range(tasks)
            for use in await store.read(uses.names_in, config, f"task-{n}")
            if use not in uses.UNMATCHED
        ]


def _get(client: httpx.Client, server: Server, path: str) -> Wait:
    used = cpu_seconds([server.process.pid])
    took = client.get(server.url("web", path)).raise_for_status().elapsed
    return Wait(took.total_seconds(), cpu_seconds([server.process.pid]) - used)


def measure(folder: Path, scale: float, watch: Watch = contextlib.nullcontext) -> GateFigures:
    spangate, tasks = Spangate(folder), max(round(_TASKS * scale), 1)
    spangate.environment |= SHARED_KEY
    candidates = [f"small-{n}" for n in range(_CANDIDATES)]
    price = {"input": 0.1, "output": 0.4}
    with FakeProvider() as provider, httpx.Client(timeout=PATIENCE, trust_env=False) as client:
        provider.answer = lambda _body: time.sleep(_ANSWER_SECONDS) or "billing"
        sections = {
            "providers": {"fake": {"base_url": provider.url}},
            "models": {
                name: {"provider": "fake", "model": name, "price": price}
                for name in (*candidates, "big")
            },
            "budget": {"daily_usd": 1000},
        }
        spangate.configure(**sections)
        found = asyncio.run(_uses(load_config(folder / "spangate.yaml", {}), tasks))
        gates = {
            f"gate-{n}": {"task": use, "candidate": candidate, "reference": "big"}
            for n, (use, candidate) in enumerate(itertools.product(found, candidates))
        }
        spangate.configure(**sections, gates=gates)
        started = time.monotonic()
        with spangate.serve() as server:
            pid = server.process.pid
            eventually(lambda: provider.limit_checks or provider.requests)
            first_call = Wait(time.monotonic() - started, cpu_seconds([pid]))
            waits: dict[str, list[Wait]] = {"/metrics": [], "/": []}
            with watch(pid):
                for _, path in itertools.product(range(_LOOKS), waits):
                    waits[path].append(_get(client, server, path))
                    time.sleep(0.3)
            eventually(lambda: len(provider.requests) > 100)
            metrics = Metrics(client.get(server.url("web", "/metrics")).text)
            if not metrics("spangate_gate_pairs") or len(server.said("gate ran")) == len(gates):
                raise RuntimeError("the gates were not running all the while.")
            megabytes, started = peak_megabytes(pid), time.monotonic()
            server.stop()
            stop = time.monotonic() - started

        # The same gates, with their next run half a day off and no collector beside them.
        later = {"schedule": f"0 {(time.gmtime().tm_hour + 12) % 24} * * *"}
        spangate.configure(**sections, gates={name: each | later for name, each in gates.items()})
        with spangate.start("daemon") as server:
            pid, cpu = server.process.pid, {}
            eventually(lambda: len(server.said("running this gate")) == len(gates))
            for path in waits:
                _get(client, server, path)
                time.sleep(2)  # A page works out its slow figures in the background.
                used = cpu_seconds([pid])
                for _ in range(_LOOKS):
                    _get(client, server, path)
                    time.sleep(0.3)  # A slow reading goes on after the reply.
                cpu[path] = (cpu_seconds([pid]) - used) / _LOOKS
            used = cpu_seconds([pid])
            time.sleep(_IDLE_SECONDS)
            idle = (cpu_seconds([pid]) - used) / _IDLE_SECONDS
    return GateFigures(len(gates), first_call, waits, stop, megabytes, cpu, idle)
