"""Python's collector of cycles, set for a process that works in large steps."""

import atexit
import gc

# A step holds this many, and frees them itself. The default, 700, walks them in vain.
_YOUNG_OBJECTS = 20_000


def start_and_end_quickly() -> None:
    """Imports make much that lasts, and Python would walk it all again on its way out."""
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)


def collect_rarely() -> None:
    gc.freeze()  # What is loaded by now lasts, and each full collection would walk it again.
    gc.set_threshold(_YOUNG_OBJECTS)
