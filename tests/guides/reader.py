"""Follow a guide as its reader would, and check the output that it shows.

In a `console` block, a line after `$ ` is run and the lines below it must be in its output, apart
from spacing and figures. `...` marks a cut. A command must exit 0, unless `echo $?` shows
otherwise. Any other block is a file if its first line is a comment that names one.
"""

import contextlib
import os
import pty
import re
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.example import ROOT
from tests.support.judging import merged
from tests.support.spangate import ANY_PORTS, COMMAND, PATIENCE

GUIDES = ROOT / "docs" / "guides"
_VARIES = {
    r"\s+": " ",
    r"─+": "─",
    r"retires on \S+ in \S+ days?|was due to retire on \S+ and may stop answering at any time": (
        "retires"
    ),
    r"(?<![^\W_])[0-9a-f]{12,}\b": "HASH",
    # Not a model's version, and not a lone 0: none is no figure that varies.
    r"(?<![\w.-])(?!0(?![\d.]))[+-]?\d(?:[\d,.:TZ-]*[\dZ])?[kM]?": "N",
}


@dataclass
class Command:
    line: str
    shown: str
    exit_code: int = 0


@dataclass
class File:
    name: str
    text: str
    is_addition: bool


def steps_of(page):
    steps = []
    for kind, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
        if kind == "console":
            for part in re.split(r"^\$ ", re.sub(r" \\\n +", " ", block), flags=re.M)[1:]:
                line, _, shown = part.partition("\n")
                if line == "echo $?":
                    steps[-1].exit_code = int(shown)
                else:
                    steps.append(Command(line, shown))
        elif named := re.match(r"# (add to )?(\S+\.\w+)\n", block):
            steps.append(File(named[2], block[named.end() :], bool(named[1])))
    return steps


def not_printed(shown, printed):
    def steady(text):
        for pattern, stand_in in _VARIES.items():
            text = re.sub(pattern, stand_in, text)
        return text.strip()

    parts = re.split(r"(?<!\S)\.\.\.(?!\S)", shown)
    return [part for part in parts if steady(part) not in steady(printed)]


class Reader:
    def __init__(self, page, spangate, provider):
        self.steps = steps_of(page)
        #: Text of the guide, and what takes its place here.
        self.swaps = {"https://api.openai.com/v1": provider.url}
        #: By the start of a command, a function that is given the rest and returns the output.
        self.stand_ins = {}
        self.server = None
        self.running = contextlib.ExitStack()
        self._spangate = spangate
        spangate.environment |= {f"SPANGATE_LISTEN_{k.upper()}": v for k, v in ANY_PORTS.items()}
        spangate.environment |= {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "SPANGATE_ACTOR": "ann",
            "OPENAI_BASE_URL": provider.url,
            # An address that was not swapped must lead nowhere.
            "HTTPS_PROXY": provider.root,
            "https_proxy": provider.root,
        }

    def follow(self, until=None):
        """Stop before the command that starts with `until`, or else at the end."""
        while self.steps:
            step = self.steps[0]
            if isinstance(step, File):
                self._save(step)
            elif until and step.line.startswith(until):
                return
            else:
                printed = self._run(self._here(step.line), step.exit_code)
                for theirs, ours in self.swaps.items():
                    printed = printed.replace(ours, theirs)
                missing = not_printed(step.shown, printed)
                assert not missing, f"The guide shows {missing}, but `{step.line}` gave:\n{printed}"
            del self.steps[0]
        assert until is None, f"the guide has no `{until}`"

    def _here(self, text):
        for theirs, ours in self.swaps.items():
            text = text.replace(theirs, ours)
        return text

    def _save(self, file):
        path, text = self._spangate.folder / file.name, self._here(file.text)
        if file.is_addition:
            text = yaml.safe_dump(merged(yaml.safe_load(path.read_text()), yaml.safe_load(text)))
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)

    def _run(self, line, exit_code):
        spangate, (program, *arguments) = self._spangate, shlex.split(line, comments=True)
        for start, stand_in in self.stand_ins.items():
            if line.startswith(start):
                rest, _, file = line.removeprefix(start).partition(" > ")
                printed = stand_in(*shlex.split(rest))
                if file:
                    (spangate.folder / file).write_text(printed)
                return printed
        if program == "export":
            spangate.environment |= dict(each.split("=", 1) for each in arguments)
            return ""
        if line.startswith("spangate serve"):
            self.server = self.running.enter_context(spangate.start(*arguments))
            return ""
        if line.startswith("spangate review"):
            return self._call_every_pair_a_tie(arguments)
        if program == "spangate" and not re.search(r"[|<>$]", line):
            done = spangate.run(*arguments, expect=exit_code)
        else:
            command = "bash", "-o", "pipefail", "-c", line
            done = subprocess.run(
                command, capture_output=True, text=True, timeout=PATIENCE, **self._place()
            )
            assert done.returncode == exit_code, done.stderr
        return done.stdout + done.stderr

    def _place(self):
        return {"cwd": self._spangate.folder, "env": os.environ | self._spangate.environment}

    def _call_every_pair_a_tie(self, arguments):
        """A scripted reviewer, at a terminal."""
        with contextlib.ExitStack() as stack:
            keyboard, terminal = (stack.enter_context(open(e, "r+b", 0)) for e in pty.openpty())  # noqa: PTH123
            screen = stack.enter_context(tempfile.TemporaryFile("w+"))
            files = {"stdin": terminal, "stdout": screen, "stderr": screen}
            process = stack.enter_context(
                subprocess.Popen([*COMMAND, *arguments], **files, **self._place())
            )
            stack.callback(process.kill)
            deadline = time.monotonic() + PATIENCE
            while process.poll() is None and time.monotonic() < deadline:
                keyboard.write(b"t")
                time.sleep(0.05)
            screen.seek(0)
            printed = screen.read()
            assert process.returncode == 0, printed
            return printed
