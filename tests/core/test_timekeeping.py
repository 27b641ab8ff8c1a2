from spangate_core.clock import DAY, HOUR
from spangate_core.timekeeping import SteadyClock
from tests.support.clock import ManualClock


def test_drift_is_followed_and_a_jump_only_once_it_has_lasted(clock):
    system = ManualClock()
    steady = SteadyClock(system, clock)

    def after(seconds, jump=0):
        """Return whether it took a jump over, and by how much it differs from the system."""
        clock.advance(seconds)
        system.advance(seconds + jump)
        told = steady()
        believed = steady.compare()
        assert believed or steady() == told
        return believed, steady() - system()

    assert [after(1, jump=50) for _ in range(3)] == [(False, 0)] * 3
    assert after(1, jump=DAY) == after(HOUR - 1) == (False, -DAY)
    assert after(1, jump=DAY) == after(HOUR - 1) == (False, -2 * DAY)  # Each has its own hour.
    assert (after(1), after(1)) == ((True, 0), (False, 0))
    assert (after(1, jump=-DAY), after(HOUR - 1, jump=DAY)) == ((False, DAY), (False, 0))
    assert after(1, jump=-DAY) == (False, DAY)
