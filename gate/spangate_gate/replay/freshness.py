"""Before a new test rests on cached answers, see whether the model still gives them.

A model may sample, so another answer proves nothing. But if it is unchanged, the cached answer and
a fresh one are two draws from one source, and each is as likely to be the odd one out of three.
"""

import logging
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from spangate_core.records.calls import Request, text_of
from spangate_core.store.spend.ledger import Account
from spangate_gate.replay.completion import Completion
from spangate_gate.replay.replayer import Failed, Replayer
from spangate_gate.replay.workers import work_through

log = logging.getLogger(__name__)

SAMPLE_SIZE = 30
_PIECES = re.compile(r"\w{1,6}|\S")

_Pieces = Counter[tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class Upcoming:
    """A request that is about to be replayed, with what ``Replayer.ask`` will be told of it."""

    request: Request
    case: Request
    sample: str


@dataclass(frozen=True, slots=True)
class Retake:
    """One request's cached answer and two fresh ones."""

    cached: str
    first: str
    #: Is not asked for where the others are the same.
    second: str


async def check_cache(
    replayer: Replayer, account: Account, upcoming: Sequence[Upcoming], began_at: float
) -> bool:
    """Drop the cache of ``account.model`` if the model has changed, and return whether it has.

    Answers from after the test ``began_at`` are fresh already. Those of the check are cached under
    the account's epoch, so a check that is cut short goes on where it was. Raises ``Held``.
    """
    planner = replayer.planner
    plans = [planner.plan(account.model, each.request, each.sample) for each in upcoming]
    asked = {plan.question: each for plan, each in zip(plans, upcoming, strict=True)}
    found = await replayer.cache.saved_before(plans, began_at)
    chosen = list({plan.question: answer for plan, answer in found}.items())[:SAMPLE_SIZE]
    retakes: dict[str, Retake] = {}

    async def afresh(one: Upcoming, draw: int) -> str:
        sample = f"{one.sample} check {account.epoch} {draw}"
        return _said(
            await replayer.ask(account, one.request, case=one.case, sample=sample, only_run=True)
        )

    async def retake(item: tuple[str, Completion]) -> None:
        question, cached = item[0], _said(item[1])
        first = await afresh(asked[question], 1)
        second = first if first == cached else await afresh(asked[question], 2)
        retakes[question] = Retake(cached, first, second)

    await work_through(chosen, planner.endpoint(account.model).provider.concurrency, retake)
    if changed := has_changed([retakes[question] for question, _ in chosen]):
        await replayer.cache.drop(found[0][0])
        log.warning(
            "a model no longer gives its cached answers, so it is asked afresh",
            extra={"model": account.model},
        )
    return changed


def has_changed(retakes: Sequence[Retake]) -> bool:
    """Errs toward yes, which only costs calls."""
    differing = [each for each in retakes if each.cached != each.first]
    answers = [[_pieces(t) for t in (each.cached, each.first, each.second)] for each in differing]
    cached_odd = first_odd = own = other = 0
    for number, (cached, first, second) in enumerate(answers):
        fresh, skipping = _likeness(first, second), _likeness(cached, second)
        direct = _likeness(cached, first)
        cached_odd += fresh > max(skipping, direct)
        first_odd += skipping > max(fresh, direct)
        to_another = _likeness(cached, answers[number - 1][1])
        own += direct > to_another
        other += direct < to_another
    if (cached_odd and not first_odd) or _has_new_habit(differing):
        return True
    # A lead of the fresh one is a model that has become erratic.
    if _leads(cached_odd, first_odd) or _leads(first_odd, cached_odd):
        return True
    # Answers at random have no odd one out, and are no more like their own than like another's.
    return 2 * len(differing) > len(retakes) and not _leads(own, other)


def _has_new_habit(differing: Sequence[Retake]) -> bool:
    """Whether it now gives one answer, such as a refusal, to requests that used to get others."""
    before = Counter(each.cached for each in differing)
    now = Counter(each.first for each in differing)
    return any(_leads(count, before[answer]) for answer, count in now.items())


def _leads(one: int, other: int) -> bool:
    """The sign test, at two standard errors."""
    return one > other and one - other >= 2 * math.sqrt(one + other)


def _said(outcome: Completion | Failed) -> str:
    if isinstance(outcome, Failed):
        return outcome.cause
    calls = (each["function"] for each in outcome.message.get("tool_calls", []))
    parts = outcome.failure, text_of(outcome.message), *(c["name"] + c["arguments"] for c in calls)
    return " ".join(filter(None, parts)).strip()


def _pieces(text: str) -> _Pieces:
    """Words and their neighbours, so that order counts too."""
    words = _PIECES.findall(text)
    return Counter([*zip(words), *zip(["", *words], [*words, ""], strict=True)])


def _likeness(one: _Pieces, other: _Pieces) -> float:
    return (one & other).total() / (one | other).total()
