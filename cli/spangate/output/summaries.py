"""A verdict for CI: as an exit code, as JUnit XML and as Markdown. None holds a case's content."""

from collections.abc import Sequence
from xml.etree import ElementTree

from spangate_core.records.verdicts import Verdict
from spangate_core.text import printable
from spangate_gate.gates.status import GateStatus
from spangate_gate.present.markdown import escaped, fact_table
from spangate_gate.present.wording import facts, headline

Facts = Sequence[tuple[str, str]]

_MET, _NOT_MET, _NO_VERDICT = 0, 1, 2
_EXIT_CODES = {
    Verdict.MEETS_GATE: _MET,
    Verdict.FAILS: _NOT_MET,
    Verdict.NO_RELIABLE_IMPROVEMENT: _NOT_MET,
}


def exit_code(gate: GateStatus) -> int:
    return _EXIT_CODES.get(gate.verdict, _NO_VERDICT) if gate.holds else _NO_VERDICT


def junit(name: str, gate: GateStatus, more: Facts = ()) -> str:
    """No verdict is an error, and not a skipped test, which most dashboards show as fine."""
    kind = {_MET: None, _NOT_MET: "failure", _NO_VERDICT: "error"}[exit_code(gate)]
    lines = ("verdict", headline(gate)), *facts(gate), *more, ("declaration", gate.declaration)
    details = "\n".join(f"{label}: {printable(fact)}" for label, fact in lines)
    about = {"type": gate.verdict.value if gate.holds else "lapsed", "message": gate.reason}
    return _report(f"spangate.{gate.task}", name, kind, about, details)


def unfinished_junit() -> str:
    """Stands until there is a verdict, so that a crash leaves a report that parses, and is red."""
    about = {"type": "unfinished", "message": "spangate eval did not finish. See the job's log."}
    return _report("spangate", "eval", "error", about, "")


def _report(group: str, name: str, kind: str | None, about: dict[str, str], details: str) -> str:
    counts = {"tests": 1, "failures": kind == "failure", "errors": kind == "error", "skipped": 0}
    totals = {key: str(int(count)) for key, count in counts.items()}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="spangate")
    # XML cannot hold control characters, even escaped.
    names = {"classname": printable(group), "name": printable(name)}
    case = ElementTree.SubElement(suite, "testcase", names)
    if kind:
        attributes = {key: printable(value) for key, value in about.items()}
        ElementTree.SubElement(case, kind, attributes).text = details
    ElementTree.SubElement(case, "system-out").text = details
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def markdown(name: str, gate: GateStatus, more: Facts = ()) -> str:
    table = fact_table([*facts(gate), *more, ("declaration", gate.declaration)])
    return f"### Spangate, {escaped(name)}: {headline(gate)}\n\n{table}\n\n"
