"""``spangate suggest-assertions``."""

import asyncio
import json
import math
import re
import sys
from dataclasses import asdict
from pathlib import Path

from spangate.access.store import existing_store
from spangate.output.listing import require_task
from spangate.output.render import print_json
from spangate_core.config import Config
from spangate_core.config.settings import Settings
from spangate_core.records.cases import Partition
from spangate_core.records.verdicts import QualityMetric
from spangate_core.store.gates.seal import note_shown
from spangate_core.text import counted
from spangate_gate.explore.suggest.proposals import LEAST_CASES, SAMPLE, Suggestions, suggest
from spangate_gate.grade.recorded import recorded_answers

_PLAIN = re.compile(r"[A-Za-z_/][A-Za-z0-9_/-]*")
_RESERVED = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}


def run(path: Path | None, task: str, *, as_json: bool) -> None:
    config = Settings.load(path).config
    found = asyncio.run(mine(config, task))
    if as_json:
        print_json(asdict(found) | {"yaml": as_yaml(found)})
    else:
        print(as_yaml(found), end="", flush=True)
    if note := _note(config, found):
        print(note, file=sys.stderr)


async def mine(config: Config, task: str) -> Suggestions:
    async with existing_store(config) as store:
        await require_task(store, config, task)
        recorded = await store.read(recorded_answers, config, task, [Partition.TRAIN], SAMPLE)
        await note_shown(store, list(recorded))
    return suggest(task, config.task(task), list(recorded.values()))


def as_yaml(found: Suggestions) -> str:
    if found.share is None:
        return ""
    lines = [
        f"# From {counted(found.cases, 'train case')}. "
        f"{_percent(found.share)} of their recorded answers pass every line.",
        "tasks:",
        f"  {_flow(found.task)}:",
        "    assertions:",
        *(
            f"      - {_flow(each.assertion)}  # {_percent(each.share)} pass "
            f"({each.passed:,} of {found.cases:,})"
            for each in found.suggestions
        ),
    ]
    return "\n".join(lines) + "\n"


def _note(config: Config, found: Suggestions) -> str:
    if found.cases < LEAST_CASES:
        return (
            f"The task has {counted(found.cases, 'train case')} that may be judged, and "
            f"{LEAST_CASES} are needed. Send more traffic, or raise the `train` share."
        )
    if not found.suggestions:
        return "The recorded answers have no form in common."
    notes = []
    if found.quality_metric is QualityMetric.CONFORMANCE:
        notes.append(
            "These check shape only, so any well-formed answer passes. "
            "To check content, add a judge, text_similarity or a Python function."
        )
    if config.task(found.task).assertions:
        notes.append("The task has assertions already. Add to them the lines that you want.")
    return "\n".join(notes)


def _percent(share: float) -> str:
    # Rounded down, so that 100% means all.
    return f"{math.floor(round(share * 100, 6))}%"


def _flow(value: object) -> str:
    """Spell JSON as a line of YAML. PyYAML leaves "1e3" bare, which a config reads as 1000."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, str) and _PLAIN.fullmatch(value) and value.lower() not in _RESERVED:
        return value
    spelt = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in spelt)
