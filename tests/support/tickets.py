"""Stand-in models for prompt searches: one obeys the rules in its prompt, and one writes rules."""

import json
import re

from tests.support.telemetry import chat, said, span

QUEUES = {"refund": "billing", "parcel": "shipping", "password": "account"}
PROMPT = "Name the queue for this ticket."
PRICES = {"small-1": {"input": 1, "output": 4}, "big-1": {"input": 10, "output": 40}}


def tickets(numbers, prompt=lambda number: PROMPT, attributes=None, stated=True):
    """A ticket's text is its own, so that a test can tell where it went."""
    for number in numbers:
        topic, queue = list(QUEUES.items())[number % len(QUEUES)]
        asked = [said("system", prompt(number)), said("user", f"ticket-{number} about my {topic}")]
        recorded = chat(asked, queue, model="big-1", expected=queue if stated else None)
        yield span(recorded | (attributes or {}))


def named_in(bodies):
    return set(re.findall(r"ticket-\d+", json.dumps(bodies)))


def is_reflection(body):
    return "<current_prompt>" in body["messages"][-1]["content"]


def route(body):
    """It knows only the queues that its prompt tells it."""
    system, asked = body["messages"][0]["content"], body["messages"][1]["content"]
    rule = re.search(rf"A {asked.split()[-1]} goes to (\w+)", system)
    return rule[1] if rule else "other"


def reflect(body, extra=""):
    """It learns one rule a round, and only from what it is shown of a lost case."""
    current, _, evidence = body["messages"][-1]["content"].partition("\n</current_prompt>")
    lost = next(each for each in json.loads(evidence)["requests"] if each["score"] == 0)
    topic = lost["conversation"].split()[-1]
    queue = re.search("|".join(QUEUES.values()), lost["objections"])[0]
    text = f"{current.removeprefix('<current_prompt>')}\nA {topic} goes to {queue}.{extra}"
    return f"It lacks a rule.\n<new_prompt>{text}</new_prompt>"


def answer(body):
    return reflect(body) if is_reflection(body) else route(body)


def billed_usd(provider):
    return sum(
        (read * PRICES[model]["input"] + written * PRICES[model]["output"]) / 1e6
        for model, read, written in provider.billed
    )


def sections(provider, **small):
    models = {
        name: {"provider": "fake", "model": f"{name}-1", "price": PRICES[f"{name}-1"]}
        for name in ("small", "big")
    }
    models["small"] |= small
    return {
        "providers": {"fake": {"base_url": provider.url, "concurrency": 4}},
        "models": models,
        "budget": {"daily_usd": 100},
    }
