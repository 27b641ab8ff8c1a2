"""The whole config, and the names that join its sections. See ``docs/configuration.md``."""

# pydantic copies mutable defaults.
# ruff: noqa: RUF012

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
from spangate_core.config.source import Source
from spangate_core.config.tasks import Task
from spangate_core.config.values import Duration, Name
from spangate_core.config.web import Web
from spangate_core.errors import ConfigError

#: As a gate's reference: production's own answer, at no cost.
RECORDED = "recorded"


class Config(Section):
    data_dir: Path = Path("spangate-data")
    store: str | None = Field(default=None, repr=False)
    insecure: bool = False
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    listen: Listen = Listen()
    tls: Tls | None = None
    web: Web = Web()
    shutdown_timeout: Duration = 20
    limits: Limits = Limits()
    forward: list[Destination] = []
    redaction: Redaction = Redaction()
    curation: Curation = Curation()
    providers: dict[Name, Provider] = {}
    models: dict[Name, Model] = {}
    budget: Budget = Budget()
    tasks: dict[Name, Task] = {}
    gates: dict[Name, Gate] = {}
    abtests: dict[Name, AbTest] = {}

    _source: Source = PrivateAttr(default_factory=Source)

    def task(self, name: str) -> Task:
        """Return a task's settings; a task that only telemetry names has the defaults."""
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
