"""Free the work that waits for a date which a clock, since set back, had put far ahead."""

from sqlalchemy import Connection, select, update

from spangate_core.clock import HOUR
from spangate_core.store.schema import feedback, fragments, outbox, spool, waiting_traces
from spangate_core.timekeeping import SKEW_SECONDS


def bring_back(connection: Connection, now: float, longest_wait: float) -> None:
    """Have it wait as if it had just come. Only in ``Lane.CURATION``."""
    ahead = now + SKEW_SECONDS
    connection.execute(update(spool).where(spool.c.received_at > ahead).values(received_at=now))
    late = waiting_traces.c.due_at > ahead + longest_wait
    if connection.scalar(select(waiting_traces.c.trace_id).where(late).limit(1)):
        early = fragments.c.arrived_at > ahead
        connection.execute(update(fragments).where(early).values(arrived_at=now))
        connection.execute(update(waiting_traces).where(late).values(due_at=now))
    unparked = feedback.c.due_at > ahead + longest_wait, feedback.c.due_at < feedback.c.expires_at
    connection.execute(update(feedback).where(*unparked).values(due_at=now))
    # At worst a request that is still on its way is sent twice.
    held = outbox.c.taken_until > now + HOUR
    connection.execute(update(outbox).where(held).values(taken_until=0))
