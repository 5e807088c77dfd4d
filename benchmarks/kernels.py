"""How near each hot kernel comes to what one core can do."""

import numpy as np
from scipy import sparse

import nearfit
from benchmarks.inputs import cloud, sheet
from benchmarks.measure import header, median_time, row
from nearfit.linalg.sparse_lu.factors import Factors
from nearfit.manifold import exact, paths
from nearfit.neighbors.search import Search
from nearfit.runtime.threads import threads


def rate(amount: float, work: object) -> float:
    return amount / median_time(work)[0] / 1e9


def run(only: str) -> None:
    with threads(1):
        square, long = np.random.default_rng(0).random((2000, 2000)), np.ones(50_000_000)
        flops, bandwidth = (
            rate(2 * 2000**3, lambda: square @ square),
            rate(long.nbytes, lambda: long @ long),
        )
        print(
            f"One core: {flops:.0f} GFLOP/s in a large matrix product, and {bandwidth:.0f} GB/s "
            "from memory.\n"
        )
        header("Kernel", "Work counted", "Rate", "Share of the limit")

        def report(
            name: str,
            counted: str,
            amount: float,
            work: object,
            limit: float,
            unit: str = "GFLOP/s",
        ) -> None:
            found = rate(amount, work)
            row(name, counted, f"{found:.3g} {unit}", f"{found / limit:.0%}")

        (X, y), model = cloud(8000, 8, False), nearfit.LocalRegression(bandwidth=0.3, n_jobs=1)
        report(
            "Direct moments, 8 predictors",
            "160 flops a pair",
            160 * 8000**2,
            lambda: model.fit(X, y).predict(X),
            flops,
        )
        X, y = cloud(10**6, 1, False)
        model.set_params(bandwidth=None, span=0.3).fit(X, y)
        report(
            "Series moments and solver",
            "1,100 flops a row",
            1100e6,
            lambda: model.predict(X),
            flops,
        )

        graph = Search.of(sheet(10_000, False)).nearest(12).union()
        batches, squares = paths.Batches(graph), np.empty((len(graph), paths.BATCH))
        once = 2 * len(graph.heads) * paths.BATCH
        report(
            "Batched paths",
            "one add and compare an edge and source",
            once,
            lambda: batches.fill_squares(4096, np.arange(len(graph)), squares),
            flops / 2,
        )
        panels, vectors = exact.find_panels(slice(0, 10_000), graph), np.ones((4, 10_048))
        stored = sum(panel.nbytes for panel in panels)
        report(
            "Distances times vectors",
            "bytes of distances",
            stored,
            lambda: exact.multiply_panels(panels, vectors),
            bandwidth,
            "GB/s",
        )

        rows = np.random.default_rng(0).random((5000, 784))
        report(
            "Wide search",
            "its single-precision product",
            2 * 5000**2 * 784,
            lambda: Search.of(rows).table(12),
            2 * flops,
        )
        for name, data in [("a sheet", sheet(50_000, False)), ("8 dimensions", rows[:, :8])]:
            matrix = (
                Search.of(data).nearest(12).matrix() + 99 * sparse.eye_array(len(data))
            ).tocsr()
            factors = Factors(matrix)
            report(
                f"Sparse LU with its ordering, {name}",
                "flops in the fronts",
                factors.flops,
                lambda m=matrix: Factors(m),
                flops,
            )
        report(
            "Sparse solve",
            "bytes of factors",
            16 * factors.n_entries,
            lambda: factors.solve(np.ones((4, 5000)), False),
            bandwidth,
            "GB/s",
        )
