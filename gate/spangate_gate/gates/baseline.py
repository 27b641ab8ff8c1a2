"""The level that a watch holds a pass by preference to. It takes no labels."""

from dataclasses import replace

from spangate_core.records.verdicts import Contest, Epoch, Phase, Scores
from spangate_core.store import Connection
from spangate_core.store.gates import epochs, pairs, reviews
from spangate_gate.decide.evidence import unaided_difference
from spangate_gate.decide.stats import sequential
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.lease import Lease
from spangate_gate.gates.pair_replay import PairReplay
from spangate_gate.holds import Held, Lack
from spangate_gate.replay.replayer import Failed
from spangate_gate.replay.workers import work_through

# The detector takes no threshold of -1.
_LOWEST = -0.99


async def set_baseline(
    declaration: Declaration, epoch: Epoch, lease: Lease, pairing: PairReplay, workers: int
) -> Epoch:
    """Store the lower bound of what the passing test's pairs show with no person."""
    assert epoch.basis is not None

    async def judge(item: str) -> None:
        if (blind := await lease.store.read(reviews.blind_pair, item)) is None:
            return
        if isinstance(lean := await pairing.lean_to_a(epoch.id, blind), Failed):
            raise Held(Lack.PROVIDER, f"its judge failed ({lean.cause}). The next run tries again.")

        def leaning(contest: Contest) -> Contest:
            return replace(contest, lean=lean if contest.candidate_first else -lean)

        await lease.commit(pairs.amend, epoch.id, item, leaning)

    if epoch.basis.prose:  # It always differs, so only a judge can tell a change.
        contests = (each.contest for each in await lease.store.read(_counted, epoch))
        items = dict.fromkeys(e.item for e in contests if e and e.item and e.lean is None)
        await work_through(items, workers, judge)
    scores = await lease.store.read(_counted, epoch)
    alpha = declaration.rule.of_epoch(epoch).alpha
    level = sequential.lower_bound(list(map(unaided_difference, scores)), alpha)
    return await lease.commit(
        epochs.set_basis, epoch.id, replace(epoch.basis, baseline=max(level, _LOWEST))
    )


def _counted(connection: Connection, epoch: Epoch) -> list[Scores]:
    assert epoch.finding is not None
    return pairs.completed(connection, epoch.id, Phase.TEST, start=0)[: epoch.finding.pairs]
