"""What the commands that list a task's calls and cases share."""

import contextlib
import time

from spangate_collector.curate.uses.finder import UseFinder
from spangate_core.config import Config
from spangate_core.errors import StoreError
from spangate_core.records.calls import Call, JsonObject, Message, text_of
from spangate_core.store import Database
from spangate_core.store.cases import uses
from spangate_core.store.cases.uses import Scope
from spangate_core.text import one_line

TABLE_ROWS, PAGE = 20, 200


async def require_task(store: Database, config: Config, task: str | None) -> Scope | None:
    """Return what ``TASK`` or ``TASK/USE`` stands for."""
    with contextlib.suppress(StoreError):  # A full disk must not stop an export.
        await UseFinder(config, store, time.time).upgrade()
    return None if task is None else await store.read(uses.require, config, task)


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
