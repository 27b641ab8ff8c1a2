"""Run Spangate as the separate processes that it is in real use."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import orjson

from spangate_core.errors import SpangateError


@dataclass(frozen=True, slots=True)
class Server:
    process: asyncio.subprocess.Process
    log: Path

    def require_running(self) -> None:
        if self.process.returncode is not None:
            raise SpangateError(f"`spangate serve` ended early. Its log:\n{self.log.read_text()}")

    async def addresses(self) -> dict[str, str]:
        """Wait for the log line that names the ports which were free."""
        while True:
            for line in self.log.read_bytes().splitlines(keepends=True):
                if b'"message":"listening"' in line and line.endswith(b"\n"):
                    return dict(orjson.loads(line))
            self.require_running()
            await asyncio.sleep(0.05)


@contextlib.asynccontextmanager
async def serve(folder: Path) -> AsyncIterator[Server]:
    log = folder / "serve.log"
    with log.open("wb") as file:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "spangate", "serve", cwd=folder, stderr=file
        )
    try:
        yield Server(process, log)
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


async def command(folder: Path, arguments: str) -> str:
    """Run one of Spangate's commands, as its user would, and return what it prints."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "spangate", *arguments.split()),
        cwd=folder,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        printed, said = await process.communicate()
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        raise SpangateError(f"`spangate {arguments}` failed:\n{said.decode()}")
    return printed.decode()
