"""Answer and grade cases under one version of the prompt."""

from collections.abc import Sequence

from spangate_core.config.prompts import SystemPrompt
from spangate_core.records.calls import Request
from spangate_gate.explore.optimize.caller import CacheExhausted, Caller
from spangate_gate.explore.optimize.models import Cast
from spangate_gate.explore.optimize.search_cases import Example
from spangate_gate.explore.optimize.target import Target
from spangate_gate.explore.trials import Trial
from spangate_gate.grade.answers import AnswerGrader
from spangate_gate.replay.answer import Ask, answer_of
from spangate_gate.replay.completion import Completion
from spangate_gate.replay.prompts import with_prompt
from spangate_gate.replay.replayer import Failed
from spangate_gate.replay.workers import work_through


def score_of(trial: Trial | None) -> float:
    """Unknown is 0, or a prompt could win by breaking the graders."""
    return (trial.mark.side.score or 0.0) if trial else 0.0


class Scorer:
    def __init__(self, cast: Cast, target: Target, caller: Caller) -> None:
        self._cast = cast
        self._task = cast.config.task(cast.task)
        self._target = target
        self._caller = caller
        self.marker = AnswerGrader(self._task)
        #: By text and case.
        self.done: dict[tuple[str, str], Trial] = {}

    async def trials(self, text: str, examples: Sequence[Example]) -> dict[str, Trial]:
        config, setting = self._cast.config, self._target.setting(text)
        left = [each for each in examples if (text, each.case.id) not in self.done]
        unpaid: list[CacheExhausted] = []

        async def one(example: Example) -> None:
            try:
                self.done[text, example.case.id] = await self._trial(setting, example)
            except CacheExhausted as error:  # The rest are looked up too, for the estimate.
                unpaid.append(error)

        provider = config.providers[config.models[self._cast.model].provider]
        # Twice as many as can be in flight, so that none waits for another's commit.
        await work_through(left, 2 * provider.concurrency, one)
        if unpaid:
            raise unpaid[0]
        return {each.case.id: self.done[text, each.case.id] for each in examples}

    async def _trial(self, setting: SystemPrompt | None, example: Example) -> Trial:
        def asking(model: str, purpose: str, prompt: SystemPrompt | None) -> Ask:
            async def ask(request: Request) -> Completion | Failed:
                sent, _ = with_prompt(request, prompt)
                return await self._caller.ask(model, purpose, sent, example.case)

            return ask

        ask = asking(self._cast.model, "optimize", setting)
        answer = await answer_of(ask, self._task, example.question.request)
        assert not isinstance(answer, Failed)
        # The judge sees the recorded prompt, as in a gate: a rewrite cannot move the standard.
        if judge := self._cast.judge:
            ask = asking(judge, "judge", self._cast.config.models[judge].system_prompt)
        mark = await self.marker.mark(example.question, answer, ask)
        assert not isinstance(mark, Failed)
        return Trial(answer, mark)
