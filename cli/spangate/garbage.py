"""Python's collector of cycles, set for a process that is about to work in large steps."""

import gc

# A step holds this many, and frees them itself. The default, 700, walks them in vain.
_YOUNG_OBJECTS = 20_000


def collect_rarely() -> None:
    gc.freeze()  # What is loaded by now lasts, and each full collection would walk it again.
    gc.set_threshold(_YOUNG_OBJECTS)
