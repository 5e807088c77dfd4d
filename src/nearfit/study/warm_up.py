"""Small jobs that between them compile most of what the guided tour needs, for its first run.

Each needs different compiled code from the others, so that no two processes repeat the work.
"""

import warnings

import numpy as np

import nearfit
from nearfit.runtime.precompile import compile_in_parallel


def warm_up() -> None:
    """Compile on all cores, unless that has been done."""
    # Rigid unfolding comes last, when the search and the solver that it calls are ready.
    compile_in_parallel(
        [_gaussian_curves, _sheet, _sparse_solve, _chosen_curve, _wide_rows, _unfolding]
    )


def _chosen_curve() -> None:
    X, y = nearfit.datasets.wavy_line()
    nearfit.smooth(X[:, 0], y).predict_interval(X[:5, 0])


def _gaussian_curves() -> None:
    X, y = nearfit.datasets.wavy_line()
    for bandwidth in (0.003, 1):
        fit = nearfit.smooth(X[:, 0], y, bandwidth=bandwidth)
        fit.predict_interval(np.linspace(-1, 2, 50))


def _sparse_solve() -> None:
    from scipy import sparse

    from nearfit.linalg.sparse_lu import factorize

    factorize(sparse.eye_array(3, format="csr"))(np.ones((1, 3)), False)


def _sheet() -> None:
    X, _ = nearfit.datasets.s_curve(200)
    with warnings.catch_warnings(action="ignore"):
        model = nearfit.Isomap().fit(X)
    nearfit.quality.trustworthiness(X, model.transform(X + 0.01))


def _wide_rows() -> None:
    from nearfit.neighbors.search import Search

    X = np.random.default_rng(0).integers(0, 9, (1500, 64))
    Search.of(X).table(5)
    nearfit.LocallyLinearClassifier().fit(X[:40], np.arange(40) % 2)


def _unfolding() -> None:
    nearfit.embed(nearfit.datasets.s_curve(200)[0], method="rigid", n_neighbors=12)
