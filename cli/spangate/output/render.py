"""Terminal output. Trace text is other people's input, so nothing here reads markup."""

import errno
import sys
import textwrap
from collections.abc import Iterable, Mapping

import orjson
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from spangate_core.clock import iso
from spangate_core.records.calls import Message, text_of
from spangate_core.records.verdicts import Verdict
from spangate_core.store.engine.audit import Opening
from spangate_core.text import one_line, printable
from spangate_gate.gates.status import GateStatus
from spangate_gate.present.wording import facts, headline

_LABEL_WIDTH = 22
_COLOURS = {Verdict.MEETS_GATE: "green", Verdict.FAILS: "red"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError(errno.EPIPE, "the reader has gone")


def console(*, stderr: bool = False) -> Console:
    # A pipe has no width, and `grep` needs lines that are not cut.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 160
    return _Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def print_json(value: object) -> None:
    sys.stdout.buffer.write(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE))


def answer_line(answer: Message, length: int) -> str:
    functions = (each["function"] for each in answer.get("tool_calls", []))
    called = ", ".join(f"{each['name']}({each['arguments']})" for each in functions)
    return one_line(called or text_of(answer), length)


def table(headers: Iterable[str], rows: Iterable[Iterable[str]]) -> Table:
    """A header that starts with ``>`` heads a column of numbers."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        name = header.lstrip(">")
        result.add_column(name, justify="left" if name == header else "right", overflow="fold")
    for row in rows:
        result.add_row(*row)
    return result


def openings_table(openings: Iterable[Opening]) -> Table:
    rows = (
        [iso(int(o.at)), *map(printable, (o.actor, o.action, o.subject, o.reason, o.detail))]
        for o in openings
    )
    return table(["Audit log", "By", "Action", "Task", "Reason", "Detail"], rows)


def print_gates(
    out: Console,
    gates: Mapping[str, GateStatus],
    more: Iterable[tuple[str, str]] = (),
    title: str | None = None,
) -> None:
    """``title`` stands in for the verdict."""
    for name, gate in gates.items():
        colour = _COLOURS.get(gate.verdict, "yellow") if gate.holds else "yellow"
        heading = (
            (printable(name), "bold"),
            ": ",
            (printable(title or headline(gate)), f"bold {colour}"),
        )
        out.print(Text.assemble("\n", *heading))
        print_facts(out, [*facts(gate), *more])


def print_facts(out: Console, labelled: Iterable[tuple[str, str]]) -> None:
    for label, fact in labelled:
        lines = textwrap.wrap(
            printable(fact), max(out.width - _LABEL_WIDTH, 20), break_on_hyphens=False
        )
        text = ("\n" + " " * _LABEL_WIDTH).join(lines)
        out.print(Text.assemble((f"  {label}".ljust(_LABEL_WIDTH), "dim"), text))
