"""Calls and cases, and the store that holds them."""

from pathlib import Path
from typing import Annotated

import typer

from spangate.usage.options import AsJson, ConfigFile, Reason

app = typer.Typer()


@app.command("import")
def import_files(
    paths: Annotated[list[Path], typer.Argument(help="Files, folders, or - for standard input.")],
    file_format: Annotated[
        str | None, typer.Option("--format", metavar="F", help="In place of detecting it.")
    ] = None,
    task: Annotated[str | None, typer.Option(metavar="T", help="The task of every call.")] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Read traces or logs that you already have."""
    from spangate.commands.imports import run

    run(config, paths, file_format=file_format, task=task, as_json=as_json)


@app.command()
def redact(
    text: Annotated[str | None, typer.Argument(help="By default, standard input.")] = None,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="A file.")] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show what redaction would do to a text or a file."""
    from spangate.commands.redact import run

    run(config, text, file, as_json=as_json)


@app.command()
def forget(
    conversation: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Erase this conversation; - reads it. Can be repeated."),
    ] = None,
    value: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Erase the calls that hold this; - reads it.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Erase a conversation, or every call with a value."""
    from spangate.commands.forget import run

    run(config, conversations=conversation or [], value=value, dry_run=dry_run, as_json=as_json)


@app.command()
def cases(
    task: Annotated[str | None, typer.Argument(help="Only this task's cases.")] = None,
    partition: Annotated[str | None, typer.Option(metavar="P", help="Only this partition.")] = None,
    reason: Reason = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """List or export cases."""
    from spangate.commands.cases import run

    run(config, task, partition=partition, reason=reason, as_json=as_json)


@app.command()
def curate(
    now: Annotated[
        bool, typer.Option("--now", help="Do not wait for settle or conversation_idle.")
    ] = False,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Turn the telemetry that has arrived into cases."""
    from spangate.commands.curate import run

    run(config, now=now, as_json=as_json)


@app.command()
def calls(
    task: Annotated[str | None, typer.Argument(help="Only this task's calls.")] = None,
    reason: Reason = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=10**9, metavar="N", help="Only the newest N. A table shows 20."),
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """List or export recorded calls."""
    from spangate.commands.calls import run

    run(config, task, reason=reason, limit=limit, as_json=as_json)


store = typer.Typer(help="Back up or move a SQLite store.", rich_markup_mode=None)
app.add_typer(store, name="store")


@store.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new file.")], config: ConfigFile = None
) -> None:
    """Copy the store to a file, even while it is in use."""
    from spangate.commands.store import back_up

    back_up(config, file)


@store.command()
def copy(
    url: Annotated[
        str | None, typer.Argument(help="An empty database. By default, the configured store.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Copy the store in data_dir to PostgreSQL."""
    from spangate.commands.store import copy

    copy(config, url)
