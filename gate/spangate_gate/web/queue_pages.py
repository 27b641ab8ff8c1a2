"""The pages on which people review and label.

Each item on screen has an address of its own and each form names its item, so that Back, a reload
and a second press all act on what the person sees, once.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, ClassVar, Literal

from pydantic import Field
from starlette.responses import Response

from spangate_core.errors import SpangateError, StoreError
from spangate_core.net.access import Role
from spangate_gate.present.queues.labels import LabelQueue
from spangate_gate.present.queues.queue import SharedQueue, Showing
from spangate_gate.present.queues.reviews import QUESTION, ReviewQueue
from spangate_gate.web.html import link, redirect, render
from spangate_gate.web.parameters import Digest, Name, OfTask, Paging
from spangate_gate.web.refusal import HttpError
from spangate_gate.web.routes import EVERY_ROLE, LABELLERS, Route
from spangate_gate.web.site import Site
from spangate_gate.web.views import labelling, reviews
from spangate_gate.web.visitor import Visitor


class TabState(OfTask):
    #: Which of the browser's names this tab goes by.
    seat: Digest = ""
    #: Whether text is shown as it was written.
    raw: bool = False


class QueueAddress(Paging):
    task: Name | None = None
    seat: Digest = ""
    raw: bool = False
    item: Digest = ""
    #: What this tab answered last, and whether someone else had been quicker.
    last: Digest = ""
    late: bool = False
    rename: bool = False


class Introduction(OfTask):
    by: str = Field(default="", max_length=400)


class OfItem(TabState):
    item: Digest


class ChoiceForm(OfItem):
    label: Literal["a", "b", "tie", "pass", "fail"]
    correction: str = ""


@dataclass(frozen=True, slots=True)
class Button:
    words: str
    #: The first is the one shown.
    keys: str


class QueuePages(ABC):
    #: The path, the template and the word on the page.
    name: ClassVar[str]
    queue: ClassVar[type[SharedQueue]]
    buttons: ClassVar[dict[str, Button]]

    @abstractmethod
    async def tasks(self, visitor: Visitor, asked: Paging) -> Response: ...

    @abstractmethod
    async def progress(self, site: Site, task: str) -> dict[str, Any]:
        """Return what the template needs of the task. Raises ``HttpError`` if it has no queue."""

    async def page(self, visitor: Visitor, asked: QueueAddress) -> Response:
        if asked.task is None:
            return await self.tasks(visitor, asked)
        progress = await self.progress(visitor.site, asked.task)
        if visitor.role is Role.READ or asked.rename or not await visitor.name(seat=asked.seat):
            return await self._ask_name(visitor, asked.task)
        queue = await self._queue(visitor, asked.task, asked.seat)
        asked = asked.model_copy(update={"seat": visitor.seat_of(queue.person)})
        showing = await queue.show(asked.item) if asked.item else None
        if not showing and (waiting := await queue.next()):
            return redirect(self._address(asked, item=waiting.card.item))
        return await self._render(visitor, asked, queue, showing, progress)

    async def introduce(self, visitor: Visitor, asked: Introduction) -> Response:
        if not (name := await visitor.name(asked.by)):
            return await self._ask_name(visitor, asked.task, "Give your name.")
        try:
            (await visitor.site.book()).require_person(name)
        except SpangateError:
            return await self._ask_name(visitor, asked.task, "That name is taken. Give another.")
        response = redirect(link(f"/{self.name}", task=asked.task, seat=visitor.seat_of(name)))
        visitor.remember(name, response)
        return response

    async def give(self, visitor: Visitor, asked: ChoiceForm) -> Response:
        if asked.label not in self.buttons:
            raise HttpError(HTTPStatus.BAD_REQUEST, f"label: It is {' or '.join(self.buttons)}.")
        queue = await self._queue(visitor, asked.task, asked.seat)
        correction = asked.correction.replace("\r\n", "\n").strip()
        try:
            redacted = correction and await visitor.site.redacted(correction)
            taken = await queue.give(asked.item, asked.label, redacted)
        except SpangateError as error:
            return await self._refused(visitor, asked, queue, error, correction)
        return redirect(self._address(asked, item="", last=taken and asked.item, late=not taken))

    async def undo(self, visitor: Visitor, asked: OfItem) -> Response:
        queue = await self._queue(visitor, asked.task, asked.seat)
        try:
            await queue.take_back(asked.item)
        except SpangateError as error:
            return await self._refused(visitor, asked, queue, error)
        return redirect(self._address(asked))

    async def skip(self, visitor: Visitor, asked: OfItem) -> Response:
        await (await self._queue(visitor, asked.task, asked.seat)).skip(asked.item)
        return redirect(self._address(asked, item=""))

    def routes(self) -> list[Route]:
        path = f"/{self.name}"
        return [
            Route("GET", path, EVERY_ROLE, self.page),
            Route("POST", path, LABELLERS, self.give),
            Route("POST", f"{path}/name", LABELLERS, self.introduce),
            Route("POST", f"{path}/undo", LABELLERS, self.undo),
            Route("POST", f"{path}/skip", LABELLERS, self.skip),
        ]

    def _address(self, asked: QueueAddress | TabState, **changes: object) -> str:
        kept = asked.model_dump(include={"task", "seat", "raw", "item", "last", "late"})
        return link(f"/{self.name}", **kept | changes)

    async def _queue(self, visitor: Visitor, task: str, seat: str) -> SharedQueue:
        site = visitor.site
        return self.queue(
            site.store, site.config, site.clock, task, await visitor.person(seat=seat)
        )

    async def _ask_name(self, visitor: Visitor, task: str, fault: str = "") -> Response:
        status = HTTPStatus.BAD_REQUEST if fault else HTTPStatus.OK
        here = link(f"/{self.name}", task=task, rename=bool(await visitor.name()))
        return await render(visitor, "name", status, kind=self, task=task, here=here, fault=fault)

    async def _refused(
        self,
        visitor: Visitor,
        asked: OfItem,
        queue: SharedQueue,
        error: SpangateError,
        correction: str = "",
    ) -> Response:
        if isinstance(error, StoreError):
            raise error
        progress = await self.progress(visitor.site, asked.task)
        showing = await queue.show(asked.item) or await queue.next()
        item = showing.card.item if showing else ""
        place = QueueAddress(task=asked.task, seat=asked.seat, raw=asked.raw, item=item)
        # It was written for one answer, and must not turn up under another.
        kept = correction if item == asked.item else ""
        return await self._render(visitor, place, queue, showing, progress, str(error), kept)

    async def _render(
        self,
        visitor: Visitor,
        asked: QueueAddress,
        queue: SharedQueue,
        showing: Showing | None,
        progress: dict[str, Any],
        fault: str = "",
        correction: str = "",
    ) -> Response:
        undone = asked.item if showing and showing.choice else asked.last
        choice = await visitor.site.quick.read(queue.chosen, undone) if undone else None
        return await render(
            visitor,
            self.name,
            HTTPStatus.CONFLICT if fault else HTTPStatus.OK,
            kind=self,
            asked=asked,
            here=self._address(asked, late=False),
            other_view=self._address(asked, late=False, raw=not asked.raw),
            person=queue.person,
            showing=showing,
            undo=choice and {"item": undone, "words": self.buttons[choice].words},
            fault=fault[:1].upper() + fault[1:],
            correction=correction,
            **progress,
        )


class ReviewPages(QueuePages):
    name, queue = "review", ReviewQueue
    buttons: ClassVar = {
        "a": Button("A is better", "a 1"),
        "tie": Button("About the same", "t 2"),
        "b": Button("B is better", "b 3"),
    }

    async def tasks(self, visitor: Visitor, asked: Paging) -> Response:
        found = await reviews.outlooks(visitor.site, asked)
        return await render(visitor, "reviews", asked=asked, tasks=found)

    async def progress(self, site: Site, task: str) -> dict[str, Any]:
        outlook = await reviews.outlook(site, task)
        return {"outlook": outlook, "question": QUESTION, "now": site.clock()}


class LabelPages(QueuePages):
    name, queue = "label", LabelQueue
    buttons: ClassVar = {"pass": Button("Pass", "y p"), "fail": Button("Fail", "n f")}

    async def tasks(self, visitor: Visitor, asked: Paging) -> Response:
        found = await labelling.progress(visitor.site, asked)
        if len(found.items) == 1 and found.items[0].size and not asked.page_token:
            return redirect(link("/label", task=found.items[0].task))
        return await render(visitor, "labelling", asked=asked, tasks=found)

    async def progress(self, site: Site, task: str) -> dict[str, Any]:
        return {"progress": await labelling.progress_of(site, task)}


ROUTES = [*ReviewPages().routes(), *LabelPages().routes()]
