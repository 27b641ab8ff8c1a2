"""Work through a queue in a terminal, one key an item. ``review`` and ``label`` both do."""

import sys
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import typer
from rich.console import Console
from rich.text import Text

from spangate.output.render import console
from spangate_core.errors import SpangateError, StoreError
from spangate_core.text import one_line, printable
from spangate_gate.present.queues.cards import Card, plain_answer
from spangate_gate.present.queues.differences import differing
from spangate_gate.present.queues.queue import SharedQueue, Showing

_SHORT = 1200


@dataclass(frozen=True, slots=True, kw_only=True)
class Asking:
    question: str
    headings: tuple[str, ...]
    #: The choice that each key gives, and those keys in words.
    keys: Mapping[str, str]
    help: str
    progress: Callable[[], Awaitable[str]]
    #: Gives the next item, or ``None`` at the end. Raises ``EOFError`` to quit.
    next: Callable[[], Awaitable[Showing | None]]
    #: Says whether the end is one that no undo can change.
    is_final: Callable[[], Awaitable[bool]] | None = None


def require_source(source: str | None) -> None:
    if source is None and not sys.stdin.isatty():
        raise SpangateError(
            "standard input is no terminal, so say who gives the labels: --source human, "
            "or --source model."
        )


async def ask(queue: SharedQueue, asking: Asking) -> int:
    """Each choice is stored as it is given. Return how many stand."""
    out, whole, fault = console(stderr=True), False, ""
    keys = f"{asking.help}   s skip   u undo   m show more   q quit"
    given: list[str] = []
    try:
        while (showing := await asking.next()) or given:
            item = showing.card.item if showing else ""
            if showing:
                _show(out, showing.card, asking, await asking.progress(), whole)
                out.print(Text.assemble((fault, "red"), (keys, "dim")))
                while (key := _key()) not in (*asking.keys, *"smq") and not (key == "u" and given):
                    out.print(keys)
            elif asking.is_final and await asking.is_final():
                break
            else:
                out.print(f"{fault}That was the last. u undoes, and any other key ends.")
                key = "u" if _key() == "u" else "q"
            whole, fault = key == "m", ""
            try:
                if key == "q":
                    break
                if key == "s":
                    await queue.skip(item)
                elif key == "u":
                    await queue.take_back(given[-1])
                    given.pop()
                elif key in asking.keys and await queue.give(item, asking.keys[key]):
                    given.append(item)
            except StoreError:
                raise
            except SpangateError as error:
                fault = f"Nothing was changed: {error}\n"
    except EOFError:
        pass
    finally:
        await queue.leave()
    return len(given)


def _show(out: Console, card: Card, asking: Asking, progress: str, whole: bool) -> None:
    out.clear()
    out.rule(progress)
    for each in card.request:
        _print(out, each.who, Text(_safe(each.plain if whole else _short(each.plain))))
    if card.expected:
        _print(out, "expected answer", Text(_safe(card.expected.plain)))
    answers = [Text(_safe(plain_answer(each))) for each in card.answers]
    if len(answers) == 2:
        for answer, spans in zip(answers, differing(*(e.plain for e in answers)), strict=True):
            for start, end in spans:
                answer.stylize("bold yellow", start, end)
    for heading, answer in zip(asking.headings, answers, strict=True):
        _print(out, heading, answer)
    out.rule()
    if card.share:
        out.print(f"This request is about {card.share:.1%} of the traffic, so take care over it.")
    out.print(Text(asking.question, "bold"))


def _print(out: Console, heading: str, text: Text) -> None:
    out.print(Text(one_line(heading, 60), "bold"))
    # Behind a bar, so that no text can pose as a heading.
    for line in text.wrap(out, max(out.width - 2, 1)):
        line.rstrip()
        out.print(Text.assemble(("│ ", "dim"), line))


def _safe(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _short(text: str) -> str:
    if len(text) <= _SHORT:
        return text
    half = _SHORT // 2
    return (
        f"{text[:half]}\n… {len(text) - _SHORT:,} characters more; m shows them …\n{text[-half:]}"
    )


def _key() -> str:
    """Ctrl-C and the end of input quit. Nothing else runs meanwhile, so this may block."""
    try:
        if sys.stdin.isatty():
            return typer.getchar().lower() or "q"
        while (key := sys.stdin.read(1)).isspace():
            pass
    except (KeyboardInterrupt, EOFError):
        return "q"
    return key.lower() or "q"
