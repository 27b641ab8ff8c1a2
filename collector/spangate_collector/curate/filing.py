"""One step from waiting traces to filed calls.

Collectors assemble different steps at once, and file them in the order of the queue, so that a turn
finds the one that it extends. Under the lock a step looks at the queue again, and uses what it
prepared only for the traces that have not changed. So any number give the result of one.
"""

import functools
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
        queue = functools.partial(fragments.due, connection, until, count=count, size=size)
        step, earlier = queue(), []
        while step:
            name = step[0].due_at, step[0].started_at, step[0].id
            if turns.claim(connection, name):
                break
            earlier.append(name)
            step = queue(after=step[-1])
        else:
            return None
        prepared = self._assemble(connection, step, until, force=False)
        ready = [call for each in prepared.values() for call in each.assembly.calls]
        ahead = self._curator(connection).work_out(connection, ready)

        turns.take_turn(connection, earlier)
        # Others can stand before ours: their collector has died, or their time has changed.
        due, ours = queue(), set(step)
        while due and due[-1] not in ours:
            due.pop()
        done = {trace: prepared[trace] for trace in due if trace in prepared}
        done |= self._assemble(connection, [t for t in due if t not in done], until, force=False)
        return self._file(connection, due, done, ahead, until)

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
        fragments.forget(connection, [t.id for t in traces if t.settled and t.due_at <= until])
        _note_progress(connection, {trace.id: each.assembly for trace, each in done.items()})
        ready = [call for trace in traces if trace in done for call in done[trace].assembly.calls]
        if not ready:
            return 0
        parents = {trace.id: each.parents for trace, each in done.items()}
        return self._curator(connection).file(connection, ready, parents, self._clock(), ahead)


def _note_progress(connection: Connection, done: Mapping[str, Assembly]) -> None:
    fragments.forget(connection, [trace for trace, each in done.items() if each.next_due is None])
    kept = [each for each in done.values() if each.next_due is not None]
    fragments.mark_used(connection, [f for each in kept if not each.settled for f in each.used])
    fragments.remove(connection, [fragment for each in kept for fragment in each.finished])
    fragments.look_again(
        connection,
        {t: (each.next_due, each.settled) for t, each in done.items() if each.next_due is not None},
    )
