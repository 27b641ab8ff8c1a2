"""The routes of ``/api/v1``. Names go in the query, since they may hold slashes and dots."""

import asyncio
import functools

from spangate_core.records.calls import JsonObject
from spangate_gate.web.openapi import describe
from spangate_gate.web.parameters import Parameters
from spangate_gate.web.routes import ADMINS, EVERY_ROLE, LABELLERS, READERS, Route
from spangate_gate.web.site import Site
from spangate_gate.web.views import cases, gates, labelling, lost_pairs, reviews, summaries, tasks

PREFIX = "/api/v1"

_DESCRIBED = [
    Route("GET", f"{PREFIX}/status", READERS, summaries.status),
    Route("GET", f"{PREFIX}/doctor", READERS, summaries.doctor),
    Route("GET", f"{PREFIX}/gates", READERS, gates.gates),
    Route("GET", f"{PREFIX}/gate", READERS, gates.gate),
    Route("GET", f"{PREFIX}/gate/narrowing", READERS, gates.narrowing),
    Route("GET", f"{PREFIX}/gate/epochs", READERS, gates.tests),
    Route("GET", f"{PREFIX}/gate/verdicts", READERS, gates.verdicts),
    Route("POST", f"{PREFIX}/gate/lost-pairs", ADMINS, lost_pairs.lost_pairs),
    Route("GET", f"{PREFIX}/audit", READERS, gates.audit),
    Route("GET", f"{PREFIX}/tasks", READERS, tasks.tasks),
    Route("GET", f"{PREFIX}/task", READERS, tasks.task),
    Route("GET", f"{PREFIX}/comparison", READERS, tasks.compared),
    Route("GET", f"{PREFIX}/abtests", READERS, tasks.abtests),
    Route("GET", f"{PREFIX}/cases", READERS, cases.search),
    Route("GET", f"{PREFIX}/case", READERS, cases.case),
    Route("GET", f"{PREFIX}/labelling", EVERY_ROLE, labelling.progress),
    Route("GET", f"{PREFIX}/reviews", EVERY_ROLE, reviews.outlooks),
    Route("POST", f"{PREFIX}/review/next", LABELLERS, reviews.next_pair),
    Route("POST", f"{PREFIX}/review", LABELLERS, reviews.give),
    Route("POST", f"{PREFIX}/review/undo", LABELLERS, reviews.undo),
    Route("GET", f"{PREFIX}/spend", READERS, summaries.spend),
    Route("GET", f"{PREFIX}/ledger", READERS, summaries.ledger),
]
_description = functools.cache(lambda: describe(_DESCRIBED))


async def _openapi(_site: Site, _asked: Parameters) -> JsonObject:
    return await asyncio.to_thread(_description)


ROUTES = [*_DESCRIBED, Route("GET", f"{PREFIX}/openapi.json", EVERY_ROLE, _openapi)]
