"""The uses of a task that makes several kinds of call."""

from collections import Counter
from collections.abc import Iterator

from spangate_core.config import Config
from spangate_core.store.cases.uses import UNMATCHED, name_of
from spangate_core.store.reports.survey import Survey
from spangate_core.text import counted
from spangate_gate.notices import Code, Notice, Severity

_SHOWN = 5


def check_uses(config: Config, survey: Survey, task: str) -> Iterator[Notice]:
    keys = [each.use for each in survey.recent[task] if each.use]
    counts = Counter(name_of(config, task, key) for key in keys)
    if len(counts) < 2 or UNMATCHED.issuperset(keys):
        return
    shares = {name: count / len(keys) for name, count in counts.most_common()}
    listed = [f"{name} ({share:.0%})" for name, share in shares.items()]
    more = f" and {len(listed) - _SHOWN} more" if listed[_SHOWN:] else ""
    yield Notice(
        Code.SEVERAL_USES,
        Severity.NOTE,
        f"Its newest {counted(len(keys), 'call')} have {len(listed)} uses: "
        f"{', '.join(listed[:_SHOWN])}{more}.",
        "A gate on the whole task passes only if no use gets much worse. To test one alone, give "
        f"{task}/{next(iter(shares))} as the task. `spangate plan` finds a model for each.",
        task=task,
        facts={"uses": shares},
    )
