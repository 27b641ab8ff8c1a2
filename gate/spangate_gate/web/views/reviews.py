"""Reviews as JSON. Nothing here tells which model wrote which answer."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Literal

from pydantic import Field

from spangate_core.config import Config
from spangate_core.store import Connection
from spangate_core.store.gates.reviews import Choice
from spangate_gate.gates.known import declaration_of, gate_names
from spangate_gate.present.queues.cards import Card
from spangate_gate.present.queues.review_progress import Outlook, outlook_of
from spangate_gate.present.queues.reviews import ReviewQueue
from spangate_gate.web.parameters import Digest, OfTask, Page, Paging, page_of
from spangate_gate.web.refusal import HttpError
from spangate_gate.web.site import Site
from spangate_gate.web.visitor import Visitor


class Reviewer(OfTask):
    by: str = Field(default="", max_length=400, description="Your name, unless a proxy gives it.")


class OwnReview(Reviewer):
    item: Digest


class GivenReview(OwnReview):
    label: Choice
    source: Literal["human"] = Field(description="Labels from a model never decide a gate.")


@dataclass(frozen=True, slots=True)
class NextPair:
    #: ``None`` when nothing is owed that nobody else holds.
    pair: Card | None
    outlook: Outlook


@dataclass(frozen=True, slots=True)
class ReviewReceipt:
    #: False if an earlier review of the pair stands.
    stored: bool
    outlook: Outlook


async def outlooks(site: Site, asked: Paging) -> Page[Outlook]:
    """For each task that people decide: the reviews that it is owed, the most first."""

    def query(connection: Connection, config: Config) -> Page[Outlook]:
        names = gate_names(connection, config)
        tasks = dict.fromkeys(declaration_of(connection, config, name).gate.task for name in names)
        found = (outlook_of(connection, config, site.clock(), task) for task in tasks)
        by_people = [each for each in found if each.gates]
        return page_of(sorted(by_people, key=lambda each: -each.reviews_owed), asked)

    return await site.quick.read(query, site.config)


async def outlook(site: Site, task: str) -> Outlook:
    await _require_gate(site, task)
    return await site.quick.read(outlook_of, site.config, site.clock(), task)


async def next_pair(visitor: Visitor, asked: Reviewer) -> NextPair:
    """Hold the next pair for this person. It is sealed content, and its opening is logged."""
    showing = await (await _queue(visitor, asked)).next()
    return NextPair(showing.card if showing else None, await outlook(visitor.site, asked.task))


async def give(visitor: Visitor, asked: GivenReview) -> ReviewReceipt:
    """Store a person's choice between a pair's first answer, a, and its second, b."""
    stored = await (await _queue(visitor, asked)).give(asked.item, asked.label)
    return ReviewReceipt(stored, await outlook(visitor.site, asked.task))


async def undo(visitor: Visitor, asked: OwnReview) -> Outlook:
    """Take back one's own review within an hour, unless a verdict rests on it."""
    await (await _queue(visitor, asked)).take_back(asked.item)
    return await outlook(visitor.site, asked.task)


async def _queue(visitor: Visitor, asked: Reviewer) -> ReviewQueue:
    site = visitor.site
    await _require_gate(site, asked.task)
    person = await visitor.person(asked.by)
    return ReviewQueue(site.store, site.config, site.clock, asked.task, person)


async def _require_gate(site: Site, task: str) -> None:
    if not await site.quick.read(gate_names, site.config, task):
        raise HttpError(HTTPStatus.NOT_FOUND, "There is no task of that name with a gate.")
