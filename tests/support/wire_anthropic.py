"""A chat completion as Anthropic's Messages API would send it, whole and streamed."""

import json

from tests.support.wire_chat import halves

STOPS = {
    "stop": "end_turn",
    "length": "max_tokens",
    "content_filter": "refusal",
    "tool_calls": "tool_use",
}
#: The field of each kind of block that is streamed, and the type and field of its pieces.
DELTAS = {
    "text": ("text", "text_delta", "text"),
    "thinking": ("thinking", "thinking_delta", "thinking"),
    "tool_use": ("input", "input_json_delta", "partial_json"),
}


def body(completion):
    choice = completion["choices"][0]
    reason = "content_filter" if choice["message"].get("refusal") else choice["finish_reason"]
    return {
        "id": completion["id"],
        "type": "message",
        "role": "assistant",
        "model": completion["model"],
        "content": list(_blocks(choice["message"])),
        "stop_reason": STOPS.get(reason, reason),
        "stop_sequence": None,
        "usage": _usage(completion["usage"]) if "usage" in completion else {},
    }


def events(completion, asked):
    message = body(completion)
    outputs = {key: value for key, value in message["usage"].items() if key.startswith("output")}
    inputs = {key: value for key, value in message["usage"].items() if key not in outputs}
    begun = {"content": [], "stop_reason": None, "usage": inputs | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | begun}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        field, kind, key = DELTAS[block["type"]]
        whole = block[field]
        empty = block | {field: type(whole)()}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        text = whole if isinstance(whole, str) else json.dumps(whole, separators=(",", ":"))
        for piece in halves(text):
            delta = {"type": kind, key: piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": outputs}
    yield {"type": "message_stop"}


def _blocks(message):
    if thought := message.get("reasoning_content"):
        yield {"type": "thinking", "thinking": thought, "signature": "signed"}
    if message["content"] is not None:
        yield {"type": "text", "text": message["content"]}
    for call in message.get("tool_calls") or []:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        yield {"type": "tool_use", "id": call["id"], "name": name, "input": arguments}


def _usage(usage):
    cache = usage.get("prompt_tokens_details", {})
    read, written = cache.get("cached_tokens", 0), cache.get("cache_write_tokens", 0)
    thinking = usage.get("completion_tokens_details", {}).get("reasoning_tokens", 0)
    return {
        "input_tokens": usage["prompt_tokens"] - read - written,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": usage["completion_tokens"],
        "output_tokens_details": {"thinking_tokens": thinking},
    }
