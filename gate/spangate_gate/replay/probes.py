"""Trivial requests that tell a fault of one case from a feature that a model refuses."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from spangate_core.config import Provider
from spangate_core.records.calls import JsonObject, Message, Request
from spangate_gate.providers.api import Fault
from spangate_gate.providers.media import Media
from spangate_gate.providers.values import as_objects

_TRIVIAL = "Reply with the word OK."
_ASKED = {"role": "user", "content": _TRIVIAL}
#: The causes of a refusal whose wording told nothing.
_BAD_REQUEST = "HTTP 400", "HTTP 422"
_TOOL_USE = "tool_choice", "parallel_tool_calls"


@dataclass(frozen=True, slots=True)
class Probe:
    request: Request
    #: What it has that the one before it lacks.
    feature: str = ""

    def told(self, fault: Fault, provider: Provider) -> str:
        """Return the cause of the hold, given that this is the first probe to fail."""
        seen, mark, advice = fault.cause.partition("; ")
        if self.feature:
            return (
                f"{seen} for {self.feature}, though a trivial prompt works without; "
                "choose a model or a provider that takes what this task sends"
            )
        if fault.cause in _BAD_REQUEST:
            mark, advice = "; ", "check the model's id and params"
            if provider.stream:
                advice += ", or set the provider's stream to false"
        return f"{seen}, even for a trivial prompt{mark}{advice}"


def probes_for(failed: Request, media_taken: Collection[str]) -> list[Probe]:
    """Return a bare request, and then one more for each further feature of the failed one.

    No link of ours is known to work, so media are the request's own. Forms of media that the model
    has been seen to take are left out: one dead link is that case's fault.
    """
    params = {name: value for name, value in failed.params.items() if name not in _TOOL_USE}
    effort = params.pop("reasoning_effort", None)
    probes = [Probe(Request([_ASKED], params=params))]

    def now() -> Request:
        return probes[-1].request

    def add(feature: str, **fields: Any) -> None:
        probes.append(Probe(replace(now(), **fields), feature))

    if effort:
        add("the reasoning effort", params=params | {"reasoning_effort": effort})
    if failed.tools:
        add("the tools", tools=failed.tools)
        if failed.params.keys() & _TOOL_USE:
            add("the tool_choice", params=failed.params)
    if failed.response_format:
        add("the response format", response_format=failed.response_format)
    for form, part in _media_in(failed).items():
        if form not in media_taken:
            content = [*_parts(now().messages[-1]), part]
            add(form, messages=[{"role": "user", "content": content}])
    roles = [message["role"] for message in failed.messages]
    if roles[:1] in (["system"], ["developer"]):
        add("a system prompt", messages=[{"role": roles[0], "content": _TRIVIAL}, *now().messages])
    if call := next((c for each in failed.messages for c in each.get("tool_calls") or ()), None):
        add("earlier tool calls", messages=[*now().messages, *_exchange(call)])
    if roles[-1:] == ["assistant"]:
        add("a prefilled answer", messages=[*now().messages, {"role": "assistant", "content": "O"}])
    return probes


def _media_in(request: Request) -> dict[str, JsonObject]:
    parts = (part for message in request.messages for part in as_objects(message.get("content")))
    return {media.form: part for part in parts if (media := Media.of(part))}


def _parts(message: Message) -> list[JsonObject]:
    return as_objects(message["content"]) or [{"type": "text", "text": message["content"]}]


def _exchange(call: JsonObject) -> list[Message]:
    empty = call | {"function": {"name": call["function"]["name"], "arguments": "{}"}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [empty]},
        {"role": "tool", "tool_call_id": call["id"], "content": _TRIVIAL},
    ]
