"""The whole config, and the names that join its sections. See ``docs/configuration.md``."""

from pathlib import Path
from typing import Literal, Self

from pydantic import (
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from spangate_core.config.choosing import AUTO, AbTest
from spangate_core.config.curation import Curation
from spangate_core.config.gates import Budget, Gate
from spangate_core.config.limits import Limits
from spangate_core.config.models import Model, Provider
from spangate_core.config.network import Destination, Listen, Tls
from spangate_core.config.redaction import Redaction
from spangate_core.config.section import KeyFault, KeyPath, Section, suggest
from spangate_core.config.source import ConfigSource
from spangate_core.config.tasks import Task
from spangate_core.config.values import Duration, Name
from spangate_core.config.web import Web
from spangate_core.errors import ConfigError

#: As a gate's reference: production's own answer, at no cost.
RECORDED = "recorded"


class Config(Section):
    data_dir: Path = Field(
        default=Path("spangate-data"),
        description="Holds the SQLite store and a generated redaction key, or a sidecar's spool.",
    )
    store: str | None = Field(
        default=None,
        repr=False,
        description="A `postgresql://` URL. Default: SQLite in `data_dir`.",
    )
    insecure: bool = Field(
        default=False,
        description="Opens OTLP, the API and the pages off loopback without tokens.",
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info",
        description="The least severe lines to log. Logs are JSON lines on standard error.",
    )
    listen: Listen = Field(
        default=Listen(),
        description="Port 0 takes any free port. An address off loopback needs "
        "[tokens](deploying.md#access).",
    )
    tls: Tls | None = Field(
        default=None, description="Turns on [TLS](deploying.md#access) for every listener."
    )
    web: Web = Field(
        default=Web(),
        description="Who reaches [the pages](deploying.md#access), and under which name.",
    )
    shutdown_timeout: Duration = Field(
        default=20, description="The longest [drain](limits.md#faults) after SIGTERM."
    )
    limits: Limits = Field(default=Limits(), description="What telemetry may take up.")
    forward: list[Destination] = Field(
        default=[],
        description="A list of [destinations](deploying.md#forwarding) for the redacted OTLP.",
    )
    redaction: Redaction = Field(
        default=Redaction(),
        description="Adds to the built-in detectors. [Redaction](redaction.md#own-rules) has "
        "examples.",
    )
    curation: Curation = Field(
        default=Curation(),
        description="How calls [become cases](collecting.md), and how long they stay.",
    )
    providers: dict[Name, Provider] = Field(
        default={}, description="An address and an API. [Providers](providers.md) has examples."
    )
    models: dict[Name, Model] = Field(
        default={}, description="A way to answer on a provider. The name `recorded` is reserved."
    )
    price_list: Path | None = Field(
        default=None,
        description="The file that `update-prices` writes and [prices](money.md#prices) are read "
        "from. Default: one in `data_dir`, or else the installed list.",
    )
    budget: Budget = Field(
        default=Budget(),
        description="[Caps](money.md#caps) on all that Spangate spends. Without one, nothing "
        "is paid for.",
    )
    tasks: dict[Name, Task] = Field(
        default={},
        description="A kind of call that is judged together. A task that only telemetry names has "
        "the defaults.",
    )
    gates: dict[Name, Gate] = Field(
        default={}, description="A comparison that the daemon [decides and then watches](gates.md)."
    )
    abtests: dict[Name, AbTest] = Field(
        default={},
        description="A [live A/B test](rollout.md#live-ab-tests) that the daemon counts.",
    )

    _source: ConfigSource = PrivateAttr(default_factory=ConfigSource)

    def task(self, name: str) -> Task:
        """Return the settings of ``TASK`` or ``TASK/USE``. A use adds its own to its task's."""
        own, above = self.exact_task(name), self.tasks.get(name.rpartition("/")[0])
        if above is None or own.match or own.match_prompt:
            return own
        changes = {key: getattr(own, key) for key in own.model_fields_set}
        return above.model_copy(update=changes) if changes else above

    def exact_task(self, name: str) -> Task:
        """For a name that is known to be a task's. One that only telemetry names has defaults."""
        return self.tasks.get(name, _DEFAULT_TASK)

    def require_model(self, task: str, model: str) -> None:
        """Check a model that a command names, as the config's own are."""
        try:
            if model != RECORDED:
                self._require_allowed(task, model, ())
        except KeyFault as fault:
            raise ConfigError(str(fault)) from None

    def fault(self, path: KeyPath, message: str) -> ConfigError:
        """Return an error that points at the line of ``path``."""
        return ConfigError(self._source.describe(path, message))

    @field_validator("forward")
    @classmethod
    def _one_queue_each(cls, forward: list[Destination]) -> list[Destination]:
        labels = [destination.label for destination in forward]
        for index, label in enumerate(labels):
            if label in labels[:index]:
                raise KeyFault((index,), f'"{label}" is given twice. Give each its own name.')
        return forward

    @field_validator("data_dir")
    @classmethod
    def _from_home(cls, folder: Path) -> Path:
        try:
            return folder.expanduser()
        except RuntimeError:
            raise ValueError("~ names no known home folder. Give the whole path.") from None

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        if RECORDED in self.models:
            raise KeyFault(("models", RECORDED), "this name stands for production's answer.")
        for name, model in self.models.items():
            self._require("providers", model.provider, ("models", name, "provider"))
            model.require_fit(name, self.providers[model.provider])
        for name, task in self.tasks.items():
            for provider in task.allowed_providers or []:
                self._require("providers", provider, ("tasks", name, "allowed_providers"))
            if task.judge:
                self._require_allowed(name, task.judge.model, ("tasks", name, "judge", "model"))
                own = self.models[task.judge.model].system_prompt
                if own and own.text and own.mode == "replace":
                    raise KeyFault(
                        ("tasks", name, "judge", "model"),
                        f'model "{task.judge.model}" replaces the system prompt, which holds the '
                        "rubric. Give the judge a model of its own, without system_prompt.",
                    )
            for key, special in (("incumbent", RECORDED), ("ceiling", AUTO)):
                if (named := getattr(task.compare, key)) not in (None, special):
                    self._require_allowed(name, named, ("tasks", name, "compare", key))
        for name, gate in self.gates.items():
            self._require_allowed(gate.task, gate.candidate, ("gates", name, "candidate"))
            if gate.reference != RECORDED:
                self._require_allowed(gate.task, gate.reference, ("gates", name, "reference"))
            if gate.decided_by == "judge" and not self.task(gate.task).judge:
                raise KeyFault(("gates", name, "decided_by"), f'task "{gate.task}" has no judge.')
        return self

    def _require(self, section: str, name: str, path: KeyPath) -> None:
        if name not in (known := getattr(self, section)):
            raise KeyFault(path, f'"{name}" is not under {section}. {suggest(name, known)}')

    def _require_allowed(self, task: str, model: str, path: KeyPath) -> None:
        self._require("models", model, path)
        allowed, provider = self.task(task).allowed_providers, self.models[model].provider
        if allowed is not None and provider not in allowed:
            raise KeyFault(
                path,
                f'model "{model}" runs on "{provider}", which is not in the allowed_providers '
                f'of task "{task}".',
            )


_DEFAULT_TASK = Task()
