"""An answer to be labelled, as plain text. A labeller is shown all that the judge is."""

import orjson

from spangate_core.config import Config
from spangate_core.config.tasks import Judge
from spangate_core.errors import SpangateError
from spangate_core.records.calls import JsonObject


def require_judge(config: Config, task: str) -> Judge:
    if (judge := config.task(task).judge) is None:
        raise SpangateError(
            f'task "{task}" has no judge. Give it one in the config: '
            f"tasks: {{{task}: {{judge: {{model: MODEL, rubric: correctness}}}}}}"
        )
    return judge


def context_of(exhibit: JsonObject) -> list[tuple[str, str]]:
    """Return all that came before the answer, each piece with what it is."""
    offered = [
        (label, orjson.dumps(exhibit[key]).decode())
        for key, label in (("tools", "tools offered"), ("response_format", "format asked for"))
        if key in exhibit
    ]
    turns = [*exhibit["conversation"], *exhibit.get("steps", [])]
    return offered + [
        (f"result of {turn['tool']}" if "tool" in turn else turn["role"], answer_text(turn))
        for turn in turns
    ]


def answer_text(said: JsonObject) -> str:
    called = [f"{each['name']}({each['arguments']})" for each in said.get("tool_calls", [])]
    return "\n".join(filter(None, [said["text"], *called]))
