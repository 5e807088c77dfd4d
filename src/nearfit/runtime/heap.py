"""A binary min-heap for kernels: keys in the first row of an array, and items in the second."""

from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import jit


@jit(inner=True)
def push(heap: Floats, size: int, key: float, item: float) -> None:
    """Add an item to a heap of `size` items."""
    while size > 0 and heap[0, (size - 1) >> 1] > key:
        parent = (size - 1) >> 1
        heap[0, size], heap[1, size] = heap[0, parent], heap[1, parent]
        size = parent
    heap[0, size], heap[1, size] = key, item


@jit(inner=True)
def drop_first(heap: Floats, size: int) -> None:
    """Remove the least item from a heap of `size` items."""
    hole, child = 0, 1
    while child < size - 1:
        child += heap[0, child + 1] < heap[0, child]
        heap[0, hole], heap[1, hole] = heap[0, child], heap[1, child]
        hole, child = child, 2 * child + 1
    if hole < size - 1:
        push(heap, hole, heap[0, size - 1], heap[1, size - 1])
