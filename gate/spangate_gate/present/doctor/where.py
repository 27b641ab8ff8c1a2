"""Whether a gate's ``where`` names attributes that its task's calls have."""

from collections import Counter

from spangate_core.config import Gate
from spangate_core.config.section import suggest
from spangate_core.config.slices import PROMPT_LENGTH, TURNS
from spangate_core.store import Connection
from spangate_core.store.cases import calls
from spangate_core.text import counted
from spangate_gate.notices import Code, Notice, Severity

_RECENT_CALLS = 500
_MOST_SUGGESTED = 50


def check_where(connection: Connection, name: str, gate: Gate) -> list[Notice]:
    named = [key for key in gate.where if key not in (PROMPT_LENGTH, TURNS)]
    if not named:
        return []
    start = calls.before_last(connection, gate.task, _RECENT_CALLS)
    recent = calls.page(connection, gate.task, start, _RECENT_CALLS)
    seen = Counter(key for each in recent for key in each.filed.call.attributes)
    known = [PROMPT_LENGTH, TURNS, *(key for key, _ in seen.most_common(_MOST_SUGGESTED))]
    return [
        Notice(
            Code.UNKNOWN_ATTRIBUTE,
            Severity.WARNING,
            f'Its `where` names "{key}", which is not on the task\'s newest '
            f"{counted(len(recent), 'call')}, so that condition "
            f"{'leaves out none' if gate.where[key].holds(None) else 'leaves out all'} of them.",
            f"{suggest(key, known)} Otherwise set it on the span, an ancestor or the resource.",
            task=gate.task,
            gate=name,
            facts={"attribute": key},
        )
        for key in named
        if recent and key not in seen
    ]
