"""Write the list in ``docs/commands.md`` from the command line's own help. ``make docs`` runs it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from spangate.main import app

TARGET = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
_LIST = re.compile(r"(?<=cli/spangate/usage/\. -->\n).*?(?=<!-- End of the list)", re.DOTALL)


def _argument(param: Any) -> str:
    name = param.name.upper() + ("..." if param.nargs < 0 else "")
    return str(name if param.required else f"[{name}]")


def _lines(command: Any, *names: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for name in command.list_commands(typer.Context(command)):
            yield from _lines(command.commands[name], *names, name)
        return
    arguments = [_argument(each) for each in command.params if each.param_type_name == "argument"]
    flags = [flag for each in command.params for flag in each.opts if flag.startswith("--")]
    shown = " ".join(f"`{flag}`" for flag in flags if flag != "--config")
    yield f"- **`{' '.join([*names, *arguments])}`** {command.help} {shown}".rstrip() + "\n"


def render() -> str:
    listed = "".join(_lines(typer.main.get_command(app)))
    return _LIST.sub(lambda _: listed, TARGET.read_text())


if __name__ == "__main__":
    TARGET.write_text(render())
