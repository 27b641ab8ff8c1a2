"""What asking a configured model would send, under which address it is cached, and may cost."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import orjson

from spangate_core.clock import Clock
from spangate_core.config import Config
from spangate_core.config.models import LIMIT_FIELDS
from spangate_core.prices import Price, Prices
from spangate_core.prices.catalogue import facts_of_model
from spangate_core.records.calls import Message, Request
from spangate_core.records.digest import digest
from spangate_core.store import Connection
from spangate_core.store.spend import halts
from spangate_core.store.spend.halts import Halt
from spangate_gate.providers.api import Prepared
from spangate_gate.providers.endpoint import Endpoint
from spangate_gate.replay.attachments import most_tokens
from spangate_gate.replay.prompts import with_prompt
from spangate_gate.replay.stand_ins import StandIns

# A token is at least a byte, and a chat template adds some of its own.
TEMPLATE_TOKENS = 1024
#: What one answer is taken to reach where its limit is ignored: a large model's longest output, and
#: more than a fast one writes before the usual time-out.
RUNAWAY_TOKENS = 2**17


@dataclass(frozen=True)
class Plan:
    model: str
    #: Where a router is told to send it.
    host: str | None
    endpoint: Endpoint
    price: Price
    prepared: Prepared
    changes: list[str]
    #: Covers all that is sent and can change the answer.
    question: str
    #: How often the model's cache has been dropped.
    drops: int = 0
    #: The most that its images and documents may come to.
    media_tokens: int = 0
    #: The messages as they are stored, once it is to be sent.
    messages: Sequence[Message] = ()
    #: The made-up names that ``prepared`` has for the real ones. ``question`` is of the real ones.
    stand_ins: StandIns | None = None

    @property
    def fingerprint(self) -> str:
        """What its answer is cached under."""
        return digest(self.question, self.drops) if self.drops else self.question

    @functools.cached_property
    def most_input(self) -> int:
        hidden = TEMPLATE_TOKENS + self.prepared.hidden_input_tokens
        return len(orjson.dumps(self.prepared.body)) + hidden + self.media_tokens

    @functools.cached_property
    def worst_case(self) -> int:
        return self.price.worst_case(self.most_input, self.prepared.output_limit)

    @property
    def runaway(self) -> int:
        """What it may cost if the endpoint stops obeying the output limit."""
        written = max(RUNAWAY_TOKENS, self.prepared.output_limit)
        return self.price.worst_case(self.most_input, written)

    @property
    def checks_limit(self) -> bool:
        return self.question == self.target

    @functools.cached_property
    def answerer(self) -> str:
        """The model behind it, whatever the config calls it and whichever prompt it is given."""
        return digest(self.prepared.url, self.prepared.body.get("model"), self.host)

    @functools.cached_property
    def target(self) -> str:
        """What a halt is on. Changing the field is the cure for an ignored limit, and lifts it."""
        return _target(self.prepared, self.host)


class Planner:
    def __init__(self, config: Config, environment: Mapping[str, str], clock: Clock) -> None:
        self._config = config
        self._clock = clock
        self._prices = Prices(config)
        self.endpoints = {
            name: Endpoint(name, provider, environment)
            for name, provider in config.providers.items()
        }

    def plan(self, model: str, request: Request, sample: str = "") -> Plan:
        """Another ``sample`` asks for an independent answer."""
        settings, endpoint = self._config.models[model], self.endpoint(model)
        request, changes = with_prompt(request, settings.system_prompt)
        prepared = endpoint.prepare(request, settings)
        # Each field as it is sent: the order of a schema's keys is the order of the answer's.
        asked = {name: orjson.dumps(value).decode() for name, value in prepared.asked.items()}
        return Plan(
            model,
            settings.host,
            endpoint,
            self.price(model),
            prepared,
            list(dict.fromkeys([*changes, *prepared.changes])),
            digest(prepared.url, asked, sample),
            media_tokens=self._media_tokens(model, prepared),
        )

    def _media_tokens(self, model: str, prepared: Prepared) -> int:
        facts = facts_of_model(self._config, model) if prepared.media else None
        return most_tokens(prepared, facts.context if facts else None)

    def limit_check(self, model: str, request: Request, limit: int) -> Plan:
        """With the model's own params, which may route it, but for those that bear on the limit."""
        settings, endpoint = self._config.models[model], self.endpoint(model)
        kept = {k: v for k, v in settings.params.items() if k not in (*LIMIT_FIELDS, "thinking")}
        limited = settings.model_copy(update={"params": kept | {"max_tokens": limit}})
        prepared = endpoint.prepare(request, limited)
        target = _target(prepared, settings.host)
        return Plan(model, settings.host, endpoint, self.price(model), prepared, [], target)

    def halts_on(self, models: Iterable[str], in_force: Iterable[Halt]) -> list[Halt]:
        """Return those that would refuse a call to one of these models, as now configured."""
        trivial, targets = Request([{"role": "user", "content": "OK"}]), set()
        for model in models:
            settings = self._config.models[model]
            targets.add(_target(self.endpoint(model).prepare(trivial, settings), settings.host))
        return [halt for halt in in_force if halt.endpoint in targets]

    def endpoint(self, model: str) -> Endpoint:
        return self.endpoints[self._config.models[model].provider]

    def price(self, model: str) -> Price:
        if price := self._prices.of_model(model, self._clock()):
            return price
        raise self._config.fault(
            ("models", model),
            f'model "{model}" has no known price. '
            "Add price: {input: ..., output: ...} in USD per million tokens.",
        )


def halts_to_mend(connection: Connection, config: Config, now: float) -> list[Halt]:
    """Leave out those that a change to the config has cured. A plan's models are not in it."""
    if not (stored := halts.in_force(connection)):
        return []
    binding = Planner(config, {}, lambda: now).halts_on(config.models, stored)
    return [halt for halt in stored if halt in binding or halt.model not in config.models]


def _target(prepared: Prepared, host: str | None) -> str:
    return digest(prepared.url, prepared.body.get("model"), host, prepared.limit_field)
