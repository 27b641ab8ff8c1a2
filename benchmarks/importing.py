"""Measure `spangate import` on a file of the workload, as OTLP JSON lines."""

import itertools
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from benchmarks import workload
from benchmarks.serve import KEEP_ALL
from benchmarks.usage import Figures, require_all
from tests.support.spangate import COMMAND, Spangate

# Making spans is as slow as importing them. So lines are used again, with this mark replaced.
_LINES, _MARK = 40, "~~~~"
# A child's peak starts at its parent's, so the parent must be a small process.
_PARENT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
"""


def _marked_lines() -> Iterator[str]:
    for request in itertools.islice(workload.requests(workload.BATCH, 1, time.time_ns()), _LINES):
        document = MessageToDict(request, use_integers_for_enums=True)
        spans = document["resourceSpans"][0]["scopeSpans"][0]["spans"]
        for span, given in zip(spans, request.resource_spans[0].scope_spans[0].spans, strict=True):
            span["traceId"] = given.trace_id.hex()[: -len(_MARK)] + _MARK
            span["spanId"] = given.span_id.hex()
            values = {each["key"]: each["value"] for each in span["attributes"]}
            for key in "gen_ai.response.id", "gen_ai.conversation.id":
                values[key]["stringValue"] += _MARK
            asked = values["gen_ai.input.messages"]
            asked["stringValue"] = asked["stringValue"].replace(
                '"content": "', f'"content": "{_MARK} '
            )
        yield json.dumps(document, separators=(",", ":")) + "\n"


def _write(path: Path, size: int) -> int:
    """Write whole lines until there are ``size`` bytes, and return the number of spans."""
    lines = 0
    with path.open("w") as file:
        for line in itertools.cycle(_marked_lines()):
            size -= file.write(line.replace(_MARK, f"{lines // _LINES:04x}"))
            lines += 1
            if size <= 0:
                break
    return lines * workload.BATCH


def measure(folder: Path, size: int) -> Figures:
    """The whole command, with its start-up."""
    spangate = Spangate(folder)
    spangate.configure(curation=KEEP_ALL)
    spans = _write(folder / "traces.jsonl", size)
    command = sys.executable, "-c", _PARENT, *COMMAND, "import", "traces.jsonl"
    started = time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    seconds = time.monotonic() - started
    if done.returncode:
        raise RuntimeError(f"`import` failed: {done.stderr}")
    cpu, kilobytes = map(float, done.stderr.split()[-2:])
    by_task = spangate.json("status")["cases"].values()
    require_all("Imported cases", cases := sum(sum(each.values()) for each in by_task), spans)
    return Figures(cases, 1e6 * cpu / spans, spans / seconds, kilobytes * 1024 / 1e6)
