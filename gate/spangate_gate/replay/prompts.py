"""Give a recorded request a model's own system prompt."""

from dataclasses import replace

from spangate_core.config.prompts import SystemPrompt
from spangate_core.records.calls import Message, Request, text_of

_MISFIT = "the old template did not fit"


def system_prompt_of(request: Request) -> str:
    return "\n\n".join(map(text_of, _opening(request)))


def with_prompt(request: Request, change: SystemPrompt | None) -> tuple[Request, list[str]]:
    """Change the system messages that open a request, and say how. Later ones are left alone."""
    if change is None:
        return request, []
    if change.old_text is not None:
        refilled = _refilled(request, change)
        return refilled or request, ["template replaced" if refilled else _MISFIT]
    text, changes = system_prompt_of(request), []
    for old, new in change.patch.items():
        found = old in text
        changes.append("system prompt patched" if found else "a patch found nothing to replace")
        text = text.replace(old, new)
    if change.text is not None:
        appended = change.mode == "append"
        text = f"{text}\n\n{change.text}" if appended and text else change.text
        changes.append(f"system prompt {'extended' if appended else 'replaced'}")
    return _with_system(request, text), changes


def fits(request: Request, change: SystemPrompt | None) -> bool:
    """Whether a model's new template, if it has one, can be filled for this request."""
    return change is None or change.old_text is None or _refilled(request, change) is not None


def _refilled(request: Request, change: SystemPrompt) -> Request | None:
    """The template is the system prompt, or else the message that follows it."""
    (old, new), place = change.templates, len(_opening(request))
    if place and (text := old.refill(system_prompt_of(request), new)) is not None:
        return _with_system(request, text)
    messages = list(request.messages)
    if place == len(messages) or not _is_only_text(messages[place]):
        return None
    if (text := old.refill(text_of(messages[place]), new)) is None:
        return None
    messages[place] = messages[place] | {"content": text}
    return replace(request, messages=messages)


def _is_only_text(message: Message) -> bool:
    content = message.get("content")
    return not isinstance(content, list) or all("text" in part for part in content)


def _with_system(request: Request, text: str) -> Request:
    opening = _opening(request)
    role = opening[0]["role"] if opening else "system"
    system = [{"role": role, "content": text}] if text else []
    return replace(request, messages=system + request.messages[len(opening) :])


def _opening(request: Request) -> list[Message]:
    roles = (message["role"] for message in request.messages)
    others = (n for n, role in enumerate(roles) if role not in ("system", "developer"))
    return request.messages[: next(others, None)]
