"""Draw so that every call weighs the same, and the draws stay independent. Pure.

Turns of one conversation go right or wrong together, so many draws from one would pass for more
evidence than they are. One draw from each would make a long chat count like a single call. So a
conversation offers one *slot* for every ``stride`` calls that it has, rounded at random, which is
systematic sampling with probability proportional to size (Madow 1949).
"""

import bisect
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from typing import TypeVar

from spangate_core.records.digest import digest

T = TypeVar("T")

#: How many other draws, on average, a draw may share its conversation with once all are drawn.
#: ``benchmarks/false_passes.py`` measures the false passes that this leaves.
_SHARING = 0.2


def stride_for(sizes: Iterable[int]) -> int:
    """Return the fewest calls to a slot at which draws rarely share a conversation."""
    counts = Counter(sizes)
    calls = sum(size * count for size, count in counts.items())

    def is_enough(stride: int) -> bool:
        def sharing(size: int) -> float:  # The mean of k (k - 1), for k slots.
            whole = size // stride
            return whole * (2 * size / stride - whole - 1)

        return (
            sum(count * sharing(size) for size, count in counts.items())
            <= _SHARING * calls / stride
        )

    return bisect.bisect_left(range(max(counts, default=1)), True, lo=1, key=is_enough)


def slots_of(
    traffic: Sequence[T],
    conversation_of: Callable[[T], str],
    may_draw: Callable[[T], bool],
    used: Container[str],
    salt: str,
) -> list[tuple[str, list[T]]]:
    """Return each unused slot's name, with the calls of its conversation that may be drawn.

    The stride goes by all of ``traffic``: a large conversation that fell outside the seal shows
    that the sealed ones are a small sample.
    """
    stride = stride_for(Counter(map(conversation_of, traffic)).values())
    drawable: defaultdict[str, list[T]] = defaultdict(list)
    for call in filter(may_draw, traffic):
        drawable[conversation_of(call)].append(call)
    slots = []
    for conversation, calls in drawable.items():
        whole, rest = divmod(len(calls), stride)
        # The same at every run, or the conversations that were passed over would all get a turn.
        count = whole + (rest > 0 and chance(salt, conversation) < rest / stride)
        names = (digest(conversation, n) if n else conversation for n in range(count))
        slots += [(name, calls) for name in names if name not in used]
    return slots


def chance(salt: str, *key: object) -> float:
    """Return a number from 0 to 1 that only ``key`` decides, and nobody without the salt knows."""
    return math.ldexp(int(digest(salt, "chance", *key)[:12], 16), -48)
