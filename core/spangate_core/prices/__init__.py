"""What tokens cost, and what is known of each model."""

from spangate_core.prices.lookup import Prices, ceiling
from spangate_core.prices.rates import Price

__all__ = ["Price", "Prices", "ceiling"]
