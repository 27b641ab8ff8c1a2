"""``python``: a team's own function."""

import copy
import inspect
import numbers
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import cache
from types import ModuleType
from typing import Any

from spangate_core.config import Task
from spangate_core.config.assertions import Python
from spangate_core.config.functions import Function, SourceCode
from spangate_core.config.section import suggest
from spangate_core.records.calls import JsonObject, text_of
from spangate_gate.grade.assertions.check import Check, Miss, Subject, Unreadable, excerpt
from spangate_gate.grade.assertions.quiet import foreign_code
from spangate_gate.grade.assertions.reading import arguments_of, calls_of

_LONGEST_REASON = 1000

#: What a function can ask for by name. Each is a copy, so that it can change nothing.
_ARGUMENTS: dict[str, Callable[[Subject], Any]] = {
    "answer": lambda s: text_of(s.answer),
    "expected": lambda s: None if s.expected is None else text_of(s.expected),
    "messages": lambda s: copy.deepcopy(s.request.messages),
    "tool_calls": lambda s: _parsed(calls_of(s.answer)),
    "expected_tool_calls": lambda s: None if s.expected is None else _parsed(calls_of(s.expected)),
    "earlier_calls": lambda s: _parsed(s.earlier_calls),
}


def build(settings: Python, _task: Task) -> Check:
    function, name = _load(settings.function), settings.function.name
    wanted = _parameters(function, settings.function)

    def check(subject: Subject) -> Miss | None:
        if not settings.reads_expected:
            subject = Subject(subject.request, subject.answer, None, subject.earlier_calls)
        arguments = {each: _ARGUMENTS[each](subject) for each in wanted}
        try:
            with foreign_code():
                return _miss(name, function(**arguments))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # Its `sys.exit(1)` must not pass for a verdict.
            said = "".join(traceback.format_exception_only(error)).strip()
            detail = excerpt(said, _LONGEST_REASON) + _line_of(error, settings.function.code)
            return Miss(f"{name} raised {type(error).__name__}", detail, unknown=True)

    return check


def _miss(name: str, returned: Any) -> Miss | None:
    score, reason = returned, ""
    if isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], str | None):
        score, reason = returned[0], excerpt(returned[1] or "", _LONGEST_REASON)
    if type(score).__module__ == "numpy" and score.ndim == 0:
        score = score.item()
    if not (isinstance(score, numbers.Real) and 0 <= float(score) <= 1):
        why = f"{name} returned neither a bool nor a score from 0 to 1"
        return Miss(why, f"got {excerpt(repr(returned), 200)}", unknown=True)
    if (credit := float(score)) == 1:
        return None
    return Miss(f"{name} gave {credit:.3g}" if credit else f"{name} failed it", reason, credit)


def _parsed(calls: Sequence[JsonObject]) -> list[JsonObject]:
    def arguments(call: JsonObject) -> Any:
        try:
            return arguments_of(call)
        except Unreadable:
            return call["function"]["arguments"]

    return [{"name": each["function"]["name"], "arguments": arguments(each)} for each in calls]


def _load(named: Function) -> Callable[..., Any]:
    code = named.code
    try:
        with foreign_code():
            module = _module(code)
    except (Exception, SystemExit) as error:
        # Any other message could quote a key that the module was reading.
        said = f" ({error.msg})" if isinstance(error, SyntaxError | ImportError) else ""
        raise named.fault(
            f"loading it raised {type(error).__name__}{said}{_line_of(error, code)}. "
            f"Mend {code.file}."
        ) from None
    function: Callable[..., Any] | None = getattr(module, named.name, None)
    if not callable(function):
        defined = (key for key, value in vars(module).items() if inspect.isfunction(value))
        raise named.fault(f"{code.file} has no such function. {suggest(named.name, defined)}")
    if inspect.iscoroutinefunction(function):
        raise named.fault("it is async. Use a plain def; it runs in a thread.")
    if inspect.isfunction(function) and function.__module__ != module.__name__:
        raise named.fault(
            f"it is defined in {function.__module__}, where an edit would go unnoticed. "
            "Name that module."
        )
    return function


@cache
def _module(code: SourceCode) -> ModuleType:
    """Run the very bytes that were hashed. An import could find a newer file, or older bytecode."""
    module = ModuleType(f"_spangate_assertion_{code.sha256[:16]}")
    module.__file__, module.__package__ = str(code.file), code.package
    sys.modules[module.__name__] = module  # Dataclasses and pickle look a module up by its name.
    exec(compile(code.text, code.file, "exec", dont_inherit=True), vars(module))
    return module


def _parameters(function: Callable[..., Any], named: Function) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise named.fault("its parameters cannot be read. Wrap it in a def.") from None
    wanted = []
    for each in parameters:
        if each.kind is each.VAR_KEYWORD:
            return list(_ARGUMENTS)
        if each.name in _ARGUMENTS and each.kind not in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL):
            wanted.append(each.name)
        elif each.default is each.empty:
            raise named.fault(
                f'nothing is passed as "{each.name}". '
                f"Arguments go by name, and are any of: {', '.join(_ARGUMENTS)}."
            )
    if not {"answer", "tool_calls", "earlier_calls"} & set(wanted):
        raise named.fault("it does not take the answer. Give it `answer` or `tool_calls`.")
    return wanted


def _line_of(error: BaseException, code: SourceCode) -> str:
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == str(code.file)]
    if isinstance(error, SyntaxError) and error.filename == str(code.file) and error.lineno:
        lines.append(error.lineno)
    return f" at line {lines[-1]}" if lines else ""
