"""The fake provider's models. Gates in old fixtures go on asking them, so they must not change."""

from tests.support import judging, tickets
from tests.support.provider import completion, question


def answer(body):
    model, asked = body["model"], question(body)
    if tickets.is_reflection(body):
        return tickets.reflect(body)
    if model == "wise-1":
        return judging.verdict(body, "right" in judging.shown(body)["answer"]["text"])
    if model == "plain-1":
        return tickets.route(body)
    if model == "greedy-1":
        return completion("other", usage=(100, 5000))
    if asked.startswith("ticket"):
        return "other" if model == "wrong-1" else tickets.QUEUES[asked.split()[-1]]
    is_right = model == "big-1" or "calibration" not in asked or judging.number_of(asked) % 2
    return judging.prose(asked, is_right, "calm" if model == "big-1" else "brisk")
