"""A model's whole answer to a case: one completion, or the turns of a trajectory."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Self

from spangate_core.config import Task
from spangate_core.records.calls import JsonObject, Message, Request
from spangate_gate.replay.completion import Completion
from spangate_gate.replay.recording import Recording, tool_calls_in
from spangate_gate.replay.replayer import Failed

LEFT_THE_RECORDING, OUT_OF_TURNS = "left the recording", "out of turns"

Ask = Callable[[Request], Awaitable[Completion | Failed]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    message: Message = field(default_factory=dict)
    #: Why the message cannot be graded.
    failure: str | None = None
    #: The tool calls of a trajectory before the message, each turn followed by its results.
    steps: list[Message] = field(default_factory=list)
    completions: list[Completion] = field(default_factory=list)
    #: Of all its calls together: nano-dollars, and seconds. ``None`` is unknown.
    cost: int | None = None
    seconds: float | None = None

    @classmethod
    def recorded(
        cls, task: Task, request: Request, message: Message, cost: int | None, seconds: float | None
    ) -> Self:
        """Production's own answer. The figures are its last call's, so a trajectory has none."""
        if steps := Recording(task, request).steps:
            return cls(message=message, steps=steps)
        return cls(message=message, cost=cost, seconds=seconds)

    @property
    def strayed(self) -> bool:
        """Whether it failed by the model's own choices, which scores 0 whichever model it was."""
        return self.failure in (LEFT_THE_RECORDING, OUT_OF_TURNS)

    @property
    def tool_calls(self) -> list[JsonObject]:
        return tool_calls_in(self.steps)

    def followed_by(self, completion: Completion) -> Self:
        completions = [*self.completions, completion]
        costs = [each.cost for each in completions if each.cost is not None]
        return replace(
            self,
            message=completion.message,
            failure=completion.failure,
            completions=completions,
            cost=sum(costs) if len(costs) == len(completions) else None,
            seconds=sum(each.seconds for each in completions),
        )


async def answer_of(ask: Ask, task: Task, request: Request) -> Answer | Failed:
    """``Failed`` is a fault that may pass. One that is the case's own is the answer's failure."""
    recording, answer = Recording(task, request), Answer()
    for _ in range(task.max_turns):
        completion = await ask(recording.request_after(answer.steps))
        if isinstance(completion, Failed):
            if not completion.certain:
                return completion
            return replace(answer, message={}, failure=completion.cause, cost=None, seconds=None)
        answer = answer.followed_by(completion)
        if answer.failure or recording.ends_with(answer.message):
            return answer
        if (turn := recording.respond(answer.message)) is None:
            return replace(answer, failure=LEFT_THE_RECORDING)
        answer = replace(answer, steps=answer.steps + turn)
    return replace(answer, failure=OUT_OF_TURNS)
