"""A chat completion as the Responses API would send it, whole and streamed."""

from tests.support.wire_chat import halves

INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


def body(completion):
    choice = completion["choices"][0]
    reason = INCOMPLETE.get(choice["finish_reason"])
    return {
        "id": completion["id"],
        "object": "response",
        "created_at": 0,
        "model": completion["model"],
        "status": "incomplete" if reason else "completed",
        "error": None,
        "incomplete_details": reason and {"reason": reason},
        "output": list(_items(choice["message"])),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": _usage(completion["usage"]) if "usage" in completion else None,
    }


def events(completion, asked):
    for number, (kind, fields) in enumerate(_events(body(completion))):
        yield {"type": f"response.{kind}", "sequence_number": number} | fields


def _events(response):
    begun = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield "created", {"response": response | begun}
    for index, item in enumerate(response["output"]):
        empty = {key: type(item[key])() for key in ("content", "arguments") if key in item}
        yield "output_item.added", {"output_index": index, "item": item | empty}
        at = {"output_index": index, "item_id": item["id"]}
        for piece in halves(item.get("arguments", "")):
            yield "function_call_arguments.delta", at | {"delta": piece}
        for number, part in enumerate(item.get("content", [])):
            within = at | {"content_index": number}
            empty = {key: "" for key in ("text", "refusal") if key in part}
            yield "content_part.added", within | {"part": part | empty}
            for piece in halves(part.get("text", "")):
                yield "output_text.delta", within | {"delta": piece, "logprobs": []}
            yield "content_part.done", within | {"part": part}
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}


def _items(message):
    if thought := message.get("reasoning_content"):
        summary = [{"type": "summary_text", "text": thought}]
        yield {"type": "reasoning", "id": "rs_1", "summary": summary}
    said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    if message.get("refusal"):
        yield said | {"content": [{"type": "refusal", "refusal": message["refusal"]}]}
    elif (text := message["content"]) is not None:
        yield said | {"content": [{"type": "output_text", "text": text, "annotations": []}]}
    for number, call in enumerate(message.get("tool_calls") or []):
        ids = {"id": f"fc_{number}", "call_id": call["id"]}
        yield {"type": "function_call"} | ids | call["function"]


def _usage(usage):
    cache = {"cached_tokens": 0, "cache_write_tokens": 0} | usage.get("prompt_tokens_details", {})
    return {
        "input_tokens": usage["prompt_tokens"],
        "input_tokens_details": cache,
        "output_tokens": usage["completion_tokens"],
        "output_tokens_details": usage.get("completion_tokens_details", {"reasoning_tokens": 0}),
        "total_tokens": usage["total_tokens"],
    }
