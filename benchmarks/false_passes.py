"""Measure false passes on skewed traffic and with reviews. All traffic and people are made up.

Calls are drawn by the product's own ``slots_of``, and every verdict comes from its ``decide``.

Usage: .venv/bin/python -m benchmarks.false_passes [SECTION...]
"""

import functools
from dataclasses import replace
from operator import itemgetter

import numpy as np

from benchmarks.error_rates import RULE, main, rate, row, table
from spangate_core.records.verdicts import Contest, QualityMetric, Scores, Side, Verdict
from spangate_gate.decide.preference import is_asked
from spangate_gate.decide.verdict import decide
from spangate_gate.gates.sampling import slots_of

_SEALED = 0.3
#: A crowded id keeps this many calls, and each further one is a conversation of its own.
_BATCH_KEEPS = 16
_TIE, _LOSS = Scores(Side(1.0), Side(1.0)), Scores(Side(0.0), Side(1.0))
PROSE = replace(RULE, metric=QualityMetric.PREFERENCE, margin=0.1)


def even(rng, calls):
    return [[1] for _ in range(calls)]


def chats(rng, calls):
    return [[size] for size in rng.geometric(1 / 3, calls // 3).tolist()]


def long_runs(rng, calls):
    """Half the calls are in conversations of 30."""
    return [[30] for _ in range(calls // 60)] + even(rng, calls // 2)


def batches(rng, calls):
    """Half the calls share ids, 150 to each."""
    return [[_BATCH_KEEPS] + [1] * (150 - _BATCH_KEEPS)] * (calls // 300) + even(rng, calls // 2)


def repeats(rng, calls):
    """Half the calls send one of ten requests, each in a conversation of its own."""
    return [[1] * (calls // 20)] * 10 + even(rng, calls // 2)


SHAPES = [even, chats, long_runs, batches, repeats]


def traffic(rng, shape, calls):
    """Return (conversation, lost, sealed) for each call. Just the margin of them is lost.

    A shape gives groups of conversations that go wrong together, and the largest go wrong first.
    """
    groups = sorted(shape(rng, calls), key=sum, reverse=True)
    to_lose, made = round(RULE.margin * sum(map(sum, groups))), []
    sizes = [size for group in groups for size in group]
    for number, (size, sealed) in enumerate(
        zip(sizes, rng.random(len(sizes)) < _SEALED, strict=True)
    ):
        made += [(f"c{number}", len(made) + turn < to_lose, sealed) for turn in range(size)]
    return made


def by_slots(rng, calls):
    slots = slots_of(calls, itemgetter(0), itemgetter(2), (), str(rng.random()))
    return [options[rng.integers(len(options))] for _, options in slots]


def one_a_conversation(rng, calls):
    return list({call[0]: call for call in calls if call[2]}.values())


def every_call(rng, calls):
    return [call for call in calls if call[2]]


def skewed_passes(rng, shape, calls, draw=by_slots):
    drawn = draw(rng, traffic(rng, shape, calls))
    scores = [_LOSS if drawn[at][1] else _TIE for at in rng.permutation(len(drawn))]
    return decide(scores, RULE).verdict is Verdict.MEETS_GATE


def skewed_traffic(rng, runs=400, calls=6000):
    table(
        f"False passes at the margin on {calls:,} calls, drawing until none is left ({runs} runs)",
        *("Traffic", "The gate's draw", "One call a conversation", "Every sealed call"),
    )
    for shape in SHAPES:
        draws = by_slots, one_a_conversation, every_call
        row(
            shape.__name__,
            *(rate(skewed_passes(rng, shape, calls, d) for _ in range(runs)) for d in draws),
        )


def _fair(rng, labels):
    """It copies the person on 60% of pairs, and otherwise rates another pair."""
    return np.where(rng.random(len(labels)) < 0.6, labels, rng.permutation(labels))


JUDGES = {
    "none": None,
    "fair": _fair,
    "biased": lambda rng, labels: np.where(rng.random(len(labels)) < 0.2, 1, labels),
    "useless": lambda rng, labels: rng.choice([-1, 1], len(labels)),
    "contrary": lambda rng, labels: -labels,
}


@functools.cache
def _pair(coin, lean, label):
    return Scores(Side(None), Side(1.0), contest=Contest("item", True, coin, lean, label))


def reviewed(rng, mean, judge, most=5000):
    """Return the verdict, and the reviews and pairs that it took.

    Answers always differ, and a person calls three in four a tie.
    """
    labels = rng.choice([-1, 0, 1], most, p=[(0.25 - mean) / 2, 0.75, (0.25 + mean) / 2])
    leans = judge(rng, labels).tolist() if judge else [None] * most
    # Coins in steps of 1/92 meet every chance of being asked exactly, and few pairs need be made.
    coins = ((rng.integers(92, size=most) + 0.5) / 92).tolist()
    scores = [_pair(*each) for each in zip(coins, leans, labels.tolist(), strict=True)]
    finding = decide(scores, rule := replace(PROSE, scale=4 if judge else 1))
    asked = sum(is_asked(each.contest, rule.scale) for each in scores[: finding.pairs])
    return finding.verdict, asked, finding.pairs


def reviews(rng, runs=1500):
    table(
        f"Prose at a margin of 0.1, up to 5,000 pairs ({runs:,} runs; a tenth for equal models)",
        *("Judge", "False passes at the margin", "Equal models: median reviews", "Median pairs"),
    )
    for name, judge in JUDGES.items():
        false = rate(reviewed(rng, -0.1, judge)[0] is Verdict.MEETS_GATE for _ in range(runs))
        equal = np.median([reviewed(rng, 0, judge, 3000)[1:] for _ in range(runs // 10)], axis=0)
        row(name, false, *(f"{each:,.0f}" for each in equal))


if __name__ == "__main__":
    main([skewed_traffic, reviews])
