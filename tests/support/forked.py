"""Run a command in a process of its own, forked from one that has already imported the libraries.

Those imports are most of a short command's time. Servers, and tests of the start itself, use a new
interpreter.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
# Not the commands' own modules, so that each must still import what it needs.
_CONTEXT.set_forkserver_preload(
    [
        "alembic.command",
        "genai_prices.data",
        "httpx",
        "jsonschema",
        "numpy",
        "rich.table",
        "spangate.access.store",
        "spangate.main",
    ]
)


def run(arguments, folder, environment, patience):
    with tempfile.TemporaryDirectory() as name:
        outputs = Path(name, "stdout"), Path(name, "stderr")
        process = _CONTEXT.Process(target=_main, args=(arguments, folder, environment, outputs))
        process.start()
        try:
            process.join(patience)
            if (code := process.exitcode) is None:
                raise subprocess.TimeoutExpired(arguments, patience)
        finally:
            process.kill()
            process.join()
            process.close()
        return subprocess.CompletedProcess(arguments, code, *(p.read_text() for p in outputs))


def _main(arguments, folder, environment, outputs):
    from spangate.main import main

    for descriptor, path in enumerate(outputs, 1):
        with path.open("w") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["spangate", *map(os.fspath, arguments)]
    main()
