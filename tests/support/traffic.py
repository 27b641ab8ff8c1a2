"""Curate made-up calls into a chosen partition."""

import itertools
import json

from spangate_collector.pipeline import Pipeline
from tests.support.telemetry import acknowledge, chat, span, traces

_numbers = itertools.count()


def answered(answer, **recorded):
    """A call with a question of its own. A dictionary is answered as JSON."""
    text = json.dumps(answer) if isinstance(answer, dict) else answer
    return chat(f"question {next(_numbers)}", text, **recorded) | {"gen_ai.output.type": "text"}


async def curate(configure, store, clock, calls, partition="train"):
    config = configure(curation={"partitions": {partition: 100}})
    await acknowledge(store, traces(*map(span, calls)), clock())
    await Pipeline(config, store, clock).catch_up(force=True)
