"""Which task a call belongs to, and which names from telemetry are kept."""

import functools
from collections.abc import Sequence
from typing import Any

import re2

from spangate_core.config import Config, Task
from spangate_core.config.values import spelling
from spangate_core.records.calls import Call, Scalar, text_of
from spangate_core.store import Connection
from spangate_core.store.engine import names
from spangate_core.store.engine.names import tidy

CONVERSATION_IDS = "gen_ai.conversation.id", "session.id"
_STATED = "spangate.task", "task_key"
_IMPLIED = "gen_ai.prompt.name", "gen_ai.agent.name", "service.name"
UNKNOWN = "unknown"


def task_of(call: Call, config: Config) -> str:
    matching = (name for name, task in config.tasks.items() if _matches(call, task))
    return (
        first_name(call, _STATED) or next(matching, None) or first_name(call, _IMPLIED) or UNKNOWN
    )


def admit_tasks(connection: Connection, wanted: Sequence[str], config: Config) -> list[str]:
    named = {*config.tasks, *(gate.task for gate in config.gates.values())}
    configured = {names.OTHER, *named, *(each.rpartition("/")[0] for each in named)}
    admitted = names.admit(connection, "task", wanted, config.limits.tasks, configured)
    return [admitted[name] for name in wanted]


def first_name(call: Call, keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if (value := call.attributes.get(key, "")) not in (None, ""):
            return tidy(str(value))
    return None


def _matches(call: Call, task: Task) -> bool:
    if not all(_equal(call.attributes.get(key), value) for key, value in task.match.items()):
        return False
    if task.match_prompt is None:
        return bool(task.match)
    prompts = [text_of(m) for m in call.request.messages if m["role"] in ("system", "developer")]
    return bool(prompts) and _compiled(task.match_prompt).search("\n".join(prompts)) is not None


@functools.lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern)


def _equal(found: Scalar | None, wanted: Scalar) -> bool:
    return found is not None and (found == wanted or spelling(found) == spelling(wanted))
