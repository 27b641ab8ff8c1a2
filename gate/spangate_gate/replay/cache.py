"""Find the answers that were paid for, and set aside those of a model that has changed."""

from dataclasses import replace

from spangate_core.store import Connection, Database, Lane
from spangate_core.store.spend import completions
from spangate_gate.replay.batch import Batch
from spangate_gate.replay.completion import Completion
from spangate_gate.replay.plan import Plan

_Found = tuple[Plan, Completion | None]


class Cache:
    def __init__(self, store: Database) -> None:
        self._store = store
        self._finding = Batch[Plan, _Found](lambda plans: store.read(_find, plans))

    async def close(self) -> None:
        await self._finding.drain()

    async def find(self, plan: Plan) -> _Found:
        """Return the plan with the fingerprint that it has by now, and the answer under that."""
        return await self._finding.submit(plan)

    async def saved_before(self, plans: list[Plan], moment: float) -> list[tuple[Plan, Completion]]:
        def read(connection: Connection) -> list[tuple[Plan, Completion]]:
            found = _find(connection, plans, moment)
            return [(plan, answer) for plan, answer in found if answer]

        return await self._store.read(read)

    async def drop(self, plan: Plan) -> None:
        """Stop using all that this plan's model has answered, up to when the plan was looked up."""
        await self._store.commit(Lane.GATES, completions.drop, plan.answerer, plan.drops)


def _find(connection: Connection, plans: list[Plan], before: float | None = None) -> list[_Found]:
    if drops := completions.drops(connection):
        plans = [replace(plan, drops=drops.get(plan.answerer, 0)) for plan in plans]
    keys = [plan.fingerprint for plan in plans]
    found = completions.find(connection, keys, before)
    answers = (Completion.from_json(found[key]) if key in found else None for key in keys)
    return list(zip(plans, answers, strict=True))
