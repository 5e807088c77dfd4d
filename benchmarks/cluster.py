"""Isomap on worker processes, and `nearfit apply` on more rows than it may hold."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import nearfit
from benchmarks.inputs import cloud
from benchmarks.measure import NEARFIT, apart, duration, header, peak_gigabytes, row, time_command
from nearfit.manifold.exact import bytes_needed
from nearfit.manifold.scaling import affine_r2

N_ROWS = 30_000


def fit_on(n_workers: int, gigabytes_each: float) -> tuple[str, ...]:
    from distributed import Client, LocalCluster

    X, flat = nearfit.datasets.swiss_roll(N_ROWS)
    settings = {
        "threads_per_worker": 1,
        "memory_limit": f"{gigabytes_each}GB",
        "dashboard_address": None,
    }
    with (
        LocalCluster(n_workers=n_workers, host="127.0.0.1", **settings) as cluster,
        Client(cluster) as client,
    ):
        model = nearfit.Isomap(n_neighbors=12, n_landmarks=None).fit(X[:3000], client=client)
        start = time.perf_counter()
        model.fit(X, client=client)
        seconds, peaks = time.perf_counter() - start, client.run(peak_gigabytes).values()
    stages = ", ".join(
        f"{stage} {duration(model.stage_seconds_[stage])}" for stage in ("paths", "eigen")
    )
    fit = affine_r2(model.embedding_, flat).min()
    return (
        duration(seconds),
        f"{peak_gigabytes():.2f}",
        f"{stages}; worker peak {max(peaks):.2f} GB; R² {fit:.4f}",
    )


def apply_to_many(folder: Path, suffix: str) -> tuple[str, ...]:
    X, y = cloud(10_000, 1, False)
    nearfit.save(nearfit.smooth(X[:, 0], y, span=0.3), folder / "model")
    source, target = folder / f"in.{suffix}", folder / f"out.{suffix}"
    writer = csv.CSVWriter if suffix == "csv" else parquet.ParquetWriter
    with writer(source, pa.schema({"x": pa.float64()})) as stream:
        for seed in range(50):
            stream.write_table(pa.table({"x": np.random.default_rng(seed).random(10**6)}))
    seconds, gigabytes, _ = time_command(
        [*NEARFIT, "apply", folder / "model", source, "--out", target]
    )
    return duration(seconds), f"{gigabytes:.2f}", f"{target.stat().st_size / 1e9:.1f} GB written"


def run(only: str) -> None:
    print(
        f"The distances between {N_ROWS:,} rows take {bytes_needed(N_ROWS) / 1e9:.1f} GB, as half "
        "a matrix.\n"
    )
    header("Job", "Time", "Client's peak GB", "Detail")
    for n_workers, gigabytes in [(1, 7), (2, 3.5)]:
        name = f"Exact Isomap, {N_ROWS:,} rows, {n_workers} x {gigabytes} GB workers"
        if only in name:
            row(name, *apart(fit_on, n_workers, gigabytes))
    for suffix in ("parquet", "csv"):
        name = f"`nearfit apply`, fit and band for 50,000,000 rows of {suffix}"
        if only in name:
            with tempfile.TemporaryDirectory() as folder:
                row(name, *apply_to_many(Path(folder), suffix))
