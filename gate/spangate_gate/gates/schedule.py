"""When a gate is next due."""

import functools
import math

from spangate_core.clock import DAY
from spangate_core.config import Schedule
from spangate_core.store.gates.gates import GateRecord
from spangate_gate.gates.declaration import Declaration

_FIRINGS = 1000


def next_run(declaration: Declaration, record: GateRecord, started_at: float) -> float:
    """Count from the last run that finished, so that a restart neither adds nor skips one."""
    schedule, last = declaration.gate.schedule, record.last_run_at
    if record.requested > record.served:
        return -math.inf
    if last is None:
        return started_at if schedule.cron is None else schedule.after(started_at)
    # A restart or reload may have brought the missing key or budget, or a release that looks at
    # the traffic for the first time.
    if (record.hold or not record.coverage) and last < started_at and schedule.cron is None:
        return started_at
    return schedule.after(last)


def runs_a_day(schedule: Schedule, now: float) -> float:
    if schedule.cron is None:
        return DAY / schedule.interval
    return _firings_a_day(schedule, now // DAY * DAY)


@functools.lru_cache(maxsize=256)
def _firings_a_day(schedule: Schedule, start: float) -> float:
    first = last = schedule.after(start)
    runs = 0
    # Whole weeks where it can, since many schedules rest at the weekend.
    while runs < _FIRINGS and last - first < 28 * DAY:
        last, runs = schedule.after(last), runs + 1
    return runs * DAY / (last - first)
