"""Searching for a better prompt."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from spangate.usage.options import AsJson, Cap, ConfigFile, Paid, Task
from spangate_core.errors import SpangateError

app = typer.Typer()


@app.command()
def optimize(
    task: Task,
    model: Annotated[str, typer.Argument(help="A model of the config.")],
    paid: Paid = False,
    cap: Cap = None,
    reflector: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="Rewrites the prompt. By default, the dearest model on the task's providers.",
        ),
    ] = None,
    rounds: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Try up to N rewrites.")
    ] = 20,
    cases: Annotated[
        int, typer.Option(min=10, max=5000, metavar="N", help="Select on N validation cases.")
    ] = 100,
    append: Annotated[
        bool, typer.Option("--append", help="Keep the prompt, and evolve an added instruction.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Draw the cases anew, and do not resume.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where files go. By default, prompts/ beside the config."),
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> int:
    """Search for a better system prompt for a model."""
    if find_spec("gepa") is None:
        raise SpangateError("optimize needs an extra: pip install '.[optimize]'.")
    from spangate.commands.optimize import run

    return run(
        config,
        task,
        model,
        paid=paid,
        cap=cap,
        reflector=reflector,
        rounds=rounds,
        cases=cases,
        append=append,
        fresh=fresh,
        folder=out,
        as_json=as_json,
    )
