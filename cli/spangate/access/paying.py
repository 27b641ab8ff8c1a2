"""What the commands that call models share: the cap, a progress bar, and a gentle Ctrl-C."""

import asyncio
import contextlib
import math
import signal
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Mapping
from dataclasses import dataclass, fields, replace
from decimal import Decimal
from typing import Any, ParamSpec, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from spangate.access.store_key import key_for, require_key
from spangate.memory import collect_rarely
from spangate.output.listing import require_task
from spangate.output.render import console, table
from spangate_core import logs
from spangate_core.config import RECORDED, Config
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.records.calls import JsonObject
from spangate_core.records.money import format_usd, limit_in_nanos, to_usd
from spangate_core.redact import Redactor
from spangate_core.store import Database, open_store
from spangate_gate.explore.forecast import with_judge
from spangate_gate.explore.trials import Quote, Trials
from spangate_gate.holds import Held, Lack, Stopping
from spangate_gate.replay.replayer import Replayer

P = ParamSpec("P")
T = TypeVar("T")

INTERRUPTED = 130
_BAR_SECONDS, _LINE_SECONDS = 0.1, 5
_WAITING = "Waiting for the calls in flight, which are paid for. Press Ctrl-C again to drop them."
_ASSUMED = (
    "of the spend is the worst case of calls that failed or reported no usage. "
    "The provider may bill less."
)


@dataclass(slots=True)
class Session:
    settings: Settings
    store: Database
    redactor: Redactor
    replayer: Replayer
    stop: asyncio.Event
    #: Why the work ended early, if it did.
    held: Held | None = None
    #: Whether a second Ctrl-C has left calls unanswered.
    abandoned: bool = False

    @property
    def stopped(self) -> str | None:
        if self.abandoned:
            return "interrupted. The calls in flight are booked at their worst case."
        if self.stop.is_set():
            return "interrupted. All that was paid for is kept; run it again to go on."
        return str(self.held) if self.held else None

    async def find_judge(self, task: str) -> Config:
        """Go on under a config in which prose has a judge to rank it."""
        config = await self.store.read(with_judge, self.settings.config, task, time.time())
        self.settings = replace(self.settings, config=config)
        return config

    def trials(self, task: str, account: str) -> Trials:
        return Trials(self.settings.config, self.store, self.replayer, task, account)

    async def pay(self, work: Awaitable[T], progress: Callable[[], tuple[int, int]]) -> T | None:
        """Return ``None`` if the work stopped short."""
        loop, working = asyncio.get_running_loop(), asyncio.ensure_future(work)

        def interrupt() -> None:
            if not self.stop.is_set():
                print(f"\n{_WAITING}", file=sys.stderr)
                self.stop.set()
            elif not self.abandoned:
                self.abandoned = working.cancel()

        for number in signal.SIGINT, signal.SIGTERM:
            loop.add_signal_handler(number, interrupt)
        try:
            await self._show(working, progress)
            return None if working.cancelled() else working.result()
        except Held as held:
            self.held = held
        except Stopping:
            pass
        finally:
            for number in signal.SIGINT, signal.SIGTERM:
                loop.remove_signal_handler(number)
            # Also where nothing was left to ask that model, or a cap stopped the work first.
            self.held = self.replayer.halted or self.held
        return None

    @property
    def spent_usd(self) -> float:
        return to_usd(self.replayer.cap.spent)

    def costs(self, quotes: Mapping[str, Quote]) -> JsonObject:
        estimate = estimate_of(quotes)
        return {"estimate": estimate, "spent_usd": self.spent_usd, "stopped": self.stopped}

    def finish(self, *, may_lack_budget: bool = False) -> int:
        """Say why the work stopped short, and return the exit code. Using up a cap is no error."""
        if assumed := self.replayer.cap.assumed:
            print(f"spangate: {format_usd(to_usd(assumed))} {_ASSUMED}", file=sys.stderr)
        if self.stop.is_set():
            print(f"spangate: {self.stopped}", file=sys.stderr)
            return INTERRUPTED
        used_up = may_lack_budget or self.replayer.cap.spent
        if self.held and not (self.held.cause is Lack.BUDGET and used_up):
            raise SpangateError(str(self.held))
        if self.held:
            print(f"spangate: stopped short: {self.held}", file=sys.stderr)
        return 0

    async def _show(
        self, working: asyncio.Future[T], progress: Callable[[], tuple[int, int]]
    ) -> None:
        def spent() -> str:
            return f"{format_usd(self.spent_usd)} spent"

        if not sys.stderr.isatty():
            while not (await asyncio.wait([working], timeout=_LINE_SECONDS))[0]:
                print("{:,} of {:,}, {}".format(*progress(), spent()), file=sys.stderr)
            return
        columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
        with Progress(
            *columns, TimeRemainingColumn(), console=console(stderr=True), transient=True
        ) as bar:
            task = bar.add_task(spent(), total=None)
            while not (await asyncio.wait([working], timeout=_BAR_SECONDS))[0]:
                done, total = progress()
                bar.update(task, completed=done, total=total or None, description=spent())


def blocking(command: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    return lambda *args, **kwargs: asyncio.run(command(*args, **kwargs))


@contextlib.asynccontextmanager
async def session(
    settings: Settings, task: str, models: Collection[str], cap_usd: float | None
) -> AsyncIterator[Session]:
    """Refuse a model that is unknown, unpriced or not allowed for the task, before all else."""
    config, stop = settings.config, asyncio.Event()
    if cap_usd is not None and not (math.isfinite(cap_usd) and cap_usd >= 0):
        raise SpangateError("--cap is a number of dollars, such as 2.50.")
    cap = None if cap_usd is None else limit_in_nanos(Decimal(str(cap_usd)))
    judge = config.task(task).judge
    called = [name for name in (*models, *([judge.model] if judge else [])) if name != RECORDED]
    for model in called:
        config.require_model(task, model)
    logs.configure(config.log_level)
    async with open_store(config, create=False) as store:
        await require_task(store, config, task)
        key = await key_for(store, settings)
        await require_key(store, key)
        collect_rarely()
        redactor = Redactor(key, config)
        replayer = Replayer(config, settings.environment, store, redactor, time.time, stop, cap)
        try:
            for model in called:
                replayer.planner.price(model)
            replayer.recipients.say = lambda notice: print(f"spangate: {notice}", file=sys.stderr)
            await replayer.recipients.announce(task, called if models else [])
            yield Session(settings, store, redactor, replayer, stop)
        finally:
            await replayer.close()
            # Here, so that it is said however the command ends.
            for crossing in await replayer.cap.crossings():
                print(f"spangate: {crossing}", file=sys.stderr)


def estimate_of(quotes: Mapping[str, Quote]) -> JsonObject:
    sums = {f.name: sum(getattr(q, f.name) for q in quotes.values()) for f in fields(Quote)}
    return sums | {"models": quotes}


def print_quotes(out: Console, quotes: Mapping[str, Quote]) -> None:
    rows = [
        [
            name,
            f"{q.cache_hits:,}",
            f"{q.calls:,}",
            format_usd(q.likely_usd),
            format_usd(q.worst_case_usd),
        ]
        for name, q in sorted(quotes.items())
    ]
    total = estimate_of(quotes)
    if rows:
        headers = "Model", ">Cache hits", ">Calls to pay for", ">Likely cost", ">Worst case"
        out.print(table(headers, rows))
    if total["calls"]:
        likely, worst = format_usd(total["likely_usd"]), format_usd(total["worst_case_usd"])
        out.print(
            f"Nothing was called. With --paid it likely costs {likely}, and at worst {worst}."
        )
