import itertools
import json

import pytest

from spangate_gate.explore.abtest import reading
from tests.support.browser import browser  # noqa: F401
from tests.support.databases import database  # noqa: F401
from tests.support.pages import AT_ONCE, MARKUP, SEALED, TASK, Pages
from tests.support.provider import question
from tests.support.telemetry import chat, said, span


@pytest.fixture
async def pages(world, store, clock):
    async with Pages(world.config, store, clock).serving() as serving:
        yield serving


@pytest.fixture
async def judged(pages, world, provider):
    """25 calibration cases, each with its recorded answer and small's to be labelled."""
    await world.start(tasks={"support": {"judge": {"model": "big"}}}, **AT_ONCE)
    pages.reload(world.config)
    provider.answer = lambda body: f"replayed to {question(body)}"
    spans = [span(chat(f"question {n}", f"recorded to question {n}")) for n in range(25)]
    await pages.curate(spans, "calibration")
    await pages.prepare("support", "small", "recorded")
    return spans


@pytest.fixture
async def full(pages, world, provider, store, clock):
    """Something for every page, with markup wherever telemetry or a provider has a say.

    Return the query that makes each address show it.
    """
    arms = f"a{MARKUP}", f"b{MARKUP}"
    await world.start(
        gate={"task": TASK, "margin": 0.1},
        tasks={"chat": {"judge": {"model": "big"}}},
        abtests={"arms": {"task": TASK, "a": arms[0], "b": arms[1], "min_outcomes": 2}},
        **AT_ONCE,
    )
    pages.reload(world.config)
    tool = {"type": "function", "name": MARKUP, "parameters": {"type": "object", "properties": {}}}
    numbers = itertools.count()

    def recorded(count, secret="", task=TASK):
        for number in itertools.islice(numbers, count):
            called = {"type": "tool_call", "id": "1", "name": MARKUP, "arguments": {MARKUP: 1}}
            result = {"type": "tool_call_response", "id": "1", "response": MARKUP}
            asked = [
                said("system", MARKUP),
                {"role": "assistant", "parts": [called]},
                {"role": "tool", "parts": [result]},
                said("user", f"{secret} question {number} {MARKUP}"),
            ]
            right = json.dumps({f"{secret} key {number}": MARKUP})
            yield span(
                chat(asked, right, model=f"m{MARKUP.replace('/', '')}", expected=right)
                | {
                    "gen_ai.output.type": "text",
                    "gen_ai.tool.definitions": json.dumps([tool]),
                    "spangate.task": task,
                    "spangate.revision": MARKUP,
                    "spangate.arm": arms[number % 2],
                    "spangate.outcome": "success" if number % 5 else MARKUP,
                }
            )

    def answer(body):
        key = question(body).removesuffix(f" {MARKUP}").replace("question", "key")
        return json.dumps({key: MARKUP if body["model"] == "big-1" else f"not {MARKUP}"})

    provider.answer = answer
    for count, partition, secret, task in (
        (12, "decision", SEALED, TASK),
        (6, "train", "open", TASK),
        (25, "calibration", "blind", "chat"),
    ):
        await pages.curate(recorded(count, secret, task), partition)
    status = await world.tick()
    assert status.verdict == "fails", status.reason
    await pages.experiment(TASK, "small", "big")
    await pages.prepare("chat", "small", "big")
    await reading.advance(store, world.config, world.config.abtests["arms"], clock)
    await pages.post("/label/name", task="chat", by=MARKUP)
    case = (await pages.json("/cases", task=TASK))["items"][0]["id"]

    def query(path):
        name = TASK if path.endswith("/task") else "g"
        return {"name": name, "task": "chat" if "label" in path else TASK, "id": case}

    return query
