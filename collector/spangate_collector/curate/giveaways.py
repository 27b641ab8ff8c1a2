"""Find the calls whose task redaction has done for the model.

"Normalise (415) 555-0132" and its answer "+14155550132" get one placeholder, so a model that only
echoes would pass. Passing a value on as it came, to a tool or in a sentence, is no such task.
"""

import re
from collections.abc import Iterator
from typing import Any

import orjson

from spangate_core.records.answers import without_reasoning
from spangate_core.records.calls import Call, Message, Request, text_of
from spangate_core.records.placeholders import IN_CASE_ONLY, PLACEHOLDER, RESPELLED

# For calls that were redacted without a note of their spellings, as those stored earlier were.
_ASKS_TO_RESPELL = re.compile(
    r"(?i)normali[sz]|standardi[sz]|canonical|reformat|(?:lower|upper|title)[ -]?case|E\.?164"
)
_FENCE = re.compile(r"\A\s*```\w*|```\s*\Z")
# An answer this short is about its value, and does not just mention it.
_FEW_WORDS = 8


def is_given_away(call: Call) -> bool:
    return any(_gives_away(call, answer) for answer in (call.output, call.expected) if answer)


def _gives_away(call: Call, answer: Message) -> bool:
    text = text_of(answer)
    arguments = [each["function"]["arguments"] for each in answer.get("tool_calls", [])]
    if not (answered := {*PLACEHOLDER.findall(" ".join([text, *arguments]))}):
        return False
    asked = orjson.dumps(call.request.messages).decode()
    if not (echoed := {each for each in answered if each in asked}):
        return False
    marks = str(call.attributes.get(RESPELLED, "")).split()
    if any(each in marks and not each.startswith("<NAME_") for each in echoed):
        return True
    if arguments and not _is_forced(call.request):
        return False
    fields = [field for each in arguments or [without_reasoning(text)] for field in _fields(each)]
    rest = [_words_beside(field, echoed) for field in fields]
    if fields and not any(rest):
        return True
    instructed = any(
        _ASKS_TO_RESPELL.search(text_of(message))
        for message in call.request.messages
        if message["role"] in ("system", "developer", "user")
    )
    respelled = [e for e in echoed if instructed or e in marks or IN_CASE_ONLY + e in marks]
    # "Hello, Ada!" is short too, so a name counts only as a whole field.
    return any(
        each in field and len(words) <= (0 if each.startswith("<NAME_") else _FEW_WORDS)
        for field, words in zip(fields, rest, strict=True)
        for each in respelled
    )


def _is_forced(request: Request) -> bool:
    """A tool that the model must call is a format for its answer."""
    choice = request.params.get("tool_choice")
    return isinstance(choice, dict) or (choice == "required" and len(request.tools) == 1)


def _words_beside(field: str, placeholders: set[str]) -> list[str]:
    rest = PLACEHOLDER.sub(lambda found: " " if found[0] in placeholders else "value", field)
    return re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", rest)


def _fields(answer: str) -> list[str]:
    """Return the values of an answer in JSON, or else the whole answer."""
    try:
        return list(_values(orjson.loads(_FENCE.sub("", answer))))
    except (orjson.JSONDecodeError, RecursionError):
        return [answer]


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _values(each)
    elif value not in (None, ""):
        yield str(value)
