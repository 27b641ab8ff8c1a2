"""Keep graded answers for comparing, and grade the kept ones again by today's graders."""

from collections import defaultdict
from dataclasses import asdict, replace

from spangate_core.config import Config
from spangate_core.records.cases import Case, is_trusted
from spangate_core.records.digest import digest
from spangate_core.records.replays import Figures, Replay, Said
from spangate_core.store import Lane
from spangate_core.store.engine.sql import chunks
from spangate_core.store.explore import replays
from spangate_core.store.gates.pairs import Drawable
from spangate_gate.decide.evidence import mean
from spangate_gate.explore.forecast import is_forecast
from spangate_gate.explore.trials import OPEN_PARTITIONS, Trial, Trials, question_of
from spangate_gate.grade import assertions
from spangate_gate.grade.judge.prompt import judge_digest
from spangate_gate.replay.answer import Answer
from spangate_gate.replay.model_identity import model_terms, replay_terms
from spangate_gate.replay.recording import Recording


def model_key(config: Config, task: str, model: str) -> str:
    return digest(model_terms(config, model), replay_terms(config.task(task)))


def graders_key(config: Config, task: str) -> str:
    settings = config.task(task)
    judge = settings.judge and judge_digest(config, settings.judge)
    return digest(assertions.terms_of(settings), [judge] if is_forecast(config, task) else judge)


class Keeper:
    def __init__(self, trials: Trials, models: list[str]) -> None:
        self._trials = trials
        self._keys = {model: model_key(trials.config, trials.name, model) for model in models}
        self._graders = graders_key(trials.config, trials.name)
        self._waiting: list[Replay] = []

    def note(self, model: str, listed: Drawable, case: Case, trial: Trial) -> None:
        calls = trial.answer.completions
        replay = self._replay(self._keys[model], listed, case, trial)
        figures = replace(
            replay.figures,
            first_token=calls[0].first_token if calls else None,
            tokens_a_second=mean(call.tokens_a_second for call in calls),
            usage=[asdict(call.usage) for call in calls],
        )
        self._waiting.append(replace(replay, figures=figures))

    async def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        for chunk in chunks(waiting):
            task = (await self._trials.scope()).task
            await self._trials.store.commit(Lane.GATES, replays.save, task, chunk)

    async def regrade(self) -> None:
        """Labels change expected answers, so this is done even where the graders are the same."""
        trials, keys = self._trials, set(self._keys.values())
        scope = await trials.scope()
        replayed = await trials.store.read(replays.replayed_cases, scope, keys)
        found, sent = await trials.weighed_cases(OPEN_PARTITIONS)
        listed = {each.case: each for each in found if each.case in replayed}
        for chunk in chunks(replayed):
            by_case: defaultdict[str, list[Replay]] = defaultdict(list)
            for each in await trials.store.read(
                replays.of_cases, scope.task, keys, chunk, sent.borrowed
            ):
                by_case[each.case].append(each)
            work = [(listed.get(case), kept) for case, kept in by_case.items()]
            await trials.from_cache(work, lambda each: self._regrade(*each))
            await self.flush()

    async def _regrade(self, listed: Drawable | None, kept: list[Replay]) -> None:
        case = await self._trials.load(listed.case) if listed else None
        for old in kept:
            said, figures = old.said, old.figures
            answer = Answer(
                message=said.message,
                failure=said.failure,
                steps=said.steps,
                cost=figures.cost,
                seconds=figures.seconds,
            )
            # Its answer stays, for when it has an expected one again or the judge is paid for.
            new = replace(old, graders="")
            if (
                listed
                and case
                and (mark := await self._trials.mark(case, question_of(listed, case), answer))
            ):
                new = self._replay(old.model, listed, case, Trial(answer, mark))
                own = {k: getattr(figures, k) for k in ("first_token", "tokens_a_second", "usage")}
                new = replace(new, figures=replace(new.figures, **own))
            if new != old:
                self._waiting.append(new)

    def _replay(self, model: str, listed: Drawable, case: Case, trial: Trial) -> Replay:
        task, answer, mark = self._trials.task, trial.answer, trial.mark
        figures = Figures(
            score=mark.side.score,
            failure=mark.side.failure,
            conforms=mark.grade is not None and mark.grade.conforms,
            passes_unaided=mark.grade is not None and mark.grade.passes_unaided,
            agreement=assertions.imitates(task)
            or (assertions.compares(task) and not is_trusted(listed.provenance)),
            calls=Recording(task, case.call.request).turns,
            cost=answer.cost,
            seconds=answer.seconds,
            first_token=None,
            tokens_a_second=None,
        )
        said = Said(answer.message, answer.steps, answer.failure, mark.reasons)
        return Replay(case=case.id, model=model, graders=self._graders, figures=figures, said=said)
