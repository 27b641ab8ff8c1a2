"""Stand-in models: naive Bayes classifiers of different strength, behind OpenAI's API."""

import itertools
import math
import re
import uuid
from collections import Counter
from collections.abc import Iterable

import orjson
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from spangate.demo.tickets import QUEUES, REPLIES, Ticket, tickets

#: How many tickets each has learned from. Nothing else sets them apart.
TRAINING = {"stand-in-large": 4000, "stand-in-small": 1000, "stand-in-tiny": 30}
_TRAINING_SEED = 1
_JUDGE = "stand-in-judge"


class Classifier:
    def __init__(self, examples: Iterable[Ticket]) -> None:
        self._counts = {queue: Counter[str]() for queue in QUEUES}
        for ticket in examples:
            self._counts[ticket.queue].update(_words(ticket.text))
        self._known = {word for counts in self._counts.values() for word in counts}
        self._totals = {q: counts.total() + len(self._known) for q, counts in self._counts.items()}

    def classify(self, text: str) -> str:
        words = [word for word in _words(text) if word in self._known]

        def log_likelihood(queue: str) -> float:
            return sum(math.log((self._counts[queue][w] + 1) / self._totals[queue]) for w in words)

        return max(QUEUES, key=log_likelihood)


def train(name: str) -> Classifier:
    return Classifier(itertools.islice(tickets(_TRAINING_SEED), TRAINING[name]))


def standin_app() -> Starlette:
    models = {name: train(name) for name in TRAINING}

    async def complete(request: Request) -> JSONResponse:
        body = await request.json()
        instructions, asked = (body["messages"][end]["content"] for end in (0, -1))
        if len(body["messages"]) == 1:  # The check of the output limit.
            answer = "I only read tickets."
        elif body["model"] == _JUDGE:
            answer = _judged(asked, models["stand-in-large"])
        else:
            queue = models[body["model"]].classify(asked)
            routed = orjson.dumps({"queue": queue}).decode()
            answer = routed if "JSON" in instructions else REPLIES[queue]
        prompt = "".join(message["content"] for message in body["messages"])
        message = {"role": "assistant", "content": answer}
        return JSONResponse(
            {
                "id": f"chatcmpl-{uuid.uuid4().hex}",
                "model": body["model"],
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(answer) // 4},
            }
        )

    return Starlette(routes=[Route("/v1/chat/completions", complete, methods=["POST"])])


def _judged(asked: str, classifier: Classifier) -> str:
    """Pass the reply that the strongest stand-in would have given."""
    exhibit = orjson.loads(asked[asked.index("{") : asked.rindex("}") + 1])
    queue = classifier.classify(exhibit["conversation"][-1]["text"])
    word = "PASS" if exhibit["answer"]["text"] == REPLIES[queue] else "FAIL"
    return f"The ticket is about {queue}.\n{re.findall(rf'{word}-[A-Z]+', asked)[-1]}"


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())
