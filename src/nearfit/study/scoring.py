"""The quality scores that `compare` and `nearfit embed` give beside each map."""

from nearfit.neighbors.metrics import Metric
from nearfit.neighbors.search import Search
from nearfit.quality import Scorer
from nearfit.runtime.arrays import Rows

FEWEST_ROWS = 3
"""A score's neighbours must be less than half of the rows."""

_N_NEIGHBORS = 5
# Each scored row is ranked against all the others, so scoring them all would take quadratic time.
_SCORED_ROWS = 2000


def make_scorer(rows: Rows, metric: Metric, search: Search) -> Scorer:
    """A scorer of maps of the `rows`, which `search` has already indexed."""
    k = min(_N_NEIGHBORS, (rows.shape[0] - 1) // 2)
    return Scorer(rows, k, metric=metric, sample_size=_SCORED_ROWS, search=search)
