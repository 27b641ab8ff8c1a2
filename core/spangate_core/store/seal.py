"""What showing sealed content does to the store. Write only in ``Lane.CURATION``."""

from collections.abc import Sequence

from sqlalchemy import Connection

from spangate_core.calls import Call
from spangate_core.store import calls, cases

LONGEST_REASON = 1000


def mark_opened(
    connection: Connection, shown: Sequence[tuple[Call, str | None]], now: float
) -> None:
    """Note that a person sees these calls and their cases, so that no later attempt draws them."""
    calls.mark_opened(connection, [call for call, _ in shown], now)
    cases.mark_opened(connection, [case for _, case in shown if case], now)
