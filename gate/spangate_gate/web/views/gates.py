"""Gates: their verdicts, their tests, and how the evidence came in."""

from dataclasses import dataclass
from http import HTTPStatus

import numpy as np
from pydantic import Field

from spangate_core.config import Config
from spangate_core.records.calls import JsonObject
from spangate_core.records.money import to_usd
from spangate_core.records.verdicts import Cause, Epoch, Finding, Phase
from spangate_core.store import Connection
from spangate_core.store.engine.audit import Opening
from spangate_core.store.gates import epochs, history, pairs
from spangate_core.store.reports import browsing
from spangate_gate.decide.evidence import Evidence, natural
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.stats import sequential
from spangate_gate.gates import lifecycle
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.known import as_configured, declaration_of, gate_names
from spangate_gate.gates.status import GateStatus, gate_status, gate_statuses
from spangate_gate.gates.verify import verify
from spangate_gate.web.parameters import Name, Named, Page, Paging, page_of
from spangate_gate.web.refusal import HttpError
from spangate_gate.web.site import Site

_POINTS = 24


@dataclass(frozen=True, slots=True, kw_only=True)
class GateView:
    name: str
    #: Whether it was decided by ``spangate gate`` or ``eval``, and not on a schedule.
    one_look: bool
    #: False for a look whose models or graders are not those of the daemon's config.
    as_configured: bool
    status: GateStatus


@dataclass(frozen=True, slots=True, kw_only=True)
class GateDetail(GateView):
    #: The test that the status speaks of.
    epoch: int | None
    declared_at: float | None
    terms: JsonObject


@dataclass(frozen=True, slots=True, kw_only=True)
class EpochView:
    number: int
    cause: Cause
    revision: str | None
    attempt: int | None
    opened_at: float
    closed_at: float | None
    finding: Finding | None
    watch_pairs: int
    spend_usd: float


@dataclass(frozen=True, slots=True)
class Point:
    pairs: int
    mean: float
    lower: float
    upper: float


@dataclass(frozen=True, slots=True)
class Narrowing:
    """The interval after some of the pairs. Empty for one look, which has only its last."""

    points: list[Point]


class Listing(Paging):
    page_size: int = Field(default=10, ge=1, le=50)
    task: Name | None = None


class History(Named, Paging):
    pass


class Audit(Paging):
    task: Name | None = None


async def gates(site: Site, asked: Listing) -> Page[GateView]:
    """Each gate's verdict: those of the config, and then those that looked once."""
    config, now = site.config, site.clock()

    def query(connection: Connection) -> Page[GateView]:
        names = page_of(gate_names(connection, config, asked.task), asked)
        declared = [declaration_of(connection, config, name) for name in names.items]
        statuses = gate_statuses(connection, declared, now)
        views = [
            GateView(
                name=each.name,
                one_look=not each.test.anytime,
                as_configured=as_configured(config, each),
                status=statuses[each.name],
            )
            for each in declared
        ]
        return Page(views, names.next_page_token)

    return await site.quick.read(query)


async def gate(site: Site, asked: Named) -> GateDetail:
    """One gate's verdict and its declaration."""
    config, now = site.config, site.clock()

    def query(connection: Connection) -> GateDetail:
        declaration = declaration_of(connection, config, asked.name)
        shown = lifecycle.shown(connection, declaration)[0]
        stored = browsing.declarations(connection, [declaration.digest]).get(declaration.digest)
        return GateDetail(
            name=declaration.name,
            one_look=not declaration.test.anytime,
            as_configured=as_configured(config, declaration),
            status=gate_status(connection, declaration, now),
            epoch=shown[-1].number if shown else None,
            declared_at=stored.at if stored else None,
            terms=declaration.terms,
        )

    return await site.quick.read(query)


async def tests(site: Site, asked: History) -> Page[EpochView]:
    """The epochs of a gate's present declaration, newest first."""

    def query(connection: Connection, config: Config) -> Page[EpochView]:
        declaration = declaration_of(connection, config, asked.name)
        found = page_of(epochs.latest(connection, declaration.digest, None), asked)
        return Page([_epoch(each) for each in found.items], found.next_page_token)

    return await site.quick.read(query, site.config)


async def verdicts(site: Site, asked: History) -> Page[history.Change]:
    """Each change of a gate's verdict, newest first."""

    def query(connection: Connection, config: Config) -> Page[history.Change]:
        name = declaration_of(connection, config, asked.name).name
        found = history.page(connection, name, asked.before, asked.page_size)
        return Page(found, str(found[-1].number) if found and found[-1].number > 1 else "")

    return await site.quick.read(query, site.config)


async def audit(site: Site, asked: Audit) -> Page[Opening]:
    """Who opened the seal or erased, and why; newest first."""
    size = asked.page_size
    found = await site.quick.read(browsing.audit_log, asked.task, asked.before, size + 1)
    last = str(found[size - 1][0]) if len(found) > size else ""
    return Page([opening for _, opening in found[:size]], last)


async def narrowing(site: Site, asked: Named, *, wait: bool = True) -> Narrowing:
    """How a scheduled gate's interval narrowed over its pairs."""

    def query(connection: Connection, config: Config) -> tuple[Declaration, list[Epoch]]:
        declaration = declaration_of(connection, config, asked.name)
        return declaration, lifecycle.shown(connection, declaration)[0]

    declaration, shown = await site.quick.read(query, site.config)
    if not (declaration.test.anytime and shown) or (finding := shown[-1].finding) is None:
        return Narrowing([])
    given = shown[-1].id, finding.pairs, declaration.rule.of_epoch(shown[-1])
    return await site.memo.get(
        (*given, shown[-1].amendments), lambda: site.slow.read(_narrowing, *given), wait=wait
    )


async def verified(site: Site, gate: GateDetail) -> bool | None:
    """Whether the stored pairs give the stored verdicts; ``None`` while there is none."""
    if not (gate.status.final and gate.status.pairs):
        return None
    return (await site.slow.read(verify, gate.status.declaration)).verified


def epoch_of(connection: Connection, declaration: Declaration, number: int | None) -> Epoch:
    """Return the epoch with this number, or else the one that the gate's status speaks of."""
    if number is None:
        found = lifecycle.shown(connection, declaration)[0]
    else:
        every = epochs.latest(connection, declaration.digest, None)
        found = [each for each in every if each.number == number]
    if not found:
        raise HttpError(HTTPStatus.NOT_FOUND, "The gate has no such epoch.")
    return found[-1]


def _epoch(epoch: Epoch) -> EpochView:
    return EpochView(
        number=epoch.number,
        cause=epoch.cause,
        revision=epoch.revision or None,
        attempt=epoch.attempt,
        opened_at=epoch.opened_at,
        closed_at=epoch.closed_at,
        finding=epoch.finding,
        watch_pairs=epoch.watch.pairs,
        spend_usd=to_usd(epoch.spent),
    )


def _narrowing(connection: Connection, epoch: int, count: int, rule: Rule) -> Narrowing:
    scores = pairs.completed(connection, epoch, Phase.TEST, start=0)[:count]
    evidence = Evidence(scores, rule.scale)
    # Closer together at the start, where the interval changes most.
    steps = np.unique(np.ceil(len(scores) * np.linspace(0, 1, _POINTS + 1) ** 2).astype(int))
    return Narrowing(
        [
            Point(
                step,
                natural(evidence.likely[:step].mean(), rule),
                natural(sequential.lower_bound(evidence.lowest[:step], rule.alpha), rule),
                natural(sequential.upper_bound(evidence.highest[:step], rule.alpha), rule),
            )
            for step in steps[1:].tolist()
        ]
    )
