"""Write the list in ``docs/commands.md`` from the commands' own help. ``make docs`` runs it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from spangate.main import app
from spangate.usage.order import sections

TARGET = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
_LIST = re.compile(r"(?<=cli/spangate/usage/\. -->\n).*?(?=<!-- End of the list)", re.DOTALL)


def _argument(param: Any) -> str:
    name = param.name.upper() + ("..." if param.nargs < 0 else "")
    return str(name if param.required else f"[{name}]")


def _lines(command: Any, *names: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for name, each in command.commands.items():
            yield from _lines(each, *names, name)
        return
    arguments = [_argument(each) for each in command.params if each.param_type_name == "argument"]
    flags = [flag for each in command.params for flag in each.opts if flag.startswith("--")]
    shown = " ".join(f"`{flag}`" for flag in flags if flag != "--config")
    yield f"- **`{' '.join([*names, *arguments])}`** {command.help} {shown}".rstrip() + "\n"


def render() -> str:
    root: Any = typer.main.get_command(app)
    lines = []
    for title, names in sections(root.commands):
        lines.append(f"\n### {title}\n\n")
        lines += [line for name in names for line in _lines(root.commands[name], name)]
    return _LIST.sub(lambda _: "".join(lines) + "\n", TARGET.read_text())


if __name__ == "__main__":
    TARGET.write_text(render())
