"""A task with prose answers and a fake judge, driven by the command line within this process.

An answer is right if it holds "right" and wrong if it holds "wrong". The labels that stand for
people's here are scripted.
"""

import asyncio
import io
import itertools
import json
import random
import re
import sys
import time

from sqlalchemy import select

from spangate.main import _exit_code
from spangate_collector.pipeline import Pipeline
from spangate_core.clock import HOUR
from spangate_core.store import open_store
from spangate_core.store.engine.sql import unpack
from spangate_core.store.schema import metadata
from spangate_gate.gates.daemon import Daemon
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.status import gate_status
from tests.support.daemon import tick
from tests.support.provider import question
from tests.support.spangate import SHARED_KEY
from tests.support.telemetry import acknowledge, chat, logs, span, traces

PERSON = "--by", "ann", "--source", "human"
LOOK = "gate", "support", "--reference", "big", "--reason", "a test", "--margin", "0.5"
LOOK += "--decided-by", "judge"


def prose(asked, is_right, style="recorded"):
    quality = "right" if is_right else "wrong"
    return f"To {asked} this is the {quality} reply, put at some length in the {style} way."


def shown(body):
    """Return the document that a judge was sent."""
    return json.JSONDecoder().raw_decode(question(body))[0]


def verdict(body, passes):
    code = re.findall(r"PASS-([A-Z]+)", question(body))[-1]
    return f"I read: {shown(body)['answer']['text']}\n{'PASS' if passes else 'FAIL'}-{code}"


def number_of(text):
    return int(re.search(r"question (\d+)", text)[1])


def merged(base, changes):
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


class Desk:
    """`big` is always right. `small` is wrong on every other calibration question."""

    def __init__(self, configure, provider, folder, capsys, monkeypatch):
        self._configure, self._capsys, self._monkeypatch = configure, capsys, monkeypatch
        self.provider, self.folder = provider, folder
        self._numbers, self._later = itertools.count(), 0
        price = {"input": 1, "output": 4}
        self._sections = {
            "providers": {"fake": {"base_url": provider.url, "stream": False}},
            "models": {
                name: {"provider": "fake", "model": f"{name}-1", "price": price}
                for name in ("small", "big", "wise")
            },
            "budget": {"daily_usd": 100},
            "tasks": {"support": {"judge": {"model": "wise"}}},
            "gates": {
                "g": {"task": "support", "candidate": "small", "reference": "big", "margin": 0.5}
                | {"decided_by": "judge"}
            },
        }
        self.change()
        self.small_is_right = lambda asked: "calibration" not in asked or number_of(asked) % 2
        self.judge = lambda body: verdict(body, "right" in shown(body)["answer"]["text"])
        provider.answer = self._answer
        monkeypatch.chdir(folder)
        for name, value in SHARED_KEY.items():
            monkeypatch.setenv(name, value)

    def change(self, **sections):
        self._sections = merged(self._sections, sections)
        self.config = self._configure(**self._sections)

    def change_task(self, **keys):
        self.change(tasks={"support": keys})

    def _answer(self, body):
        if body["model"].startswith("wise"):
            return self.judge(body)
        asked, small = question(body), body["model"] == "small-1"
        return prose(asked, not small or self.small_is_right(asked), "brisk" if small else "calm")

    @property
    def judged(self):
        return self.provider.asked("wise-1")

    def clock(self):
        return time.time() + self._later

    def traffic(self, partition, calls, *, is_right=lambda number: True, **attributes):
        """Curate calls whose questions name their partition, and return the spans."""
        numbers = itertools.islice(self._numbers, calls)
        asked = {f"{partition} question {number}": is_right(number) for number in numbers}
        spans = [
            span(chat(q, prose(q, right), model="old-1") | attributes, at=self.clock())
            for q, right in asked.items()
        ]
        self.curate(traces(*spans), partition)
        return spans

    def curate(self, request=None, partition="train"):
        self.change(curation={"partitions": None})
        self.change(curation={"partitions": {partition: 100}})

        async def work(store):
            await acknowledge(store, request or logs(), self.clock())
            await Pipeline(self.config, store, self.clock).catch_up(force=True)

        self.on_store(work)

    def on_store(self, work):
        async def opened():
            async with open_store(self.config) as store:
                return await work(store)

        return asyncio.run(opened())

    def stored_text(self):
        def dump(connection):
            rows = (row for t in metadata.sorted_tables for row in connection.execute(select(t)))
            return repr([unpack(v) if isinstance(v, bytes) else v for row in rows for v in row])

        return self.on_store(lambda store: store.read(dump))

    def run(self, *arguments, keys="", expect=0):
        self._monkeypatch.setattr(sys, "argv", ["spangate", *map(str, arguments)])
        self._monkeypatch.setattr(sys, "stdin", io.StringIO(keys))
        code, output = _exit_code(), self._capsys.readouterr()
        assert code == expect, output.err
        return output

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).out)

    def prepare(self, *more, labels=50, models=("small", "big")):
        return self.json(
            "judge", "prepare", "support", *models, "--labels", labels, "--paid", *more
        )

    def sheet(self):
        path = self.folder / "sheet.jsonl"
        path.unlink(missing_ok=True)
        self.run("label", "support", "--export", path)
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]]

    def label(self, rows=None, who=PERSON, passes=lambda row: "right" in row["answer"], expect=0):
        given = (row | {"label": passes(row)} for row in (self.sheet() if rows is None else rows))
        (self.folder / "labels.jsonl").write_text("\n".join(map(json.dumps, given)))
        output = self.run(
            "label", "support", "--from", "labels.jsonl", *who, "--json", expect=expect
        )
        return output.err if expect else json.loads(output.out)

    def calibrate(self, *more, expect=0):
        return self.json("judge", "calibrate", "support", "--paid", *more, expect=expect)

    def trust(self):
        """With 25 questions, people pass 37 answers and fail 13."""
        self.traffic("calibration", 25)
        self.prepare()
        self.label()
        report = self.calibrate()
        assert report["trusted"], report["reason"]
        return report

    def tick(self):
        """Have the daemon run the gate, an hour later, and return its status."""
        self._later += HOUR + 1

        async def work(store):
            given = {"clock": self.clock, "rng": random.Random(1), "stop": asyncio.Event()}
            daemon = Daemon(self.config, {}, b"k" * 32, store, **given)
            try:
                await daemon.renew()
                await tick(daemon)
            finally:
                await daemon.close()
            return await store.read(gate_status, Declaration.of(self.config, "g"), self.clock())

        return self.on_store(work)
