"""What running processes use, from Linux's /proc."""

import contextlib
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

_TICKS = os.sysconf("SC_CLK_TCK")
# Below this share of a core, a process is only polling.
_IDLE_SHARE, _LOOK_SECONDS = 0.15, 0.2
_PATIENCE = 1800


@dataclass(frozen=True)
class Figures:
    """One run under load."""

    #: The spans found at the far end, those of the warm-up among them.
    arrived: int
    microseconds: float
    rate: float
    megabytes: float
    #: CPU a span of a database server.
    server_microseconds: float = 0
    #: Bytes a span: of the store's files, and of the pages in them that are in use.
    disk: float = 0
    disk_in_use: float = 0
    #: Seconds from the last acknowledgement to the last curated call.
    lag: float = 0
    #: On PostgreSQL, as shares of the time at work: that for which a collector waited for a lock,
    #: and that for which one had the lane of curation to itself.
    waiting: float = 0
    locked: float = 0

    @classmethod
    def median(cls, runs: Iterable["Figures"]) -> "Figures":
        return cls(*map(statistics.median, zip(*map(astuple, runs), strict=True)))


def require_all(what: str, found: int, sent: int) -> None:
    if found != sent:
        raise RuntimeError(f"{what}: {found:,}, but {sent:,} spans were sent.")


def _stat(pid: int | str) -> list[str]:
    """The fields from the third on, since the second is a name that may hold spaces."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def _tree(roots: Sequence[int]) -> dict[int, list[str]]:
    stats = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            stats[int(name)] = _stat(name)
    if any(pid not in stats or stats[pid][0] == "Z" for pid in roots):
        raise RuntimeError("a measured process has ended.")
    found = list(roots)
    for parent in found:
        found += [pid for pid, fields in stats.items() if int(fields[1]) == parent]
    return {pid: stats[pid] for pid in found}


def cpu_seconds(roots: Sequence[int]) -> float:
    """User and system time of processes and all their descendants, living or ended."""
    return sum(sum(map(int, fields[11:15])) for fields in _tree(roots).values()) / _TICKS


def peak_megabytes(root: int) -> float:
    """The highest resident memory of each process of a tree, summed."""
    pages = (Path(f"/proc/{pid}/status").read_text() for pid in _tree([root]))
    return sum(int(kb) for page in pages for kb in re.findall(r"VmHWM:\s*(\d+)", page)) * 1024 / 1e6


def until_idle(roots: Sequence[int], done: Callable[[], bool] = lambda: True) -> float:
    """Wait until ``done`` holds and the processes rest. Return the seconds that they worked."""
    working, deadline = 0.0, time.monotonic() + _PATIENCE
    then, used = time.monotonic(), cpu_seconds(roots)
    while then < deadline:
        finished = done()
        time.sleep(_LOOK_SECONDS)
        now, total = time.monotonic(), cpu_seconds(roots)
        if total - used > _IDLE_SHARE * (now - then):
            working += now - then
        # Several that only poll can pass that share together.
        if finished and total - used <= _IDLE_SHARE * (now - then) * len(roots):
            return working
        then, used = now, total
    raise RuntimeError(f"the work was not finished after {_PATIENCE} s.")
