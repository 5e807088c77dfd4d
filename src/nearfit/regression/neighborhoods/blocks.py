"""How many queries go into one block of work."""

from nearfit.neighbors.tree import LEAF_SIZE

_BLOCKS_WANTED = 64
# With fewer pairs of query and row than this, a block's time would go to Python.
_FEWEST_PAIRS = 500_000
_MOST_QUERIES = 1024


def queries_per_block(n_queries: int, rows_per_query: int, most: int) -> int:
    """Whole leaves of queries, in enough blocks to keep many cores busy, and at most `most`."""
    size = max(n_queries // _BLOCKS_WANTED, _FEWEST_PAIRS // rows_per_query)
    return max(min(size, most, _MOST_QUERIES) // LEAF_SIZE, 1) * LEAF_SIZE
