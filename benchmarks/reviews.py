"""Count the reviews that a verdict takes, through a real `spangate serve` and a scripted reviewer.

The models are scripted too. With a CSV of `text,category` rows the task is to classify them;
without, it is prose, on which the reviewer finds three pairs in four about the same.

Usage: .venv/bin/python -m benchmarks.reviews [--runs N] [FILE.csv]
"""

import argparse
import csv
import json
import random
import re
import tempfile
import time
from pathlib import Path

from benchmarks.error_rates import row, table
from tests.support.provider import FakeProvider, question
from tests.support.spangate import Spangate, eventually
from tests.support.telemetry import chat, span, traces

_PRICE = {"input": 1, "output": 4}


def luck(*key):
    return random.Random(repr(key)).random()


class Classifying:
    """The reference is right on 86%. Errors fall on hard queries, so models share many of them."""

    def __init__(self, labels, run, wrong):
        self.labels, self.run, self.wrong = labels, run, {"big": 0.14, "small": wrong}
        self.questions, self.task = list(labels), {}

    def answer(self, model, asked):
        hard = luck(self.run, asked, model if luck(self.run, asked, "own") < 0.3 else "")
        return self.labels.get(asked, "") if hard >= self.wrong[model] else "other"

    def review(self, asked, a, b):
        right = self.labels.get(
            max((text for text in self.labels if text in asked), key=len, default="")
        )
        return (a == right) - (b == right)


class Writing:
    def __init__(self, run, mean, judge):
        self.run, self.mean, self.judge = run, mean, judge
        self.questions = [f"Please explain topic {number}." for number in range(2000)]
        self.task = {"judge": {"model": "judge"}} if judge else {}

    def answer(self, model, asked):
        return f"Here is what there is to say on that, in the words of {model}. {asked}"

    def review(self, asked, a, b, *other):
        chance = luck(self.run, re.search(r"topic \d+", asked)[0], *other)
        label = -1 if chance < (0.25 - self.mean) / 2 else int(chance > 1 - (0.25 + self.mean) / 2)
        return label if "small" in a else -label

    def judged(self, asked, a, b):
        if self.judge == "biased":
            return 1 if "small" in a else -1
        return self.review(
            asked, a, b, *([] if luck(self.run, asked, "copies") < 0.6 else ["other"])
        )


def respond(scene, body):
    if body["model"] != "judge":
        return scene.answer(body["model"], question(body))
    shown = json.JSONDecoder().raw_decode(question(body))[0]
    texts = shown["conversation"][-1]["text"], shown["answer_a"]["text"], shown["answer_b"]["text"]
    return (
        f"{['TIE', 'A', 'B'][scene.judged(*texts)]}-{re.search('TIE-([A-Z]+)', question(body))[1]}"
    )


def decide(scene):
    """Return the gate's status once it is final, or once traffic and reviews have run out."""
    with tempfile.TemporaryDirectory() as folder, FakeProvider() as provider:
        provider.answer = lambda body: respond(scene, body)
        spangate, sheet = Spangate(Path(folder)), Path(folder, "sheet.jsonl")
        sections = {
            "curation": {"partitions": {"train": 20, "decision": 80}},
            "providers": {"fake": {"base_url": provider.url, "stream": False}},
            "models": {
                n: {"provider": "fake", "model": n, "price": _PRICE}
                for n in ("big", "small", "judge")
            },
            "budget": {"daily_usd": 100},
            "tasks": {"support": scene.task},
        }
        spangate.configure(**sections)
        with spangate.serve() as server:
            calls = (chat(q, scene.answer("big", q), model="big") for q in scene.questions)
            server.send(traces(*(span(each, at=time.time()) for each in calls)))
            spangate.run("curate", "--now")
            gate = {"task": "support", "candidate": "small", "reference": "recorded"}
            spangate.configure(**sections, gates={"g": gate})

            def status():
                return spangate.json("status")["gates"]["g"]

            eventually(lambda: server.said("gate ran"), 600)
            while not (now := status())["final"] and (now["reviews_owed"] or not now["hold"]):
                spangate.run("review", "support", "--export", sheet)
                rows = [json.loads(line) for line in sheet.read_text().splitlines()]
                for each in rows:
                    each["label"] = ["tie", "a", "b"][
                        scene.review(each["request"], each["a"], each["b"])
                    ]
                sheet.write_text("".join(f"{json.dumps(each)}\n" for each in rows))
                if rows:
                    spangate.run(
                        "review", "support", "--from", sheet, "--by", "script", "--source", "human"
                    )
                sheet.unlink()
                time.sleep(2)
            return now


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    if given.file:
        with given.file.open(newline="") as file:
            labels = {each["text"].strip(): each["category"] for each in csv.DictReader(file)}
        scenes = {
            f"{1 - wrong:.0%} right": lambda run, wrong=wrong: Classifying(labels, run, wrong)
            for wrong in (0.03, 0.14, 0.3)
        }
    else:
        scenes = {
            "equal, no judge": lambda run: Writing(run, 0, None),
            "equal, a fair judge": lambda run: Writing(run, 0, "fair"),
            "worse by 0.25, a judge that always prefers it": lambda run: Writing(
                run, -0.25, "biased"
            ),
        }
    table("Each run's verdict, reviews and pairs", "Candidate", *range(1, given.runs + 1))
    for name, scene in scenes.items():
        found = (decide(scene(run)) for run in range(given.runs))
        row(name, *(f"{each['verdict']}, {each['reviews']}, {each['pairs']}" for each in found))


if __name__ == "__main__":
    main()
