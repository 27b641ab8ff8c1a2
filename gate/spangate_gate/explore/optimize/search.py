"""One search for a better prompt.

Nothing of its course is stored. It is decided by the pinned cases and by answers that the cache
keeps, so a later run takes the same steps for free, and starts to pay where this one stopped.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Self

from spangate_core.errors import SpangateError
from spangate_core.records.cases import Partition
from spangate_core.store import Database
from spangate_core.store.explore.optimizations import Pinned
from spangate_core.store.gates import seal
from spangate_gate.explore.optimize import reflection, search_cases
from spangate_gate.explore.optimize.caller import CacheExhausted, Caller
from spangate_gate.explore.optimize.evolve import evolve
from spangate_gate.explore.optimize.models import Cast
from spangate_gate.explore.optimize.scoring import Scorer, score_of
from spangate_gate.explore.optimize.search_cases import Example
from spangate_gate.explore.optimize.target import Target
from spangate_gate.explore.trials import Trial
from spangate_gate.holds import Held, Lack
from spangate_gate.replay.replayer import Failed, Replayer

_MOST_UNUSABLE_IN_A_ROW = 3


@dataclass(frozen=True, slots=True)
class Candidate:
    """A prompt that has answered every validation case."""

    text: str
    #: 0 for the seed.
    round: int
    trials: dict[str, Trial]


class Search:
    def __init__(
        self,
        cast: Cast,
        store: Database,
        replayer: Replayer,
        pinned: Pinned,
        target: Target,
        rounds: int,
    ) -> None:
        """``replayer`` must have been made from ``cast.calling``."""
        self.cast = cast
        self.task = cast.config.task(cast.task)
        self.store = store
        self.replayer = replayer
        self.pinned = pinned
        self.target = target
        self.rounds = rounds
        self.caller = Caller(store, replayer, pinned)
        self.scorer = Scorer(cast, target, self.caller)
        self.rounds_done = 0
        self.finished = False
        #: Why paying would not help, where the cache already shows that.
        self.dead_end: Held | None = None
        #: By text, in the order of their finding, and so the seed first.
        self.candidates: dict[str, Candidate] = {}
        #: By round: why a reflection gave no prompt, or ``None`` where it gave one.
        self.reflections: dict[int, str | None] = {}
        #: By text: the train cases that were shown on the way to it.
        self.sources: dict[str, set[str]] = {target.seed: set()}
        self._round = 0

    @classmethod
    async def open(
        cls,
        cast: Cast,
        store: Database,
        replayer: Replayer,
        *,
        rounds: int,
        cases: int,
        append: bool,
        fresh: bool,
        now: float,
    ) -> Self:
        """Choose the cases, and go as far as the cache allows. Nothing is called or stored."""
        model = cast.config.models[cast.model]
        if model.system_prompt and model.system_prompt.old_text:
            raise SpangateError(
                f'model "{cast.model}" has a template, which cannot be evolved. '
                "Optimize the model without it."
            )
        if append and (own := model.system_prompt) and own.text and own.mode == "replace":
            raise SpangateError(
                f'model "{cast.model}" replaces the system prompt, and so cannot also add to it. '
                "Leave out --append."
            )
        pinned = await store.read(search_cases.choose, cast, cases, append, fresh, now)
        train = await store.read(search_cases.load, pinned.train, Partition.TRAIN)
        target = Target.of(model, next(iter(train.values())).question.request, whole=pinned.whole)
        search = cls(cast, store, replayer, pinned, target, rounds)
        try:
            await search._evolve()
        except CacheExhausted:
            pass
        except Held as held:
            search.dead_end = held
        return search

    async def run(self) -> None:
        """Pay for the rest. Whatever ends it, ``candidates`` holds what was found."""
        if not self.finished:
            called = self.cast.model, self.cast.reflector, self.cast.judge
            self.replayer.require_ready(*filter(None, called))
        self.pinned.finished = self.finished
        await self.caller.save()
        if self.finished:
            return
        await seal.note_shown(self.store, [*self.pinned.train, *self.pinned.validation])
        self.caller.paying = True
        try:
            await self._evolve()
        finally:
            await self.caller.drop_erased()
        self.pinned.finished = True
        await self.caller.save()

    async def examples(self, partition: Partition, ids: list[str]) -> list[Example]:
        return list((await self.store.read(search_cases.load, ids, partition)).values())

    async def score(self, text: str, partition: Partition, ids: list[str]) -> list[float]:
        trials = await self.scorer.trials(text, await self.examples(partition, ids))
        if partition is Partition.VALIDATION:
            self.candidates.setdefault(text, Candidate(text, self._round, trials))
            if text == self.target.seed:
                _require_graded(trials)
        # A case that has gone keeps its place, or every later round would draw other cases.
        return [score_of(trials.get(case)) for case in ids]

    async def propose(self, text: str, ids: list[str]) -> str | None:
        examples = await self.examples(Partition.TRAIN, ids)
        trials = await self.scorer.trials(text, examples)
        if all(trial.mark.side.score in (1, None) for trial in trials.values()):
            return None
        try:
            proposal = await self._reflect(text, examples, trials)
        except reflection.NoPrompt as unusable:
            self._note_unusable(str(unusable))
            return None
        self.reflections[self._round] = None
        self.sources.setdefault(proposal, self.sources[text] | trials.keys())
        known = self.candidates.get(proposal)
        if proposal == self.target.seed.strip() or (known and known.round < self._round):
            return None
        return proposal

    async def is_over(self, rounds: int) -> bool:
        self.rounds_done, self._round = max(self.rounds_done, rounds), rounds + 1
        return rounds >= self.rounds or any(
            all(score_of(trial) == 1 for trial in each.trials.values())
            for each in self.candidates.values()
            if each.round <= rounds
        )

    async def _evolve(self) -> None:
        self._round = 0
        await evolve(self, self.target.seed, self.pinned.train, self.pinned.validation)
        self.finished = True

    async def _reflect(self, text: str, examples: list[Example], trials: dict[str, Trial]) -> str:
        lessons = [
            reflection.lesson(
                self.task,
                self.target,
                each,
                trial.answer,
                trial.mark.side.score,
                trial.mark.reasons,
            )
            for each, trial in zip(examples, trials.values(), strict=True)
        ]
        first = examples[0]
        reply = await self.caller.ask(
            self.cast.reflecting,
            "optimize",
            reflection.request_for(self.task, self.target, text, lessons, first.question.request),
            first.case,
            # Or the cache would answer a round that repeats another with the proposal that lost.
            sample=f"round {self._round}",
            quoting=self.sources[text] | trials.keys(),
        )
        if isinstance(reply, Failed):
            raise reflection.NoPrompt(reply.cause)
        if reply.failure:
            raise reflection.NoPrompt(reply.failure)
        return reflection.read_proposal(self.target, reply.message)

    def _note_unusable(self, why: str) -> None:
        self.reflections[self._round] = why
        self.rounds_done = max(self.rounds_done, self._round)  # It has nothing left to try.
        last = [each for n, each in self.reflections.items() if n <= self._round]
        if len(last) >= _MOST_UNUSABLE_IN_A_ROW and all(last[-_MOST_UNUSABLE_IN_A_ROW:]):
            raise Held(
                Lack.PROVIDER,
                f'model "{self.cast.reflector}" proposed nothing usable {_MOST_UNUSABLE_IN_A_ROW} '
                f"times in a row ({why}). Name another with --reflector, or raise its max_tokens.",
            )


def _require_graded(trials: dict[str, Trial]) -> None:
    sides = [trial.mark.side for trial in trials.values()]
    unknown = Counter(side.failure for side in sides if side.score is None)
    if 2 * unknown.total() > len(sides):
        raise Held(
            Lack.GRADING,
            f"{unknown.total():,} of {len(sides):,} validation answers could not be graded "
            f"({unknown.most_common(1)[0][0]}), so no prompt could be told from another. "
            "Mend the task's graders first.",
        )
