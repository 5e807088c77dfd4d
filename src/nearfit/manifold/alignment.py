"""LLE on one connected graph: build each patch's cost, add them up, and minimise the sum."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from nearfit.manifold import local_costs, null_space
from nearfit.manifold.local_costs import Patches
from nearfit.neighbors.graph import Graph
from nearfit.neighbors.space import Space
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.clock import Clock
from nearfit.runtime.threads import map_blocks

Result = TypeVar("Result")


class Variant(NamedTuple):
    """Which LLE to run."""

    method: str
    dims: int
    reg: float


def align(
    space: Space, nodes: Ints, graph: Graph, variant: Variant, clock: Clock
) -> tuple[Floats, float]:
    """The embedding of `graph`, whose nodes are `nodes` of the space, and its cost."""
    groups = list(graph.patches())
    patches = [
        Patches(space, nodes[centers], nodes[graph.heads[edges]]) for centers, edges in groups
    ]

    if variant.method != "standard" and not all(space.knows_pairs(p.members) for p in patches):
        # Paths are too long a stand-in: they bend the tangent spaces, and the map collapses.
        raise ValueError(
            f"method={variant.method!r} needs the distance between every two neighbours of a row, "
            "and the sparse graph lacks some. Give a dense matrix, or a small n_neighbors and a "
            "graph with about ten times as many, or use Isomap."
        )

    def each(work: Callable[[Patches], Result]) -> list[Result]:
        return map_blocks(work, patches, "Fitting patches")

    method, dims, reg = variant
    if method == "standard":
        with clock("weights"):
            weights = np.empty(len(graph.heads))
            for (_, edges), found in zip(groups, each(lambda p: p.weights(reg)), strict=True):
                weights[edges] = found
        with clock("eigen"):
            return null_space.of_residuals(graph, weights, dims)
    with clock("weights"):
        if method == "modified":
            costs = _modified_costs(each(lambda p: (p.weights(reg), p.spectrum(False))), dims)
        else:
            local = local_costs.ltsa_costs if method == "ltsa" else local_costs.hessian_costs
            costs = each(lambda p: local(p, dims))
        members = [np.c_[centers, graph.heads[edges]] for centers, edges in groups]
        matrix = _assemble(members, costs, len(graph))
    with clock("eigen"):
        return null_space.of_costs(matrix, dims)


def _modified_costs(parts: list[tuple[Floats, tuple[Floats, Floats]]], dims: int) -> list[Floats]:
    ratios = np.concatenate([local_costs.flatness(values, dims) for _, (values, _) in parts])
    median = float(np.quantile(ratios, 0.5, method="lower"))
    return map_blocks(
        lambda part: local_costs.modified_costs(*part, dims, median), parts, "Fitting patches"
    )


def _assemble(members: list[Ints], costs: list[Floats], n: int) -> sparse.csr_array:
    """Stack the rows of all local costs, and add up those that belong to the same node."""
    owners = np.concatenate([patch.ravel() for patch in members]).astype(np.int32)
    sizes = np.concatenate([np.full(patch.size, patch.shape[1]) for patch in members])
    columns = np.concatenate(
        [np.tile(patch.astype(np.int32), patch.shape[1]).ravel() for patch in members]
    )
    values = np.concatenate([cost.ravel() for cost in costs])
    index = np.int32 if len(values) < 2**31 else np.int64
    stacked = sparse.csr_array(
        (values, columns, np.r_[0, np.cumsum(sizes)].astype(index)), (len(owners), n)
    )
    layout = owners, np.arange(len(owners) + 1, dtype=np.int32)
    return sparse.csc_array((np.ones(len(owners)), *layout), (n, len(owners))).tocsr() @ stacked
