"""What happens before a task's text goes to a provider that did not serve it in production.

It is said once, and with ``redaction.ner.at: replay`` the names in it are swapped for others.
"""

import asyncio
import ipaddress
import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import urlsplit

from spangate_core.clock import HOUR, Clock
from spangate_core.config import Config
from spangate_core.errors import ConfigError
from spangate_core.prices.catalogue import host_named, host_of
from spangate_core.records.calls import Call, Message, Request, model_family
from spangate_core.redact import Redactor
from spangate_core.redact.names import load_names
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.cases import calls
from spangate_core.store.engine import names
from spangate_gate.holds import Held, Lack
from spangate_gate.replay.plan import Plan, Planner
from spangate_gate.replay.stand_ins import NameFinder, StandIns, texts_in

log = logging.getLogger(__name__)

_SWAPPED = "names swapped for made-up ones"
_TOLD = "recipient"
_RECENT_CALLS = 200


class Recipients:
    def __init__(
        self, config: Config, store: Database, redactor: Redactor, planner: Planner, clock: Clock
    ) -> None:
        self._planner = planner
        self._config = config
        self._store = store
        self._redactor = redactor
        self._clock = clock
        #: A command prints it instead.
        self.say: Callable[[str], None] = log.warning
        self._said: set[str] = set()
        self._noted: set[str] = set()
        #: By task or use: when it was looked up, its task, and the providers that serve all of it.
        self._serving: dict[str, tuple[float, str, set[str]]] = {}
        self._looking = asyncio.Lock()
        self._finder: NameFinder | None = None
        self._worker = ThreadPoolExecutor(1, "names")

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    async def announce(self, scope: str, models: Iterable[str]) -> None:
        """Say where the text of a task or a use would go, unless it has gone there before."""
        task, serving = await self._served_by(scope)
        for provider in dict.fromkeys(self._config.models[model].provider for model in models):
            if provider not in serving and (route := self._route(task, provider)) not in self._said:
                self._said.add(route)
                if not await self._store.read(names.is_known, _TOLD, route):
                    self.say(self._notice(task, provider))

    async def cleared(self, scope: str, plan: Plan, request: Request) -> Plan:
        """Return the plan to send. Raises ``Held`` if names must be swapped and cannot be."""
        provider, ner = self._config.models[plan.model].provider, self._config.redaction.ner
        plan = replace(plan, messages=request.messages)
        if scope:
            task, serving = await self._served_by(scope)
            if provider in serving:
                return plan
            if (route := self._route(task, provider)) not in self._noted:
                await self.announce(scope, [plan.model])
                await self._store.commit(Lane.GATES, names.note, _TOLD, route)
                self._noted.add(route)
        if not (ner and ner.at == "replay"):
            return plan
        loop = asyncio.get_running_loop()
        if not (stand_ins := await loop.run_in_executor(self._worker, self._swap, request)):
            return plan
        # Cached under the case as it is stored, so that finding an answer never needs the model.
        prepared = self._planner.plan(plan.model, stand_ins.request(request)).prepared
        changes = [*plan.changes, _SWAPPED]
        return replace(plan, prepared=prepared, changes=changes, stand_ins=stand_ins)

    def received(self, plan: Plan, answer: Message, redacted: Message) -> Message:
        """Return an answer as it is graded: with the names that its stored case has."""
        if plan.stand_ins is None and answer == redacted:
            return answer
        answer = plan.stand_ins.answer(answer) if plan.stand_ins else answer
        kept: Message = self._redactor.json(answer, asked="\n".join(texts_in(plan.messages)))
        return kept

    def _swap(self, request: Request) -> StandIns | None:
        settings = self._config.redaction.ner
        assert settings
        try:
            self._finder = self._finder or NameFinder(load_names(self._config), settings)
        except ConfigError as error:
            raise Held(Lack.FAULT, f"nothing is sent without the name model. {error}") from None
        return self._finder.stand_ins(request)

    def _route(self, task: str, provider: str) -> str:
        return f"{task} {self._host(provider)}"

    def _host(self, provider: str) -> str:
        return urlsplit(self._config.providers[provider].base_url or "").netloc.rpartition("@")[2]

    def _notice(self, task: str, provider: str) -> str:
        start = (
            f'Replaying task "{task}" sends its text to provider "{provider}" '
            f"({self._host(provider)}), which did not serve it in production. "
        )
        if self._config.redaction.ner:
            return start + "The text is redacted, and the name model reads it first."
        return start + (
            "The text is redacted, but about half of the names in prose stay readable. To hide "
            "those, set `redaction: {ner: {at: replay}}`. To keep the text away from a provider, "
            "set the task's `allowed_providers`."
        )

    async def _served_by(self, scope: str) -> tuple[str, set[str]]:
        async with self._looking:
            if scope not in self._serving or abs(self._clock() - self._serving[scope][0]) > HOUR:
                task, recent = await self._store.read(_recent_calls, scope)
                serving = {
                    name
                    for name in self._config.providers
                    if recent and all(self._served(name, call) for call in recent)
                }
                self._serving[scope] = self._clock(), task, serving
        return self._serving[scope][1:]

    def _served(self, name: str, call: Call) -> bool:
        """Where telemetry does not say, it is taken not to have."""
        provider = self._config.providers[name]
        url = urlsplit(provider.base_url or "")
        host = url.hostname or ""
        if address := str(call.attributes.get("server.address", "")):
            port = call.attributes.get("server.port")
            same_port = not (port and url.port) or str(port) == str(url.port)
            # An IP address is stored as its placeholder.
            return same_port and (address.lower() == host or address == self._redactor.text(host))
        if known := host_of(provider):
            return known == host_named(call.provider)
        # A reseller has production's model too, so this speaks only for one's own servers.
        models = (each.model for each in self._config.models.values() if each.provider == name)
        return _is_private(host) and model_family(call.model) in map(model_family, models)


def _recent_calls(connection: Connection, scope: str) -> tuple[str, list[Call]]:
    """Return the task of a task or a use, and a call from each of its sources."""
    for name in (scope, scope.rpartition("/")[0]):
        after = calls.before_last(connection, name, _RECENT_CALLS)
        found = (each.filed.call for each in calls.page(connection, name, after, _RECENT_CALLS))
        sources = {
            (
                call.provider,
                call.model,
                *map(call.attributes.get, ("server.address", "server.port")),
            ): call
            for call in found
            if call.operation == "chat"
        }
        if sources:
            return name, list(sources.values())
    return scope, []


def _is_private(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".local", ".internal", ".svc"))
