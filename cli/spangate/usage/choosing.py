"""Finding the candidate, and checking a switch in production."""

from typing import Annotated

import typer

from spangate.usage.options import AsJson, Cap, ConfigFile, Since, Task

app = typer.Typer()


@app.command()
def compare(
    task: Task,
    models: Annotated[
        list[str] | None, typer.Argument(help="By default, all that have been replayed.")
    ] = None,
    priority: Annotated[
        str | None,
        typer.Option(metavar="WEIGHTS", help="Rank, as by quality=0.5,cost=0.3,latency=0.2."),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="ATTRIBUTE", help="Slice by an attribute, prompt_length or turns."),
    ] = None,
    objective: Annotated[
        str | None, typer.Option(metavar="KIND", help="cost-first, quality-first or balanced.")
    ] = None,
    incumbent: Annotated[
        str | None, typer.Option(metavar="M", help="The model that the task runs on now.")
    ] = None,
    ceiling: Annotated[
        str | None, typer.Option(metavar="M", help="The model to measure regret against, or auto.")
    ] = None,
    paid: Annotated[bool, typer.Option("--paid", help="Replay the ceiling where needed.")] = False,
    cap: Cap = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> int:
    """Compare replayed models, and propose one."""
    from spangate.commands.compare import run

    given = {"objective": objective, "incumbent": incumbent, "ceiling": ceiling}
    return run(
        config,
        task,
        models or [],
        overrides={key: value for key, value in given.items() if value is not None},
        priority=priority,
        by=by,
        paid=paid,
        cap=cap,
        as_json=as_json,
        markdown=markdown,
    )


@app.command()
def abtest(
    task: Task,
    a: Annotated[str, typer.Option("--a", metavar="ARM", help="A spangate.arm, or a model.")],
    b: Annotated[str, typer.Option("--b", metavar="ARM", help="The other.")],
    min_outcomes: Annotated[
        int, typer.Option(metavar="N", help="What each arm needs. Stored at first use.")
    ],
    by: Annotated[
        str | None, typer.Option(metavar="KIND", help="arm or model, where both would fit.")
    ] = None,
    share_b: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share assigned to b, such as 0.1.")
    ] = None,
    since: Since = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Compare the two sides of a live A/B test."""
    from spangate.commands.abtest import run

    terms = {"task": task, "a": a, "b": b, "min_outcomes": min_outcomes, "by": by, "since": since}
    run(config, terms | {"share_b": share_b}, as_json=as_json)
