"""Call a team's function in processes of its own, and end any that passes its time."""

import contextlib
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import weakref
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from spangate_core.config.functions import Function
from spangate_core.config.section import suggest
from spangate_core.records.calls import JsonObject
from spangate_gate.grade.assertions.quiet import is_silent
from spangate_gate.grade.threads import require_wanted

_HOST = Path(__file__).with_name("function_host.py")
# A module may load a model of its own.
_LOAD_SECONDS = 120
_POLL_SECONDS = 0.1


class NoReply(Exception):
    """The process is ended."""

    def __init__(self, *, timed_out: bool) -> None:
        self.timed_out = timed_out


class _Process:
    def __init__(self, named: Function) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        with theirs:
            # In its own session, Ctrl-C does not reach it, and what it starts can be ended with it.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", _HOST, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.end = weakref.finalize(self, _end, self._process, self._pipe, os.getpid())
        code = named.code
        imports = {os.path.realpath(file): text for file, text in code.imports.values()}
        self._pipe.send((sys.path, imports, str(code.file), code.text, code.package, named.name))

    @property
    def is_alive(self) -> bool:
        """While it is idle. Its pipe then has something to read only at its end."""
        return not self._pipe.poll()

    def ask(self, method: str, argument: object, seconds: float) -> JsonObject:
        deadline = time.monotonic() + seconds
        try:
            self._pipe.send((method, argument, seconds, is_silent()))
            while not self._pipe.poll(_POLL_SECONDS):
                require_wanted()
                if time.monotonic() > deadline:
                    raise NoReply(timed_out=True)
            return dict(json.loads(self._pipe.recv_bytes()))
        except BaseException as error:
            self.end()
            if isinstance(error, EOFError | OSError):
                raise NoReply(timed_out=False) from None
            raise


def _end(process: subprocess.Popen[bytes], pipe: Connection, owner: int) -> None:
    pipe.close()
    if owner == os.getpid():
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class FunctionProcesses:
    """As many as threads have called at once. They end with this object."""

    def __init__(self, named: Function, offered: list[str]) -> None:
        """Raises ``ConfigError`` if the function cannot be loaded."""
        self.named = named
        self._offered = offered
        #: The arguments that the function takes.
        self.wanted: list[str] = []
        self._idle = [self._start()]

    def call(self, arguments: dict[str, Any], seconds: float) -> JsonObject:
        """Raises ``NoReply``."""
        process = self._take()
        reply = process.ask("call", arguments, seconds)
        self._idle.append(process)
        return reply

    def _take(self) -> _Process:
        with contextlib.suppress(IndexError):
            while not (process := self._idle.pop()).is_alive:
                process.end()
            return process
        return self._start()

    def _start(self) -> _Process:
        named, process = self.named, _Process(self.named)
        try:
            reply = process.ask("load", self._offered, _LOAD_SECONDS)
        except NoReply as error:
            how = f"took over {_LOAD_SECONDS} s" if error.timed_out else "ended its process"
            raise named.fault(f"loading it {how}. Mend {named.code.file}.") from None
        if "wanted" in reply:
            self.wanted = reply["wanted"]
            return process
        process.end()
        if "fault" in reply:
            raise named.fault(reply["fault"])
        raise named.fault(
            f"{named.code.file} has no such function. {suggest(named.name, reply['defined'])}"
        )


_loaded: dict[tuple[int, Path, str], FunctionProcesses] = {}


def processes_of(named: Function, offered: list[str]) -> FunctionProcesses:
    """Every run of every gate shares them, until the file changes."""
    key = os.getpid(), named.code.file, named.name
    if (found := _loaded.get(key)) is None or found.named.code != named.code:
        found = _loaded[key] = FunctionProcesses(named, offered)
    return found
