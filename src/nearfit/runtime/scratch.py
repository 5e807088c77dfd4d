"""Working memory that blocks hand on to each other.

The system clears each page of fresh memory, which can cost as much as the arithmetic done in it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from nearfit.runtime.arrays import Floats
from nearfit.runtime.lanes import aligned


class Scratch:
    """Lends unfilled arrays of one shape, and keeps them for as long as it lives."""

    def __init__(self, n_rows: int, n_columns: int) -> None:
        self._shape = n_rows, n_columns
        self._spare: list[Floats] = []

    @contextmanager
    def borrow(self) -> Iterator[Floats]:
        try:
            array = self._spare.pop()
        except IndexError:
            array = aligned(*self._shape)
        yield array
        self._spare.append(array)
