"""Classical scaling of all shortest paths, for Isomap without landmarks.

The squared distances are symmetric, so only the lower triangle is kept, in panels: one for each
batch of sources. The eigensolver needs only their product with a few vectors, and so the panels
stay where they were found, on threads or on a cluster.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from nearfit.linalg.lanczos import centered, leading_eigenpairs, random_block
from nearfit.manifold import paths
from nearfit.manifold.scaling import Scaling, make_projector, scale_table
from nearfit.neighbors.graph import Graph
from nearfit.neighbors.tree import build_tree
from nearfit.runtime import cluster
from nearfit.runtime.arrays import Floats, Ints, inverse_permutation
from nearfit.runtime.clock import Clock
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import LANES, aligned, load, splat, store, total
from nearfit.runtime.threads import blocks, map_blocks

_SPARE_VECTORS = 2
_VALUES_PER_TASK, _FEWEST_TASKS = 32_000_000, 32
_MOST_SHARES = 64

Panels = list[Floats]
"""A panel has a column for each of its sources, and a row for each node from its first source on.

The nodes are padded to whole batches, with distances of zero.
"""


def bytes_needed(n: int) -> int:
    """The memory that the distances between `n` nodes take."""
    return 4 * n * (n + 2 * paths.BATCH)


def scale_exactly(graph: Graph, landmarks: Ints, dims: int, clock: Clock, client: Any) -> Scaling:
    """Isomap of a connected graph. A few `landmarks` sort the sources and give a first guess."""
    n = len(graph)
    with clock("paths"):
        table = paths.from_landmarks(graph, landmarks)
        order = build_tree(table.T, paths.BATCH)[1]
        graph = graph.among(order)
        multiply = _on_threads(graph) if client is None else _on_cluster(graph, client)
    with clock("eigen"):
        guess = scale_table(table**2, landmarks, dims + _SPARE_VECTORS).embedding[order].T
        start = guess / np.abs(guess).max() + 1e-6 * random_block(*guess.shape)
        means: list[Floats] = []

        def apply(vectors: Floats) -> Floats:
            block = centered(vectors)
            # The first pass also finds each node's mean squared distance, for `transform`.
            block = block if means else np.vstack([block, np.full(n, 1 / n)])
            images = multiply(np.pad(block, [(0, 0), (0, -n % paths.BATCH)]))[:, :n]
            means.append(images[-1])
            return -0.5 * centered(images[: len(vectors)])

        values, vectors = leading_eigenpairs(apply, start, dims)
    projector = make_projector(values, vectors, dims)
    embedding = projector * np.pad(-2 * values, (0, dims - len(values)))
    back = inverse_permutation(order)
    return Scaling(embedding[back], np.arange(n), projector[back], means[0] @ projector)


def find_panels(sources: slice, graph: Graph) -> Panels:
    """The panels of a run of whole batches of sources."""
    n, nodes, batches = len(graph), np.arange(len(graph)), paths.Batches(graph)
    firsts = range(sources.start, sources.stop, paths.BATCH)
    heights = [n - first + -n % paths.BATCH for first in firsts]
    # One array for all, since a large one gets large pages, which are quicker to map.
    panels = np.split(aligned(sum(heights), paths.BATCH), np.cumsum(heights)[:-1])

    def fill(i: int) -> None:
        batches.fill_squares(firsts[i], nodes[firsts[i] :], panels[i])

    map_blocks(fill, range(len(panels)), "Finding paths")
    return panels


def multiply_panels(panels: Panels, vectors: Floats) -> Floats:
    """These panels' part of the matrix times each row of `vectors`, from their first node on."""
    images = np.zeros((len(vectors), len(panels[0])))
    vectors = np.require(vectors, float, ["C", "W"])
    for panel in panels:
        # A panel that has travelled between workers is read-only, and would be compiled for anew.
        _add_products(panel if panel.flags.writeable else panel.copy(), vectors, images)
    return images


@jit
def _add_products(panel: Floats, vectors: Floats, images: Floats) -> None:
    """Each distance is loaded once, and serves both the triangle that it is in and its mirror."""
    for row in range(0, len(panel), 4):
        for v in range(len(vectors)):
            _add_four_rows(panel, row, vectors[v, -len(panel) :], images[v, -len(panel) :])


@jit(inner=True)
def _add_four_rows(panel: Floats, row: int, vector: Floats, image: Floats) -> None:
    x0, x1, x2, x3 = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
    s0 = s1 = s2 = s3 = splat(0.0)
    for column in range(0, paths.BATCH, LANES):
        own, mirrored = load(vector, column), load(image, column)
        d0 = load(panel, (row, column))
        s0, mirrored = s0 + d0 * own, mirrored + d0 * x0
        d1 = load(panel, (row + 1, column))
        s1, mirrored = s1 + d1 * own, mirrored + d1 * x1
        d2 = load(panel, (row + 2, column))
        s2, mirrored = s2 + d2 * own, mirrored + d2 * x2
        d3 = load(panel, (row + 3, column))
        s3, mirrored = s3 + d3 * own, mirrored + d3 * x3
        store(image, column, mirrored)
    # The square at the top of a panel holds its own mirror image.
    if row >= paths.BATCH:
        image[row] += total(s0)
        image[row + 1] += total(s1)
        image[row + 2] += total(s2)
        image[row + 3] += total(s3)


def _add_up(parts: Iterable[Floats], shape: tuple[int, ...]) -> Floats:
    result = np.zeros(shape)
    for part in parts:
        result[:, -part.shape[1] :] += part
    return result


def _on_threads(graph: Graph) -> Callable[[Floats], Floats]:
    panels = find_panels(slice(0, len(graph)), graph)
    # A few interleaved shares balance the triangle, and keep the partial results small.
    # A power of two divides evenly among the cores of most machines.
    n_shares = min(_MOST_SHARES, 2 ** (1 + len(panels) // 10).bit_length(), len(panels))
    shares = [panels[i::n_shares] for i in range(n_shares)]

    def multiply(vectors: Floats) -> Floats:
        parts = map_blocks(lambda share: multiply_panels(share, vectors), shares, "Scaling")
        return _add_up(parts, vectors.shape)

    return multiply


def _on_cluster(graph: Graph, client: Any) -> Callable[[Floats], Floats]:
    n = len(graph)
    n_batches = min(_VALUES_PER_TASK // n, n // _FEWEST_TASKS) // paths.BATCH
    runs = blocks(n, paths.BATCH * max(1, n_batches))
    stored = cluster.submit(client, find_panels, runs, cluster.share(client, graph))
    cluster.wait(client, stored, "Finding paths")

    def multiply(vectors: Floats) -> Floats:
        parts = cluster.submit(client, multiply_panels, stored, cluster.share(client, vectors))
        return _add_up((part.result() for part in parts), vectors.shape)

    return multiply
