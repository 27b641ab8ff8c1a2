"""Serve the pages within this process, on a real socket, and fill a store for them."""

import asyncio
import contextlib
import html
import re

import httpx
from prometheus_client import CollectorRegistry

from spangate_collector.assemble.traces import has_waiting_calls
from spangate_collector.pipeline import Pipeline
from spangate_core.config import Address
from spangate_core.config.settings import Settings
from spangate_core.net.monitoring import monitoring_app
from spangate_core.net.serving import serve_http
from spangate_core.records.cases import Partition
from spangate_core.redact import Redactor
from spangate_gate.explore.calibrate.prepare import Preparation
from spangate_gate.explore.experiment import Experiment
from spangate_gate.explore.trials import Trials
from spangate_gate.present.doctor.diagnosis import diagnosis_of
from spangate_gate.present.doctor.listeners import Listeners
from spangate_gate.replay.replayer import Replayer
from spangate_gate.web.app import ROUTES, WebApp
from spangate_gate.web.figure_cache import Memo
from spangate_gate.web.site import Site
from tests.support.spangate import PATIENCE
from tests.support.telemetry import acknowledge, traces

KEY = b"k" * 32
MARKUP = "\"'></textarea></title><img src=x onerror=ran()><script>ran()</script>{{7*7}}`"
TASK = f"../?#{MARKUP}"
#: Is in every sealed text and key, and nowhere else.
SEALED = "undisclosed"
#: Calls in flight together share their commits.
AT_ONCE = {"providers": {"fake": {"concurrency": 16}}}
#: Without /media, which answers only to an address that a page has signed.
GETS = [route.path for route in ROUTES if route.method == "GET" and route.path != "/media"]
POSTS = [route.path for route in ROUTES if route.method == "POST"]
TOKENS = {role: f"the {role} token of these tests" for role in ("ingest", "read", "label", "admin")}
WITH_TOKENS = {f"SPANGATE_{role.upper()}_TOKEN": token for role, token in TOKENS.items()}


def bearer(role):
    return {"Authorization": f"Bearer {TOKENS[role]}"}


def words(response):
    """What a person reads on a page."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def field(response, name):
    """The value of the last input of that name."""
    return html.unescape(re.findall(f'name="{name}" value="([^"]*)"', response.text)[-1])


class Pages:
    """Set `settings`, as a reload does."""

    def __init__(self, config, store, clock):
        self.settings, self.store, self.clock = Settings(config, {}), store, clock
        # Always waited for and never kept, so that no test depends on time taken.
        memo = Memo(patience=PATIENCE, rest=0)
        self.site = Site(lambda: self.settings, KEY, store, clock, self._diagnose, memo)

    def reload(self, config=None, environment=None):
        environment = self.settings.environment if environment is None else environment
        self.settings = Settings(config or self.settings.config, environment)

    @contextlib.asynccontextmanager
    async def serving(self):
        async def ready():
            pass

        app = monitoring_app(CollectorRegistry(), [], ready, WebApp(self.site))
        async with (
            contextlib.aclosing(self),
            serve_http(app, Address("127.0.0.1", 0), "listen.web") as address,
        ):
            self.url = f"http://{address}"
            given = {"follow_redirects": True, "timeout": PATIENCE, "verify": False}
            async with httpx.AsyncClient(base_url=self.url, **given) as self.client:
                yield self

    async def aclose(self):
        await self.site.close()

    async def get(self, path, expect=200, headers=None, **query):
        response = await self.client.get(path, params=query or None, headers=headers)
        assert response.status_code == expect, words(response)
        return response

    async def post(self, path, expect=200, headers=None, **form):
        response = await self.client.post(path, data=form, headers=headers)
        assert response.status_code == expect, words(response)
        return response

    async def json(self, path, expect=200, **query):
        return (await self.get(f"/api/v1{path}", expect, **query)).json()

    async def curate(self, spans, partition, service="support"):
        """`partition` is one name, or shares."""
        config = self.settings.config
        shares = {partition: 100} if isinstance(partition, str) else partition
        stated = type(config.curation).model_validate({"partitions": shares})
        await acknowledge(self.store, traces(*spans, service=service), self.clock())
        sorting = config.model_copy(update={"curation": stated})
        await Pipeline(sorting, self.store, self.clock).catch_up(force=True)

    async def experiment(self, task, *models):
        async with self._trials(task, "(experiment)") as trials:
            experiment = Experiment(trials, list(models))
            await experiment.survey([Partition.TRAIN, Partition.VALIDATION], None)
            await experiment.run()

    async def prepare(self, task, *models, labels=50):
        async with self._trials(task, "(calibration)") as trials:
            preparation = Preparation(trials, list(models), labels, self.clock)
            await preparation.survey()
            await preparation.run()

    @contextlib.asynccontextmanager
    async def _trials(self, task, account):
        config = self.settings.config
        given = self.store, Redactor(KEY, config), self.clock, asyncio.Event(), None
        replayer = Replayer(config, {}, *given)
        try:
            yield Trials(config, self.store, replayer, task, account)
        finally:
            await replayer.close()

    async def _diagnose(self, settings):
        return await diagnosis_of(settings, Listeners(), self.clock(), has_waiting_calls)
