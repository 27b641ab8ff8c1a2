"""How ``--help`` lists the commands: in the order of the job, with the rarely needed ones apart."""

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


class InOrderOfTheJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        left, width = dict(self.commands), max(map(len, self.commands))
        for title, names in (*_SECTIONS.items(), (_THE_REST, sorted(self.commands))):
            listed = {name: left.pop(name) for name in names if name in left}
            with formatter.section(title):
                formatter.write_dl([(n.ljust(width), c.help or "") for n, c in listed.items()])
