"""The made-up support service of the guides: its traffic, and how the fake models answer it."""

import json
import re
import time

from tests.support.provider import Raw, completion, question

CURRENT = "gpt-6.1-terra"
_POLICY = " ".join(
    f"Rule {n}: an item of class {n} may be returned within {10 + n} days of delivery, if it is "
    "unused and in its box. Postage is repaid only where the fault was ours."
    for n in range(1, 17)
)
PROMPTS = {
    "route": "Route the ticket to one of these queues: billing, shipping, account. "
    "Our policy: {policy}",
    "reply": "Draft a reply to the customer. Keep to our policy: {policy}",
    "refund": "Check the refund against our policy, and answer approve or refuse. {policy}",
}
_TICKETS = {
    "billing": "I was charged twice for order {n}.",
    "shipping": "Order {n} has not arrived.",
    "account": "I cannot sign in to see order {n}.",
}
_REPLIES = (
    "Sorry about order {n}. We are looking into it, and will write to you again today.",
    "We are sorry about order {n}, and will tell you what we find by this evening.",
)
#: Over an hour, so that it is not taken for a whole day's traffic.
_SECONDS = 4000


def _answer(use, n, *, is_current, is_able=True):
    if use == "reply":
        return _REPLIES[not is_current].format(n=n)
    choices = list(_TICKETS) if use == "route" else ["approve", "refuse"]
    return choices[(n + (not is_able and n % 5 < 3)) % len(choices)]


def _use_of(prompt):
    return next(use for use, template in PROMPTS.items() if template[:5] == prompt[:5])


def _judged(asked):
    """A fair judge, to whom one wording of a reply is as good as the other."""
    shown = json.JSONDecoder().raw_decode(asked)[0]
    prompt, ticket = (turn["text"] for turn in shown["conversation"])
    use, n = _use_of(prompt), int(re.search(r"\d+", ticket)[0])
    is_right = shown["answer_a"]["text"] == _answer(use, n, is_current=True)
    return re.findall(rf"\b{'TIE' if use == 'reply' else 'A' if is_right else 'B'}-[A-Z]+", asked)[
        -1
    ]


def _usage(messages, answer):
    return len(json.dumps(messages)) // 4, len(answer) // 4 + 1


def write_traffic(
    path, *, model=CURRENT, first=1000, ago=900, seconds=_SECONDS, solved=False, **calls
):
    """`calls` says how many of each use. With `solved`, each carries its right answer."""
    uses = [use for use, count in calls.items() for _ in range(count)]
    end = time.time() - ago
    with path.open("w") as file:
        for n, use in enumerate(uses, first):
            messages = [
                {"role": "system", "content": PROMPTS[use].format(policy=_POLICY)},
                {"role": "user", "content": list(_TICKETS.values())[n % 3].format(n=n)},
            ]
            if n == 1000:
                messages[1]["content"] += " Write to ada@example.com."
            output = _answer(use, n, is_current=True)
            tokens = dict(
                zip(("input_tokens", "output_tokens"), _usage(messages, output), strict=True)
            )
            call = {"task": "support", "conversation": f"c-{n}", "provider": "openai"}
            call |= {"model": model, "messages": messages, "output": output, "usage": tokens}
            call |= {"started_at": end - n * 37 % seconds, "max_tokens": 200}
            print(json.dumps(call | ({"expected": output} if solved else {})), file=file)


class Models:
    """Any model but the current one words its replies differently, and is poor at `weak_at`."""

    def __init__(self, provider):
        self.current, self.weak_at = CURRENT, {"refund"}
        listed = [{"id": name} for name in (CURRENT, "gpt-6-luna", "gpt-4o")]
        provider.answer, provider.models = self, Raw(200, json.dumps({"data": listed}))

    def __call__(self, body):
        messages, asked = body["messages"], question(body)
        if "answer_a" in asked:
            answer = _judged(asked)
        elif order := re.search(r"rder (\d+)", asked):
            use = _use_of(messages[0]["content"])
            is_current = body["model"] == self.current
            is_able = is_current or use not in self.weak_at
            answer = _answer(use, int(order[1]), is_current=is_current, is_able=is_able)
        else:
            answer = "OK"
        return completion(answer, usage=_usage(messages, answer))
