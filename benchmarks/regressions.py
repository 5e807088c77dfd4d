"""How each kind of regression's time grows with ten times the rows.

Every time includes the band at each row. The jobs for --against are those that 0.1.0 could run.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import nearfit
from benchmarks.inputs import cloud
from benchmarks.measure import NEARFIT, Job, Race, duration, header, row, time_command

GROUP_SIZE = 100


def with_band(n: int, n_columns: int, options: dict[str, Any], uneven: bool) -> Race:
    X, y = cloud(n, n_columns, uneven)
    return Race(lambda: nearfit.smooth(X, y, **options).lower, lambda: None, None)


_GROUPS = {"by": np.arange(1000 * GROUP_SIZE) // GROUP_SIZE}
JOBS = [
    Job(name, "", partial(with_band, *arguments))
    for name, arguments in {
        "Default curve and band, 10,000 rows": (10_000, 1, {}),
        "Default fit and band, 10,000 x 3": (10_000, 3, {}),
        "Default fit and band, 10,000 x 8": (10_000, 8, {}),
        "1,000 groups of 100 rows with bands, span 0.3": (100_000, 1, _GROUPS | {"span": 0.3}),
        "1,000 groups of 100 rows with bands, default": (100_000, 1, _GROUPS),
    }.items()
]


def table(n: int) -> pd.DataFrame:
    """Predictors, and a response of each kind."""
    random = np.random.default_rng(5)
    a, b, c = random.random((3, n))
    wave, noise = np.sin(2 * np.pi * a), random.normal(size=n)
    steps = np.arange(n)
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "c": c,
            "step": steps,
            "group": steps // GROUP_SIZE,
            "latitude": 30 + 10 * a,
            "longitude": 20 * b,
            "curve": wave + 0.3 * noise,
            "series": np.sin(6 * steps / n) + lfilter([0.2], [1, -0.7], noise),
            "outcome": 1 * (random.random(n) < 0.5 + 0.4 * wave),
            "count": random.poisson(np.exp(3 * wave - 2)),
            "surface": wave * np.cos(4 * b) + 0.3 * noise,
            "outcomes": 1 * (random.random(n) < 0.5 + 0.4 * wave * np.cos(4 * b)),
            "volume": wave * np.cos(4 * b) + np.sin(3 * c) + 0.3 * noise,
            "slopes": wave + np.cos(4 * b) * c + 0.3 * noise,
        }
    )


_LOGISTIC = {"span": 0.3, "family": "binomial"}
# The smaller number of rows, the columns, and any other options.
FEATURES: dict[str, tuple[int, dict[str, str], dict[str, Any]]] = {
    "Curve": (100_000, {"x": "a", "y": "curve"}, {}),
    "Curve, correlated noise": (100_000, {"x": "step", "y": "series"}, {}),
    "Curve, 0/1": (100_000, {"x": "a", "y": "outcome"}, {}),
    "Curve, counts": (100_000, {"x": "a", "y": "count"}, {}),
    "Curve with a period": (100_000, {"x": "a", "y": "curve"}, {"period": 1}),
    "Curve, 0/1, span 0.3": (3000, {"x": "a", "y": "outcome"}, _LOGISTIC),
    "The same, `tol=1e-3`": (10_000, {"x": "a", "y": "outcome"}, _LOGISTIC | {"tol": 1e-3}),
    "Quantile curve": (100_000, {"x": "a", "y": "curve"}, {"quantile": 0.9}),
    "Groups of 100 rows": (20_000, {"x": "a", "y": "curve", "by": "group"}, {}),
    "Surface, 2 predictors": (20_000, {"x": "a,b", "y": "surface"}, {}),
    "Surface, 3 predictors": (10_000, {"x": "a,b,c", "y": "volume"}, {}),
    "Surface, 0/1": (2000, {"x": "a,b", "y": "outcomes"}, {}),
    "Coefficients on the globe": (
        5_000,
        {"x": "latitude,longitude", "y": "slopes", "linear": "c"},
        {"metric": "haversine"},
    ),
}


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_library(data: pd.DataFrame, columns: dict[str, str], options: dict[str, Any]) -> float:
    given = {role: data[names.split(",")] for role, names in columns.items()}
    return seconds(lambda: nearfit.smooth(**given, **options).lower)


def in_command(data: pd.DataFrame, columns: dict[str, str], options: dict[str, Any]) -> float:
    """With a picture, where there are groups."""
    with tempfile.TemporaryDirectory() as folder:
        source, out, plot = (Path(folder, name) for name in ("in.csv", "out.csv", "plot.png"))
        data[",".join(columns.values()).split(",")].to_csv(source, index=False)
        flags = columns | options | {"out": out} | ({"plot": plot} if "by" in columns else {})
        arguments = [f"--{name}={value}" for name, value in flags.items()]
        return time_command([*NEARFIT, "smooth", source, *arguments]).seconds


def choosing() -> None:
    header("100,000 rows", "Choosing", "One fit at every row")
    for n_columns in (3, 8):
        X, y = cloud(100_000, n_columns, False)
        start = time.perf_counter()
        result = nearfit.smooth(X, y)
        chosen = time.perf_counter() - start
        fit = seconds(partial(getattr, result, "fitted"))
        row(f"{n_columns} predictors", duration(chosen), duration(fit))


def run(only: str) -> None:
    header("Job", "Rows", "Library", "Ten times the rows", "Command", "Ten times the rows")
    for name, (n, columns, options) in FEATURES.items():
        if only in name:
            in_library(table(min(n, 5000)), columns, options)
            cells, tables = [], (table(n), table(10 * n))
            for measure in (in_library, in_command):
                small, large = (measure(data, columns, options) for data in tables)
                cells += [duration(small), f"{large / small:.1f}x"]
            row(name, f"{n:,}", *cells)
    if only in "Choosing":
        print()
        choosing()
