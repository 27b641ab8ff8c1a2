"""Money is whole nano-dollars, so that sums are exact."""

import math
from decimal import Decimal

NANOS_PER_USD = 10**9


def cost_in_nanos(usd: Decimal) -> int:
    """Round up: a cost is never understated."""
    return math.ceil(usd * NANOS_PER_USD)


def limit_in_nanos(usd: Decimal) -> int:
    """Round down: a limit is never overstated."""
    return math.floor(usd * NANOS_PER_USD)


def to_usd(nanos: float) -> float:
    return nanos / NANOS_PER_USD


def format_usd(usd: float) -> str:
    """Show cents, and more digits for amounts that cents would hide."""
    size = abs(usd)
    digits = 2 if size >= 1 or size == 0 else 4 if size >= 0.001 else 6
    return f"{'-' if usd < 0 else ''}${size:,.{digits}f}"


def mostly_priced(priced: int, calls: int) -> bool:
    """With more of its calls unpriced, what something costs is unknown, and not merely lower."""
    return priced >= 0.95 * calls
