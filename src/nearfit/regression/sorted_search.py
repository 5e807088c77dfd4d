"""Binary search inside kernels."""

import numpy as np

from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import jit


@jit(inner=True, inline=True)
def count_up_to(values: Floats, limit: float) -> int:
    """How many sorted values are at most `limit`. It has no branch that could be mispredicted."""
    count, size = 0, len(values) + 1
    while size > 1:
        half = size // 2
        count += half if values[np.uint64(count + half - 1)] <= limit else 0
        size -= half
    return count
