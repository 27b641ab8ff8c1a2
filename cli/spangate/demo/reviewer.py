"""A scripted reviewer, in place of the person whose reviews a real gate waits for."""

from spangate.demo.standins import Referee
from spangate_gate.present.queues.reviews import ReviewQueue

NAME = "scripted reviewer"


async def review_what_is_owed(queue: ReviewQueue, referee: Referee) -> None:
    """It sees what a person would: the request, and two answers that name no model."""
    while showing := await queue.next():
        card = showing.card
        a, b = (answer[-1].text for answer in card.answers)
        await queue.give(card.item, referee.better(card.request[-1].text, a, b))
