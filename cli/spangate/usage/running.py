"""Setting up and running the service."""

from pathlib import Path
from typing import Annotated

import typer

from spangate.usage.options import AsJson, ConfigFile

app = typer.Typer()


@app.command()
def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Leave it running until Ctrl-C.")] = False,
    as_json: AsJson = False,
    _config: Annotated[Path | None, typer.Option("--config", hidden=True)] = None,
) -> None:
    """Run the whole job on made-up traffic."""
    from spangate.demo.run import run

    run(keep=keep, as_json=as_json)


@app.command()
def init(
    config: ConfigFile = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write a commented config."""
    from spangate.commands.init import run

    run(config, force=force)


@app.command()
def serve(config: ConfigFile = None) -> None:
    """Receive telemetry, run the gates and serve the pages."""
    from spangate.commands.serve import run

    run(config, collect=True)


@app.command()
def collector(
    forward: Annotated[
        str | None, typer.Option(metavar="URL", help="Be a sidecar: redact, and send on to URL.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Only receive telemetry, and store or forward it."""
    from spangate.commands.collector import run

    run(config, forward)


@app.command()
def daemon(config: ConfigFile = None) -> None:
    """Only run the gates and serve the pages."""
    from spangate.commands.serve import run

    run(config, collect=False)


@app.command()
def doctor(config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Say why there is no verdict yet, and what to do."""
    from spangate.commands.doctor import run

    run(config, as_json=as_json)
