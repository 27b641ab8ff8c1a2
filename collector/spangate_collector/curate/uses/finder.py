"""Look for a task's uses now and then, and move the stored calls that a finding concerns.

Filing a call only reads templates. A search works on a snapshot and holds no lock, and its result
is dropped if another collector's came first.
"""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace

from spangate_collector.curate.uses.learning import learn
from spangate_collector.curate.uses.matching import UseMatcher, UseTemplate, uses_of
from spangate_collector.curate.uses.sample import LEAST_CONVERSATIONS
from spangate_core.clock import Clock
from spangate_core.config import Config
from spangate_core.errors import StoreError
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.cases import billing, calls, templates
from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.templates import UseSearch
from spangate_core.store.cases.uses import UNMATCHED
from spangate_core.store.engine import turns
from spangate_core.store.upkeep import carry_over

log = logging.getLogger(__name__)

# A search costs about as much as curating 300 calls. It is due when a task's calls have grown by
# this factor, or by so many; by a tenth, once they pause; and at all, after a long time.
_GROWTH, _MOST_CALLS_BETWEEN, _PAUSE_SECONDS, _LONGEST_WAIT = 4, 10_000, 2, 900
#: Past a full sample, it rests for this long, unless the newest calls hold some that fit no use.
_REST_SECONDS = 60
#: With so few calls it costs little, and any new one may show a use.
_FEW_CALLS = 50
_CALLS_A_STEP = 200
#: A search under way is dated this far ahead, so that other collectors do not repeat it.
_SEARCH_SECONDS = 30


class UseFinder:
    def __init__(self, config: Config, store: Database, clock: Clock) -> None:
        self._config = config
        self._store = store
        self._clock = clock
        #: Each task's number of calls, and since when it has had that many.
        self._seen: dict[str, tuple[int, float]] = {}
        #: How many calls each task had when those that fit no use were last counted.
        self._counted: dict[str, int] = {}

    async def step(self, *, force: bool = False) -> bool:
        """Do one piece of the work that is due, if any. With ``force``, one new call is enough."""
        for search, curated in await self._store.read(templates.searches):
            if search.unsettled:
                await self._move(search, curated)
                return True
            if self._is_due(search, curated, force) and (
                force or await self._pays(search, curated)
            ):
                await self._search(search, curated)
                return True
        return False

    async def finish(self) -> None:
        while await carry_over.advance(self._store, self._config) or await self.step(force=True):
            pass

    async def upgrade(self) -> None:
        """Give the calls of an earlier release their uses, if no collector has done so."""
        if await self._store.read(templates.has_calls_without_use):
            await self.finish()

    def _is_due(self, search: UseSearch, curated: int, force: bool) -> bool:
        if not force and 0 < search.at - self._clock() <= 2 * _SEARCH_SECONDS:
            return False
        if search.curated is None:
            return True
        if not (new := abs(curated - search.curated)):
            return False
        now, seen = self._clock(), self._seen.get(search.task)
        if seen is None or seen[0] != curated:
            seen = self._seen[search.task] = curated, now
        return (
            force
            or curated <= _FEW_CALLS
            or new >= min((_GROWTH - 1) * search.curated, _MOST_CALLS_BETWEEN)
            or (10 * new >= search.curated and abs(now - seen[1]) >= _PAUSE_SECONDS)
            or abs(now - search.at) >= _LONGEST_WAIT
        )

    async def _pays(self, last: UseSearch, curated: int) -> bool:
        if (last.curated or 0) < templates.SPREAD or abs(self._clock() - last.at) >= _REST_SECONDS:
            return True
        if self._counted.get(last.task) == curated:
            return False
        self._counted[last.task] = curated
        new = min(abs(curated - (last.curated or 0)), templates.SPREAD)
        return await self._store.read(templates.unmatched, last.task, new) >= LEAST_CONVERSATIONS

    async def _note(self, task: str, work: Callable[[Connection], bool]) -> bool:
        """Change a task's search, while collectors go on filing."""

        def note(connection: Connection) -> bool:
            turns.share(connection)
            return not turns.taken(connection, [f"uses of {task}"]) and work(connection)

        return await self._store.commit(Lane.PREPARING, note)

    async def _search(self, last: UseSearch, curated: int) -> None:
        until = self._clock() + _SEARCH_SECONDS
        if not await self._note(last.task, lambda opened: templates.announce(opened, last, until)):
            return
        done = replace(last, curated=curated, at=self._clock(), after=0)
        try:
            before, stored = await self._store.read(templates.sample, last.task)
            after, unsettled = await asyncio.to_thread(_revise, before, stored)
        except StoreError:
            raise
        except Exception:
            log.exception("a task's uses could not be looked for", extra={"task": last.task})
            await self._store.commit(Lane.CURATION, templates.advance, last, done)
            return
        # The calls that stay unmatched may hide more uses than one sample showed.
        again = len(stored) < curated and ("" in unsettled or not after.keys() <= before.keys())
        done = replace(done, unsettled=unsettled, curated=None if again else curated)

        def save(connection: Connection) -> bool:
            if (first := templates.advance(connection, last, done)) and after != before:
                templates.save(connection, last.task, after)
            return first

        await self._note(last.task, save)

    async def _move(self, search: UseSearch, curated: int) -> None:
        try:
            await self._store.commit(Lane.CURATION, self._move_page, search)
        except StoreError:
            raise
        except Exception:
            log.exception("calls could not be moved to their uses", extra={"task": search.task})
            given_up = replace(search, unsettled=[], curated=curated)
            await self._store.commit(Lane.CURATION, templates.advance, search, given_up)

    def _move_page(self, connection: Connection, search: UseSearch) -> None:
        if carry_over.is_due(connection):
            return  # A call must be on the bill before it can move there.
        positions = templates.awaiting(connection, search, _CALLS_A_STEP)
        if len(positions) == _CALLS_A_STEP:
            following = replace(search, after=positions[-1])
        else:
            following = replace(search, unsettled=search.unsettled[1:], after=0)
        if not templates.advance(connection, search, following):
            return
        stored = calls.at(connection, positions)
        found = uses_of(connection, [(each.task, each.call) for each in stored])
        if moves := [each for each in zip(stored, found, strict=True) if _moves(*each)]:
            moved = [replace(old, use=use) for old, use in moves]
            calls.set_uses(connection, moved)
            billing.move(connection, [old for old, _ in moves], moved, self._config)


def _revise(before: dict[str, bytes], stored: list[Filed]) -> tuple[dict[str, bytes], list[str]]:
    """Return the templates, and the uses of which some calls now belong to another."""
    learned = learn({key: UseTemplate.unpacked(body) for key, body in before.items()}, stored)
    matcher = UseMatcher(learned)
    unsettled = set[str]()
    for each in stored:
        if each.use not in unsettled and _moves(each, matcher.use_of(each.call)):
            unsettled.add(each.use)
    return {key: each.packed() for key, each in learned.items()}, sorted(unsettled)


def _moves(filed: Filed, use: str) -> bool:
    """A call made before many edits may fit no template any more, and keeps its use."""
    return use != filed.use and (not filed.use or use not in UNMATCHED)
