"""A sidecar's queues, in a file of its own, without the store and its imports."""

import asyncio
import contextlib
import functools
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

from spangate_collector.forward.outbox import Admission, Queued, admit
from spangate_collector.forward.spool_file import Row, SpoolFile
from spangate_core.config import Config
from spangate_core.errors import StoreError


class LocalOutbox:
    def __init__(self, file: SpoolFile, thread: Executor, sizes: Counter[str]) -> None:
        self._file = file
        # Each transaction is one job of one thread, so no read sees rows that may be rolled back.
        self._run = functools.partial(asyncio.get_running_loop().run_in_executor, thread)
        self._sizes = sizes
        self._taken: dict[int, int] = {}
        #: By destination: the sizes of the requests that are sent and still in the file.
        self._sent: defaultdict[str, dict[int, int]] = defaultdict(dict)
        self._waiting: list[tuple[list[Row], asyncio.Future[None]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def push(self, config: Config, signal: str, *parts: bytes) -> Admission | None:
        """Requests that arrive together share one commit."""
        size = sum(map(len, parts))
        admission = admit(config, self._sizes, signal, size)
        if admission and admission.queued:
            # Counted before the write, so that requests in flight cannot overfill it together.
            for name in admission.queued:
                self._sizes[name] += size
            committed = asyncio.get_running_loop().create_future()
            rows = [(name, signal, part) for name in admission.queued for part in parts]
            self._waiting.append((rows, committed))
            if self._writer is None or self._writer.done():
                self._writer = asyncio.create_task(self._commit_waiting())
            await committed
        return admission

    async def take(self, destination: str, seconds: float) -> list[Queued]:
        await self._remove_sent(destination)
        if not self._sizes[destination]:
            return []
        after = max(self._sent[destination], default=0)
        batch: list[Queued] = await self._run(self._file.oldest, destination, after)
        self._taken |= {key: len(request) for key, _, request in batch}
        return batch

    async def finish(self, destination: str, done: Sequence[int], undone: Sequence[int]) -> None:
        self._sent[destination] |= {key: self._taken.pop(key) for key in done}
        await self._remove_sent(destination)

    async def put_last(self, id: int) -> None:
        del self._taken[id]
        await self._run(self._file.put_last, id)

    async def _remove_sent(self, destination: str) -> None:
        """SQLite needs room even to delete. Until there is some, what was sent is passed over."""
        if sent := self._sent[destination]:
            with contextlib.suppress(StoreError):
                await self._run(self._file.remove, list(sent))
                self._sizes[destination] -= sum(self._sent.pop(destination).values())

    async def sizes(self) -> dict[str, int]:
        return dict(self._sizes)

    async def flush(self) -> None:
        if self._writer:
            await self._writer

    async def _commit_waiting(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            rows, failure = [row for each, _ in group for row in each], None
            try:
                await self._run(self._file.add, rows)
            except StoreError as error:
                failure = error
                for name, _, request in rows:
                    self._sizes[name] -= len(request)
            for _, committed in group:
                # Its sender may have gone away.
                if committed.cancelled():
                    continue
                if failure:
                    committed.set_exception(failure)
                else:
                    committed.set_result(None)


@contextlib.asynccontextmanager
async def open_local(folder: Path) -> AsyncIterator[LocalOutbox]:
    async with contextlib.AsyncExitStack() as stack:
        thread = stack.enter_context(ThreadPoolExecutor(1, "spool"))
        run = asyncio.get_running_loop().run_in_executor
        file = await run(thread, SpoolFile, folder)
        stack.push_async_callback(run, thread, file.close)
        outbox = LocalOutbox(file, thread, await run(thread, file.sizes))
        stack.push_async_callback(outbox.flush)
        yield outbox
