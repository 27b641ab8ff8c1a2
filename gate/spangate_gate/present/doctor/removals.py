"""Why a task holds fewer calls than it was sent."""

from collections.abc import Iterator, Mapping

from spangate_core.store.engine.tallies import Labels
from spangate_core.text import counted
from spangate_gate.notices import Code, Notice, Severity

_CAUSES = {
    "age": ("older than", "curation.retention"),
    "sampling": ("sampled out beyond", "curation.max_cases_per_task"),
}


def check_removals(retired: Mapping[Labels, int]) -> Iterator[Notice]:
    """``retired`` is the tally of that name, by task and cause."""
    for task in dict.fromkeys(task for (task, _), count in retired.items() if count):
        counts = {cause: retired.get((task, cause), 0) for cause in _CAUSES}
        parts = [f"{count:,} {' '.join(_CAUSES[c])}" for c, count in counts.items() if count]
        keys = [_CAUSES[cause][1] for cause, count in counts.items() if count]
        yield Notice(
            Code.CALLS_REMOVED,
            Severity.NOTE,
            f"Retention has removed {counted(sum(counts.values()), 'call')}: "
            f"{', and '.join(parts)}.",
            f"Their cost is still counted. To keep more, raise {' and '.join(keys)}.",
            task=task,
            facts=dict(counts),
        )
