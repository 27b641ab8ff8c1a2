"""Markdown for a pull request or a CI job, in which users' text stays text."""

import re
from collections.abc import Iterable

from spangate_core.text import printable


def escaped(text: str) -> str:
    """Names can come from telemetry, and must not become links, mentions or markup."""
    plain = re.sub(r"[\\`*_\[\]<>|#~&!$]", r"\\\g<0>", printable(text))
    # GitHub finds these in the rendered text, so a backslash is no bar. A zero-width space is.
    return re.sub(r"(?i)[@#]|:(?=//)|www(?=\.)", r"\g<0>&#8203;", plain)


def fenced(text: str, language: str) -> str:
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return "\n".join([f"{fence}{language}", *map(printable, text.splitlines()), fence])


def fact_table(facts: Iterable[tuple[str, str]]) -> str:
    rows = (f"| {label.capitalize()} | {escaped(fact)} |" for label, fact in facts)
    return "\n".join(["| | |", "| --- | --- |", *rows])
