"""What the application spends."""

from typing import Annotated

import typer

from spangate.usage.options import AsJson, Cap, ConfigFile, Paid

app = typer.Typer()


@app.command()
def bill(
    task: Annotated[str | None, typer.Argument(help="Only this task, or TASK/USE.")] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="From this UTC day.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Through this one.")] = None,
    whole: Annotated[bool, typer.Option("--all", help="Show the smallest rows too.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show where the application's money goes."""
    from spangate.commands.bill import run

    run(config, task, since=since, until=until, whole=whole, markdown=markdown, as_json=as_json)


@app.command()
def plan(
    task: Annotated[str | None, typer.Argument(help="Only this task, or TASK/USE.")] = None,
    paid: Paid = False,
    cap: Cap = None,
    write: Annotated[bool, typer.Option("--write", help="Add the gates to the config.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> int:
    """Find cheaper models for each use, and write the gates that test them."""
    from spangate.commands.plan import run

    return run(config, task, paid=paid, cap=cap, write=write, markdown=markdown, as_json=as_json)


@app.command("update-prices")
def update_prices(
    source: Annotated[
        str | None, typer.Argument(help="A URL or a file. By default, genai-prices' own list.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Fetch the newest price list."""
    from spangate.commands.update_prices import run

    run(config, source)
