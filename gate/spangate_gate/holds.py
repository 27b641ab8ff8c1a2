"""How a run stops short without scoring anything."""

from enum import StrEnum


class Lack(StrEnum):
    """What a held gate is waiting for, as a metric's label."""

    CASES = "cases"
    COVERAGE = "coverage"
    REVIEWS = "reviews"
    GRADING = "grading"
    BUDGET = "budget"
    PROVIDER = "provider"
    #: Unlike an outage, it does not pass by itself.
    HALT = "halt"
    FAULT = "fault"


class Held(Exception):
    """Work cannot go on for now, through no fault of a model's answers. Pairs stay pending.

    The message is shown in the gate's status, so it says what would lift the hold.
    """

    def __init__(self, cause: Lack, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class Busy(Held):
    """This very request met a rate limit or an overload, which its retries did not outlast."""

    def __init__(self, held: Held, model: str, fault: str) -> None:
        super().__init__(held.cause, str(held))
        self.model, self.fault = model, fault


class Stopping(Exception):
    """The daemon is stopping or taking up a new config, and starts no more calls."""
