import gzip
import json
import logging
import subprocess
import sys
from pathlib import Path

import pytest

from spangate_core.errors import StoreError
from spangate_core.logs import JsonFormatter, describe

PRIVATE = "ada@example.com"


def written(message, *args, error=None, **extra):
    fields = {"name": "spangate_gate", "levelname": "ERROR", "created": 1767607200}
    fields |= {"msg": message, "args": args, "exc_info": error and (type(error), error, None)}
    return json.loads(JsonFormatter().format(logging.makeLogRecord(fields | extra)))


def logged_by(program):
    """Logging is set up once a process, so these run in one of their own."""
    start = "import asyncio, logging\nfrom spangate_core import logs\nlogs.configure('debug')\n"
    done = subprocess.run([sys.executable, "-c", start + program], capture_output=True, check=True)
    assert done.stdout == b""
    return [json.loads(line) for line in done.stderr.splitlines()]


def test_extras_become_fields():
    line = written("took %d", 3, gate="g", folder=Path("data"))
    assert line.pop("time").startswith("2026-01-05T10:00:00")
    assert line == {
        "level": "error",
        "logger": "spangate_gate",
        "message": "took 3",
        "gate": "g",
        "folder": "data",
    }


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (StoreError("The store is full."), "The store is full."),
        (OSError(28, "No space left on device"), "[Errno 28] No space left on device"),
        (ValueError(PRIVATE), "ValueError"),
        (gzip.BadGzipFile(PRIVATE), "BadGzipFile"),
        (TimeoutError(), "TimeoutError"),
    ],
)
def test_only_our_errors_and_the_systems_are_quoted(error, text):
    assert describe(error) == text
    assert written("failed", error=error)["error"] == text
    assert written("failed: %s", error)["message"] == f"failed: {text}"
    assert written(error)["message"] == text
    assert written("failed", cause=error)["cause"] == text


def test_a_foreign_error_keeps_its_stack():
    with pytest.raises(ValueError, match=PRIVATE) as caught:
        int(PRIVATE)
    (frame,) = written("failed", error=caught.value)["stack"]
    assert frame == f"core/test_logs.py:{caught.tb.tb_lineno} test_a_foreign_error_keeps_its_stack"


def test_an_undecodable_file_name_is_still_logged():
    assert written("read %s", "caf\udce9")["message"] == "read caf?"


def test_a_lost_task_does_not_quote_its_error():
    (line,) = logged_by(f"""
async def fail(): raise ValueError({PRIVATE!r})
async def main(): asyncio.create_task(fail()); await asyncio.sleep(0)
asyncio.run(main())
""")
    assert (line["message"], line["error"]) == ("Task exception was never retrieved", "ValueError")
    assert PRIVATE not in str(line)


def test_libraries_stay_at_warning():
    lines = logged_by("""
logging.getLogger("spangate_gate.gates.daemon").debug("ours")
logging.getLogger("httpx").info("a request")
logging.getLogger("httpx").warning("theirs")
""")
    assert [line["message"] for line in lines] == ["ours", "theirs"]
