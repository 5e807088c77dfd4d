"""Rigid unfolding, and the compiled steps of it and of the judge against plain twins."""

from collections import deque

import numpy as np
import pytest
import reference
import shapes
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import cdist

import nearfit
from nearfit import LocallyLinearEmbedding, datasets
from nearfit.manifold.laplacian import Incidence
from nearfit.manifold.regions import grow_regions
from nearfit.manifold.transport import find_overlaps
from nearfit.neighbors.search import Search


def rigid(**options):
    return LocallyLinearEmbedding(method="rigid", **options)


@pytest.mark.parametrize("dims", [1, 2, 3, 5])
def test_a_flat_cloud_comes_back_exactly(random, dims):
    flat = random.random((300, dims))
    X = flat @ np.linalg.qr(random.normal(size=(8, dims)))[0].T
    model = rigid(n_components=dims, n_neighbors=20).fit(X)
    assert shapes.rigid_error(model.embedding_, flat) < 1e-6
    assert np.abs(model.eigenvalues_).max() < 1e-6


def test_a_textbook_graphs_short_circuits_do_not_fold_the_roll():
    X, flat = datasets.swiss_roll(800)
    assert reference.worst_r2(nearfit.Isomap(n_neighbors=14).fit_transform(X), flat) < 0.5
    assert shapes.rigid_error(rigid(n_neighbors=14).fit_transform(X), flat) < 0.02


def test_distances_give_the_same_map_as_coordinates():
    X = datasets.s_curve(300)[0]
    from_distances = rigid(n_neighbors=10, metric="precomputed").fit_transform(cdist(X, X))
    np.testing.assert_allclose(from_distances, rigid(n_neighbors=10).fit_transform(X), atol=1e-6)


def test_new_rows_go_there_and_back():
    (X, flat), (new, new_flat) = shapes.cut_roll("U"), shapes.cut_roll("U", 200, seed=1)
    model = rigid().fit(X)
    placed = model.transform(new)
    assert shapes.rigid_error(np.vstack([model.embedding_, placed]), np.r_[flat, new_flat]) < 0.015
    assert np.median(np.linalg.norm(model.inverse_transform(placed) - new, axis=1)) < 0.1


@pytest.mark.parametrize("dims", [1, 2, 4])
def test_transports_are_procrustes_rotations_of_the_shared_nodes(random, dims):
    graph = Search.of(random.random((80, 2))).nearest(12)
    offsets = random.normal(size=(len(graph.heads), dims))
    overlaps = find_overlaps(graph, offsets)
    patches = [
        {node: np.zeros(dims)} | dict(zip(heads, own, strict=True))
        for node, (heads, own) in enumerate(
            zip(graph.heads.reshape(80, 12), offsets.reshape(80, 12, dims), strict=True)
        )
    ]
    n_checked = 0
    for edge, (tail, head) in enumerate(zip(graph.edges.tails, graph.heads, strict=True)):
        shared = sorted(patches[tail].keys() & patches[head].keys())
        assert overlaps.shares[edge] == len(shared) / 13
        if len(shared) > dims:
            a, b = (np.array([patches[end][node] for node in shared]) for end in (tail, head))
            a, b = a - a.mean(axis=0), b - b.mean(axis=0)
            rotation, matched = orthogonal_procrustes(a, b)
            np.testing.assert_allclose(overlaps.transports[edge], rotation, atol=1e-6)
            assert overlaps.agreements[edge] == pytest.approx(2 * matched / np.sum(a**2 + b**2))
            n_checked += 1
    assert n_checked > 800


def test_regions_are_breadth_first_searches(random):
    graph = Search.of(random.random((120, 2))).nearest(3)
    regions = grow_regions(graph, np.arange(120), 15)
    for center, region in enumerate(regions):
        found, waiting = [center], deque([center])
        while waiting:
            for head in graph.heads.reshape(120, 3)[waiting.popleft()]:
                if head not in found:
                    found.append(head)
                    waiting.append(head)
        assert region.tolist() == [*found, *[-1] * 15][:15]
    assert (regions < 0).any()


def test_the_laplacians_match_dense_ones(random):
    graph = Search.of(random.random((40, 2))).nearest(5)
    links, diagonal = random.normal(size=(200, 3, 3)), random.random(40)
    dense = sparse.bsr_array((links, graph.heads, graph.starts), (120, 120)).toarray()
    incidence = Incidence(graph)
    np.testing.assert_allclose(
        incidence.laplacian(diagonal, links).toarray(),
        np.diag(diagonal.repeat(3)) - dense - dense.T,
    )
    flows = graph.matrix(links[:, 0, 0].copy())
    np.testing.assert_allclose(
        incidence.sums(links[:, 0].copy(), leaving_sign=-1.0)[:, 0],
        flows.sum(axis=0) - flows.sum(axis=1),
    )
