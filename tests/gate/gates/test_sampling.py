from collections import Counter
from operator import itemgetter

import numpy as np
import pytest

from benchmarks import false_passes
from spangate_gate.gates.sampling import slots_of, stride_for


def slots(calls, used=(), salt="salt"):
    return slots_of(calls, itemgetter(0), lambda _: True, used, salt)


@pytest.mark.parametrize("turns", [1, 2, 5])
def test_even_traffic_offers_one_draw_a_conversation(turns):
    calls = [(f"c{number}", turn) for number in range(50) for turn in range(turns)]
    assert sorted(name for name, _ in slots(calls)) == sorted({name for name, _ in calls})


def test_a_rare_long_conversation_costs_the_others_little():
    assert stride_for([1] * 3000 + [20]) == 1
    assert stride_for([1] * 600 + [30] * 30) > 20


def test_every_call_is_as_likely_to_be_drawn():
    sizes = {f"{size}-{number}": size for size in (1, 4, 9) for number in range(360 // size)}
    calls = [(name, size) for name, size in sizes.items() for _ in range(size)]
    drawn = Counter(each[0][1] for salt in range(40) for _, each in slots(calls, salt=str(salt)))
    assert [count / drawn.total() for count in drawn.values()] == pytest.approx(
        [1 / 3] * 3, abs=0.02
    )


def test_a_conversation_that_was_passed_over_gets_no_turn_at_a_later_run():
    calls = [(f"c{n}", turn) for n in range(40) for turn in range(1 + 9 * (n % 2))]
    first = {name for name, _ in slots(calls)}
    assert (len(first) < 40, slots(calls, first)) == (True, [])


def test_long_conversations_give_false_passes_to_the_plain_draws_and_not_to_this():
    def passes(draw):
        rng = np.random.default_rng(1)
        given = rng, false_passes.long_runs, 4000, draw
        return sum(false_passes.skewed_passes(*given) for _ in range(40))

    assert passes(false_passes.by_slots) <= 1
    assert passes(false_passes.every_call) > 4
    assert passes(false_passes.one_a_conversation) == 40
