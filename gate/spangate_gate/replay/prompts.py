"""Give a recorded request a model's own system prompt."""

from dataclasses import replace

from spangate_core.config.prompts import SystemPrompt
from spangate_core.records.calls import Message, Request, text_of


def system_prompt_of(request: Request) -> str:
    return "\n\n".join(map(text_of, _opening(request)))


def with_prompt(request: Request, change: SystemPrompt | None) -> tuple[Request, list[str]]:
    """Change the system messages that open a request, and say how. Later ones are left alone."""
    if change is None:
        return request, []
    opening, text, changes = _opening(request), system_prompt_of(request), []
    for old, new in change.patch.items():
        found = old in text
        changes.append("system prompt patched" if found else "a patch found nothing to replace")
        text = text.replace(old, new)
    if change.text is not None:
        appended = change.mode == "append"
        text = f"{text}\n\n{change.text}" if appended and text else change.text
        changes.append(f"system prompt {'extended' if appended else 'replaced'}")
    role = opening[0]["role"] if opening else "system"
    system = [{"role": role, "content": text}] if text else []
    return replace(request, messages=system + request.messages[len(opening) :]), changes


def _opening(request: Request) -> list[Message]:
    roles = (message["role"] for message in request.messages)
    others = (n for n, role in enumerate(roles) if role not in ("system", "developer"))
    return request.messages[: next(others, None)]
