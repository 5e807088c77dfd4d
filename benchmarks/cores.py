"""How large jobs gain from more cores: measured on two, and projected for sixteen.

The projection is `nearfit.runtime.speed_up`'s. It leaves out memory bandwidth, so it is a ceiling.
"""

import gc
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

import nearfit
from benchmarks.inputs import cloud, documents, gaussian, mnist, sheet, shifted_digits
from benchmarks.measure import SHARED, Job, Race, apart, duration, header, row
from nearfit.neighbors.search import Search
from nearfit.neighbors.space import Metric
from nearfit.runtime.threads import threads

Work = Callable[[int], Any]
"""Takes the number of threads."""


def roll(n: int) -> Callable[[], np.ndarray]:
    return partial(sheet, n, False)


def search(data: Callable[[], Any]) -> Work:
    X = data()

    def work(n_jobs: int) -> None:
        with threads(n_jobs):
            Search.of(X, Metric()).table(12)

    return work


def fit(name: str, data: Callable[[], Any], **settings: Any) -> Work:
    X, kind = data(), getattr(nearfit, name)
    return lambda n_jobs: kind(**{"n_neighbors": 12, **settings}, n_jobs=n_jobs).fit(X)


def factorization(n: int, *, is_symmetric: bool) -> Work:
    """The patterns of standard LLE and of its variants."""
    from nearfit.linalg.sparse_lu import factorize

    matrix = Search.of(sheet(n, False)).nearest(12).matrix() + 99 * sparse.eye_array(n)
    matrix = sparse.csr_array(matrix.T @ matrix if is_symmetric else matrix)

    def work(n_jobs: int) -> None:
        with threads(n_jobs):
            factorize(matrix, is_symmetric=is_symmetric)

    return work


def regression(n: int, n_columns: int, **settings: Any) -> Work:
    X, y = cloud(n, n_columns, False)
    return lambda n_jobs: nearfit.LocalRegression(**settings, n_jobs=n_jobs).fit(X, y).predict(X)


def classifier() -> Work:
    X, y = mnist(), np.load(SHARED / "mnist_5k.npz")["y"]
    queries = shifted_digits()[::3]
    return lambda n_jobs: nearfit.LocallyLinearClassifier(n_jobs=n_jobs).fit(X, y).predict(queries)


isomap, lle = partial(partial, fit, "Isomap"), partial(partial, fit, "LocallyLinearEmbedding")
WORK: dict[str, Callable[[], Work]] = {
    "Search, 1,000,000 x 3": partial(search, roll(10**6)),
    "Search, 70,000 x 784 from MNIST": partial(search, shifted_digits),
    "Search, 15,000 x 784, isotropic": partial(search, partial(gaussian, 15_000, 784)),
    "Exact Isomap, 10,000 rows": isomap(roll(10_000)),
    "Exact Isomap, 20,000 rows": isomap(roll(20_000)),
    "Default Isomap, 300,000 rows": isomap(roll(300_000), n_neighbors="auto"),
    "Isomap, Manhattan, 30,000 x 20": isomap(partial(gaussian, 30_000, 20), metric="manhattan"),
    "Isomap, 30,000 sparse documents": isomap(partial(documents, 30_000), metric="cosine"),
    "Standard LLE, 200,000 rows": lle(roll(200_000), method="standard"),
    "Modified LLE, 100,000 rows": lle(roll(100_000), method="modified"),
    "Hessian LLE, 100,000 rows": lle(roll(100_000), method="hessian"),
    "LTSA, 100,000 rows": lle(roll(100_000), method="ltsa"),
    "Rigid unfolding, 100,000 rows": lle(roll(100_000), method="rigid"),
    "Sparse LU, 1,000,000 rows": partial(factorization, 10**6, is_symmetric=False),
    "Sparse LU, symmetric, 500,000 rows": partial(factorization, 500_000, is_symmetric=True),
    "Robust LOWESS, 1,000,000 rows": partial(regression, 10**6, 1, span=0.3, robust_iterations=3),
    "Gaussian regression, 20,000 x 8": partial(regression, 20_000, 8, bandwidth=0.3),
    "Default curve, 1,000,000 rows": partial(regression, 10**6, 1),
    "Default surface, 100,000 x 3": partial(regression, 100_000, 3),
    "Classifier, 23,000 queries of MNIST 5k": classifier,
}
WORK = {name: make for name, make in WORK.items() if SHARED.is_dir() or "MNIST" not in name}


def on_all_cores(name: str, uneven: bool) -> Race:
    return Race(partial(WORK[name](), -1), lambda: None, None)


JOBS = [Job(name=name, peer="", make=partial(on_all_cores, name)) for name in WORK]


def measure(name: str) -> tuple[str, ...]:
    # Imported here, so that older commits can still run the jobs above.
    from benchmarks.gil import lock_clock
    from nearfit.runtime.speed_up import record

    warnings.simplefilter("ignore")
    work, seconds = WORK[name](), {1: [], 2: []}
    work(2)
    while len(seconds[1]) < 7 and sum(seconds[1]) < 6:
        for n_jobs, times in seconds.items():
            start = time.perf_counter()
            work(n_jobs)
            times.append(time.perf_counter() - start)
    # The recorder's own objects would set off a collection of all others, under the lock.
    gc.freeze()
    with lock_clock() as locked_seconds, record(locked_seconds) as whole:
        work(1)
    one, two = min(seconds[1]), min(seconds[2])
    return (
        duration(one),
        f"{one / two:.2f}x",
        f"{whole.serial_seconds / whole.seconds:.1%}",
        duration(whole.longest_block),
        f"{whole.speed_up(16):.1f}x",
    )


def run(only: str) -> None:
    header("Job", "One thread", "Two threads", "Serial", "Longest block", "16 cores, projected")
    for name in (name for name in WORK if only in name):
        row(name, *apart(measure, name))
