"""Python's collector of cycles and the C allocator, set for a process that works in large steps."""

import atexit
import contextlib
import ctypes
import gc

# A step holds this many, and frees them itself. The default, 700, walks them in vain.
_YOUNG_OBJECTS = 20_000
# From glibc's malloc.h. Other C libraries lack the function, or ignore it.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_USUAL_BUFFER, _KEPT_FREE = 4 * 2**20, 16 * 2**20


def start_and_end_quickly() -> None:
    """Imports make much that lasts, and Python would walk it all again on its way out."""
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)


def collect_rarely() -> None:
    gc.freeze()  # What is loaded by now lasts, and each full collection would walk it again.
    gc.set_threshold(_YOUNG_OBJECTS)


def reuse_buffers() -> None:
    """By default each request's buffers go back to the kernel, which must clear them again."""
    with contextlib.suppress(AttributeError, OSError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _USUAL_BUFFER)
        mallopt(_M_TRIM_THRESHOLD, _KEPT_FREE)
