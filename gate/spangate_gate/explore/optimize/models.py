"""The models of a search: the one whose prompt is evolved, and the one that rewrites it."""

from dataclasses import dataclass
from typing import Self

from spangate_core.config import RECORDED, Config
from spangate_core.config.models import LIMIT_FIELDS
from spangate_core.errors import SpangateError
from spangate_core.prices import Prices

#: Room for the longest prompt that follows a short one, and for reasoning before it.
REFLECTION_TOKENS = 4096
_SHAPING = "response_format", "stop", "logit_bias"


@dataclass(frozen=True, slots=True)
class Cast:
    #: As the user wrote it.
    config: Config
    task: str
    model: str
    reflector: str

    @classmethod
    def of(cls, config: Config, task: str, model: str, reflector: str | None, now: float) -> Self:
        for name in filter(None, (model, reflector)):
            if name == RECORDED:
                raise SpangateError("`recorded` cannot be called. Name a model of the config.")
            config.require_model(task, name)
        return cls(config, task, model, reflector or _dearest(config, task, model, now))

    @property
    def judge(self) -> str | None:
        judge = self.config.task(self.task).judge
        return judge.model if judge else None

    @property
    def reflecting(self) -> str:
        """The reflector's name in ``calling``: a second one, if it needs other parameters."""
        return f"{self.reflector} (reflecting)" if self._unfit() else self.reflector

    @property
    def calling(self) -> Config:
        """The config to replay with. It has no system prompts, since each call brings its own."""
        models = {
            name: model.model_copy(update={"system_prompt": None})
            for name, model in self.config.models.items()
        }
        reflector, unfit = models[self.reflector], self._unfit()
        params = {name: value for name, value in reflector.params.items() if name not in unfit}
        models[self.reflecting] = reflector.model_copy(update={"params": params})
        return self.config.model_copy(update={"models": models})

    def _unfit(self) -> list[str]:
        """The parameters that suit a task's answers, and would cut or bend a rewritten prompt."""
        return [
            name
            for name, value in self.config.models[self.reflector].params.items()
            if name in _SHAPING
            or (name in LIMIT_FIELDS and isinstance(value, int) and value < REFLECTION_TOKENS)
        ]


def _dearest(config: Config, task: str, model: str, now: float) -> str:
    """Price stands in for skill. A default must not show the cases to one more provider."""
    judge, prices = config.task(task).judge, Prices(config)
    gates = [gate for gate in config.gates.values() if gate.task == task]
    used = {model, *([judge.model] if judge else [])}
    used |= {name for gate in gates for name in (gate.candidate, gate.reference)} - {RECORDED}
    # All of these are in the task's allowed_providers, or the config would not have loaded.
    providers = {config.models[name].provider for name in used}

    def rank(name: str) -> tuple[int, bool]:
        price = prices.of_model(name, now)
        return price.worst_case(1000, 1000) if price else -1, name == model

    return max((n for n, m in config.models.items() if m.provider in providers), key=rank)
