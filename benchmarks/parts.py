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

from benchmarks import serve, sidecar
from benchmarks.baseline import Mlflow, running_mlflow
from benchmarks.load import Load
from benchmarks.profiling import profile
from benchmarks.sink import running_sink
from benchmarks.usage import Figures
from benchmarks.workload import BATCH

_SIDECAR_SPANS, _SERVE_SPANS, _MLFLOW_SPANS = 200 * BATCH, 100 * BATCH, 8 * BATCH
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
        yield from _beside(f"Sidecar, {name}", ours, peer, 30)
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
    yield from _beside("`serve`, to a curated case", ours, peer, 10)
    yield _at_most("`serve`: peak memory", max(each.megabytes for each in ours), 300, "MB")
    yield _at_most("`serve`: files a span, after the burst", usual.disk / 1000, 2.5, "KB", 2)
    yield _at_most("`serve`: the same less free pages", usual.disk_in_use / 1000, 2.5, "KB", 2)
    bench.profile("`serve`", run)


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


def _footprint(bench: Bench) -> Iterator[Row]:
    for name, path in ("gRPC", ""), ("HTTP", "/otlp"):
        with running_sink() as sink:
            runs = [sidecar.start_once(sink.url + path) for _ in range(3 * bench.rounds)]
        seconds, megabytes = map(statistics.median, zip(*runs, strict=True))
        figure = f"ready in {seconds:.2f} s, {megabytes:.0f} MB idle"
        yield Row(f"Sidecar that forwards over {name}: start", figure)


PARTS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "sidecar": _sidecar,
    "serve": _serve,
    "single": _single,
    "footprint": _footprint,
}
