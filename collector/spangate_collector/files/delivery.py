"""Put staged traces through the spool and the pipeline, and leave live traffic its own pace."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

import zstandard

from spangate_collector.assemble.extract import fragments_of
from spangate_collector.curate.uses.finder import UseFinder
from spangate_collector.files.scores import ImportedScores, scores_of
from spangate_collector.files.stage import Parcel
from spangate_collector.otlp.signals import LOGS, TRACES
from spangate_collector.pipeline import Pipeline
from spangate_core.clock import Clock
from spangate_core.config import Config
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.cases import calls, conversations, media
from spangate_core.store.cases.calls import Filed
from spangate_core.store.intake import feedback, fragments, spool
from spangate_core.store.intake.spool import Spooled

# Another process may be halfway through our request. A trace that is also arriving live waits
# longer than this, and is left to the collector that receives it.
_LOOKS, _PAUSE_SECONDS = 20, 0.1
_MICROSECOND = 1000


@dataclass(slots=True)
class Delivered:
    """The calls and scores of the imported traces."""

    new: int = 0
    known: int = 0
    known_tasks: Counter[str] = field(default_factory=Counter)
    #: Of the new ones.
    tasks: Counter[str] = field(default_factory=Counter)
    not_replayable: Counter[str] = field(default_factory=Counter)
    scores: ImportedScores = field(default_factory=ImportedScores)


class Delivery:
    def __init__(self, config: Config, store: Database, clock: Clock) -> None:
        self._config = config
        self._store = store
        self._clock = clock
        # An import adds calls. Sorting the stored ones by its config is not its business.
        self._pipeline = Pipeline(config, store, clock, sorts=False)
        self._stamped = 0
        self.delivered = Delivered()

    async def deliver(self, parcel: Parcel) -> None:
        """Return once the parcel's calls are curated, and a gate may draw their cases."""
        bodies = parcel.requests | {TRACES.name: self._timed(parcel.requests[TRACES.name])}
        requests = {name: zstandard.compress(body, 1) for name, body in bodies.items() if body}
        traces = set(parcel.with_spans)
        if logs := requests.get(LOGS.name):
            # A record outside any trace gets its id only when it is read.
            traces |= {each.trace_id for each in fragments_of(Spooled(0, LOGS.name, 0, logs))}
        before = {_identity(filed) for filed in await self._store.read(calls.of_traces, traces)}
        if parcel.media:
            room = self._config.limits.media_size
            await self._store.commit(Lane.SPOOL, media.hold, parcel.media, room, self._clock())
        while not await self._store.commit(Lane.SPOOL, self._push, requests):
            await self._pipeline.catch_up()
        for _ in range(_LOOKS):
            await self._pipeline.catch_up()
            if not await self._store.read(fragments.of_traces, traces):
                break
            await asyncio.sleep(_PAUSE_SECONDS)
        after = await self._store.read(calls.of_traces, traces)
        # By difference, since a collector beside us may have done some of the work.
        new = [filed for filed in after if _identity(filed) not in before]
        ended = {(filed.task, filed.conversation): filed.partition for filed in new}
        await self._store.commit(Lane.CURATION, conversations.touch, ended, self._clock())
        if scores := list(scores_of(parcel, requests, self._config.curation.feedback)):
            # By id, since the tallies also count live feedback, and a resend not at all.
            waiting = await self._store.read(feedback.still_waiting, [key for key, _ in scores])
            self.delivered.scores.count(scores, waiting)
        self.delivered.new += len(new)
        self.delivered.known += len(after) - len(new)
        self.delivered.known_tasks.update(f.task for f in after if _identity(f) in before)
        self.delivered.tasks.update(filed.task for filed in new)
        self.delivered.not_replayable.update(str(f.call.reason) for f in new if f.call.reason)

    async def finish(self) -> None:
        """Give the last calls their uses."""
        await UseFinder(self._config, self._store, self._clock).finish()

    def _push(self, connection: Connection, requests: dict[str, bytes]) -> bool:
        """Spool all or nothing, and for no destination: an import is never forwarded."""
        limit = self._config.limits.spool_size
        return spool.push(connection, list(requests.items()), limit, self._arrival())

    def _arrival(self) -> float:
        # Dated back, because whole traces have nothing to wait for. Forcing the pipeline would
        # also cut short the wait of every live trace.
        curation = self._config.curation
        return self._clock() - max(curation.settle, curation.conversation_idle) - 1

    def _timed(self, body: bytearray) -> bytes:
        """Keep spans without a time in order: a turn finds its conversation by the one before."""
        request = TRACES.request.FromString(bytes(body))
        self._stamped = max(self._stamped, int(self._arrival() * 1e9))
        for spans in TRACES.item_lists(request):
            for span in spans:
                if not span.start_time_unix_nano:
                    span.start_time_unix_nano = self._stamped = self._stamped + _MICROSECOND
        return bytes(request.SerializeToString())


def _identity(filed: Filed) -> tuple[str, str]:
    return filed.call.trace_id, filed.call.span_id
