"""One step from waiting traces to filed calls.

On PostgreSQL each collector claims its own traces, and files them while others file theirs. A trace
that must not be filed beside another step is put off, and is the first of a later one. A step that
cannot go on like that takes a turn alone, in the order of the queue. So any number of collectors
give the result of one.
"""

import contextlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spangate_collector.assemble.traces import Assembly, assemble
from spangate_collector.curate.curator import Curator, WorkedOut
from spangate_core.clock import Clock
from spangate_core.config import Config
from spangate_core.store import Connection
from spangate_core.store.engine import identity, turns
from spangate_core.store.intake import fragments, spool
from spangate_core.store.intake.fragments import OpenTrace


class _Assembled(NamedTuple):
    assembly: Assembly
    #: The parent of each span.
    parents: dict[str, str]


class Filing:
    def __init__(self, config: Config, clock: Clock, *, samples: bool) -> None:
        self._config = config
        self._clock = clock
        self._samples = samples
        self._made: Curator | None = None

    def next_step(self, connection: Connection, count: int, size: int) -> int | None:
        """In ``Lane.PREPARING``. Return the new calls, or ``None`` if no step was free."""
        until = self.until(connection)
        if not (step := fragments.claim_due(connection, until, count=count, size=size)):
            return None
        prepared = self._assemble(connection, step, until, force=False)
        if turns.has_one_writer(connection):
            return self._file(connection, step, prepared, (), until)
        ready = [call for each in prepared.values() for call in each.assembly.calls]
        ahead = self._curator(connection).work_out(connection, ready)

        def file(traces: Sequence[OpenTrace]) -> int:
            """What was prepared holds only for the traces that have not changed since."""
            done = {trace: prepared[trace] for trace in traces if trace in prepared}
            changed = [trace for trace in traces if trace not in done]
            done |= self._assemble(connection, changed, until, force=False)
            return self._file(connection, traces, done, ahead, until)

        with contextlib.suppress(turns.NeedsTurn), turns.side_by_side(connection):
            return file(fragments.open_traces(connection, [trace.id for trace in step]))

        before = fragments.last_before(connection, step[0])
        turns.take_turn(connection, before.id if before else None)
        # Others can stand before ours: they were put off, or their collector has died.
        due, ours = fragments.due(connection, until, count=2 * count, size=2 * size), set(step)
        while due and due[-1] not in ours:
            due.pop()
        return file(due)

    def of_traces(self, connection: Connection, ids: Sequence[str], force: bool) -> int:
        """In ``Lane.CURATION``. Return the number of new calls."""
        until, traces = self.until(connection), fragments.open_traces(connection, ids)
        done = self._assemble(connection, traces, until, force=force)
        return self._file(connection, traces, done, (), until)

    def until(self, connection: Connection) -> float:
        """A trace's time is not up while requests from before then, perhaps its own, are unread."""
        return spool.drained_until(connection, self._clock())

    def _curator(self, connection: Connection) -> Curator:
        if self._made is None:
            self._made = Curator(self._config, identity.salt(connection), samples=self._samples)
        return self._made

    def _assemble(
        self, connection: Connection, traces: Sequence[OpenTrace], until: float, *, force: bool
    ) -> dict[OpenTrace, _Assembled]:
        unsettled = {trace.id: trace for trace in traces if not trace.settled}
        waiting = fragments.of_traces(connection, unsettled) if unsettled else {}
        return {
            unsettled[id]: _Assembled(
                assemble(pieces, until, self._config.curation, force=force),
                {f.span_id: up for f in pieces if (up := f.content.get("parent_id"))},
            )
            for id, pieces in waiting.items()
        }

    def _file(
        self,
        connection: Connection,
        traces: Sequence[OpenTrace],
        done: Mapping[OpenTrace, _Assembled],
        ahead: Sequence[WorkedOut],
        until: float,
    ) -> int:
        ready = [call for trace in traces if trace in done for call in done[trace].assembly.calls]
        parents = {trace.id: each.parents for trace, each in done.items()}
        beside, behind = turns.is_beside_others(connection), set[str]()
        if beside and ready and (other := fragments.first_other(connection, traces)):
            behind = {trace.id for trace in traces if trace > other}
        curator = self._curator(connection)
        filed = curator.file(connection, ready, parents, self._clock(), ahead, behind)

        # The rows that others may want come last, so that they are held only for the commit.
        ours = [trace for trace in traces if trace.id not in filed.put_off]
        if beside:
            unchanged = fragments.lock_unchanged(connection, ours)
            grown = [done[t].assembly for t in ours if t not in unchanged and t in done]
            fragments.mark_used(connection, [f for e in grown for f in (*e.used, *e.finished)])
            ours = list(unchanged)
        fragments.forget(connection, [t.id for t in ours if t.settled and t.due_at <= until])
        _note_progress(connection, {t.id: done[t].assembly for t in ours if t in done})
        return filed.count(connection)


def _note_progress(connection: Connection, done: Mapping[str, Assembly]) -> None:
    fragments.forget(connection, [trace for trace, each in done.items() if each.next_due is None])
    kept = [each for each in done.values() if each.next_due is not None]
    fragments.mark_used(connection, [f for each in kept if not each.settled for f in each.used])
    fragments.remove(connection, [fragment for each in kept for fragment in each.finished])
    fragments.look_again(
        connection,
        {t: (each.next_due, each.settled) for t, each in done.items() if each.next_due is not None},
    )
