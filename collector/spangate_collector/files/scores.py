"""Which names are those of scores, and what came of the scores that were imported."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from spangate_collector.assemble.extract import fragments_of
from spangate_collector.dialects.observation import EXPECTED
from spangate_collector.feedback.extract import Rules, feedback_of
from spangate_collector.feedback.meaning import is_correct, provenance_of
from spangate_collector.files.stage import Parcel
from spangate_collector.otlp.signals import TRACES
from spangate_core.config.curation import Score
from spangate_core.records.cases import Provenance
from spangate_core.store.intake.feedback import Feedback
from spangate_core.store.intake.spool import Spooled


@functools.lru_cache(maxsize=4096)
def names_feedback(name: str) -> bool:
    """Whether curation takes this name for feedback without being told to."""
    plain = is_correct(name, {"gen_ai.evaluation.score.value": 1}, Score()) is not None
    return plain or provenance_of(name, {}, Score()) is Provenance.USER_FEEDBACK


@dataclass(slots=True)
class ImportedScores:
    """``read`` is the sum of the others."""

    read: int = 0
    attached: int = 0
    unclear: int = 0
    waiting: int = 0

    def count(self, found: list[tuple[str, Feedback]], unattached: set[str]) -> None:
        for key, given in found:
            self.read += 1
            if given.correct is None and not given.correction:
                self.unclear += 1
            elif key in unattached:
                self.waiting += 1
            else:
                self.attached += 1


def scores_of(
    parcel: Parcel, compressed: Mapping[str, bytes], rules: Rules
) -> Iterator[tuple[str, Feedback]]:
    """Each under the id that the store knows it by."""
    for signal, request in compressed.items():
        if b"gen_ai.evaluation.result" in parcel.requests[signal]:
            spooled = Spooled(0, signal, 0, request)
            spans = fragments_of(spooled) if signal == TRACES.name else []
            for key, given in feedback_of(spooled, spans, rules):
                if not given.outcome and given.author != EXPECTED:
                    yield key, given
