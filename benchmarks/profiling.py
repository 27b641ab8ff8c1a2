"""Where a running process spends its time, by py-spy's samples."""

import contextlib
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.baseline import TOOLS

#: Given a process id, brackets the measured part of a run.
Watch = Callable[[int], contextlib.AbstractContextManager[object]]
_SHOWN = 20


@contextlib.contextmanager
def profile(title: str, tables: dict[str, str], pid: int) -> Iterator[None]:
    """Put a table of the top functions in ``tables``. Native code counts as its caller."""
    with tempfile.NamedTemporaryFile() as file:
        command = [TOOLS / "py-spy", "record", "--pid", str(pid), "--output", file.name]
        options = "--format", "raw", "--nolineno", "--nonblocking"
        with subprocess.Popen(
            [*command, *options], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as spy:
            try:
                yield
            finally:
                spy.send_signal(signal.SIGINT)
                said = spy.communicate()[0]
        if not (stacks := Path(file.name).read_text()):
            raise RuntimeError(f"py-spy took no samples. It needs the right to trace: {said}")
    tables[title] = _table(title, stacks)


def _table(title: str, stacks: str) -> str:
    own, within = Counter(), Counter()
    for line in stacks.splitlines():
        stack, _, count = line.rpartition(" ")
        frames = stack.split(";")
        own[frames[-1] or "native threads"] += int(count)
        within.update(dict.fromkeys((f for f in frames if "(spangate_" in f), int(count)))
    total = own.total()
    rows = [
        f"| `{a}` | {m / total:.1%} | `{b}` | {n / total:.1%} |"
        for (a, m), (b, n) in zip(own.most_common(_SHOWN), within.most_common(), strict=False)
    ]
    head = "| Function | Alone | Function of Spangate | With all it calls |"
    return "\n".join([f"{title}, {total:,} samples:\n", head, "| --- | ---: | --- | ---: |", *rows])
