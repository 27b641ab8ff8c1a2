"""The text that is evolved, and the ``system_prompt`` that a version of it amounts to. Pure."""

from dataclasses import dataclass
from typing import Self

from spangate_core.config import Model
from spangate_core.config.prompts import SystemPrompt
from spangate_core.records.calls import Request
from spangate_gate.replay.prompts import system_prompt_of, with_prompt

_MOST_GROWTH = 4000


def prompt_given(model: Model, request: Request) -> str:
    return system_prompt_of(with_prompt(request, model.system_prompt)[0])


@dataclass(frozen=True, slots=True)
class Target:
    own: SystemPrompt | None
    #: Whether it is the whole system prompt, and not an instruction after each case's own.
    whole: bool
    seed: str

    @classmethod
    def of(cls, model: Model, request: Request, *, whole: bool) -> Self:
        own = model.system_prompt
        added = own.text if own and own.text else ""
        return cls(own, whole, prompt_given(model, request) if whole else added)

    @property
    def most_bytes(self) -> int:
        """Production pays for the prompt on every call, and an estimate needs a bound."""
        return len(self.seed.encode()) + _MOST_GROWTH

    def setting(self, text: str) -> SystemPrompt | None:
        # As configured, so that the seed's answers are those of `experiment` on the model.
        if text == self.seed:
            return self.own
        if self.whole:
            return SystemPrompt(text=text, literal=True)
        patch = self.own.patch if self.own else {}
        return SystemPrompt(text=text, literal=True, mode="append", patch=patch)

    def fixed_part(self, request: Request) -> str:
        """What stands before an added instruction."""
        patch = self.own.patch if self.own else {}
        return system_prompt_of(
            with_prompt(request, SystemPrompt(patch=patch) if patch else None)[0]
        )
