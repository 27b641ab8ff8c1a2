"""Random histories of a store, after each step of which its tables must agree with each other."""

import random
from collections import Counter

import pytest
from sqlalchemy import Connection, select, update

from spangate_collector.curate.retention import Retention
from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_core.clock import DAY, HOUR
from spangate_core.records.cases import Provenance
from spangate_core.store import Lane, schema
from spangate_core.store.cases import cases, labels
from spangate_core.store.engine import tallies
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.gates import seal
from tests.support.telemetry import chat, said, span

PROMPTS = [said("system", f"You are the {name} desk. " * 20) for name in ("sales", "returns")]
RULES = [
    {},
    {"sales": {"match_prompt": "sales"}},
    {"all": {"match": {"service.name": "support"}}},
    {"support": {"params": {"temperature": 0.5}}},
]
RETENTION = 3 * DAY


class History:
    """The model is the set of calls that may be there, and the marks that must last."""

    def __init__(self, rng, timeline, configure, store, clock):
        self.rng, self.timeline, self.store, self.clock = rng, timeline, store, clock
        self.configure = configure
        self.held, self.golden, self.opened, self.shown = set(), set(), set(), set()

    async def traffic(self):
        rng, spans = self.rng, []
        for _ in range(rng.randint(1, 8)):
            asked = [*rng.sample(PROMPTS, rng.randint(0, 1)), said("user", f"q{rng.randrange(6)}")]
            asked += [said("assistant", "a"), said("user", "more")] * (rng.random() < 0.3)
            answer, expected = rng.choice(["a", "a", "b", None]), rng.choice([None, None, "a"])
            named = {"session.id": f"c-{rng.randrange(8)}"} if rng.random() < 0.7 else {}
            # A trace's id decides its lot, so it must follow from the seed.
            ids = {"trace_id": rng.randbytes(16), "span_id": rng.randbytes(8)}
            attributes = chat(asked, answer, expected=expected) | named
            spans.append(span(attributes, at=self.clock(), **ids))
        self.held |= {each.span_id.hex() for each in spans}
        await self.timeline.curate(*spans)

    async def label(self, one):
        provenance = self.rng.choice([Provenance.HUMAN_GOLDEN, Provenance.USER_FEEDBACK])
        terms = {"author": "ada", "at": self.clock(), "correct": True, "correction": None}
        label = labels.on(one.call, provenance=provenance, **terms)
        await self.store.commit(Lane.CURATION, labels.save, label)
        if provenance is Provenance.HUMAN_GOLDEN:
            self.golden.add(one.call.span_id)

    async def look(self, _):
        if found := await self.timeline.cases():
            case = self.rng.choice(found)
            if case.partition == "decision":
                await self.store.commit(Lane.CURATION, cases.mark_opened, [case.id], self.clock())
                self.opened.add(case.id)
            else:
                await seal.note_shown(self.store, [case.id])
                self.shown.add(case.id)

    async def sort(self, _):
        self.timeline.restart(tasks=self.rng.choice(RULES))
        await self.timeline.after(1)
        await self.renamed()

    async def forget(self, one):
        theirs = [f for f in await self.timeline.filed() if f.conversation == one.conversation]
        subject = Forgettable([one.conversation], is_conversation=True)
        await Erasure(subject, self.store, self.clock).run()
        self.held -= {each.call.span_id for each in theirs}
        await self.renamed()

    async def renamed(self):
        """A mark follows a case to its new name, and is erased with it."""
        left = {case.id for case in await self.timeline.cases()}
        self.opened &= left
        self.shown &= left

    async def age(self, _):
        await self.timeline.after(self.rng.choice([HOUR, DAY, 2 * DAY]))
        before = self.clock() - RETENTION
        old = {f.call.span_id for f in await self.timeline.filed() if f.curated_at < before}
        self.held -= old - self.golden
        await self.sweep(retention="3d")

    async def sample(self, _):
        before, limit = await self.timeline.filed(), self.rng.randint(1, 8)
        await self.sweep(retention="3650d", max_cases_per_task=limit)
        after = await self.timeline.filed()
        cut = {(f.task, f.conversation) for f in before if f not in after}
        self.held -= {
            f.call.span_id for f in before if (f.task, f.conversation) in cut
        } - self.golden
        # The limit does not count what stays for a person's label.
        labelled = {f.case for f in after if f.call.span_id in self.golden}
        sizes = Counter(c.task for c in await self.timeline.cases() if c.id not in labelled)
        assert max(sizes.values(), default=0) <= limit

    def sweep(self, **curation):
        config = self.configure(curation=curation)
        return Retention(config, self.store, self.clock).catch_up(trust_clock=True)

    def check(self, connection):
        def rows(table):
            return connection.execute(select(table)).all()

        def tally(name):
            return {key: n for key, n in tallies.read(connection, name).items() if n}

        calls, kept = rows(schema.calls), rows(schema.cases)
        assert {call.span_id for call in calls} == self.held
        assert tally(Tally.CALLS) == Counter((call.task, "") for call in calls)
        assert tally(Tally.NOT_REPLAYABLE) == Counter((c.task, c.reason) for c in calls if c.reason)
        assert tally(Tally.CASES) == Counter((case.task, case.partition) for case in kept)
        assert {c.id: c.occurrences for c in kept} == Counter(c.case_id for c in calls if c.case_id)
        assert {row.id for row in rows(schema.preambles)} == {c.preamble for c in calls} - {None}
        assert {row.span_id for row in rows(schema.labels)} <= self.held
        assert cases.load(connection, [case.id for case in kept]).keys() == {c.id for c in kept}

        in_use = {(call.task, call.conversation) for call in calls}
        named = {(row.task, row.id): row for row in rows(schema.conversations)}
        assert in_use <= named.keys()
        assert all(key in in_use or row.opened_at is not None for key, row in named.items())
        for case in kept:
            own = [call for call in calls if call.case_id == case.id]
            assert case.span_id in {call.span_id for call in own}
            assert (case.task, case.conversation) in {(c.task, c.conversation) for c in own}
            if case.id in self.opened | self.shown:
                assert case.partition != "decision" or case.opened_at is not None


@pytest.mark.parametrize("seed", range(3))
async def test_any_history_leaves_the_tables_in_agreement(timeline, configure, store, clock, seed):
    fix = update(schema.identity).where(schema.identity.c.name == "salt").values(value=str(seed))
    await store.commit(Lane.SCHEMA, Connection.execute, fix)
    rng = random.Random(seed)
    history = History(rng, timeline, configure, store, clock)
    steps = history.label, history.look, history.sort, history.forget, history.age, history.sample
    for _ in range(40):
        filed = await timeline.filed()
        await (
            rng.choice(steps)(rng.choice(filed))
            if filed and rng.random() < 0.65
            else history.traffic()
        )
        await store.read(history.check)
