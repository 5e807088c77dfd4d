"""Spares Python's garbage collector from searching the millions of objects that imports make.

Those searches find nothing to free, and take a fifth of a small script's time.
"""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 10_000


@contextmanager
def paused_collection() -> Iterator[None]:
    """For the library, which must leave a user's process as it found it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def collect_seldom() -> None:
    """For the processes that nearfit owns: the commands, and those that compile for them."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Python would search every object again as it exits. By then all files have been closed.
    atexit.register(gc.freeze)
