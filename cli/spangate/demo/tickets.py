"""Made-up support tickets, each with the queue that solved it."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

_REQUESTS = {
    "billing": [
        "I was charged twice for the {item}",
        "the invoice for my {item} shows the wrong amount",
        "there is a fee on my statement that I do not recognise",
        "my payment was declined although card {card} is valid",
        "the discount code was not applied at checkout",
        "can you send a receipt with the tax shown separately",
    ],
    "shipping": [
        "my {item} has not arrived yet",
        "tracking has shown the same depot for a week",
        "the courier left the parcel at the wrong address",
        "when will the {item} be dispatched",
        "can I change the delivery date",
        "the package is stuck in customs",
    ],
    "returns": [
        "I would like to send the {item} back",
        "the {item} is the wrong size and I need an exchange",
        "where do I print a return label",
        "I returned the {item} and am still waiting for the refund",
        "I changed my mind and want my money back",
        "is it too late to swap it for another colour",
    ],
    "account": [
        "I cannot log in any more",
        "the password reset link never reaches {email}",
        "please delete my profile and my data",
        "my account is locked after too many attempts",
        "I lost the phone with my verification codes",
        "how do I stop the newsletter",
    ],
    "repair": [
        "the {item} stopped working after two days",
        "the zip on my {item} is broken",
        "the {item} leaks at the seam",
        "is a cracked {item} covered by the warranty",
        "do you sell spare parts so that I can fix it",
        "a strap tore off on the first trip",
    ],
}
QUEUES = tuple(_REQUESTS)
REPLIES = {
    "billing": "I am sorry about the charge. I will check it and send a corrected invoice.",
    "shipping": "I have asked the courier where your parcel is, and will write as soon as I know.",
    "returns": "Of course you can send it back. A label is on its way, and the refund follows.",
    "account": "I can sort your account out. Please confirm the link that I have just sent you.",
    "repair": "That should not happen. Send me a photo, and we will repair it or replace the part.",
}

_ITEMS = "tent", "stove", "headlamp", "backpack", "sleeping bag", "rain jacket", "water filter"
_OPENINGS = "Hello,", "Hi,", "Good morning,", "Sorry to bother you, but", "Help:", "Again:"
_CLOSINGS = "Thanks.", "Please advise.", "This is urgent.", "Write to {email}.", "Any news?"
#: The number that payment providers publish for tests.
_CARD = "4111" + " 1111" * 3
#: People also mention what they do not need help with, which can mislead a classifier.
_SHARE_WITH_AN_ASIDE = 0.2
#: Some problems turn out to be another team's, which no reader of the ticket could know.
_SHARE_REROUTED = 0.06


@dataclass(frozen=True, slots=True)
class Ticket:
    text: str
    queue: str


def tickets(seed: int) -> Iterator[Ticket]:
    rng = random.Random(seed)
    while True:
        queue = rng.choice(QUEUES)
        request = rng.choice(_REQUESTS[queue])
        if rng.random() < _SHARE_WITH_AN_ASIDE:
            aside = rng.choice(_REQUESTS[rng.choice(QUEUES)]).split()
            request += f" (last time it was {' '.join(aside[-4:])})"
        if rng.random() < _SHARE_REROUTED:
            queue = rng.choice(QUEUES)
        text = f"{rng.choice(_OPENINGS)} {request}. Order {rng.randrange(10**5, 10**6)}. "
        text += rng.choice(_CLOSINGS)
        email = f"customer{rng.randrange(10**4)}@example.com"
        yield Ticket(text.format(item=rng.choice(_ITEMS), card=_CARD, email=email), queue)
