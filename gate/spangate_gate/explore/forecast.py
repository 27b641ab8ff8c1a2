"""Rank models on prose before any review, by a judge that compares each answer with production's.

A score is the share of answers that are no worse. It is a forecast, and decides nothing.
"""

from dataclasses import replace

from spangate_core.config import RECORDED, Config, Task
from spangate_core.config.tasks import Judge
from spangate_core.records.answers import is_prose
from spangate_core.store import Connection
from spangate_core.store.cases import open_calls, samples, uses
from spangate_gate.explore.model_roles import incumbent_of
from spangate_gate.gates.declaration import has_own_grader
from spangate_gate.grade import assertions
from spangate_gate.grade.answers import AnswerGrader, GradedAnswer, Question
from spangate_gate.grade.judge.prompt import Opinion
from spangate_gate.grade.pairs import ByPreference, are_equal, blind_answer
from spangate_gate.replay.answer import Answer, Ask
from spangate_gate.replay.replayer import Failed

FORECAST = (
    "This ranking is a forecast, and no verdict: a score is the share of answers that {} found no "
    "worse than production's. In a gate, people decide."
)
SHAPE_ONLY = (
    "These scores measure shape only, so a plainly worse model can rank first. In a gate, people "
    "decide."
)
_SAMPLE = 40


def with_judge(connection: Connection, config: Config, name: str, now: float) -> Config:
    """Give prose that nothing else can grade a judge: the model in use, if the config has it."""
    task = config.task(name)
    if task.judge or has_own_grader(task) or (task.assertions and assertions.compares(task)):
        return config
    scope = uses.scope_of(connection, config, name)
    sample = samples.unsealed(connection, scope, open_calls.OPEN_PARTITIONS, _SAMPLE)
    incumbent = incumbent_of(connection, config, name, now)
    if 2 * sum(is_prose(each.expected) for each in sample) <= len(sample) or incumbent is None:
        return config
    if incumbent.model == RECORDED or config.models[incumbent.model].system_prompt:
        return config
    judged = task.model_copy(update={"judge": Judge(model=incumbent.model)})
    return config.model_copy(update={"tasks": config.tasks | {name: judged}})


def is_forecast(config: Config, name: str) -> bool:
    """A judge with a rubric, or one that decides a gate, passes or fails each answer alone."""
    judge = config.task(name).judge
    deciding = any(e.decided_by == "judge" and e.task == name for e in config.gates.values())
    return judge is not None and "rubric" not in judge.model_fields_set and not deciding


class ForecastGrader:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._checks = AnswerGrader(task, judged=False)
        self._comparing = ByPreference(task, "", judged=True)

    async def mark(self, question: Question, answer: Answer, judge: Ask) -> GradedAnswer | Failed:
        checked = await self._checks.mark(question, answer, judge)
        if isinstance(checked, Failed) or not checked.side.score:
            return checked
        if question.expected is None:
            return replace(checked, side=replace(checked.side, score=None, failure="marked wrong"))
        recorded = Answer.recorded(self._task, question.request, question.expected, None, None)
        ours, theirs = blind_answer(answer), blind_answer(recorded)
        if are_equal(ours, theirs, self._task):
            return checked
        lean = await self._comparing.lean(question.request, ours, theirs, judge)
        if isinstance(lean, Failed):
            return lean
        if lean >= 0:
            return checked
        notes = [*checked.side.notes, "judge: worse than the recorded answer"]
        side = replace(checked.side, score=checked.side.score * (1 + lean), notes=notes)
        return replace(checked, side=side, opinion=Opinion(False, "worse than the recorded answer"))
