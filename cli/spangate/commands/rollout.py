"""``spangate rollout``."""

import time
from pathlib import Path

from spangate.access.store import read_store
from spangate.output.render import console, print_facts, print_json
from spangate.output.report import Block, CodeBlock, Heading, print_blocks
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_gate.present.rollout.router_config import why_code_is_needed
from spangate_gate.present.rollout.steps import facts, rollout_of, steps_of

_PARTS = "litellm", "litellm-rollback", "python", "summary"


def run(path: Path | None, gate: str, *, only: str | None, as_json: bool) -> None:
    if only is not None and (as_json or only not in _PARTS):
        raise SpangateError(f"--only is one of {', '.join(_PARTS)}, and does not go with --json.")
    config = Settings.load(path).config
    rollout = read_store(config, rollout_of, config, gate, time.time())
    if as_json:
        print_json(rollout)
    elif only is None:
        out = console()
        print_blocks(out, [Heading(f"{gate} is met. This command changes nothing itself.")])
        print_facts(out, facts(rollout.status, rollout.tested))
        for step in steps_of(rollout):
            blocks: list[Block] = [Heading(step.title), step.text, CodeBlock(step.code)]
            out.line()
            print_blocks(out, [*filter(None, blocks)])
    elif part := getattr(rollout, only.replace("-", "_")):
        print(part, end="")
    else:
        raise SpangateError(
            f"{why_code_is_needed(rollout.tested)}, so the rollback is in the code: "
            "set CANARY_PERCENT = 0."
        )
