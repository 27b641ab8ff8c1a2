"""The reviews that gates are owed, and taking one in. Writes run in ``Lane.GATES``."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from spangate_core.config import Config
from spangate_core.errors import SpangateError
from spangate_core.records.verdicts import Contest, Epoch, Phase
from spangate_core.store import Connection
from spangate_core.store.gates import epochs, gates, pairs, reviews
from spangate_core.store.gates.reviews import BlindPair, Review
from spangate_gate.decide.verdict import decide
from spangate_gate.gates import lifecycle
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.known import declaration_of, gate_names
from spangate_gate.holds import Lack
from spangate_gate.replay.recording import Recording

#: Replays pause at this many, and go on at half of it.
MOST_OWED = 100
_FORECAST_STEP = 10


@dataclass(frozen=True, slots=True)
class OwedReview:
    item: str
    #: The first gate that waits for it.
    gate: Declaration
    epoch: int


def owed(connection: Connection, config: Config, now: float, task: str | None) -> list[OwedReview]:
    """Gate by gate, in drawn order."""
    found: dict[str, OwedReview] = {}
    for name in gate_names(connection, config, task):
        for each in owed_to(connection, declaration_of(connection, config, name), now):
            found.setdefault(each.item, each)
    return list(found.values())


def owed_to(connection: Connection, declaration: Declaration, now: float) -> list[OwedReview]:
    if lifecycle.coverage_of(gates.get(connection, declaration.name), declaration).problem:
        return []
    for epoch in epochs.latest(connection, declaration.digest):
        items = epoch.finding.owed if epoch.finding else []
        if items and not lifecycle.outdated(connection, declaration, epoch, now):
            # A finding is not renewed while its declaration is out of force.
            given = reviews.find(connection, items)
            return [OwedReview(item, declaration, epoch.id) for item in items if item not in given]
    return []


def likely_left(connection: Connection, declaration: Declaration, epoch_id: int) -> int:
    """Forecast the reviews to come, in steps.

    A forecast that moved with each review would tell its author which model they had chosen.
    """
    epoch = epochs.get(connection, epoch_id)
    scores = pairs.completed(connection, epoch_id, Phase.TEST, start=0)
    given = reviews.find(connection, {p.contest.item or "" for p in scores if p.contest})
    in_order = sorted(given, key=lambda item: given[item].at)
    newest = in_order[len(given) - len(given) % _FORECAST_STEP :]
    earlier = [
        replace(pair, contest=replace(pair.contest, label=None))
        if pair.contest and pair.contest.item in newest
        else pair
        for pair in scores
    ]
    finding = decide(earlier, declaration.rule.of_epoch(epoch))
    return max((finding.reviews_likely or len(finding.owed)) - len(newest), 1)


def to_show(connection: Connection, config: Config, item: str) -> BlindPair | None:
    """Read sealed content, or ``None`` if it was erased. Log the opening before showing it."""
    blind, task = reviews.blind_pair(connection, item), reviews.task_of(connection, item)
    if blind is None or task is None:
        return None
    return replace(blind, request=Recording(config.task(task), blind.request).request_after([]))


def give(connection: Connection, config: Config, review: Review) -> bool:
    """Return whether it was taken. The first review of a pair stands."""
    if not reviews.epochs_with(connection, review.item):
        raise SpangateError(f'no gate has asked for a review of "{review.item}", or it was erased.')
    if reviews.find(connection, [review.item]):
        return False
    reviews.add(connection, review)
    _amend(connection, config, review.item, lambda e: replace(e, label=review.label(e)), review.at)
    return True


def has_decided(connection: Connection, review: Review) -> bool:
    """Whether a verdict rests on it."""
    tests = (epochs.get(connection, e) for e in reviews.epochs_with(connection, review.item))
    return any(each.closed_at is not None and each.closed_at >= review.at for each in tests)


def take_back(connection: Connection, config: Config, item: str, now: float) -> None:
    """Only for a review that has decided nothing."""
    reviews.remove(connection, item)
    _amend(connection, config, item, lambda contest: replace(contest, label=None), now)


def drop_erased(connection: Connection, config: Config, item: str, now: float) -> None:
    """Stop asking for a pair whose answers are gone. It counts as unknown."""
    # Erasure has taken the item from its pairs already, and left it in their findings.
    waiting = [each.epoch for each in owed(connection, config, now, None) if each.item == item]
    _amend(connection, config, item, lambda contest: replace(contest, item=None), now, waiting)


def _amend(
    connection: Connection,
    config: Config,
    item: str,
    change: Callable[[Contest], Contest],
    now: float,
    also: Sequence[int] = (),
) -> None:
    """Change the open tests that hold an item, and decide each again."""
    for epoch_id in sorted({*also, *reviews.epochs_with(connection, item)}):
        if epochs.get(connection, epoch_id).closed_at is not None:
            continue
        pairs.amend(connection, epoch_id, item, change)
        if (epoch := epochs.get(connection, epoch_id)).attempt is None:
            continue
        scores = pairs.completed(connection, epoch.id, Phase.TEST, start=0)
        for declaration in _gates_of(connection, config, epoch):
            record = gates.get(connection, declaration.name)
            finding = decide(scores, declaration.rule.of_epoch(epoch))
            lifecycle.record(connection, declaration, epoch, finding, now)
            # Whoever is reviewing should not have to wait for the schedule.
            paused, owed = record.hold_cause == Lack.REVIEWS, len(finding.owed)
            due = not owed or (paused and owed <= MOST_OWED // 2)
            if paused and not (due or finding.final):
                gates.save(connection, record)
            elif due and declaration.test.anytime and record.requested == record.served:
                gates.request_run(connection, declaration.name)


def _gates_of(connection: Connection, config: Config, epoch: Epoch) -> Iterator[Declaration]:
    in_force = gates.declarations(connection)
    for name in gate_names(connection, config):
        if in_force.get(name) == epoch.declaration:
            declaration = declaration_of(connection, config, name)
            if declaration.digest == epoch.declaration:
                yield declaration
