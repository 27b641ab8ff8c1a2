"""A report made of paragraphs, tables and code, which prints to a terminal or as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from spangate.output.render import table
from spangate_core.text import printable
from spangate_gate.present.markdown import escaped, fenced

_GAP = 2


@dataclass(frozen=True, slots=True)
class Heading:
    text: str


@dataclass(frozen=True, slots=True)
class Grid:
    #: One that starts with ``>`` heads a column of numbers.
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    #: The columns that name a row, which are repeated where it is too wide for one table.
    keys: int = 1


@dataclass(frozen=True, slots=True)
class CodeBlock:
    text: str


Block = Heading | Grid | CodeBlock | str


def print_blocks(out: Console, blocks: Sequence[Block]) -> None:
    for index, block in enumerate(blocks):
        match block:
            case Heading(text):
                out.print(Text(("\n" if index else "") + printable(text), "bold"))
            case Grid():
                print_grid(out, block)
            case CodeBlock(text):
                out.print("\n".join(["", *map(printable, text.splitlines()), ""]), soft_wrap=True)
            case _:
                out.print(printable(block))


def print_grid(out: Console, grid: Grid) -> None:
    """Columns that do not fit go into a table below, so that no figure is broken in two."""
    headers, *rows = ([*map(printable, row)] for row in (grid.headers, *grid.rows))
    widths = [
        max(map(cell_len, [header.lstrip(">"), *cells])) + _GAP
        for header, *cells in zip(headers, *rows, strict=True)
    ]
    keys, parts = [*range(grid.keys)], list[list[int]]()
    for column in range(grid.keys, len(headers)):
        if not parts or sum(widths[each] for each in (*parts[-1], column)) - _GAP > out.width:
            parts.append([*keys])
        parts[-1].append(column)
    for index, part in enumerate(parts):
        out.line(bool(index))
        out.print(table((headers[i] for i in part), ([row[i] for i in part] for row in rows)))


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
        case CodeBlock(text):
            return fenced(text, "yaml")
    return escaped(block)
