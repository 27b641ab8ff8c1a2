"""Verdicts, their evidence, and what they cost."""

from pathlib import Path
from typing import Annotated

import typer

from spangate.usage.options import AsJson, Cap, ConfigFile, Paid, Server, Since, Task
from spangate_core.errors import SpangateError

app = typer.Typer()

_PAIRS = 400
_REQUIRED = "task", "candidate", "reference", "reason"
_TERMS = (
    *_REQUIRED,
    *("margin", "pairs", "mode", "alpha", "comparisons", "window", "where"),
    *("min_reference_score", "max_cost_ratio", "max_p95_latency"),
    *("decided_by", "min_coverage", "slices"),
)

_CANDIDATE = typer.Option(metavar="M", help="The model that would take over.")
_REFERENCE = typer.Option(metavar="M", help="The model to compare with, or `recorded`.")
_REASON = typer.Option(metavar="TEXT", help="Why sealed cases are used. It is logged.")
Margin = Annotated[
    float | None,
    typer.Option(
        metavar="X",
        help="How much worse it may score (0.05; 0.1 on prose); or how much better it must (0).",
    ),
]
Pairs = Annotated[int | None, typer.Option(metavar="N", help="The most sealed cases to use (400).")]
Mode = Annotated[str | None, typer.Option(metavar="KIND", help="non_inferiority, or superiority.")]
Alpha = Annotated[
    float | None, typer.Option(metavar="X", help="The chance of a false pass (0.025).")
]
Comparisons = Annotated[
    int | None, typer.Option(metavar="K", help="How many candidates you will pick among (1).")
]
Floor = Annotated[
    float | None, typer.Option(metavar="X", help="No pass while the reference scores less.")
]
CostRatio = Annotated[
    float | None, typer.Option(metavar="X", help="The most it may cost, over the reference's cost.")
]
Latency = Annotated[
    str | None, typer.Option(metavar="TIME", help="The longest its p95 latency may be, such as 2s.")
]
Where = Annotated[
    str | None,
    typer.Option(metavar="YAML", help="Only a slice, such as '{intent: {not: refund}}'."),
]
Slices = Annotated[
    list[str] | None,
    typer.Option(
        "--slice", metavar="ATTRIBUTE", help="No pass if one of its values is much worse."
    ),
]
DecidedBy = Annotated[str | None, typer.Option(metavar="WHO", help="people, assertions or judge.")]
MinCoverage = Annotated[
    float | None, typer.Option(metavar="X", help="The least share of calls to speak for (0.9).")
]
Window = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="The oldest case to use, and how long the verdict holds (30d)."
    ),
]


@app.command()
def status(
    gate: Annotated[str | None, typer.Argument(help="Show this gate's evidence.")] = None,
    server: Server = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show what you spend, what is safe to cut, and what to do next."""
    from spangate.commands.status import run

    run(config, gate, server=server, as_json=as_json)


@app.command()
def gate(
    context: typer.Context,
    task: Task,
    candidate: Annotated[str, _CANDIDATE],
    reference: Annotated[str, _REFERENCE],
    reason: Annotated[str, _REASON],
    margin: Margin = None,
    pairs: Pairs = None,
    mode: Mode = None,
    alpha: Alpha = None,
    comparisons: Comparisons = None,
    min_reference_score: Floor = None,
    max_cost_ratio: CostRatio = None,
    max_p95_latency: Latency = None,
    window: Window = None,
    where: Where = None,
    slices: Slices = None,
    decided_by: DecidedBy = None,
    min_coverage: MinCoverage = None,
    paid: Paid = False,
    cap: Cap = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> int:
    """Decide once, on sealed cases."""
    from spangate.commands.gate import run

    return run(config, _terms(context), paid=paid, cap=cap, as_json=as_json)


@app.command("eval")
def evaluate(
    context: typer.Context,
    task: Annotated[
        str | None, typer.Argument(help="A task to look at once, as `gate` does.")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--gate", metavar="NAME", help="Or read a gate of the config.")
    ] = None,
    candidate: Annotated[str | None, _CANDIDATE] = None,
    reference: Annotated[str | None, _REFERENCE] = None,
    reason: Annotated[str | None, _REASON] = None,
    margin: Margin = None,
    pairs: Pairs = None,
    mode: Mode = None,
    alpha: Alpha = None,
    comparisons: Comparisons = None,
    min_reference_score: Floor = None,
    max_cost_ratio: CostRatio = None,
    max_p95_latency: Latency = None,
    window: Window = None,
    where: Where = None,
    slices: Slices = None,
    decided_by: DecidedBy = None,
    min_coverage: MinCoverage = None,
    paid: Paid = False,
    cap: Cap = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Append a summary in Markdown.")
    ] = None,
    server: Server = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> int:
    """Exit 0 if a gate is met, 1 if not, 2 if undecided."""
    from spangate.commands.evaluate import Reports, one_look, standing

    given = [key for key in _TERMS if context.params[key] not in (None, ())]
    reports = Reports(junit, markdown)
    if name is not None:
        if given or paid or cap is not None:
            raise SpangateError(
                "--gate reads the verdict of a gate in the config, and takes no terms."
            )
        return standing(config, name, reports, server=server, as_json=as_json)
    if server is not None or not set(_REQUIRED) <= set(given):
        raise SpangateError(
            "give TASK with --candidate, --reference and --reason, or else --gate NAME, "
            "which alone can ask a --server."
        )
    return one_look(config, _terms(context), reports, paid=paid, cap=cap, as_json=as_json)


def _terms(context: typer.Context) -> dict[str, object]:
    """Return the arguments as a gate's keys in the config, which checks them."""
    terms = {key: context.params[key] for key in _TERMS}
    pairs = terms.pop("pairs")
    terms["slices"] = list(terms["slices"]) or None
    return terms | {"max_pairs": _PAIRS if pairs is None else pairs}


@app.command()
def verify(
    gate: Annotated[
        str, typer.Argument(help="A gate's name, or the start of a declaration's hash.")
    ],
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Recompute a gate's verdicts from their evidence."""
    from spangate.commands.verify import run

    run(config, gate, as_json=as_json)


@app.command()
def audit(
    task: Annotated[str | None, typer.Argument(help="Only this task's.")] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """List every opening of the seal: who, when and why."""
    from spangate.commands.audit import run

    run(config, task, as_json=as_json)


@app.command()
def review(
    task: Task,
    load: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Read a sheet that is filled in.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a blind sheet: .csv or .jsonl.")
    ] = None,
    author: Annotated[str | None, typer.Option("--by", metavar="NAME", help="Who reviews.")] = None,
    source: Annotated[
        str | None, typer.Option(metavar="human", help="Confirm that a person chose, not a model.")
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Pick, blind, the better of two answers."""
    from spangate.commands.review import run

    run(config, task, load=load, export=export, author=author, source=source, as_json=as_json)


@app.command()
def rollout(
    gate: Annotated[str, typer.Argument(help="A gate that is met.")],
    only: Annotated[
        str | None,
        typer.Option(
            metavar="PART", help="Print just litellm, litellm-rollback, python or summary."
        ),
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Get the canary and the rollback for a gate that is met."""
    from spangate.commands.rollout import run

    run(config, gate, only=only, as_json=as_json)


@app.command()
def spend(
    by: Annotated[
        str | None,
        typer.Option(metavar="KEYS", help="Sum the table by some of day,gate,model,purpose."),
    ] = None,
    since: Since = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show what has been spent, and the budget left."""
    from spangate.commands.spend import run

    run(config, by=by, since=since, as_json=as_json)


@app.command()
def resume(
    model: Annotated[str, typer.Argument(help="A model that `spend` shows as halted.")],
    config: ConfigFile = None,
) -> None:
    """Lift a model's halt, once its endpoint is mended."""
    from spangate.commands.spend import resume

    resume(config, model)
