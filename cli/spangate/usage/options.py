"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config", envvar="SPANGATE_CONFIG", metavar="FILE", help="In place of spangate.yaml."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Reason = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="Show sealed content. Logged, and uses those cases up."),
]
Server = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Ask a daemon's API, with SPANGATE_TOKEN, and not the store."),
]
Task = Annotated[str, typer.Argument(help="A task's name, or TASK/USE for one use of it.")]
Paid = Annotated[bool, typer.Option("--paid", help="Call the models. Without it, only estimate.")]
Cap = Annotated[
    float | None, typer.Option(metavar="USD", help="Spend at most this, within the budget.")
]
Show = Annotated[int, typer.Option(min=0, metavar="N", help="How many cases to print.")]
Since = Annotated[str | None, typer.Option(metavar="DATE", help="From this UTC day on.")]
