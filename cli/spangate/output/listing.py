"""What the commands that list a task's calls and cases share."""

from spangate_core.config import Config
from spangate_core.config.section import suggest
from spangate_core.errors import SpangateError
from spangate_core.records.calls import Call, JsonObject, Message, text_of
from spangate_core.store import Database
from spangate_core.store.engine import tallies
from spangate_core.store.engine.tallies import Tally
from spangate_core.text import one_line

TABLE_ROWS, PAGE = 20, 200


async def require_task(store: Database, config: Config, task: str | None) -> None:
    known = {name for name, _ in (await store.read(tallies.read_all))[Tally.CALLS]}
    known |= {*config.tasks, *(gate.task for gate in config.gates.values())}
    if task is not None and task not in known:
        raise SpangateError(f'there is no task "{task}". {suggest(task, known)}')


def request_fields(call: Call) -> JsonObject:
    return {
        "messages": call.request.messages or None,
        "tools": call.request.tools,
        "response_format": call.request.response_format,
        "params": call.request.params,
    }


def request_cell(record: JsonObject) -> str:
    asked = text_of(record["messages"][-1]) if record["messages"] else ""
    return one_line(asked, 40) or ("(sealed)" if record["sealed"] else "")


def answer_cell(answer: Message | None) -> str:
    answer = answer or {}
    called = ", ".join(f"{each['function']['name']}()" for each in answer.get("tool_calls", []))
    return one_line(called or text_of(answer), 30)
