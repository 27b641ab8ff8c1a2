"""What each method does. All read and write the store, so any replica can answer."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sized
from dataclasses import asdict

import grpc

from spangate_core.clock import Clock, wait
from spangate_core.config.section import suggest
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError, StoreError
from spangate_core.redact import Redactor
from spangate_core.store import Database, Lane
from spangate_core.store.gates import gates, history
from spangate_core.text import one_line
from spangate_gate.api import feedback
from spangate_gate.api import gate_pb2 as pb
from spangate_gate.api.convert import to_message
from spangate_gate.explore.calibrate.labels import Book
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.known import gate_names
from spangate_gate.gates.status import SUPERSEDED, gate_status
from spangate_gate.present.queues.review_progress import Outlook, outlook_of
from spangate_gate.present.queues.reviews import NO_MODELS, ReviewQueue, as_row
from spangate_gate.present.store_status import status_of

_PAGE, _MAX_ITEMS = 100, 1000
_POLL_SECONDS = 0.2


class ApiError(Exception):
    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class GateService:
    def __init__(
        self,
        settings: Callable[[], Settings],
        key: bytes,
        store: Database,
        clock: Clock,
        stop: asyncio.Event,
    ) -> None:
        self._settings = settings
        self._key = key
        self._store = store
        self._clock = clock
        self._stop = stop

    async def get_status(self, _request: pb.GetStatusRequest) -> pb.GetStatusResponse:
        status = await self._store.read(status_of, self._settings().config, self._clock())
        return to_message(pb.GetStatusResponse, status)

    async def list_verdicts(self, request: pb.ListVerdictsRequest) -> pb.ListVerdictsResponse:
        token = request.page_token or str(2**31 - 1)
        size = min(request.page_size or _PAGE, _MAX_ITEMS)
        if size < 0 or not (token.isascii() and token.isdigit() and len(token) <= 10):
            message = "page_size cannot be negative, and page_token comes from the previous page."
            raise ApiError(grpc.StatusCode.INVALID_ARGUMENT, message)
        name = self._declaration(request.gate).name
        changes = await self._store.read(history.page, name, int(token), size)
        found = [asdict(c) | asdict(c.finding) | {"difference": c.finding} for c in changes]
        more = bool(changes) and changes[-1].number > 1
        page = {"changes": found, "next_page_token": str(changes[-1].number) if more else ""}
        return to_message(pb.ListVerdictsResponse, page)

    async def run_gate(self, request: pb.RunGateRequest) -> pb.RunGateResponse:
        declaration = self._declaration(request.gate)
        if (await self._store.read(gate_status, declaration, self._clock())).superseded:
            raise ApiError(
                grpc.StatusCode.UNAVAILABLE, f"{SUPERSEDED} Ask again after the rollout."
            )
        ticket = await self._store.commit(Lane.GATES, gates.request_run, declaration.name)
        while request.wait and (await self._store.read(gates.get, request.gate)).served < ticket:
            if await wait(self._stop, _POLL_SECONDS):
                message = "this daemon is stopping. The run is still asked for."
                raise ApiError(grpc.StatusCode.UNAVAILABLE, message)
        status = await self._store.read(gate_status, declaration, self._clock())
        return to_message(pb.RunGateResponse, {"gate": status})

    async def record_labels(self, request: pb.RecordLabelsRequest) -> pb.RecordLabelsResponse:
        given, redactor = request.labels, self._redactor_for(request.labels)
        now = self._clock()
        return await self._store.commit(Lane.CURATION, feedback.record_labels, given, redactor, now)

    async def record_outcomes(self, request: pb.RecordOutcomesRequest) -> pb.RecordOutcomesResponse:
        given, redactor = request.outcomes, self._redactor_for(request.outcomes)
        now = self._clock()
        return await self._store.commit(
            Lane.CURATION, feedback.record_outcomes, given, redactor, now
        )

    async def next_review(self, request: pb.NextReviewRequest) -> pb.NextReviewResponse:
        async with self._reviewing(request.task, request.author) as queue:
            showing = await queue.next()
        pair = showing and as_row(showing.card) | {"share": showing.card.share}
        found = {"pair": pair, "outlook": await self._outlook(request.task)}
        return to_message(pb.NextReviewResponse, found)

    async def record_review(self, request: pb.RecordReviewRequest) -> pb.RecordReviewResponse:
        if request.source != "human":
            raise ApiError(grpc.StatusCode.INVALID_ARGUMENT, f'source is "human": {NO_MODELS}.')
        async with self._reviewing(request.task, request.author) as queue:
            stored = await queue.give(one_line(request.item, 100), request.label)
        found = {"stored": stored, "outlook": await self._outlook(request.task)}
        return to_message(pb.RecordReviewResponse, found)

    async def undo_review(self, request: pb.UndoReviewRequest) -> pb.UndoReviewResponse:
        async with self._reviewing(request.task, request.author) as queue:
            await queue.take_back(one_line(request.item, 100))
        return to_message(pb.UndoReviewResponse, {"outlook": await self._outlook(request.task)})

    @contextlib.asynccontextmanager
    async def _reviewing(self, task: str, author: str) -> AsyncIterator[ReviewQueue]:
        store, config = self._store, self._settings().config
        if not await store.read(gate_names, config, task):
            raise ApiError(grpc.StatusCode.NOT_FOUND, "there is no task of that name with a gate.")
        book = Book(store, Redactor(self._key, config), config, self._clock)
        try:
            if not (name := book.name(author)):
                raise SpangateError("name the person who reviews, as author.")
            book.require_person(name)
            yield ReviewQueue(store, config, self._clock, task, name)
        except StoreError:
            raise
        except SpangateError as error:
            raise ApiError(grpc.StatusCode.INVALID_ARGUMENT, str(error)) from None

    async def _outlook(self, task: str) -> Outlook:
        return await self._store.read(outlook_of, self._settings().config, self._clock(), task)

    def _declaration(self, gate: str) -> Declaration:
        config = self._settings().config
        if gate not in config.gates:
            message = f"there is no such gate. {suggest(gate[:200], config.gates)}"
            raise ApiError(grpc.StatusCode.NOT_FOUND, message)
        return Declaration.of(config, gate)

    def _redactor_for(self, items: Sized) -> Redactor:
        if len(items) > _MAX_ITEMS:
            message = f"send at most {_MAX_ITEMS} at a time. None was recorded."
            raise ApiError(grpc.StatusCode.INVALID_ARGUMENT, message)
        return Redactor(self._key, self._settings().config)
