"""The command line. Each command imports its own module, so that ``--help`` stays quick."""

import os
import sys
from typing import Annotated

import typer

from spangate.memory import start_and_end_quickly
from spangate.usage import choosing, data, deciding, money, optimizing, running, trying
from spangate.usage.order import InOrderOfTheJob
from spangate_core.errors import SpangateError
from spangate_core.logs import describe, stack_of

#: For any usage, config or runtime error. 1 and 2 are kept for verdicts.
EXIT_ERROR = 3

app = typer.Typer(
    cls=InOrderOfTheJob,
    help="Find out which part of your LLM bill you can cut, and whether that is safe.",
    epilog="`spangate COMMAND --help` lists a command's options.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for group in running, money, data, trying, choosing, optimizing, deciding:
    app.add_typer(group.app)


@app.callback(invoke_without_command=True)
def _without_a_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        from importlib import metadata

        print(f"spangate {metadata.version('spangate')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help(), file=sys.stderr)
        raise typer.Exit(EXIT_ERROR)


def main() -> None:
    # gRPC's core writes lines that are not JSON, about faults that reach us as statuses anyway.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    start_and_end_quickly()
    sys.exit(_exit_code())


def _exit_code() -> int:
    try:
        code = app(prog_name="spangate", standalone_mode=False)
        sys.stdout.flush()
        return code if isinstance(code, int) else 0
    except typer.TyperException as error:
        early = " Give it after the command." if sys.argv[1:2] == ["--config"] else ""
        message = f"{error.format_message().rstrip('.')}.{early} Try --help.".replace("?.", "?")
    except SpangateError as error:
        message = str(error)
    except (BrokenPipeError, SystemExit):
        # The reader, such as `head`, has had enough. Typer would make that exit 1, a verdict.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 0
    except Exception as error:
        # No message and no local variables: either could hold a prompt.
        message = "\n  ".join([f"unexpected {describe(error)}", *stack_of(error)])
    print(f"spangate: {message}", file=sys.stderr)
    return EXIT_ERROR
