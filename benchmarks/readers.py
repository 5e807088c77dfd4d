"""Each kind of file read into rows of features, at two sizes, beside pandas or NumPy."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.io import loadmat, savemat

from benchmarks.measure import Job, Race, duration, header, median_time, row


class Kind(NamedTuple):
    """A kind of file, and the plain way to write and to read it."""

    file_name: str
    write: Callable[[pd.DataFrame, Path], Any]
    read: Callable[[Path], Any]
    n_rows: int = 1_000_000
    n_columns: int = 5


def _write_npy(frame: pd.DataFrame, path: Path) -> None:
    np.save(path, np.ascontiguousarray(frame))


def _write_mat(frame: pd.DataFrame, path: Path) -> None:
    savemat(path, {"X": frame.to_numpy()})


def _text(file_name: str, **dialect: str) -> Kind:
    write = partial(pd.DataFrame.to_csv, index=False, **dialect)
    return Kind(file_name, write, partial(pd.read_csv, **dialect))


KINDS = {
    "CSV": _text("a.csv"),
    "CSV with decimal commas": _text("a.csv", sep=";", decimal=","),
    "Text separated by spaces": _text("a.txt", sep=" "),
    "Wide CSV": _text("a.csv")._replace(n_rows=5000, n_columns=784),
    "xlsx": Kind(
        "a.xlsx",
        lambda frame, path: frame.to_excel(path, index=False),
        partial(pd.read_excel, engine="calamine"),
        n_rows=50_000,
    ),
    "Parquet": Kind("a.parquet", pd.DataFrame.to_parquet, pd.read_parquet),
    "npy": Kind("a.npy", _write_npy, np.load),
    "Wide npy": Kind("a.npy", _write_npy, np.load, n_rows=20_000, n_columns=784),
    "MATLAB": Kind("a.mat", _write_mat, loadmat),
}


def _race(name: str, n_rows: int, is_uneven: bool = False) -> Race:
    # Every release has these two names here, so that --against can time the same call.
    from nearfit.cli.samples import ReadOptions, load_samples

    kind = KINDS[name]
    values = np.random.default_rng(0).normal(50, 10, (n_rows, kind.n_columns)).round(4)
    # The folder lasts as long as the two functions that refer to it.
    folder = tempfile.TemporaryDirectory()
    kind.write(pd.DataFrame(values).add_prefix("v"), Path(folder.name, kind.file_name))
    return Race(
        ours=lambda: load_samples(Path(folder.name, kind.file_name), ReadOptions(), None, None),
        peer=lambda: kind.read(Path(folder.name, kind.file_name)),
        gap=None,
    )


def _title(name: str) -> str:
    return f"{name}, {KINDS[name].n_rows:,} x {KINDS[name].n_columns:,}"


JOBS = [Job(_title(name), "", partial(_race, name, kind.n_rows)) for name, kind in KINDS.items()]


def run(only: str) -> None:
    header("File", "A tenth of the rows", "All the rows", "Growth", "pandas, NumPy or SciPy")
    for name, kind in KINDS.items():
        if only in _title(name):
            small, large = _race(name, kind.n_rows // 10), _race(name, kind.n_rows)
            tenth, whole = median_time(small.ours)[0], median_time(large.ours, is_warm=True)[0]
            peer = median_time(large.peer, is_warm=True)[0]
            row(
                _title(name),
                *map(duration, (tenth, whole)),
                f"{whole / tenth:.1f}x",
                duration(peer),
            )
