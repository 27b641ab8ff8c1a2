"""Drive the product within this process, on a clock that stands still until it is moved.

What these tests know of the product's insides is here. It may follow a refactoring, where the
fixtures and `test_fixtures.py` may not.
"""

import asyncio
import contextlib
import io
import json
import os
import random
from unittest import mock

import httpx
import yaml
from prometheus_client import CollectorRegistry
from sqlalchemy import func, select

from spangate.access.store_key import require_key
from spangate.main import _exit_code
from spangate_collector.forward.forwarder import Forwarder, connect
from spangate_collector.forward.series import ForwardSeries
from spangate_collector.forward.stored import StoredOutbox
from spangate_collector.otlp.media import wanted, wishes_of
from spangate_collector.otlp.receivers import receive
from spangate_core.config.settings import Settings
from spangate_core.redact import key_fingerprint
from spangate_core.store import Lane, open_store, schema
from spangate_core.store.cases import media
from spangate_core.store.engine import tallies
from spangate_gate.explore.plan.planning import remember
from spangate_gate.explore.plan.rows import Advice, CandidateRow, PlanRow, SavingsPlan
from spangate_gate.gates.daemon import Daemon
from tests.support import wire_chat
from tests.support.daemon import tick
from tests.support.provider import WIRES, FakeProvider
from tests.support.spangate import PATIENCE
from tests.support.telemetry import signal_of
from tests.upgrades.models import answer

KEY = "not a secret, only for the upgrade fixtures"
ENVIRONMENT = {"SPANGATE_REDACTION_KEY": KEY, "SPANGATE_ACTOR": "ann"}
HOLDER = "made-up-host 0 0"
_LISTEN = {"otlp_grpc": "127.0.0.1:0", "otlp_http": "127.0.0.1:0"}


@contextlib.contextmanager
def running(folder, config, now):
    """Yield the product at work in `folder`, under the text `config`."""
    with contextlib.ExitStack() as stack:
        provider = stack.enter_context(FakeProvider())
        provider.answer = answer
        product = Product(folder, config, provider, now)
        ours = "spangate_", "otel_", "openai_"
        others = {
            name: value
            for name, value in os.environ.items()
            if not name.lower().startswith(ours) and not name.lower().endswith("_proxy")
        }
        # A provider's address is in the stored hashes, so it cannot have a port that is drawn anew.
        proxy = {"http_proxy": provider.root, "no_proxy": "127.0.0.1"}
        for each in (
            mock.patch.dict(os.environ, others | proxy | ENVIRONMENT, clear=True),
            mock.patch.dict(WIRES, {r"http://provider\.invalid/v1/chat/completions": wire_chat}),
            mock.patch("time.time", product.clock),
            mock.patch("spangate_core.logs.configure"),
            contextlib.chdir(folder),
        ):
            stack.enter_context(each)
        yield product


@contextlib.contextmanager
def anonymous():
    """Keep this machine and this process out of leases and reservations."""
    with (
        mock.patch("spangate_gate.gates.daemon.new_holder", return_value=HOLDER),
        mock.patch("spangate_gate.replay.cap.new_holder", return_value=HOLDER),
    ):
        yield


class Product:
    def __init__(self, folder, config, provider, now):
        self.folder, self.provider, self.now = folder, provider, now
        self._sections = yaml.safe_load(config) | {"listen": _LISTEN}
        self.configure()

    def configure(self, **changes):
        """Replace these sections of the config, until the next call."""
        text = yaml.safe_dump(self._sections | changes, sort_keys=False)
        (self.folder / "spangate.yaml").write_text(text)

    def move_to(self, url):
        self._sections["store"] = url
        self.configure()

    def run(self, *arguments, expect=0):
        out, errors = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
        with (
            mock.patch("sys.argv", ["spangate", *arguments]),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(errors),
        ):
            code = _exit_code()
        assert code == expect, f"{' '.join(arguments)}: {errors.getvalue()}"
        return out.detach().getvalue().decode()

    def json(self, *arguments, expect=0):
        printed = self.run(*arguments, "--json", expect=expect)
        if arguments[0] in ("calls", "cases"):
            return [json.loads(line) for line in printed.split("\n")[:-1]]
        return json.loads(printed)

    def send(self, *requests):
        """Post to the real receiver, which redacts and spools. Nothing is curated yet."""

        async def work(settings, store):
            async def spool(signal, request):
                config = settings.config
                kept = wanted(request.media, wishes_of(config))
                await store.commit(
                    Lane.SPOOL, media.hold, kept, config.limits.media_size, self.clock()
                )
                return await StoredOutbox(store, self.clock).push(config, signal, *request.parts)

            async with (
                receive(lambda: settings, KEY.encode(), spool, CollectorRegistry()) as addresses,
                httpx.AsyncClient(trust_env=False) as client,
            ):
                for request in requests:
                    response = await client.post(
                        f"http://{addresses['otlp_http']}/v1/{signal_of(request)}",
                        content=request.SerializeToString(),
                        headers={"Content-Type": "application/x-protobuf"},
                    )
                    assert response.status_code == 200

        self._on_store(work)

    def remember_a_plan(self):
        """Too few calls are made here for a plan to pay for any."""
        tried = CandidateRow(
            model="small-1", provider="fake", reasoning_effort=None, monthly_saving_usd=1, cases=10
        )
        names = {"task": "support", "use": "other", "current": "big-1"}
        row = PlanRow(**names, monthly_usd=2, retires=None, advice=Advice.KEEP, candidates=[tried])
        self._on_store(lambda _, store: remember(store, SavingsPlan.of([row], []), self.now))

    def spool_garbage(self):
        """No receiver lets this in, and nothing else is sure to be set aside."""

        async def work(settings, store):
            alone = settings.config.model_copy(update={"forward": []})
            await StoredOutbox(store, self.clock).push(alone, "traces", b"no request")

        self._on_store(work)

    def forward(self, endpoint):
        """Empty the queue of the config's destination into another address.

        It must speak HTTP, since gRPC would set its deadlines by the clock that stands still.
        """

        async def work(settings, store):
            [named] = settings.config.forward
            moved = named.model_copy(update={"name": named.label, "endpoint": endpoint})
            sender = connect(moved, {}, key_fingerprint(KEY.encode()))
            outbox, series = StoredOutbox(store, self.clock), ForwardSeries(CollectorRegistry())
            try:
                async with asyncio.timeout(PATIENCE):
                    await Forwarder(moved, sender, outbox, series, random.Random(1)).drain()
            finally:
                await sender.close()

        self._on_store(work)

    def run_gates(self, *names):
        """Have a daemon run those of these gates that are due."""

        async def work(settings, store):
            gates = {name: settings.config.gates[name] for name in names}
            config = settings.config.model_copy(update={"gates": gates})
            given = {"clock": self.clock, "rng": random.Random(1), "stop": asyncio.Event()}
            daemon = Daemon(config, {}, KEY.encode(), store, **given)
            try:
                await tick(daemon)
            finally:
                await daemon.close()

        self._on_store(work)

    def traffic_cost(self):
        cost = tallies.Tally.TRAFFIC_COST
        return self._on_store(lambda _, store: store.read(tallies.total, cost)) / 10**9

    def traffic(self):
        """Return the sum of `spangate_calls_total`."""
        return self._on_store(lambda _, store: store.read(tallies.total, tallies.Tally.CURATED))

    def graded_pairs(self, declaration):
        """Also those after the stop, which a pass reads while it waits for its slices."""
        pair, epoch = schema.pairs.c, schema.epochs.c
        theirs = select(epoch.id).where(epoch.declaration == declaration)
        query = select(func.count(pair.graded_at)).where(pair.epoch.in_(theirs))
        return self._on_store(lambda _, store: store.read(lambda opened: opened.scalar(query)))

    def clock(self):
        return self.now

    def _on_store(self, work):
        async def opened():
            async with open_store(settings.config) as store:
                await require_key(store, KEY.encode())
                return await work(settings, store)

        settings = Settings.load(None)
        return asyncio.run(opened())
