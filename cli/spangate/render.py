"""Terminal output. Trace text is other people's input, so nothing here reads markup."""

import errno
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping

import orjson
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from spangate_core.calls import Message, text_of
from spangate_core.clock import iso
from spangate_core.money import format_usd
from spangate_core.store.audit import Opening
from spangate_core.verdicts import Verdict
from spangate_gate.status import GateStatus

_LABEL_WIDTH = 20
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


def one_line(text: str, length: int) -> str:
    """Return the start of ``text``, without the characters that a terminal would act on."""
    shown = printable(" ".join(text[: 4 * length].split()))
    return shown if len(shown) <= length else shown[: length - 1] + "…"


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def answer_line(answer: Message, length: int) -> str:
    functions = (each["function"] for each in answer.get("tool_calls", []))
    called = ", ".join(f"{each['name']}({each['arguments']})" for each in functions)
    return one_line(called or text_of(answer), length)


def seconds(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2f} s" if value >= 1 else f"{1000 * value:.0f} ms"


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
        heading = (printable(name), "bold"), ": ", (title or headline(gate), f"bold {colour}")
        out.print(Text.assemble("\n", *heading))
        for label, fact in *facts(gate), *more:
            lines = textwrap.wrap(
                printable(fact), max(out.width - _LABEL_WIDTH, 20), break_on_hyphens=False
            )
            text = ("\n" + " " * _LABEL_WIDTH).join(lines)
            out.print(Text.assemble((f"  {label}".ljust(_LABEL_WIDTH), "dim"), text))


def headline(gate: GateStatus) -> str:
    verdict = gate.verdict.replace("_", " ")
    return verdict if gate.holds else f"no verdict that holds (it was: {verdict})"


def facts(gate: GateStatus) -> Iterable[tuple[str, str]]:
    yield "why", gate.reason
    if (mean := gate.difference.mean) is not None:
        interval = f"[{gate.difference.lower:+.3f}, {gate.difference.upper:+.3f}]"
        level = f"{100 * (1 - 2 * gate.alpha):.4g}% interval"
        yield "difference", f"{mean:+.3f}, {level} {interval}; must be above {gate.threshold:.3g}"
        sides = (gate.candidate, gate.candidate_score), (gate.reference, gate.reference_score)
        scores = ", ".join(f"{n} {'unknown' if s is None else f'{s:.3f}'}" for n, s in sides)
        yield "scores", f"{scores} (quality metric: {gate.quality_metric})"
        needed = 0 if gate.final else gate.pairs_needed
        more = f", roughly {needed:,} more to pass" if needed else ""
        watched = f", and {gate.watch_pairs:,} watched since" if gate.watch_pairs else ""
        yield "pairs", f"{gate.pairs:,}{more}{watched}"
        if gate.both_failed_ratio:
            yield "both failed", f"{gate.both_failed_ratio:.1%} of pairs"
        if gate.field_losses:
            worst = Counter(gate.field_losses).most_common(5)  # The API's maps keep no order.
            yield "wrong fields", ", ".join(f"{name or 'all'} ({n:,})" for name, n in worst)
        if gate.cost_ratio is not None:
            yield "cost", f"{gate.cost_ratio:.3g} times that of {gate.reference}"
        if gate.p95_latency_seconds is not None:
            yield "p95 latency", seconds(gate.p95_latency_seconds)
    if gate.revision:
        yield "revision", gate.revision
    if (gate.attempt or 1) > 1:
        yield "attempt", f"{gate.attempt}, so alpha is {gate.alpha:.3g}"
    if gate.next_run_at and not gate.final:
        yield "next run", iso(round(gate.next_run_at))
    yield "spend", format_usd(gate.spend_usd)
    if (saving := gate.projected_monthly_savings_usd) is not None:
        safe = gate.verdict is Verdict.MEETS_GATE and gate.holds
        caveat = "" if safe else ", but not shown to be safe"
        yield "projected saving", f"{format_usd(saving)} a month{caveat}"
    if gate.realised_savings_usd:
        yield "saved so far", format_usd(gate.realised_savings_usd)
