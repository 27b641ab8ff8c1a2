"""Production's own answers, as a grader sees them."""

from collections.abc import Collection

from spangate_core.config import Config
from spangate_core.records.answers import continued
from spangate_core.records.cases import Partition
from spangate_core.store import Connection
from spangate_core.store.cases import samples, uses
from spangate_gate.grade.assertions import Subject
from spangate_gate.replay.recording import Recording, tool_calls_in


def recorded_answers(
    connection: Connection, config: Config, name: str, partitions: Collection[Partition], limit: int
) -> dict[str, Subject]:
    """Return them by case."""
    task = config.task(name)
    # A trajectory is graded on its last answer alone.
    final = [tool for tool, rule in task.tool_rules.items() if rule.final]
    only_tools = final if task.replay == "trajectory" else None
    found, scope = {}, uses.scope_of(connection, config, name)
    for case in samples.unsealed(connection, scope, partitions, limit, only_tools):
        request = case.call.request
        calls = tool_calls_in(Recording(task, request).steps)
        answer, expected = (
            continued(request, each) for each in (case.call.output or case.expected, case.expected)
        )
        found[case.id] = Subject(request, answer, expected, calls, calls)
    return found
