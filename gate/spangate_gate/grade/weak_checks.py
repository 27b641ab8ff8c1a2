"""Try a task's assertions on answers known to be wrong: those of other cases.

A grader that takes any answer ties any two models, and a tie meets a gate.
"""

import random
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from spangate_core.config import Config, Task
from spangate_core.errors import ConfigError
from spangate_core.records.calls import text_of
from spangate_core.records.cases import Partition
from spangate_core.store import Connection
from spangate_core.text import counted
from spangate_gate.grade.assertions import Grader, Subject, compares
from spangate_gate.grade.assertions.reading import calls_of, plain, record_in
from spangate_gate.grade.recorded import recorded_answers
from spangate_gate.notices import Code, Notice, Severity
from spangate_gate.replay.tool_calls import frozen, identity

_SAMPLE, _LEAST_CASES, _SWAPS = 100, 20, 2
#: "About as often": at least this share of the right answers' score.
_ABOUT = 0.8
_LEAST_RIGHT = 0.5
#: For a task without a gate: the margin that one would have by default.
_USUAL_MARGIN = 0.05


def graded_tasks(config: Config) -> list[str]:
    """Return the tasks whose grading someone has chosen, or a gate relies on."""
    chosen = (name for name, task in config.tasks.items() if task.assertions)
    return list(dict.fromkeys([*(gate.task for gate in config.gates.values()), *chosen]))


def check_loading(config: Config) -> Iterator[Notice]:
    for name in graded_tasks(config):
        try:
            Grader(config.task(name))
        except ConfigError as error:
            yield Notice(Code.GRADER_UNUSABLE, Severity.BLOCKER, str(error), task=name)


def read_open(connection: Connection, config: Config, name: str) -> list[Subject]:
    if config.task(name).judge:  # Its assertions are only a first sieve.
        return []
    partitions = Partition.TRAIN, Partition.VALIDATION
    return list(recorded_answers(connection, config, name, partitions, _SAMPLE).values())


def check_grading(config: Config, name: str, recorded: Sequence[Subject]) -> Iterator[Notice]:
    if len(recorded) < _LEAST_CASES:
        return
    task = config.task(name)
    grader = Grader(task)

    def score(case: Subject, source: Subject) -> float | None:
        given = replace(case, answer=source.answer, earlier_calls=source.earlier_calls)
        return grader.grade(given).score

    graded = [_right_answer(grader, each, compares(task)) for each in recorded]
    cases = [case for case, _ in graded]
    right = fmean(own or 0 for _, own in graded)
    facts = {"cases": len(cases), "right_score": right}
    sample = f"On {counted(len(cases), 'train or validation case')}"
    if right < _LEAST_RIGHT:
        unknown = [case for case, own in graded if own is None]
        cause = "; ".join(grader.grade(unknown[0]).notes) if unknown else None
        broke = f" A check broke on {len(unknown):,} of them ({cause})." if unknown else ""
        yield Notice(
            Code.GRADER_REJECTS_RIGHT,
            Severity.BLOCKER if 2 * len(unknown) > len(cases) else Severity.WARNING,
            f"{sample}, its assertions give the right answers only {right:.2f}.{broke} "
            "A gate would stop at its floor.",
            "Mend or remove the assertion that they fail. "
            "`spangate suggest-assertions` shows what they pass.",
            task=name,
            facts=facts | {"unknown": len(unknown)} | ({"cause": cause} if unknown else {}),
        )
        return

    # Another case with the same label has the right answer, so only other answers are tried.
    kinds = [_kind(case, task) for case in cases]
    rng, tried = random.Random(0), []
    for case, kind in zip(cases, kinds, strict=True):
        others = [other for other, its in zip(cases, kinds, strict=True) if its != kind]
        tried += [score(case, other) or 0 for other in rng.sample(others, min(_SWAPS, len(others)))]
    if tried and (wrong := fmean(tried)) >= _ABOUT * right:
        yield Notice(
            Code.GRADER_ACCEPTS_WRONG,
            Severity.WARNING,
            f"{sample}, its assertions score other cases' answers {wrong:.2f} and the right ones "
            f"{right:.2f}. A model that ignores the question could meet a gate.",
            "Add a check that depends on the case: matches_expected, text_similarity, a Python "
            "function or a judge. If there is one, make it required or stricter.",
            task=name,
            facts=facts | {"other_score": wrong},
        )
        return

    commonest, count = Counter(kinds).most_common(1)[0]
    constant = fmean(score(case, cases[kinds.index(commonest)]) or 0 for case in cases)
    # A test of superiority gives no ground, whatever its margin.
    gates = (gate for gate in config.gates.values() if gate.mode != "superiority")
    margins = (gate.margin for gate in gates if gate.task == name)
    margin = max(margins, default=_USUAL_MARGIN)
    if constant >= _ABOUT * right:
        within = right - constant < margin
        yield Notice(
            Code.DOMINANT_ANSWER,
            Severity.WARNING if within else Severity.NOTE,
            f"{sample}, {count:,} have the same answer. A model that always gives it scores "
            f"{constant:.2f} against {right:.2f} for the right answers, which is "
            f"{'within' if within else 'outside'} a margin of {margin:g}.",
            "Set a margin well under the share of the rare answers, if they matter.",
            task=name,
            facts=facts | {"constant_score": constant, "margin": margin},
        )


def _right_answer(grader: Grader, case: Subject, stated: bool) -> tuple[Subject, float | None]:
    """The recorded answer may be wrong, and the expected one may be only a part of an answer."""
    own = grader.grade(case).score
    if own == 1 or not stated or case.expected in (None, case.answer):
        return case, own
    corrected = replace(case, answer=case.expected or {})
    other = grader.grade(corrected).score
    return (corrected, other) if (other or 0) > (own or 0) else (case, own)


def _kind(case: Subject, task: Task) -> Hashable:
    """Is the same for answers that differ only in form."""
    own, text = calls_of(case.answer), text_of(case.answer)
    calls = frozenset(identity(each, task.tool_rules) for each in (*case.earlier_calls, *own))
    if own:
        return calls
    return calls, plain(text) if (record := record_in(text)) is None else frozen(record)
