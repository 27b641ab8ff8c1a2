"""The process in which a team's function runs, so that one which hangs can be ended.

It is run as a script, and imports nothing of Spangate's, so that it starts at once.
"""

import contextlib
import inspect
import json
import numbers
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from multiprocessing.connection import Connection
from types import CodeType, ModuleType
from typing import Any

Reply = dict[str, Any]

_LONGEST_TEXT = 2000
# By then Spangate has ended this process, unless it was killed itself.
_ORPHAN_SECONDS = 5


class _Unusable(Exception):
    pass


class _HashedImports(MetaPathFinder):
    """Import the very bytes that were hashed, and not a newer file or a stale `.pyc`."""

    def __init__(self, sources: dict[str, bytes]) -> None:
        self._sources = sources

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        file = os.path.realpath(spec.origin) if spec and spec.origin else ""
        if spec and file in self._sources:
            source = self._sources[file]

            class Loader(SourceFileLoader):
                def get_code(self, fullname: str) -> CodeType:
                    return compile(source, file, "exec", dont_inherit=True)

            spec.loader = Loader(name, file)
        return spec


class _Hosted:
    def __init__(self, file: str, source: bytes, package: str, name: str) -> None:
        """Run the very bytes that were hashed. An import could find a newer file."""
        self._file, self._name = file, name
        self._source = source
        self._module = ModuleType("_spangate_assertion")
        self._module.__file__, self._module.__package__ = file, package

    def load(self, offered: list[str]) -> Reply:
        module = self._module
        sys.modules[module.__name__] = module  # Dataclasses and pickle look it up by its name.
        try:
            exec(compile(self._source, self._file, "exec", dont_inherit=True), vars(module))
        except BaseException as error:
            # Any other message could quote a key that the module was reading.
            said = f" ({error.msg})" if isinstance(error, SyntaxError | ImportError) else ""
            raised = f"{type(error).__name__}{said}{self._line_of(error)}"
            return {"fault": f"loading it raised {raised}. Mend {self._file}."}
        function = getattr(module, self._name, None)
        if not callable(function):
            return {
                "defined": [k for k, value in vars(module).items() if inspect.isfunction(value)]
            }
        try:
            return {"wanted": _parameters(function, module, offered)}
        except _Unusable as error:
            return {"fault": str(error)}

    def call(self, arguments: dict[str, Any]) -> Reply:
        try:
            return _read(getattr(self._module, self._name)(**arguments))
        except BaseException as error:  # Its `sys.exit(1)` must not pass for a verdict.
            said = "".join(traceback.format_exception_only(error)).strip()[:_LONGEST_TEXT]
            return {"raised": type(error).__name__, "said": said, "line": self._line_of(error)}

    def _line_of(self, error: BaseException) -> str:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == self._file]
        if isinstance(error, SyntaxError) and error.filename == self._file and error.lineno:
            lines.append(error.lineno)
        return f" at line {lines[-1]}" if lines else ""


def _read(returned: Any) -> Reply:
    score, reason = returned, ""
    if isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], str | None):
        score, reason = returned[0], returned[1] or ""
    if type(score).__module__ == "numpy" and score.ndim == 0:
        score = score.item()
    if isinstance(score, numbers.Real) and 0 <= float(score) <= 1:
        return {"score": float(score), "said": reason[:_LONGEST_TEXT]}
    return {"returned": repr(returned)[:_LONGEST_TEXT]}


def _parameters(function: Callable[..., Any], module: ModuleType, offered: list[str]) -> list[str]:
    if inspect.iscoroutinefunction(function):
        raise _Unusable("it is async. Use a plain def.")
    if inspect.isfunction(function) and function.__module__ != module.__name__:
        raise _Unusable(
            f"it is defined in {function.__module__}, where an edit would go unnoticed. "
            "Name that module."
        )
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise _Unusable("its parameters cannot be read. Wrap it in a def.") from None
    wanted = []
    for each in parameters:
        if each.kind is each.VAR_KEYWORD:
            return offered
        if each.name in offered and each.kind not in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL):
            wanted.append(each.name)
        elif each.default is each.empty:
            raise _Unusable(
                f'nothing is passed as "{each.name}". '
                f"Arguments go by name, and are any of: {', '.join(offered)}."
            )
    if not {"answer", "tool_calls", "earlier_calls"} & set(wanted):
        raise _Unusable("it does not take the answer. Give it `answer` or `tool_calls`.")
    return wanted


@contextlib.contextmanager
def _output_to(shown: int, hidden: int) -> Iterator[None]:
    """By descriptor, which also holds for its log handlers, its C code and its subprocesses."""
    for stream in 1, 2:
        os.dup2(shown, stream)
    yield
    sys.stdout.flush()
    sys.stderr.flush()
    for stream in 1, 2:
        os.dup2(hidden, stream)


def _serve(pipe: Connection) -> None:
    # A service manager signals every process. The pair in hand would be scored as unknown.
    signal.signal(signal.SIGTERM, lambda *_: None)
    errors, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    sys.path[:], imports, *named = pipe.recv()
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _HashedImports(imports))
    hosted = _Hosted(*named)
    while True:
        method, argument, seconds, silent = pipe.recv()
        signal.alarm(int(seconds) + _ORPHAN_SECONDS)
        with _output_to(nowhere if silent else errors, nowhere):
            reply = getattr(hosted, method)(argument)
        signal.alarm(0)
        pipe.send_bytes(json.dumps(reply).encode())


if __name__ == "__main__":
    os.set_inheritable(int(sys.argv[1]), False)
    with contextlib.suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
    os._exit(0)  # Without waiting for a thread that the function has left running.
