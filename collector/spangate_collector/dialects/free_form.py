"""Inputs and outputs that hold whatever an integration or the application gave."""

from typing import Any

from spangate_collector.dialects.draft import INPUT_KEYS, CallDraft
from spangate_collector.dialects.shapes import part_of, turn_of
from spangate_collector.dialects.shapes.pieces import Gap, ToolResult
from spangate_collector.dialects.shapes.values import BROKEN, as_text, first, json_or_text


def ask(draft: CallDraft, recorded: Any) -> None:
    if recorded in (None, "", [], {}):
        return
    if isinstance(recorded, list):
        # The LangChain handler appends each tool's definition as a message.
        draft.offer([each["content"] for each in recorded if _is_definition(each)])
        draft.ask([each for each in recorded if not _is_definition(each)])
    elif not isinstance(recorded, dict) or turn_of(recorded):
        draft.ask(recorded)
    elif first(recorded, *INPUT_KEYS) is not None:
        draft.request(recorded)
    else:  # A function's arguments, say: they show what was asked, but not in which words.
        draft.ask(as_text(recorded))
        draft.lost = True


def _is_definition(message: Any) -> bool:
    match message:
        case {"role": "tool", "content": {"function": {"name": _}} | {"input_schema": _}}:
            return not message.get("tool_call_id")
    return False


def answer(draft: CallDraft, recorded: Any) -> None:
    output = json_or_text(recorded)
    if output in (None, "") or draft.response(output):
        return
    if isinstance(output, dict) and (output.get("tool_calls") or output.get("toolCalls")):
        output = output | {"role": "assistant"}
    items = output if isinstance(output, list) else [output]
    turns = [turn_of(item) for item in items]
    if items and all(turn and turn.role in ("assistant", "ai", "model") for turn in turns):
        draft.answer(items)
    elif items and all(map(_is_block, items)):
        draft.answer([{"role": "assistant", "content": items}])
    else:  # Bare text, which structured output makes JSON.
        draft.lost |= output is BROKEN
        text = output if isinstance(output, str) else as_text(recorded)
        draft.answer([{"role": "assistant", "content": text}])


def _is_block(item: Any) -> bool:
    if not isinstance(item, dict) or item.keys().isdisjoint({"type", "toolCallId"}):
        return False
    part = part_of(item)
    return part not in (Gap.MEDIA, Gap.LOST) and not isinstance(part, ToolResult)
