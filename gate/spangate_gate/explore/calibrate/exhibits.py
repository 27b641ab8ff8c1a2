"""An answer to be labelled, as plain text. A labeller is shown all that the judge is."""

from typing import Self

import orjson

from spangate_core.config import Config
from spangate_core.config.tasks import Judge
from spangate_core.errors import SpangateError
from spangate_core.records.calls import JsonObject
from spangate_core.records.media import is_image, kept_id, url_of


def require_judge(config: Config, task: str) -> Judge:
    if (judge := config.task(task).judge) is None:
        raise SpangateError(
            f'task "{task}" has no judge. Give it one in the config: '
            f"tasks: {{{task}: {{judge: {{model: MODEL, rubric: correctness}}}}}}"
        )
    return judge


class Attached(str):
    """An image or a document, in words. A page can show a kept one itself."""

    is_image: bool
    kept: str | None

    def __new__(cls, part: JsonObject) -> Self:
        kind, kept = "image" if is_image(part) else "document", kept_id(part)
        where = "see it on Spangate's pages" if kept else url_of(part)
        self = super().__new__(cls, f"[{kind}: {where}]")
        self.is_image, self.kept = is_image(part), kept
        return self


def context_of(exhibit: JsonObject) -> list[tuple[str, str]]:
    """Return all that came before the answer, each piece with what it is."""
    pieces = [
        (label, orjson.dumps(exhibit[key]).decode())
        for key, label in (("tools", "tools offered"), ("response_format", "format asked for"))
        if key in exhibit
    ]
    turns = [*exhibit["conversation"], *exhibit.get("steps", [])]
    for turn in turns:
        who = f"result of {turn['tool']}" if "tool" in turn else turn["role"]
        pieces += [(who, Attached(part)) for part in turn.get("media", ())]
        if (text := answer_text(turn)) or "media" not in turn:
            pieces.append((who, text))
    return pieces


def answer_text(said: JsonObject) -> str:
    called = [f"{each['name']}({each['arguments']})" for each in said.get("tool_calls", [])]
    return "\n".join(filter(None, [said["text"], *called]))
