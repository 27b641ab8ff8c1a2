"""Measure an experiment's CPU a call, with the ledger and the cache on.

The endpoint is another process. It answers in 100 ms and is called 64 at a time.

Usage: .venv/bin/python -m benchmarks.replay [--cases N] [--store POSTGRESQL_URL]
"""

import argparse
import asyncio
import json
import multiprocessing
import re
import socket
import tempfile
import time
import uuid
from pathlib import Path

import yaml

from spangate.access.paying import session
from spangate_collector.pipeline import Pipeline
from spangate_core.config.settings import Settings
from spangate_core.store import open_store
from spangate_core.store.spend import ledger
from spangate_gate.explore.experiment import ACCOUNT, Experiment
from spangate_gate.explore.trials import OPEN_PARTITIONS
from tests.support import wire_chat
from tests.support.provider import completion, framed
from tests.support.telemetry import acknowledge, chat, said, span, traces

_SECONDS, _CONCURRENCY = 0.1, 64
_SYSTEM = "You sort the tickets of a shop's customers, and answer with their category. " * 26
_ANSWER = "billing"


def _response(*, streamed: bool) -> bytes:
    body = completion(_ANSWER, usage=(500, 2)).body | {"model": "small-1"}
    if streamed:
        events = map(framed, wire_chat.events(body, {"stream_options": {"include_usage": True}}))
        chunks = b"".join(b"%x\r\n%b\r\n" % (len(event), event) for event in events)
        return b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%b0\r\n\r\n" % chunks
    whole = json.dumps(body).encode()
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(whole), whole)


def _serve(listening: socket.socket) -> None:
    responses = {streamed: _response(streamed=streamed) for streamed in (False, True)}

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(re.search(rb"(?i)length: (\d+)", head)[1]))
                await asyncio.sleep(_SECONDS)
                writer.write(responses[b'"stream":true' in body])
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def serve() -> None:
        await (await asyncio.start_server(answer, sock=listening, backlog=256)).serve_forever()

    asyncio.run(serve())


def _settings(folder: Path, store: str | None, port: int, *, stream: bool) -> Settings:
    provider = {"base_url": f"http://127.0.0.1:{port}/v1", "concurrency": _CONCURRENCY}
    model = {"provider": "fake", "model": "small-1", "price": {"input": 0.1, "output": 0.4}}
    config = {
        "curation": {"partitions": {"train": 100}},
        "providers": {"fake": provider | {"stream": stream}},
        "models": {"small": model},
        "budget": {"daily_usd": 100, "monthly_usd": 1000},
    }
    path = folder / "spangate.yaml"
    path.write_text(yaml.safe_dump(config | ({"store": store} if store else {})))
    (folder / ".env").write_text("SPANGATE_REDACTION_KEY='a key for this benchmark only'\n")
    return Settings.load(path)


async def _curate(settings: Settings, task: str, cases: int) -> None:
    asked = ([said("system", _SYSTEM), said("user", f"{task} {n}")] for n in range(cases))
    spans = [span(chat(each, _ANSWER), at=time.time()) for each in asked]
    async with open_store(settings.config) as store:
        for start in range(0, cases, 256):
            request = traces(*spans[start : start + 256], service=task)
            await acknowledge(store, request, time.time())
        await Pipeline(settings.config, store, time.time).catch_up(force=True)


async def _measure(settings: Settings, cases: int) -> str:
    task = f"task-{uuid.uuid4().hex[:8]}"  # A store that is used again has nothing cached for it.
    await _curate(settings, task, cases)
    async with session(settings, task, ["small"], None) as paying:
        before = sum(line.calls for line in await paying.store.read(ledger.lines))
        experiment = Experiment(paying.trials(task, ACCOUNT), ["small"])
        await experiment.survey(OPEN_PARTITIONS, None)
        used = time.process_time()
        await paying.pay(experiment.run(), lambda: experiment.progress)
        cpu = time.process_time() - used
        calls = sum(line.calls for line in await paying.store.read(ledger.lines)) - before
        score = (await experiment.results()).models["small"].score.mean
    if (calls, score, paying.stopped) != (cases, 1, None):
        raise RuntimeError(f"{calls} calls were booked, and scored {score}: {paying.stopped}")
    return f"{1000 * cpu / calls:.2f} ms of CPU a call"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument("--store", help="A PostgreSQL database to write to, in place of SQLite.")
    arguments = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as listening:
        endpoint = multiprocessing.Process(target=_serve, args=(listening,), daemon=True)
        endpoint.start()
        port = listening.getsockname()[1]
    for stream in True, False:
        with tempfile.TemporaryDirectory() as folder:
            settings = _settings(Path(folder), arguments.store, port, stream=stream)
            figures = asyncio.run(_measure(settings, arguments.cases))
        print(f"{'streamed' if stream else 'not streamed'}: {figures}")


if __name__ == "__main__":
    main()
