"""The parts of `make bench`: how much each sends, and the targets that it is held to."""

# The table has real multiplication signs.
# ruff: noqa: RUF001

import contextlib
import functools
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks import commands, growth, importing, many_gates, serve, sidecar
from benchmarks.baseline import Mlflow, running_mlflow
from benchmarks.filler import filled
from benchmarks.load import Load
from benchmarks.postgresql import scratch_server
from benchmarks.profiling import profile
from benchmarks.sink import running_sink
from benchmarks.usage import Figures
from benchmarks.workload import BATCH

_SIDECAR_SPANS, _SERVE_SPANS, _MLFLOW_SPANS = 200 * BATCH, 100 * BATCH, 8 * BATCH
# Each of these runs twice a round.
_PAIRED_SPANS = 50 * BATCH
_STORED_CALLS, _FILE_BYTES = 1_000_000, 200_000_000
_SINGLE_SPANS, _MLFLOW_SINGLE_SPANS = 2000, 200


@dataclass(frozen=True)
class Row:
    measure: str
    figure: str
    target: str = ""
    met: bool | None = None


def _at_most(measure: str, figure: float, limit: float, unit: str, digits: int = 0) -> Row:
    return Row(measure, f"{figure:,.{digits}f} {unit}", f"≤ {limit:g} {unit}", figure <= limit)


def _speed(run: Figures) -> str:
    return f"{run.microseconds:,.0f} µs of CPU a span, {run.rate:,.0f} spans/s"


def _whole(run: Figures) -> str:
    return f"{_speed(run)}, {run.megabytes:,.0f} MB"


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="spangate-bench-") as name:
        yield Path(name)


@dataclass
class Bench:
    stack: contextlib.ExitStack
    scale: float
    rounds: int
    folder: Path | None
    profiling: bool
    profiles: dict[str, str] = field(default_factory=dict)

    def scaled(self, amount: int) -> int:
        return max(1, round(amount * self.scale))

    @functools.cached_property
    def mlflow(self) -> Mlflow:
        return self.stack.enter_context(running_mlflow())

    @functools.cached_property
    def full(self) -> dict[str, Any]:
        """The folder and the config of a store in which every call is a case."""
        folder = self.folder or self.stack.enter_context(_scratch())
        calls = self.scaled(_STORED_CALLS)
        sections = self.stack.enter_context(filled(folder.absolute(), calls, calls))
        return {"folder": folder.absolute(), "sections": sections}

    def in_turns(self, *runs: Callable[[], Figures]) -> list[list[Figures]]:
        """Return each one's rounds. They take turns, so that drift meets them alike."""
        rounds = [[run() for run in runs] for _ in range(self.rounds)]
        return [list(each) for each in zip(*rounds, strict=True)]

    def profile(self, title: str, run: Callable[..., object]) -> None:
        """In a run of its own, since sampling takes CPU."""
        if self.profiling:
            run(watch=functools.partial(profile, title, self.profiles))


def _ratio(above: list[Figures], below: list[Figures]) -> float:
    pairs = zip(above, below, strict=True)
    return statistics.median(a.microseconds / max(b.microseconds, 1) for a, b in pairs)


def _beside(name: str, ours: list[Figures], peer: list[Figures], times: int = 0) -> Iterator[Row]:
    ratio, run = _ratio(peer, ours), Figures.median(ours)
    if not times:
        yield Row(name, f"{ratio:.1f} × MLflow: {_whole(run)}")
    else:
        figure = f"{ratio:.1f} × MLflow: {_speed(run)}"
        yield Row(name, figure, f"≥ {times} × MLflow", ratio >= times)


def _sidecar_run(load: Load, transport: str = "grpc", **options: Any) -> Figures:
    with _scratch() as folder:
        return sidecar.measure(folder, load, transport, **options)


class _ServeRun:
    """Keeps ``conversation_idle`` just above the time by which curation falls behind.

    A trace is looked at when it has settled, and again when it has fallen idle. Where curation is
    further behind, one look serves for both, which is less work than a real run does.
    """

    def __init__(self, spans: int, size: int = BATCH, place: Any = None) -> None:
        """``place`` is a context manager that gives the other arguments of each run."""
        self._spans, self._size, self._place = spans, size, place or _empty
        self._idle = 2 + spans * 300e-6

    def __call__(self, **options: Any) -> Figures:
        while True:
            with self._place() as place:
                amounts = {"spans": self._spans, "size": self._size, "idle": self._idle}
                figures = serve.measure(**amounts, **place, **options)
            if figures.lag < self._idle:
                return figures
            self._idle = 1.3 * figures.lag


@contextlib.contextmanager
def _empty(**options: Any) -> Iterator[dict[str, Any]]:
    with _scratch() as folder:
        yield {"folder": folder} | options


def _sidecar(bench: Bench) -> Iterator[Row]:
    run = functools.partial(_sidecar_run, Load.of(bench.scaled(_SIDECAR_SPANS), BATCH, seed=1))
    grpc, peer, http = bench.in_turns(
        run, lambda: bench.mlflow.measure(bench.scaled(_MLFLOW_SPANS), BATCH), lambda: run("http")
    )
    yield Row("MLflow, in turns with the sidecar", _whole(Figures.median(peer)))
    for name, ours in ("gRPC", grpc), ("HTTP", http):
        yield from _beside(f"Sidecar, {name}", ours, peer, 25)
        peak = max(each.megabytes for each in ours)
        yield _at_most(f"Sidecar, {name}: peak memory", peak, 150, "MB")
    bench.profile("Sidecar", run)


def _serve(bench: Bench) -> Iterator[Row]:
    run = _ServeRun(bench.scaled(_SERVE_SPANS))
    peer, ours = bench.in_turns(
        lambda: bench.mlflow.measure(bench.scaled(_MLFLOW_SPANS), BATCH), run
    )
    usual = Figures.median(ours)
    yield Row("MLflow, in turns with `serve`", _whole(Figures.median(peer)))
    yield from _beside("`serve`, to a curated case", ours, peer, 12)
    yield _at_most("`serve`: peak memory", max(each.megabytes for each in ours), 300, "MB")
    yield _at_most("`serve`: files a span, after the burst", usual.disk / 1000, 2.5, "KB", 2)
    yield _at_most("`serve`: the same less free pages", usual.disk_in_use / 1000, 2.5, "KB", 2)
    bench.profile("`serve`", run)


def _sampling(bench: Bench) -> Iterator[Row]:
    """In the long run each call is also removed."""
    spans = bench.scaled(_PAIRED_SPANS)
    peer, ours = bench.in_turns(
        lambda: bench.mlflow.measure(bench.scaled(_MLFLOW_SPANS), BATCH),
        _ServeRun(spans, place=lambda: _empty(limit=max(spans // 50, 1))),
    )
    yield from _beside("`serve` beyond its limit on cases", ours, peer)


def _single(bench: Bench) -> Iterator[Row]:
    spans = bench.scaled(_SINGLE_SPANS)
    runs = {
        "Sidecar": functools.partial(_sidecar_run, Load.of(spans, 1, seed=1)),
        "`serve`": _ServeRun(spans, 1),
    }
    peer, *ours = bench.in_turns(
        lambda: bench.mlflow.measure(bench.scaled(_MLFLOW_SINGLE_SPANS), 1), *runs.values()
    )
    yield Row("MLflow, one span a request", _whole(Figures.median(peer)))
    for (name, run), rounds in zip(runs.items(), ours, strict=True):
        yield from _beside(f"{name}, one span a request", rounds, peer)
        bench.profile(f"{name}, one span a request", run)


def _fill(bench: Bench) -> Iterator[Row]:
    folder = bench.full["folder"]
    calls, (size, _) = commands.stored_calls(folder), serve.disk_of(folder / "spangate-data")
    yield Row("The filled store", f"{calls:,} calls, {size / calls / 1000:.2f} KB a call")


def _full(bench: Bench) -> Iterator[Row]:
    calls, spans = commands.stored_calls(bench.full["folder"]), bench.scaled(_PAIRED_SPANS)
    run = _ServeRun(spans, place=lambda: contextlib.nullcontext(bench.full))
    empty, full = bench.in_turns(
        _ServeRun(spans, place=lambda: _empty(sections=bench.full["sections"])), run
    )
    name, ratio = f"`serve` with {calls:,} calls stored", _ratio(full, empty)
    yield Row("`serve` with the same config and none stored", _whole(Figures.median(empty)))
    figure = f"{ratio:.2f} × empty: {_speed(Figures.median(full))}"
    yield Row(name, figure, "≤ 1.3 × empty", ratio <= 1.3)
    yield _at_most(f"{name}: peak memory", max(each.megabytes for each in full), 300, "MB")
    bench.profile(name, run)


def _reports(bench: Bench) -> Iterator[Row]:
    folder = bench.full["folder"]
    size = f"at {commands.stored_calls(folder):,} calls and three gates"
    first, usual, cpu = commands.scrapes(folder)
    figure = f"{usual:.0f} ms, {cpu:.0f} ms of CPU; the first {first:.0f} ms"
    yield Row(f"`/metrics` {size}", figure, "≤ 100 ms", max(usual, cpu) <= 100)
    bench.profile("`/metrics`", functools.partial(commands.scrapes, folder))
    work = statistics.median(commands.status_work(folder) for _ in range(bench.rounds))
    yield _at_most(f"`status` {size}, after its imports", 1000 * work, 100, "ms")
    whole = statistics.median(commands.seconds(folder, "status") for _ in range(bench.rounds))
    yield Row("`status`, the whole command", f"{whole:.2f} s")


def _import(bench: Bench) -> Iterator[Row]:
    """Once each, since memory does not drift."""

    def run(size: int) -> Figures:
        with _scratch() as folder:
            return importing.measure(folder, size)

    size = bench.scaled(_FILE_BYTES)
    small = run(size)
    yield Row(f"`import` of {size / 1e6:,.0f} MB", _whole(small))
    large = run(10 * size)
    ratio = large.megabytes / small.megabytes
    figure = f"{ratio:.2f} × the memory: {_whole(large)}"
    yield Row(f"`import` of {size / 1e5:,.0f} MB", figure, "≤ 1.1 × the memory", ratio <= 1.1)


def _help(bench: Bench) -> Iterator[Row]:
    with _scratch() as folder:
        runs = [commands.seconds(folder, "--help") for _ in range(3 * bench.rounds)]
    yield _at_most("`spangate --help`", statistics.median(runs), 0.3, "s", 2)


def _on_postgresql(
    spans: int, collectors: int, limit: int | None = None, **options: Any
) -> Figures:
    """Traces fall idle soon, so that the polling of several collectors does not count.

    The warm-up is long enough for each task's uses to be found, which happens once.
    """
    with scratch_server() as (url, pid), _empty(sections={"store": url}, limit=limit) as place:
        place |= {"command": "collector", "collectors": collectors, "database": [pid]}
        return serve.measure(spans=spans, size=BATCH, idle=4, warm=16, **place, **options)


def _postgresql(bench: Bench) -> Iterator[Row]:
    spans = bench.scaled(_PAIRED_SPANS)
    shapes = {
        "one collector": {"collectors": 1},
        "two collectors": {"collectors": 2},
        "four collectors": {"collectors": 4},
        "four beyond the limit on cases": {"collectors": 4, "limit": max(spans // 50, 1)},
        "four on the same conversations": {"collectors": 4, "tangled": True},
    }
    runs = (functools.partial(_on_postgresql, spans, **shape) for shape in shapes.values())
    for name, rounds in zip(shapes, bench.in_turns(*runs), strict=True):
        run = Figures.median(rounds)
        figure = (
            f"{_whole(run)}; {run.server_microseconds:,.0f} µs on the server; "
            f"waiting for locks {run.waiting:.1%}, one alone {run.locked:.1%}"
        )
        yield Row(f"PostgreSQL with fsync off, {name}", figure)
    bench.profile("A collector on PostgreSQL", functools.partial(_on_postgresql, spans, 1))


def _footprint(bench: Bench) -> Iterator[Row]:
    for name, path in ("gRPC", ""), ("HTTP", "/otlp"):
        with running_sink() as sink:
            runs = [sidecar.start_once(sink.url + path) for _ in range(3 * bench.rounds)]
        seconds, megabytes = map(statistics.median, zip(*runs, strict=True))
        figure = f"ready in {seconds:.2f} s, {megabytes:.0f} MB idle"
        yield Row(f"Sidecar that forwards over {name}: start", figure)


def _gates(bench: Bench) -> Iterator[Row]:
    def run(**options: Any) -> many_gates.GateFigures:
        with _scratch() as folder:
            return many_gates.measure(folder, bench.scale, **options)

    found = run()
    name, (seconds, cpu) = f"{found.gates} gates", found.first_call
    yield Row(f"{name}: start to the first call", f"{seconds:.1f} s, {cpu:.1f} s of CPU")
    for path, waits in found.busy.items():
        seconds, cpu = (sorted(each) for each in zip(*waits, strict=True))
        figure = (
            f"{statistics.median(seconds):.2f} s, at most {seconds[-1]:.2f}; the process used "
            f"{statistics.median(cpu):.2f} s of CPU meanwhile, at most {cpu[-1]:.2f}"
        )
        yield Row(f"{name}: `{path}` while they run", figure, "≤ 1 s", seconds[-1] <= 1)
        yield Row(f"{name}: `{path}` alone", f"{found.cpu[path]:.2f} s of CPU")
    yield _at_most(f"{name}: a stop while they run", found.stop_seconds, 5, "s", 1)
    yield _at_most(
        f"{name}: CPU of `daemon` while none is due", 100 * found.idle_share, 2, "% of a core", 1
    )
    yield _at_most(f"{name}: peak memory", found.megabytes, 300, "MB")
    bench.profile(name, run)


def _growth(bench: Bench) -> Iterator[Row]:
    calls = bench.scaled(_STORED_CALLS)
    folder = bench.folder.absolute() if bench.folder else bench.stack.enter_context(_scratch())
    measures = {name: functools.partial(growth.work_of, name=name) for name in growth.MEASURES}
    with growth.stores(folder / "growth", calls) as places:
        for name, work_of in (measures | {"The first page": growth.first_page}).items():
            small, large = zip(*(map(work_of, places) for _ in range(bench.rounds)), strict=True)
            before, after = (statistics.median(e.cpu_seconds for e in at) for at in (small, large))
            ratio, peak = after / max(before, 0.01), max(each.megabytes for each in large)
            figure = f"{ratio:.1f} ×: {before:.2f} to {after:.2f} s of CPU, {peak:.0f} MB"
            measure = f"{name}, from {calls // 10:,} to {calls:,} calls"
            yield Row(measure, figure, "≤ 2 ×, ≤ 300 MB", ratio <= 2 and peak <= 300)


PARTS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "sidecar": _sidecar,
    "serve": _serve,
    "sampling": _sampling,
    "fill": _fill,
    "reports": _reports,
    "full": _full,
    "import": _import,
    "help": _help,
    "single": _single,
    "postgresql": _postgresql,
    "footprint": _footprint,
    "gates": _gates,
    "growth": _growth,
}
