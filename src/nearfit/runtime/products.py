"""Matrix products on all threads. BLAS is held to one, so each product is cut into blocks."""

import numpy as np

from nearfit.runtime.arrays import Floats, Rows
from nearfit.runtime.threads import blocks, few_blocks, map_blocks

_FEWEST_ROWS_PER_BLOCK, _MOST_ROWS_PER_BLOCK = 128, 2048
_N_BLOCKS = 64


def product(left: Rows, right: Floats) -> Floats:
    """``left @ right``."""
    result = np.empty((left.shape[0], right.shape[1]), np.result_type(left.dtype, right.dtype))

    def multiply(part: slice) -> None:
        result[part] = left[part] @ right

    map_blocks(multiply, row_blocks(left.shape[0]), "Multiplying")
    return result


def cross_product(rows: Floats, others: Floats | None = None) -> Floats:
    """``rows.T @ others``, or with themselves. A block's sum is never larger than the block."""
    others = rows if others is None else others
    parts = few_blocks(len(rows), _N_BLOCKS, max(2 * others.shape[1], _FEWEST_ROWS_PER_BLOCK))
    sums = map_blocks(lambda part: rows[part].T @ others[part], parts, "Multiplying")
    return sum(sums[1:], start=sums[0])


def squared_norms(rows: Floats) -> Floats:
    """The squared length of each row."""
    return np.einsum("ij,ij->i", rows, rows)


def row_blocks(n_rows: int) -> list[slice]:
    """Blocks that are tall enough for an efficient product, and enough to share among threads."""
    size = min(max(-(-n_rows // _N_BLOCKS), _FEWEST_ROWS_PER_BLOCK), _MOST_ROWS_PER_BLOCK)
    return blocks(n_rows, size)
