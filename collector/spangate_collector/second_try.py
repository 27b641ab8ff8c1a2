"""Try once more what was set aside before this start, since an upgrade may have mended the fault.

What fails again is left as it is, so it is not counted twice and retention still reaches it.
"""

import logging

import orjson
import zstandard

from spangate_collector.assemble.extract import fragment_from, fragments_of
from spangate_collector.curate.filing import Filing
from spangate_collector.feedback.attach import attach
from spangate_collector.feedback.extract import feedback_of
from spangate_core.config import Config
from spangate_core.errors import StoreError
from spangate_core.logs import describe
from spangate_core.records.digest import digest
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.intake import feedback, fragments, spool
from spangate_core.store.intake.spool import Spooled

log = logging.getLogger(__name__)

#: The stages, beside the signals of requests that could not be read.
ASSEMBLY, FEEDBACK = "assembly", "feedback"


class SecondTry:
    def __init__(self, config: Config, store: Database, filing: Filing) -> None:
        self._config = config
        self._store = store
        self._filing = filing
        self._left: list[int] | None = None

    async def step(self) -> bool:
        """Try one, and return whether there was any."""
        if self._left is None:
            self._left = await self._store.read(spool.aside_newest_first)
        if not self._left:
            return False
        try:
            await self._store.commit(Lane.CURATION, self._try, self._left[-1])
        except StoreError:
            raise
        except Exception as error:
            log.debug("what was set aside still fails", extra={"cause": describe(error)})
        self._left.pop()
        return True

    def _try(self, connection: Connection, id: int) -> None:
        if (found := spool.take_back(connection, id)) is None:
            return
        if found.signal == FEEDBACK:
            self._attach(connection, found)
        elif found.signal == ASSEMBLY:
            self._assemble(connection, found)
        else:
            self._read(connection, found)

    def _read(self, connection: Connection, request: Spooled) -> None:
        settings, pieces = self._config.curation, fragments_of(request)
        said = feedback_of(request, pieces, settings.feedback)
        # The other spans of its trace may have been set aside too, and are tried next.
        now = self._filing.until(connection)
        fragments.add(
            connection,
            fragments.pack_all([each._replace(arrived_at=now) for each in pieces], settings.settle),
        )
        feedback.add(connection, said, now + settings.settle)

    def _assemble(self, connection: Connection, trace: Spooled) -> None:
        pieces, rest = [], trace.request
        while rest:
            frame = zstandard.ZstdDecompressor().decompressobj()
            pieces.append(fragment_from(orjson.loads(frame.decompress(rest)), trace.received_at))
            rest = frame.unused_data
        fragments.add(connection, fragments.pack_all(pieces, self._config.curation.settle))
        self._filing.of_traces(connection, [each.trace_id for each in pieces[:1]], force=True)

    def _attach(self, connection: Connection, given: Spooled) -> None:
        said, now = feedback.read(given.request), self._filing.until(connection)
        waiting = feedback.Waiting(digest(said), now + feedback.PATIENCE, said)
        feedback.add(connection, [(waiting.id, said)], now)
        attach(connection, [waiting], self._config, now, force=False)
