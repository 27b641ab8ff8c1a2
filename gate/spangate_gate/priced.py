"""When a total of costs can be given although some of them are unknown."""


def mostly_priced(priced: int, calls: int) -> bool:
    """With more of its calls unpriced, what something costs is unknown, and not merely lower."""
    return priced >= 0.95 * calls
