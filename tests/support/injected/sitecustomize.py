"""Faults that cannot be caused from outside. Python loads this into a process under test.

Each is switched by a file in the folder `INJECTED`, which `tests.support.faults` writes.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

FOLDER = Path(os.environ["INJECTED"])


def setting(name):
    path = FOLDER / name
    return json.loads(path.read_text()) if path.exists() else None


def shift_clocks():
    wall, other = time.time, time.clock_gettime
    time.time = lambda: wall() + sum(setting("clock").values())
    time.clock_gettime = lambda which: other(which) + setting("clock")["slept"]


def break_loops():
    """Every loop of a job sleeps in `wait`."""
    from spangate_core import clock

    wait = clock.wait

    def breaking(event, seconds):
        if sys._getframe(1).f_globals["__name__"].startswith(tuple(setting("broken"))):
            raise RuntimeError("a secret")
        return wait(event, seconds)

    clock.wait = breaking


def crash_dialects():
    from spangate_collector import dialects

    def crashing(name):
        function = getattr(dialects, name)

        def crash(span, *rest):
            if span.name == f"crashes {name}":
                raise RuntimeError("a secret")
            return function(span, *rest)

        setattr(dialects, name, crash)

    for name in setting("dialects"):
        crashing(name)


def die_in_migration():
    """Die once so many statements have followed the first that changes the schema."""
    from sqlalchemy import Engine, event

    seen = []

    @event.listens_for(Engine, "after_cursor_execute")
    def count(_connection, _cursor, statement, *_):
        if seen or statement.lstrip().startswith(("CREATE", "ALTER")):
            seen.append(statement)
        if len(seen) == setting("migration"):
            os.kill(os.getpid(), signal.SIGKILL)


FAULTS = {
    "clock": shift_clocks,
    "broken": break_loops,
    "dialects": crash_dialects,
    "migration": die_in_migration,
}
for name, install in FAULTS.items():
    if setting(name) is not None:
        install()
