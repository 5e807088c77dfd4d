"""Isomap (Tenenbaum, de Silva and Langford, 2000): shortest paths, then classical scaling.

Use it where distances matter and the data may be curved in themselves. Paths bend around holes and
notches, which then swell; `rigid` keeps those.
"""

from functools import partial
from typing import Any

import numpy as np

from nearfit.manifold import exact, paths
from nearfit.manifold.recipe import Job, Method, Piece, PieceMap
from nearfit.manifold.scaling import scale_table
from nearfit.runtime import cluster
from nearfit.runtime.checks import check_count, is_auto
from nearfit.runtime.memory import check_memory
from nearfit.runtime.messages import Message, Setting
from nearfit.runtime.threads import blocks, map_blocks

MAX_EXACT_ROWS = 20_000
# An exact fit starts from a rough one with this many landmarks, and two more for each axis.
_STARTING_LANDMARKS = 8
_VALUES_PER_BLOCK = 400_000


def embed(piece: Piece, job: Job) -> PieceMap:
    if job.n_landmarks is None:
        starters = piece.sample(_STARTING_LANDMARKS + 2 * job.dims)
        scaling = exact.scale_exactly(piece.graph, starters, job.dims, job.clock, job.client)
    else:
        # De Silva and Tenenbaum (2004) need only the paths from a few landmarks.
        landmarks = piece.sample(job.n_landmarks)
        with job.clock("paths"):
            distances = paths.from_landmarks(piece.graph, landmarks)
        with job.clock("eigen"):
            parts = blocks(len(distances), _VALUES_PER_BLOCK // len(piece.nodes))
            map_blocks(lambda part: np.square(distances[part], distances[part]), parts, "Scaling")
            scaling = scale_table(distances, landmarks, job.dims)
    eigenvalues = (scaling.embedding**2).sum(axis=0)
    return PieceMap(scaling.embedding, eigenvalues, scaling)


def count_landmarks(wanted: Any, n_nodes: int, dims: int, client: Any) -> int | None:
    """The number of landmarks, or None for an exact fit. One that cannot be held is refused."""
    needed = exact.bytes_needed(n_nodes)
    room = None if client is None else partial(cluster.usable_memory, client)
    if is_auto(wanted):
        if n_nodes > MAX_EXACT_ROWS and (room is None or needed > room()):
            return max(100, min(300, 30_000_000 // n_nodes), 3 * dims)
    elif wanted is not None and check_count("n_landmarks", wanted, dims + 1) < n_nodes:
        check_memory(8 * n_nodes * wanted, "Isomap", Message("Lower ", Setting("n_landmarks"), "."))
        return int(wanted)
    remedy = Message("Set ", Setting("n_landmarks"), ", or fit on a larger Dask cluster.")
    check_memory(needed, "Exact Isomap", remedy, room)
    return None


METHOD = Method(
    name="isomap",
    title="Isomap",
    embed=embed,
    fewest_neighbors=lambda dims: 1,
    follows_paths=True,
    keeps_distances=True,
)
