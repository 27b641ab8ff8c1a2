"""A new test does not rest on the cached answers of a model that has changed."""

import random

import pytest

from spangate_gate.replay.freshness import SAMPLE_SIZE, Retake, has_changed

LABELS = [f'{{"queue": "queue{number}"}}' for number in range(10)]
WORDS = [f"w{number}" for number in range(2000)]


def label(noise):
    return lambda rng, n: rng.choice(LABELS) if rng.random() < noise else LABELS[n % 10]


def prose(rng, n):
    return " ".join(rng.choices(WORDS[40 * n : 40 * n + 40] + WORDS[-30:], k=40))


def babble(rng, _):
    return " ".join(rng.choices(WORDS, k=40))


def sometimes(broken, usual, share):
    return lambda rng, n: (broken if rng.random() < share else usual)(rng, n)


def refusal(*_):
    return "I cannot help with that."


@pytest.mark.parametrize(
    ("before", "after", "least", "most"),
    [
        (label(0), label(0), 0, 0),
        (label(0.2), label(0.2), 0, 0.15),
        (prose, prose, 0, 0.15),
        (label(0), lambda *_: LABELS[0], 1, 1),
        (label(0), lambda _, n: LABELS[0 if n % 5 == 1 else n % 10], 1, 1),
        (label(0), label(0.5), 0.7, 1),
        (label(0), label(1), 0.95, 1),
        (prose, refusal, 1, 1),
        (prose, babble, 0.95, 1),
        (prose, sometimes(refusal, prose, 0.3), 0.9, 1),
    ],
)
def test_how_often_a_cache_is_dropped(before, after, least, most):
    rng, dropped = random.Random(1), 0
    for _ in range(40):
        drawn = ((before(rng, n), after(rng, n), after(rng, n)) for n in range(SAMPLE_SIZE))
        dropped += has_changed([Retake(*each) for each in drawn])
    assert least <= dropped / 40 <= most
