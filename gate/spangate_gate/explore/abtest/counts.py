"""Count what two arms did, one outcome a conversation. Pure."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from spangate_core.config.choosing import Outcomes
from spangate_core.records.money import mostly_priced
from spangate_core.store.explore.abtests import Conversation

_MOST_VALUES = 10


@dataclass(slots=True)
class Counts:
    conversations: int = 0
    outcomes: int = 0
    successes: int = 0
    calls: int = 0
    priced_calls: int = 0
    cost: int = 0
    #: Both are left out of the rest: conversations that the other arm served too, and the
    #: outcomes whose value the task does not declare.
    mixed: int = 0
    undeclared: dict[str, int] = field(default_factory=dict)
    #: Conversations whose last outcome cannot be told. They count as having none.
    tied: int = 0
    first_at: float | None = None
    last_at: float | None = None

    @property
    def cost_per_call(self) -> float | None:
        known = self.priced_calls and mostly_priced(self.priced_calls, self.calls)
        return self.cost / self.priced_calls if known else None

    @property
    def cost_per_conversation(self) -> float | None:
        """Over all its conversations, with an outcome or not."""
        each = self.cost_per_call
        return None if each is None else each * self.calls / self.conversations


def count(
    found: Iterable[Conversation], arms: Sequence[str], values: Outcomes
) -> dict[str, Counts]:
    counted = {arm: Counts() for arm in arms}
    undeclared = {arm: Counter[str]() for arm in arms}
    for conversation in found:
        for arm, served in conversation.arms.items():
            counts, outcome, start = counted[arm], conversation.outcome, served.started_at
            if len(conversation.arms) > 1:
                counts.mixed += 1
                continue
            counts.conversations += 1
            counts.calls += served.calls
            counts.priced_calls += served.priced_calls
            counts.cost += served.cost
            counts.first_at = min(start, counts.first_at or start)
            counts.last_at = max(start, counts.last_at or start)
            if conversation.tied:
                counts.tied += 1
            elif outcome is not None and (succeeded := values.succeeded(outcome)) is not None:
                counts.outcomes += 1
                counts.successes += succeeded
            elif outcome is not None:
                undeclared[arm][outcome] += 1
    for arm, counts in counted.items():
        counts.undeclared = dict(undeclared[arm].most_common(_MOST_VALUES))
    return counted
