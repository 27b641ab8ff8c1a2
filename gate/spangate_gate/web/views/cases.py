"""Train and validation cases, with each model's replayed answer."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from http import HTTPStatus

from pydantic import Field

from spangate_core.config import RECORDED, Config
from spangate_core.records.calls import Message, Request, text_of
from spangate_core.records.cases import Partition, Provenance
from spangate_core.records.money import to_usd
from spangate_core.store import Connection
from spangate_core.store.cases import cases, uses
from spangate_core.store.engine.sql import chunks
from spangate_core.store.explore import replays
from spangate_core.store.gates import seal
from spangate_core.store.reports import browsing
from spangate_core.text import one_line
from spangate_gate.explore.compare.kept_answers import graders_key, model_key
from spangate_gate.explore.forecast import with_judge
from spangate_gate.explore.model_roles import allowed_models
from spangate_gate.web.parameters import Digest, Name, OfTask, Page, Parameters
from spangate_gate.web.refusal import HttpError
from spangate_gate.web.site import Site
from spangate_gate.web.views.tasks import require_task

#: One request searches no further than either.
SEARCHED_CASES, _SEARCHED_CHARACTERS = 300, 8_000_000
_AT_ONCE, _EXCERPT = 100, 160


@dataclass(frozen=True, slots=True, kw_only=True)
class Replayed:
    model: str
    #: ``None`` is unknown, or not graded by the task's present graders.
    score: float | None
    #: Why it lost: the assertions that failed, the judge's reason, or why there was no answer.
    reasons: list[str]
    steps: list[Message]
    answer: Message
    cost_usd: float | None
    seconds: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class CaseDetail:
    id: str
    task: str
    partition: Partition
    count: int
    #: When the request was last curated, and when the call that is shown was made.
    seen_at: float
    called_at: float
    revision: str
    request: Request
    #: Both are ``None`` where feedback has withdrawn the expected answer.
    expected: Message | None
    provenance: Provenance | None
    served_by: str
    recorded: Message | None
    replays: list[Replayed]


@dataclass(frozen=True, slots=True, kw_only=True)
class CaseView:
    id: str
    partition: Partition
    count: int
    #: The start of the last message, and of the expected answer.
    request: str
    expected: str | None
    #: By model.
    scores: dict[str, float | None]


@dataclass(frozen=True)
class Cases(Page[CaseView]):
    #: How many this request looked at. A page may be short, or empty, and not the last.
    searched: int
    #: The task's train and validation cases.
    total: int


class CaseSearch(OfTask):
    q: str = Field(default="", max_length=200, description="Text to find, in any letter case.")
    failed: Name | None = Field(default=None, description="Only where this model lost points.")
    page_size: int = Field(default=25, ge=1, le=200)
    page_token: Digest = ""


class OfCase(Parameters):
    id: Digest


async def search(site: Site, asked: CaseSearch) -> Cases:
    """A task's train and validation cases. One request searches at most 300."""
    found = await site.quick.read(_search, site.config, asked)
    await seal.note_shown(site.store, [each.id for each in found.items])
    return found


async def case(site: Site, asked: OfCase) -> CaseDetail:
    """One train or validation case, with each model's answer and the assertions that it failed."""

    def query(connection: Connection, config: Config) -> CaseDetail:
        entry = cases.entries(connection, [asked.id]).get(asked.id)
        if entry is None or entry.partition not in browsing.OPEN:
            raise HttpError(HTTPStatus.NOT_FOUND, "There is no such train or validation case.")
        return next(_details(connection, config, entry.task, [entry]))

    found = await site.quick.read(query, site.config)
    await seal.note_shown(site.store, [found.id])
    return found


def models_of(config: Config, task: str) -> list[str]:
    return [*allowed_models(config, task), RECORDED]


def _search(connection: Connection, config: Config, asked: CaseSearch) -> Cases:
    counted = require_task(connection, config, asked.task).cases
    wanted = asked.q.strip().casefold()
    reach = SEARCHED_CASES if wanted or asked.failed else asked.page_size
    scope = uses.scope_of(connection, config, asked.task)
    entries = browsing.open_cases(connection, scope, asked.page_token, reach + 1)
    found, searched, characters = [], 0, 0
    for each in _details(connection, config, asked.task, entries[:reach]):
        searched += 1
        messages = [*each.request.messages, each.expected or {}, each.recorded or {}]
        text = "\n".join(map(_text, [*messages, *(replay.answer for replay in each.replays)]))
        characters += len(text)
        lost = {r.model for r in each.replays if r.score is not None and r.score < 1}
        if asked.failed in (None, *lost) and wanted in text.casefold():
            found.append(_view(each))
        if len(found) == asked.page_size or characters > _SEARCHED_CHARACTERS:
            break
    last = entries[searched - 1].id if searched < len(entries) else ""
    return Cases(found, last, searched, sum(counted[part] for part in browsing.OPEN))


def _details(
    connection: Connection, config: Config, task: str, entries: Sequence[cases.Entry]
) -> Iterator[CaseDetail]:
    keys = {model: model_key(config, task, model) for model in models_of(config, task)}
    graders = graders_key(with_judge(connection, config, task, time.time()), task)
    for chunk in chunks(entries, _AT_ONCE):
        ids = [entry.id for entry in chunk]
        loaded, replayed = cases.load(connection, ids), defaultdict(list)
        kept = {
            (r.case, r.model): r
            for r in replays.of_cases(connection, chunk[0].task, keys.values(), ids)
        }
        for each in ids:
            for model, key in keys.items():
                if replay := kept.get((each, key)):
                    current, figures = replay.graders == graders, replay.figures
                    replayed[each].append(
                        Replayed(
                            model=model,
                            score=figures.score if current else None,
                            reasons=replay.said.reasons if current else [],
                            steps=replay.said.steps,
                            answer=replay.said.message,
                            cost_usd=None if figures.cost is None else to_usd(figures.cost),
                            seconds=figures.seconds,
                        )
                    )
        for standing in cases.standings(connection, chunk):
            entry, whole = standing.entry, loaded[standing.entry.id]
            yield CaseDetail(
                id=entry.id,
                task=entry.task,
                partition=entry.partition,
                count=entry.occurrences,
                seen_at=entry.seen_at,
                called_at=whole.call.started_at,
                revision=entry.revision,
                request=whole.call.request,
                expected=None if standing.withdrawn else whole.expected,
                provenance=None if standing.withdrawn else entry.provenance,
                served_by=entry.served_by,
                recorded=whole.call.output,
                replays=replayed[entry.id],
            )


def _view(case: CaseDetail) -> CaseView:
    return CaseView(
        id=case.id,
        partition=case.partition,
        count=case.count,
        request=one_line(_text(case.request.messages[-1]), _EXCERPT),
        expected=None if case.expected is None else one_line(_text(case.expected), _EXCERPT),
        scores={replay.model: replay.score for replay in case.replays},
    )


def _text(message: Message) -> str:
    called = (each["function"] for each in message.get("tool_calls", []))
    return " ".join([text_of(message), *(f"{f['name']}({f['arguments']})" for f in called)])
