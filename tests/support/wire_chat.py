"""A chat completion as Chat Completions sends it, whole and streamed."""


def halves(text):
    """Two pieces where there can be, so that a reader must join them."""
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def body(completion):
    return completion


def events(completion, asked):
    choice = completion["choices"][0]
    message = choice["message"]
    head = {key: completion[key] for key in ("id", "created", "model")}
    head["object"] = "chat.completion.chunk"

    def chunk(delta, finish_reason=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk({"role": "assistant", "content": None if message["content"] is None else ""})
    for key in ("reasoning_content", "content", "refusal"):
        value = message.get(key) or ""
        for piece in halves(value) if isinstance(value, str) else [value]:
            yield chunk({key: piece})
    for index, call in enumerate(message.get("tool_calls") or []):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        yield chunk({"tool_calls": [opening]})
        for piece in halves(call["function"]["arguments"]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, choice["finish_reason"])
    if "usage" in completion and asked.get("stream_options", {}).get("include_usage"):
        yield head | {"choices": [], "usage": completion["usage"]}
    yield "[DONE]"
