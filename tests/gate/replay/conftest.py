import asyncio
import contextlib

import pytest

from spangate_core.records.calls import Request
from spangate_core.records.cases import Partition
from spangate_core.redact import Redactor
from spangate_core.store.spend import ledger
from spangate_core.store.spend.ledger import Account, Balance, Window
from spangate_gate.explore.experiment import ACCOUNT, Experiment
from spangate_gate.explore.trials import Trials
from spangate_gate.replay import plan
from spangate_gate.replay.replayer import Replayer
from tests.support.databases import database  # noqa: F401


@pytest.fixture
async def replayer(settings, store, clock):
    """Return a function that makes a replayer, as a function to ask it a question."""
    async with contextlib.AsyncExitStack() as stack:

        def make(environment=None, *, on=store, run_cap=None, **changes):
            config = settings(**changes)
            redactor, stop = Redactor(b"k" * 32, config), asyncio.Event()
            made = Replayer(config, environment or {}, on, redactor, clock, stop, run_cap)
            stack.push_async_callback(made.close)

            def ask(asked="q", gate="g", model="small", **options):
                if isinstance(asked, str):
                    asked = Request([{"role": "user", "content": asked}])
                return made.ask(Account(gate, model, "replay"), asked, **options)

            ask.config, ask.replayer = config, made
            return ask

        yield make


@pytest.fixture
def experiment(replayer, store):
    """Return a function that surveys the train cases, as a new command would."""

    async def survey(*models, task="support", **changes):
        made = replayer(**changes)
        trials = Trials(made.config, store, made.replayer, task, ACCOUNT)
        surveyed = Experiment(trials, list(models))
        await surveyed.survey([Partition.TRAIN], None)
        surveyed.quotes = trials.quotes
        return surveyed

    return survey


@pytest.fixture
def booked(store, clock):
    async def read():
        balance = (await store.read(ledger.balances, clock()))[Window.TOTAL]
        assert balance == Balance(balance.booked, reserved=0)
        return balance.booked

    return read


@pytest.fixture
def no_runaway(monkeypatch):
    """Let calls run side by side up to the very cap, as they do where it is far above one call."""
    monkeypatch.setattr(plan, "RUNAWAY_TOKENS", 0)


@pytest.fixture
def refusals(monkeypatch):
    """What the ledger has refused, by which a test knows that a call is waiting."""
    seen, reserve = [], ledger.reserve

    def watched(*arguments, **options):
        answers = reserve(*arguments, **options)
        seen.extend(filter(None, answers))
        return answers

    monkeypatch.setattr(ledger, "reserve", watched)
    return seen
