"""A report made of paragraphs, tables and code, which prints to a terminal or as Markdown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from spangate.render import printable, table
from spangate.summaries import escaped


@dataclass(frozen=True, slots=True)
class Heading:
    text: str


@dataclass(frozen=True, slots=True)
class Grid:
    #: One that starts with ``>`` heads a column of numbers.
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True, slots=True)
class Code:
    text: str


Block = Heading | Grid | Code | str


def print_blocks(out: Console, blocks: Sequence[Block]) -> None:
    for index, block in enumerate(blocks):
        match block:
            case Heading(text):
                out.print(Text("\n" * bool(index) + printable(text), "bold"))
            case Grid(headers, rows):
                out.print(table(map(printable, headers), (map(printable, row) for row in rows)))
            case Code(text):
                out.print("\n".join(["", *map(printable, text.splitlines()), ""]), soft_wrap=True)
            case _:
                out.print(printable(block))


def as_markdown(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_markdown, blocks)) + "\n"


def _markdown(block: Block) -> str:
    match block:
        case Heading(text):
            return f"### {escaped(text)}"
        case Grid(headers, rows):
            lines = [
                [escaped(header.lstrip(">")) for header in headers],
                ["---:" if header.startswith(">") else "---" for header in headers],
                *([escaped(cell) for cell in row] for row in rows),
            ]
            return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        case Code(text):
            fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
            return "\n".join([f"{fence}yaml", *map(printable, text.splitlines()), fence])
    return escaped(block)
