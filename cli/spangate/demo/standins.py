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

from spangate.demo.application import REPLY, ROUTE, URGENCY
from spangate.demo.tickets import QUEUES, REPLIES, Ticket, tickets

#: How many tickets each has learned from. The dearest is the oldest, and not the best.
TRAINING = {"stand-in-large": 160, "stand-in-small": 1000, "stand-in-tiny": 30}
_REFEREE_TRAINING, _TRAINING_SEED = 4000, 1
_GREETINGS = {
    "stand-in-large": "Thank you for getting in touch.",
    "stand-in-small": "Thanks for your message.",
    "stand-in-tiny": "Hello.",
}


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


def _trained(count: int) -> Classifier:
    return Classifier(itertools.islice(tickets(_TRAINING_SEED), count))


class Referee:
    """Does the judging for every stand-in, and for the scripted reviewer."""

    def __init__(self) -> None:
        self._classifier = _trained(_REFEREE_TRAINING)

    def is_right(self, ticket: str, answer: str) -> bool:
        queue = self._classifier.classify(ticket)
        return REPLIES[queue] in answer or f'"{queue}"' in answer

    def better(self, ticket: str, a: str, b: str) -> str:
        first, second = (self.is_right(ticket, each) for each in (a, b))
        return "tie" if first == second else "a" if first else "b"

    def opinion(self, asked: str) -> str:
        exhibit = orjson.loads(asked[asked.index("{") : asked.rindex("}") + 1])
        ticket = exhibit["conversation"][-1]["text"]
        if "answer" in exhibit:
            word = "PASS" if self.is_right(ticket, exhibit["answer"]["text"]) else "FAIL"
        else:
            word = self.better(ticket, exhibit["answer_a"]["text"], exhibit["answer_b"]["text"])
        return str(re.findall(rf"\b{word.upper()}-[A-Z]+", asked)[-1])


def standin_app(referee: Referee) -> Starlette:
    models = {name: _trained(count) for name, count in TRAINING.items()}

    def answered(model: str, instructions: str, asked: str) -> str:
        if instructions == ROUTE:
            return orjson.dumps({"queue": models[model].classify(asked)}).decode()
        if instructions == REPLY:
            return f"{_GREETINGS[model]} {REPLIES[models[model].classify(asked)]}"
        if instructions == URGENCY:
            return "yes" if "urgent" in asked else "no"
        # A lone message is the check of the output limit.
        return "I only read tickets." if instructions == asked else referee.opinion(asked)

    async def listed(_: Request) -> JSONResponse:
        return JSONResponse({"data": [{"id": name} for name in models]})

    async def complete(request: Request) -> JSONResponse:
        body = await request.json()
        answer = answered(body["model"], *(body["messages"][end]["content"] for end in (0, -1)))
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

    routes = Route("/v1/chat/completions", complete, methods=["POST"]), Route("/v1/models", listed)
    return Starlette(routes=routes)


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())
