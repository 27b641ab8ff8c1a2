"""How ``--help`` lists the commands: in the order of the job, with the rarely needed ones apart."""

from collections.abc import Iterable, Iterator
from typing import Any

from typer.core import TyperGroup

_SECTIONS = {
    "Start": ("demo", "init", "import", "serve"),
    "Cut the bill": ("bill", "plan", "review", "status", "rollout"),
    "Keep it running": ("doctor", "eval", "spend", "redact", "forget", "audit"),
    "Rarely needed: test by hand": (
        *("experiment", "compare", "gate", "verify", "abtest"),
        *("suggest-assertions", "optimize", "judge", "label"),
    ),
}
_THE_REST = "Rarely needed: the service and its store"


def sections(commands: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each title with the names of its commands."""
    left = set(commands)
    for title, names in (*_SECTIONS.items(), (_THE_REST, sorted(left))):
        yield title, [name for name in names if name in left]
        left -= set(names)


class InOrderOfTheJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in sections(self.commands):
            with formatter.section(title):
                formatter.write_dl([(n.ljust(width), self.commands[n].help or "") for n in names])
