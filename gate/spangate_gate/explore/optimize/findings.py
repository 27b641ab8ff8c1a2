"""What a search has found so far, and what its reader must know before trusting it."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spangate_core.records.calls import Message, model_family, text_of
from spangate_core.records.cases import Partition, is_trusted
from spangate_core.records.money import to_usd
from spangate_core.records.verdicts import QualityMetric
from spangate_core.text import counted
from spangate_gate.decide.evidence import mean
from spangate_gate.explore.optimize.scoring import score_of
from spangate_gate.explore.optimize.search import Candidate, Search
from spangate_gate.explore.optimize.search_cases import Example
from spangate_gate.explore.trials import distrust_of
from spangate_gate.grade import assertions
from spangate_gate.grade.judge.trust import as_preview

_PLACEHOLDER = re.compile(r"<[\w-]+_[0-9a-f]{12}>")
_COPIED_WORDS = 10
_CHANCE = 0.05


@dataclass(frozen=True, slots=True, kw_only=True)
class Tried:
    round: int
    score: float
    #: The answers that could not be graded, each of which is 0 in the score.
    unknown: int
    characters: int
    cost_per_case_usd: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Findings:
    quality_metric: QualityMetric
    #: Whether the scores are those of a judge that no verdict may use.
    preview: bool
    #: The validation cases that every figure is over.
    compared: int
    #: The seed, and the best. Neither is there until the seed has answered every such case.
    before: Tried | None
    after: Tried | None
    #: The cases on which the best scores above the seed, and below it.
    better: int
    worse: int
    validated: list[Tried]
    #: The best text, if it beats the seed.
    prompt: str | None
    warnings: list[str]


async def findings(search: Search) -> Findings:
    candidates = list(search.candidates.values())
    validation = await search.examples(Partition.VALIDATION, search.pinned.validation)
    ids = [e.case.id for e in validation if all(e.case.id in c.trials for c in candidates)]
    tried = [_tried(each, ids) for each in candidates] if ids else []
    # The seed keeps a tie. Among the others the shorter wins it, as the cheaper to run.
    ranks = [(round(t.score, 9), t.round == 0, -t.characters) for t in tried]
    best = ranks.index(max(ranks)) if tried else 0
    gains = _gains(candidates[0], candidates[best], ids) if best else []
    better, worse = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    metric = _metric(search, validation)
    distrust = await search.store.read(distrust_of, search.cast.config, search.cast.task)
    warnings = [as_preview(distrust)] if distrust else []
    warnings += _on_grading(search, metric, validation)
    warnings += _on_the_search(search)
    if best:
        text = candidates[best].text
        shown = await search.examples(Partition.TRAIN, sorted(search.sources[text]))
        warnings += _on_chance(better, worse, len(tried) - 1)
        warnings += _on_the_text(text, search.target.seed, shown)
    elif _PLACEHOLDER.search(search.target.seed) and search.target.whole and not search.finished:
        warnings.append(
            "The recorded prompt holds redaction placeholders, and so will a rewrite of it. "
            "--append leaves the application's own prompt as it is."
        )
    return Findings(
        quality_metric=metric,
        preview=distrust is not None,
        compared=len(ids) if tried else 0,
        before=tried[0] if tried else None,
        after=tried[best] if tried else None,
        better=better,
        worse=worse,
        validated=tried,
        prompt=candidates[best].text if best else None,
        warnings=warnings,
    )


def _tried(candidate: Candidate, ids: list[str]) -> Tried:
    trials = [candidate.trials[case] for case in ids]
    cost = mean(trial.answer.cost for trial in trials)
    return Tried(
        round=candidate.round,
        score=math.fsum(map(score_of, trials)) / len(trials),
        unknown=sum(trial.mark.side.score is None for trial in trials),
        characters=len(candidate.text),
        cost_per_case_usd=None if cost is None else to_usd(cost),
    )


def _gains(seed: Candidate, best: Candidate, ids: list[str]) -> list[float]:
    """Where the seed's score is unknown, nothing is known to be gained."""
    known = (case for case in ids if seed.trials[case].mark.side.score is not None)
    return [score_of(best.trials[case]) - score_of(seed.trials[case]) for case in known]


def _metric(search: Search, validation: Sequence[Example]) -> QualityMetric:
    metric = assertions.best_metric(search.task)
    observed = not all(is_trusted(each.listed.provenance) for each in validation)
    imitates = metric is QualityMetric.VALUE and assertions.compares(search.task) and observed
    return QualityMetric.AGREEMENT if imitates else metric


def _on_grading(
    search: Search, metric: QualityMetric, validation: Sequence[Example]
) -> Iterator[str]:
    if metric is QualityMetric.CONFORMANCE:
        yield "The assertions check only shape, so a prompt can score higher with worse answers."
    if metric is QualityMetric.AGREEMENT:
        family = model_family(search.cast.config.models[search.cast.model].model)
        own = 2 * sum(each.listed.served_by == family for each in validation) > len(validation)
        whose = "this model's own recorded answers" if own else "production's answers"
        yield f"The search rewards agreement with {whose}, mistakes included."


def _on_the_search(search: Search) -> Iterator[str]:
    done = [why for number, why in search.reflections.items() if number <= search.rounds_done]
    if unusable := Counter(filter(None, done)):
        why = "; ".join(unusable)
        yield f"{unusable.total()} of {len(done)} reflections gave no usable prompt ({why})."


def _on_chance(better: int, worse: int, tried: int) -> Iterator[str]:
    """A one-sided sign test, with Bonferroni's correction for the choice among prompts."""
    changed = better + worse
    tail = sum(math.comb(changed, wins) for wins in range(better, changed + 1)) / (1 << changed)
    if tail * tried > _CHANCE:
        yield (
            f"A gain of this size can come by chance: {better:,} better against {worse:,} worse, "
            f"with {counted(tried, 'new prompt')} to choose from."
        )


def _on_the_text(text: str, seed: str, shown: Sequence[Example]) -> Iterator[str]:
    if found := list(dict.fromkeys(_PLACEHOLDER.findall(text))):
        yield (
            "The prompt holds redaction placeholders, which would reach production as they are: "
            f"{', '.join(found)}. Put the real values in or take them out, before you gate it."
        )
    new = _phrases(text) - _phrases(seed)
    copied = sum(
        any(new & _phrases(text_of(m)) for m in each.question.request.messages if _is_data(m))
        for each in shown
    )
    if copied:
        yield (
            f"The prompt repeats passages of {counted(copied, 'train case')}. "
            "Check that it shows no user's words to other users."
        )


def _is_data(message: Message) -> bool:
    return message["role"] not in ("system", "developer")


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.casefold())
    return {tuple(words[n : n + _COPIED_WORDS]) for n in range(len(words) - _COPIED_WORDS + 1)}
