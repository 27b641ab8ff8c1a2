"""A case is whole or it is not a case. This finds what a call lacks, whatever its dialect."""

import re
from collections import Counter
from dataclasses import replace

from spangate_collector.curate.giveaways import is_given_away
from spangate_core.config import Task
from spangate_core.records.calls import Call, JsonObject, Message, Reason, Request, text_of
from spangate_core.records.media import inline_id, kept_id, media_in

#: Every provider has its own words for a broken answer, so only those for a whole one are listed.
_COMPLETE = {
    *("stop", "stopped", "endturn", "stopsequence", "stopcriteriamet", "eos", "eostoken", "end"),
    *("toolcall", "toolcalls", "tooluse", "functioncall", "complete", "completed", "finish"),
    *("finished", "done", "success", "normal"),
    # These say that the reason was not recorded.
    *("", "none", "null", "unknown", "unspecified", "finishreasonunspecified"),
}
_SUPPLIED = "tools", "response_format", "params"
_LIMITS = {"max_tokens", "max_completion_tokens"}


def make_whole(call: Call, task: Task) -> Call:
    """Fill in what the task supplies, and set the reason if the call still cannot be replayed.

    It starts from the call as it was recorded, so it can be repeated, also for another task.
    """
    supplies = task.tools or task.response_format or task.params
    if not (supplies or call.as_recorded) and _reason(call, task) == call.reason:
        return call
    recorded = _as_recorded(call)
    request = _supplied(recorded, task)
    reason = _reason(replace(recorded, request=request), task)
    changed = {
        name: before
        for name in _SUPPLIED
        if (before := getattr(recorded.request, name)) != getattr(request, name)
    }
    if reason != recorded.reason:
        changed["reason"] = recorded.reason
    return replace(call, request=request, reason=reason, as_recorded=changed)


def _as_recorded(call: Call) -> Call:
    if not call.as_recorded:
        return call
    before = dict(call.as_recorded)
    reason = before.pop("reason", call.reason)
    request = replace(call.request, **before)
    return replace(call, request=request, reason=Reason(reason) if reason else None)


def _supplied(call: Call, task: Task) -> Request:
    request = call.request
    if task.tools and not _tools_known(call):
        offered = {tool["function"]["name"] for tool in request.tools}
        supplied: list[JsonObject] = task.tools
        tools = [tool for tool in supplied if not offered or tool["function"]["name"] in offered]
        if len(tools) >= len(offered):
            request = replace(request, tools=tools)
    if call.wants_json is not False and request.response_format is None:
        request = replace(request, response_format=task.response_format)
    # The output limit has two names, and a recorded one wins over either.
    recorded = _LIMITS if _LIMITS & request.params.keys() else set()
    params = {name: value for name, value in task.params.items() if name not in recorded}
    return replace(request, params=params | request.params)


def _reason(call: Call, task: Task) -> Reason | None:
    request, output = call.request, call.output or {}
    if call.operation != "chat":
        return Reason.NOT_CHAT
    if call.error:
        return Reason.CALL_FAILED
    if call.reason:
        return call.reason
    if not set(call.unsupported_fields) <= set(task.replay_without):
        return Reason.UNSUPPORTED_FIELD
    if not _is_complete(call.finish_reason or ""):
        return Reason.ANSWER_CUT_SHORT
    # A row of a data set has only the right answer.
    answered = text_of(output).strip() or output.get("tool_calls")
    if not answered and (call.output or not call.expected):
        return Reason.NO_ANSWER
    if not _results_follow_their_calls(request.messages):
        return Reason.TOOL_HISTORY_BROKEN
    uses_tools = any(message.get("tool_calls") for message in _all_messages(call))
    if (uses_tools or call.wants_tools or request.tools) and not _tools_known(call):
        return Reason.TOOLS_MISSING
    if call.wants_json and request.response_format is None:
        return Reason.SCHEMA_MISSING
    if any(inline_id(part) and not kept_id(part) for part in media_in(request.messages)):
        return Reason.MEDIA
    return Reason.SOLVED_BY_REDACTION if is_given_away(call) else None


def _all_messages(call: Call) -> list[Message]:
    return [*call.request.messages, call.output or call.expected or {}]


def _is_complete(finish_reason: str) -> bool:
    """It may be spelt ``end_turn``, ``EndTurn``, ``FinishReason.STOP`` or ``stop: detail``."""
    if finish_reason in _COMPLETE or finish_reason == "1":  # Google's number for STOP.
        return True
    name = finish_reason.partition(":")[0].rpartition(".")[2].lower()
    return re.sub(r"[\W_]", "", name) in _COMPLETE


def _tools_known(call: Call) -> bool:
    """Instrumentations may record a tool's name alone, or its description without its schema."""
    functions = [tool["function"] for tool in call.request.tools]
    given_arguments = {
        tool_call["function"]["name"]
        for message in _all_messages(call)
        for tool_call in message.get("tool_calls", [])
        if tool_call["function"]["arguments"] != "{}"
    }
    return bool(functions) and all(
        "parameters" in function
        or ("description" in function and function["name"] not in given_arguments)
        for function in functions
    )


def _results_follow_their_calls(messages: list[Message]) -> bool:
    called: list[str] = []
    answered: list[str | None] = []
    for message in (*messages, {"role": "user"}):
        if message["role"] == "tool":
            answered.append(message.get("tool_call_id"))
        elif (called or answered) and Counter(called) != Counter(answered):
            return False
        else:
            called, answered = [each["id"] for each in message.get("tool_calls", [])], []
    return True
