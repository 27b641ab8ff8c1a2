"""A verdict for CI: as an exit code, as JUnit XML and as Markdown. None holds a case's content."""

import re
from xml.etree import ElementTree

from spangate.render import facts, printable
from spangate_core.verdicts import Verdict
from spangate_gate.status import GateStatus

_MET, _NOT_MET, _NO_VERDICT = 0, 1, 2
_EXIT_CODES = {
    Verdict.MEETS_GATE: _MET,
    Verdict.FAILS: _NOT_MET,
    Verdict.NO_RELIABLE_IMPROVEMENT: _NOT_MET,
}


def exit_code(gate: GateStatus) -> int:
    holds = not (gate.expired or gate.superseded)
    return _EXIT_CODES.get(gate.verdict, _NO_VERDICT) if holds else _NO_VERDICT


def junit(name: str, gate: GateStatus) -> str:
    """No verdict is an error, and not a skipped test, which most dashboards show as fine."""
    code = exit_code(gate)
    counts = {"tests": 1, "failures": code == _NOT_MET, "errors": code == _NO_VERDICT, "skipped": 0}
    totals = {key: str(int(count)) for key, count in counts.items()}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="spangate")
    case = ElementTree.SubElement(suite, "testcase", classname=f"spangate.{gate.task}", name=name)
    details = "\n".join(f"{label}: {printable(fact)}" for label, fact in facts(gate))
    if code != _MET:
        kind = "failure" if code == _NOT_MET else "error"
        message = printable(gate.reason)
        ElementTree.SubElement(case, kind, type=gate.verdict.value, message=message).text = details
    ElementTree.SubElement(case, "system-out").text = f"verdict: {gate.verdict}\n{details}"
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def markdown(name: str, gate: GateStatus) -> str:
    verdict = gate.verdict.replace("_", " ")
    if gate.expired or gate.superseded:
        verdict = f"no verdict that holds (it was: {verdict})"
    rows = [f"| {label.capitalize()} | {escaped(fact)} |" for label, fact in facts(gate)]
    heading = f"### Spangate, {escaped(name)}: {verdict}"
    declared = f"| Declaration | `{gate.declaration}` |"
    return "\n".join([heading, "", "| | |", "| --- | --- |", *rows, declared, "", ""])


def escaped(text: str) -> str:
    """Names can come from telemetry, and must not become links, mentions or markup."""
    plain = re.sub(r"[\\`*_\[\]<>|#~&!$]", r"\\\g<0>", printable(text))
    return re.sub(r"@|://|(?<=www)\.", lambda found: f"{found[0][0]}&#8203;{found[0][1:]}", plain)
