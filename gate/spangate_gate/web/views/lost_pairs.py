"""The pairs that a candidate lost. This opens the seal, and is on record before it returns."""

from dataclasses import dataclass
from http import HTTPStatus

from pydantic import Field

from spangate_core.config import RECORDED, Config
from spangate_core.records.calls import Message, Request
from spangate_core.records.verdicts import Epoch, Phase, Scores, Side
from spangate_core.store import Connection, Lane
from spangate_core.store.engine import audit
from spangate_core.store.gates import epochs, reviews, seal
from spangate_core.store.spend import completions
from spangate_core.text import one_line
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.draw import described
from spangate_gate.gates.known import declaration_of
from spangate_gate.web.parameters import NEWEST, Named, Page, Paging, page_of
from spangate_gate.web.refusal import HttpError
from spangate_gate.web.site import Site
from spangate_gate.web.views.gates import epoch_of
from spangate_gate.web.visitor import Visitor

_REPEAT_SECONDS, _CLOCK_SLACK_SECONDS = 600, 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Answered:
    """Has no list of wrong fields: the keys of one sealed answer may be its data."""

    model: str
    score: float | None
    failure: str | None
    notes: list[str]
    #: ``None`` where there was no answer, or it has been erased.
    answer: Message | None


@dataclass(frozen=True, slots=True, kw_only=True)
class LostPair:
    phase: Phase
    position: int
    #: ``None`` once it is erased.
    request: Request | None
    expected: Message | None
    candidate: Answered
    reference: Answered
    #: Whether a person preferred the reference's answer, and who, unless that has been erased.
    by_review: bool
    reviewer: str | None


@dataclass(frozen=True)
class Lost(Page[LostPair]):
    epoch: int
    #: All that the candidate lost in this epoch, watched pairs included.
    total: int


class OpeningForm(Named, Paging):
    reason: str = Field(default="", max_length=seal.LONGEST_REASON, description="Is required.")
    by: str = Field(default="", max_length=400, description="Your name, unless a proxy gives it.")
    epoch: int | None = Field(default=None, ge=1, le=NEWEST)
    asked_at: float | None = Field(
        default=None,
        allow_inf_nan=False,
        description="When the form was shown. Sent again within ten minutes, it is logged once.",
    )
    page_size: int = Field(default=10, ge=1, le=50)


async def lost_pairs(visitor: Visitor, asked: OpeningForm) -> Lost:
    """Open the pairs that the candidate lost. It is logged, and later attempts leave them out."""
    site = visitor.site
    if not (reason := await reason_of(site, asked)):
        raise HttpError(HTTPStatus.BAD_REQUEST, "Say why the seal is opened. Nothing was opened.")
    if not (actor := await visitor.name(asked.by)):
        raise HttpError(HTTPStatus.BAD_REQUEST, "Give your name for the log. Nothing was opened.")
    declaration, lost, drawn = await site.quick.read(_read, site.config, asked)
    if drawn:
        now, start = site.clock(), f", from number {asked.offset + 1:,}" if asked.offset else ""
        opening = audit.Opening(
            at=now,
            actor=actor,
            action="pairs",
            subject=declaration.gate.task,
            reason=reason,
            detail=f"{len(drawn):,} lost in epoch {lost.epoch}{start}: {described(declaration)}",
        )
        if asked.asked_at is None:
            await site.store.commit(Lane.GATES, audit.record, opening)
        else:
            since = max(asked.asked_at - _CLOCK_SLACK_SECONDS, now - _REPEAT_SECONDS)
            await site.store.commit(Lane.GATES, audit.record_once, opening, since=since)
        shown = [(each.call, case) for each in drawn for case in each.cases]
        await site.store.commit(Lane.CURATION, seal.mark_opened, shown, now)
    return lost


async def reason_of(site: Site, asked: OpeningForm) -> str:
    return one_line(await site.redacted(asked.reason), seal.LONGEST_REASON)


def _read(
    connection: Connection, config: Config, asked: OpeningForm
) -> tuple[Declaration, Lost, list[seal.Drawn]]:
    declaration = declaration_of(connection, config, asked.name)
    epoch, gate = epoch_of(connection, declaration, asked.epoch), declaration.gate
    [current] = epochs.latest(connection, declaration.digest)
    if not declaration.test.anytime and None in (epoch.closed_at, current.closed_at):
        raise HttpError(
            HTTPStatus.CONFLICT,
            "This look is unfinished, and whether to finish it must not depend on how it is going. "
            "Nothing was opened.",
        )
    lost = _lost(connection, epoch)
    page, items, opened = page_of(lost, asked), [], []
    for phase, position, scores in page.items:
        drawn = seal.drawn(connection, epoch.id, phase, position)
        sides = scores.candidate, scores.reference
        named = (side.fingerprint for side in sides if drawn and side.fingerprint)
        cached = completions.find(connection, named)
        ours, theirs = (cached.get(side.fingerprint or "", {}).get("message") for side in sides)
        if drawn:
            opened.append(drawn)
            theirs = drawn.key.recorded if gate.reference == RECORDED else theirs
        contest = scores.contest
        item = contest.item if contest and contest.item else ""
        # What the reviewer saw outlasts a model's cached answers.
        if contest and drawn and (blind := reviews.blind_pair(connection, item)):
            a, b = blind.a.message, blind.b.message
            ours, theirs = (a, b) if contest.candidate_first else (b, a)
        review = reviews.find(connection, [item]).get(item)
        items.append(
            LostPair(
                phase=phase,
                position=position,
                request=drawn.call.request if drawn else None,
                expected=drawn.key.expected if drawn else None,
                candidate=_answered(gate.candidate, scores.candidate, ours),
                reference=_answered(gate.reference, scores.reference, theirs),
                by_review=contest is not None,
                reviewer=(review and review.author) or None,
            )
        )
    return declaration, Lost(items, page.next_page_token, epoch.number, len(lost)), opened


def _lost(connection: Connection, epoch: Epoch) -> list[tuple[Phase, int, Scores]]:
    """Only pairs that were counted: more may have been in flight when the epoch closed."""
    finding = epoch.finding
    tested, read = (finding.pairs, finding.pairs_read or finding.pairs) if finding else (0, 0)
    return [
        (phase, position, scores)
        for phase, count in ((Phase.TEST, read), (Phase.WATCH, epoch.watch.pairs))
        for position, scores in seal.lost(connection, epoch.id, phase, count)
        # A slice counts its pairs also after the whole has stopped.
        if phase is Phase.WATCH or position < tested or scores.placing.slices
    ]


def _answered(model: str, side: Side, answer: Message | None) -> Answered:
    return Answered(
        model=model, score=side.score, failure=side.failure, notes=side.notes, answer=answer
    )
