"""The sums: from rates and token counts to nano-dollars."""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, Self

from spangate_core.config.models import StatedPrice
from spangate_core.records.calls import Usage
from spangate_core.records.money import cost_in_nanos

_MILLION = 10**6


class Rates(NamedTuple):
    """USD per million tokens, and for the request itself."""

    input: Decimal
    cached_input: Decimal
    cache_write: Decimal
    output: Decimal
    request: Decimal
    #: They apply to the whole of a call that has more input tokens than this.
    above: int = -1


@dataclass(frozen=True, slots=True)
class Price:
    """Does its own sums: genai-prices checks a model's rates anew for every call it prices."""

    #: The rates in force, lowest tier first.
    tiers: tuple[Rates, ...]
    #: All the rates at which a call that starts now could be billed.
    possible: tuple[Rates, ...]

    @classmethod
    def stated(cls, price: StatedPrice) -> Self:
        read = price.input if price.cached_input is None else price.cached_input
        write = price.input if price.cache_write is None else price.cache_write
        tiers = (Rates(price.input, read, write, price.output, price.request),)
        return cls(tiers, tiers)

    def cost(self, usage: Usage, calls: int = 1) -> int | None:
        """Return nano-dollars, or ``None`` when the usage is unknown.

        ``usage`` may be the sum of several ``calls`` of about the same length.
        """
        given = usage.input_tokens
        if given is None or usage.output_tokens is None:
            return None
        rates = next(tier for tier in reversed(self.tiers) if given > tier.above * calls)
        read = min(usage.cached_input_tokens or 0, given)
        written = min(usage.cache_write_tokens or 0, given - read)
        tokens = (
            (given - read - written) * rates.input
            + read * rates.cached_input
            + written * rates.cache_write
            + usage.output_tokens * rates.output
        )
        return cost_in_nanos(tokens / _MILLION + rates.request * calls)

    def worst_case(self, input_tokens: int, output_tokens: int) -> int:
        """Return a cost that no call of up to these counts exceeds."""
        return cost_in_nanos(
            max(
                (input_tokens * max(fresh, read, write) + output_tokens * output) / _MILLION + fee
                for fresh, read, write, output, fee, above in self.possible
                if input_tokens > above
            )
        )
