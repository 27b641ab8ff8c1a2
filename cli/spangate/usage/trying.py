"""Working out graders and candidates, on cases that are not sealed."""

from pathlib import Path
from typing import Annotated

import typer

from spangate.usage.options import AsJson, Cap, ConfigFile, Paid, Show, Task

app = typer.Typer()


Models = Annotated[list[str], typer.Argument(help="Models of the config, or `recorded`.")]


@app.command("suggest-assertions")
def suggest_assertions(task: Task, config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Propose checks from your recorded answers."""
    from spangate.commands.suggest import run

    run(config, task, as_json=as_json)


@app.command()
def experiment(
    task: Task,
    models: Models,
    paid: Paid = False,
    cap: Cap = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only a sample of N cases.")
    ] = None,
    partition: Annotated[
        str | None, typer.Option(metavar="P", help="Only train, or only validation.")
    ] = None,
    show: Show = 5,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> int:
    """Try some models on cases that are not sealed."""
    from spangate.commands.experiment import run

    return run(
        config,
        task,
        models,
        paid=paid,
        cap=cap,
        limit=limit,
        partition=partition,
        show=show,
        as_json=as_json,
    )


@app.command()
def label(
    task: Task,
    load: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Read labels: CSV or JSON Lines.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a blind sheet: .csv or .jsonl.")
    ] = None,
    author: Annotated[
        str | None, typer.Option("--by", metavar="NAME", help="Who gives the labels.")
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="S", help="human or model. A model's never calibrate.")
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Mark answers right or wrong, to measure a judge."""
    from spangate.commands.label import run

    run(config, task, load=load, export=export, author=author, source=source, as_json=as_json)


judge = typer.Typer(help="Measure a task's judge against people.", rich_markup_mode=None)
app.add_typer(judge, name="judge")


@judge.command()
def prepare(
    task: Task,
    models: Models,
    labels: Annotated[
        int, typer.Option(max=10_000, metavar="N", help="How many answers will be labelled.")
    ],
    paid: Paid = False,
    cap: Cap = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> int:
    """Declare a calibration's size, and get the answers."""
    from spangate.commands.judge import prepare

    return prepare(config, task, models, labels=labels, paid=paid, cap=cap, as_json=as_json)


@judge.command()
def calibrate(
    task: Task,
    paid: Paid = False,
    cap: Cap = None,
    show: Show = 5,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> int:
    """Compare the judge with the labels."""
    from spangate.commands.judge import calibrate

    return calibrate(config, task, paid=paid, cap=cap, show=show, as_json=as_json)
