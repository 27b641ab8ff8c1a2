"""A chat completion as Bedrock's Converse would send it, whole and streamed."""

import json
import struct
import zlib

from tests.support.wire_chat import halves

CONTENT_TYPE = "application/vnd.amazon.eventstream"
STOPS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "content_filtered",
}
_STRING = 7


def body(completion):
    choice, blocks = completion["choices"][0], []
    message = choice["message"]
    if thought := message.get("reasoning_content"):
        blocks.append({"reasoningContent": {"reasoningText": {"text": thought}}})
    if message["content"] is not None:
        blocks.append({"text": message["content"]})
    for call in message.get("tool_calls") or []:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"toolUse": {"toolUseId": call["id"], "name": name, "input": arguments}})
    reason = "content_filter" if message.get("refusal") else choice["finish_reason"]
    return {
        "output": {"message": {"role": "assistant", "content": blocks}},
        "stopReason": STOPS.get(reason, reason),
        "usage": _usage(completion["usage"]) if "usage" in completion else {},
        "metrics": {"latencyMs": 1},
    }


def events(completion, asked):
    whole = body(completion)
    yield frame("messageStart", {"role": "assistant"})
    for index, block in enumerate(whole["output"]["message"]["content"]):
        at = {"contentBlockIndex": index}
        if use := block.get("toolUse"):
            pieces = halves(json.dumps(use.pop("input"), separators=(",", ":")))
            yield frame("contentBlockStart", at | {"start": {"toolUse": use}})
            deltas = [{"toolUse": {"input": piece}} for piece in pieces]
        elif thought := block.get("reasoningContent"):
            deltas = [{"reasoningContent": thought["reasoningText"]}]
        else:
            deltas = [{"text": piece} for piece in halves(block["text"])]
        yield from (frame("contentBlockDelta", at | {"delta": delta}) for delta in deltas)
        yield frame("contentBlockStop", at)
    yield frame("messageStop", {"stopReason": whole["stopReason"]})
    yield frame("metadata", {key: whole[key] for key in ("usage", "metrics")})


def frame(name, content, kind="event"):
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), _STRING, len(v), v.encode())
        for k, v in fields.items()
    )
    payload = json.dumps(content).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    return _checked(_checked(lengths) + headers + payload)


def _checked(data):
    return data + struct.pack(">I", zlib.crc32(data))


def _usage(usage):
    cache = usage.get("prompt_tokens_details", {})
    read, written = cache.get("cached_tokens", 0), cache.get("cache_write_tokens", 0)
    return {
        "inputTokens": usage["prompt_tokens"] - read - written,
        "cacheReadInputTokens": read,
        "cacheWriteInputTokens": written,
        "outputTokens": usage["completion_tokens"],
        "totalTokens": usage["prompt_tokens"] + usage["completion_tokens"],
    }
