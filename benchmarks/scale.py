"""Large inputs, through the library and the command line."""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

import nearfit
from benchmarks.inputs import cloud, gaussian, shifted_digits
from benchmarks.measure import (
    NEARFIT,
    SHARED,
    apart,
    duration,
    header,
    peak_gigabytes,
    row,
    time_command,
)
from nearfit.manifold.scaling import affine_r2

PANDAS = """
import sys, pandas
table = pandas.read_csv(sys.argv[1])
table = table.assign(fitted=table.y / 3, lower=table.y / 7, upper=table.y / 9)
table.to_csv(sys.argv[2], index=False)
"""


def fit_large(make: Callable[[int], Any], n: int, fit: Callable[..., Any]) -> tuple[str, ...]:
    """`make` gives the rows, or the rows and their true coordinates."""
    warnings.simplefilter("ignore")
    # The first fits load the kernels.
    fit(nearfit.datasets.swiss_roll(5000)[0])
    X, truth = data if isinstance(data := make(n), tuple) else (data, None)
    fit(X[:1000])
    start = time.perf_counter()
    try:
        fitted = fit(X)
    except ValueError as refusal:
        return duration(time.perf_counter() - start), "", "", f"Refused: {refusal}"
    seconds = time.perf_counter() - start
    if fit is nearfit.embed:
        embedding, stages = fitted.embedding, fitted.stage_seconds
        n_landmarks = fitted.n_landmarks
    else:
        embedding, stages = fitted.embedding_, fitted.stage_seconds_
        n_landmarks = fitted.n_landmarks_
    notes = [] if n_landmarks is None else [f"{n_landmarks:,} landmarks"]
    if truth is not None:
        notes.append(f"R² {affine_r2(embedding, truth).min():.4f}")
    return (
        duration(seconds),
        duration(seconds - stages["neighbors"]),
        f"{peak_gigabytes() - X.nbytes / 1e9:.1f}",
        ", ".join(notes),
    )


def large_maps(only: str) -> None:
    LLE, roll = nearfit.LocallyLinearEmbedding, nearfit.datasets.swiss_roll
    defaults = {"Default LLE": LLE().fit, "`embed`": nearfit.embed}
    on_sheets = {"Default Isomap": nearfit.Isomap().fit, "Rigid unfolding": LLE(method="rigid").fit}
    given_k = {
        "LLE, k = 12": LLE(n_neighbors=12).fit,
        "LLE, k = 12, `n_landmarks=None`": LLE(n_neighbors=12, n_landmarks=None).fit,
    }
    jobs = [
        ("roll", roll, [1_000_000], defaults | on_sheets),
        ("Gaussian x 20", partial(gaussian, n_columns=20), [5000, 50_000], defaults),
        ("Gaussian x 20", partial(gaussian, n_columns=20), [100_000], given_k),
    ]
    if SHARED.is_dir():
        jobs.append(("digits x 784", shifted_digits, [7000, 70_000], defaults))
    header("Job", "Time", "Without the search", "GB beyond the data", "Result")
    for data, make, sizes, fits in jobs:
        for (method, fit), n in product(fits.items(), sizes):
            if only in (name := f"{method}, {data}, {n:,} rows"):
                row(name, *apart(fit_large, make, n, fit))


def commands(folder: Path) -> None:
    for n in (10**5, 10**6, 10**7):
        X, y = cloud(n, 1, False)
        pd.DataFrame({"x": X[:, 0], "y": y}).to_csv(folder / "in.csv", index=False)
        ours = [*NEARFIT, "smooth", folder / "in.csv", "--span", "0.3", "--out", folder / "out.csv"]
        seconds, gigabytes, _ = min(time_command(ours) for _ in range(2))
        row(
            f"`nearfit smooth --span 0.3`, {n:,} rows of CSV",
            duration(seconds),
            f"{gigabytes:.2f}",
            "",
        )
        if n == 10**6:
            seconds, gigabytes, _ = time_command(
                [sys.executable, "-c", PANDAS, folder / "in.csv", folder / "out.csv"]
            )
            row(
                "pandas, reading that file and writing five columns",
                duration(seconds),
                f"{gigabytes:.2f}",
                "",
            )


def run(only: str) -> None:
    if only != "nearfit smooth":
        large_maps(only)
    if only in "nearfit smooth":
        print()
        header("Job", "Time", "Peak GB", "Result")
        with tempfile.TemporaryDirectory() as folder:
            commands(Path(folder))
