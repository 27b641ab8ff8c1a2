"""Models of known quality and cost, replayed on open cases."""

import asyncio
import contextlib
import json

import pytest

from spangate_collector.pipeline import Pipeline
from spangate_core.redact import Redactor
from spangate_gate.explore.compare.comparison import ComparisonRequest, candidates, compare
from spangate_gate.explore.compare.kept_answers import Keeper
from spangate_gate.explore.experiment import Experiment
from spangate_gate.explore.trials import OPEN_PARTITIONS, Trials
from spangate_gate.replay.replayer import Replayer
from tests.support.provider import question
from tests.support.telemetry import acknowledge, chat, span, traces

RIGHT, WRONG = json.dumps({"ok": True}), json.dumps({"ok": False})
CHECKS = [{"type": "valid_json"}, {"type": "matches_expected"}]


class Field:
    """Question n is a refund if n is a multiple of 4. `answers` has each model's answer to n."""

    def __init__(self, settings, store, clock, provider):
        self._settings, self._store, self._clock = settings, store, clock
        self.answers = {}
        self.configure()
        provider.answer = lambda body: self.answers.get(body["model"], lambda _: RIGHT)(
            int(question(body).split()[-1])
        )

    def configure(self, compare=None, task=None, **changes):
        own = {"partitions": {"train": 100}, "assertions": CHECKS, "compare": compare}
        tiny = {"provider": "fake", "model": "tiny-1", "price": {"input": 0.1, "output": 0.4}}
        best = {"provider": "fake", "model": "best-1", "price": {"input": 20, "output": 80}}
        self.config = self._settings(
            tasks={"support": own | (task or {})},
            providers={"fake": {"concurrency": 8}},
            **changes | {"models": {"tiny": tiny, "best": best} | changes.get("models", {})},
        )

    async def traffic(self, numbers, model="big-1"):
        def call(n):
            attributes = chat(f"question {n}", RIGHT, model=model, expected=RIGHT)
            refund = {"intent": "refund", "gen_ai.usage.input_tokens": 380}
            return span(
                attributes | (refund if n % 4 == 0 else {"intent": "faq"}), at=self._clock()
            )

        await acknowledge(self._store, traces(*map(call, numbers)), self._clock())
        await Pipeline(self.config, self._store, self._clock).catch_up(force=True)

    @contextlib.asynccontextmanager
    async def _trials(self):
        config, redactor = self.config, Redactor(b"k" * 32, self.config)
        replayer = Replayer(config, {}, self._store, redactor, self._clock, asyncio.Event())
        try:
            yield Trials(config, self._store, replayer, "support", "(experiment)")
        finally:
            await replayer.close()

    async def replay(self, *models, limit=None):
        async with self._trials() as trials:
            experiment = Experiment(trials, list(models))
            await experiment.survey(OPEN_PARTITIONS, limit)
            await experiment.run()
            return await experiment.results()

    async def compare(self, **asked):
        asked, now = ComparisonRequest(task="support", **asked), self._clock()
        async with self._trials() as trials:
            await Keeper(trials, candidates(self.config, asked, now)).regrade()
        return await self._store.read(compare, self.config, asked, now)


@pytest.fixture
def field(settings, store, clock, provider):
    return Field(settings, store, clock, provider)
