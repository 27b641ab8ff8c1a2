"""An answer without its wrapping, and its kind: JSON, a short value, tool calls or prose."""

import re

import orjson

from spangate_core.records.calls import Message, Request, text_of
from spangate_core.records.digest import digest

# The word after a fence names a language if something follows on the next line.
_FENCED = re.compile(
    r"(?P<fence>`{3,}+|~{3,}+)"
    r"(?:[ \t]*+(?P<language>[a-z][\w+#.-]*+)[ \t\r]*+\n(?!\s*+(?P=fence)\Z)"
    r'|json(?=\s*+[\[{"]|\s++[^`~]))?'
    r"(?P<content>.*)(?P=fence)",
    re.DOTALL | re.IGNORECASE,
)
#: As Qwen and DeepSeek, gpt-oss on Bedrock, Gemini and Magistral mark it.
_REASONING = {
    "<think>": "</think>",
    "<reasoning>": "</reasoning>",
    "<thought>": "</thought>",
    "[THINK]": "[/THINK]",
}
_END_OF_THOUGHT = re.compile(r"^</think>|</think>(?=\r?\n)", re.MULTILINE)
_MAX_WORDS, _MAX_CHARACTERS = 6, 100


def fenced(text: str) -> tuple[str | None, str]:
    """Return the language and the content of a code fence that is all of ``text``."""
    found = _FENCED.fullmatch(text.strip())
    if not found or f"\n{found['fence']}" in found["content"]:
        return None, text
    return found["language"], found["content"]


def unfenced(text: str) -> str:
    return fenced(text)[1]


def without_reasoning(text: str) -> str:
    """Drop the reasoning that some endpoints put before the answer. Unfinished, it leaves none."""
    start = text.lstrip()
    for opening, closing in _REASONING.items():
        if start.startswith(opening):
            return start.partition(closing)[2].lstrip()
    # Some chat templates end the prompt with the opening tag, so only the closing one is seen.
    end = _END_OF_THOUGHT.search(text) if "</think>" in text else None
    return text[end.end() :].lstrip() if end and "<think>" not in text[: end.start()] else text


def final_answer(answer: Message) -> Message:
    """Return a message without the reasoning in its text."""
    text = text_of(answer)
    final = without_reasoning(text)
    return answer if len(final) == len(text) else answer | {"content": final or None}


def prefill_of(request: Request) -> str:
    """Return the start of the answer, if the request ends with one for the model to continue."""
    last = request.messages[-1] if request.messages else {}
    if last.get("role") != "assistant" or last.get("tool_calls"):
        return ""
    text = text_of(last)
    # One that ends as a sentence or as JSON does is a turn of its own.
    return "" if text.rstrip().endswith((".", "!", "?", "\u3002", "}", "]")) else text


def continued(request: Request, answer: Message) -> Message:
    """Put the request's prefill before an answer, unless the model began again with it."""
    prefill, text = prefill_of(request), text_of(answer)
    if not prefill.strip() or answer.get("tool_calls"):
        return answer
    restarted = unfenced(text).lstrip().startswith(prefill.strip())
    if restarted and not _is_record(prefill + text):
        return answer
    return answer | {"content": prefill + text}


def _is_record(text: str) -> bool:
    """Whether it is JSON other than a string."""
    if text[:1].isupper():  # As most prose starts. An error costs more than most parsing.
        return False
    try:
        return not isinstance(orjson.loads(unfenced(text)), str)
    except ValueError:
        return False


def is_prose(answer: Message) -> bool:
    """Whether an answer is too long for a right one to repeat it word for word."""
    text = text_of(answer).strip()
    if answer.get("tool_calls") or (
        len(text) <= _MAX_CHARACTERS and len(text.split()) <= _MAX_WORDS
    ):
        return False
    return not _is_record(text)


def answer_id(answer: Message) -> str:
    """Two answers are the same whatever ids their tool calls got."""
    called = [each["function"] for each in answer.get("tool_calls", [])]
    return digest(text_of(answer).strip(), called)
