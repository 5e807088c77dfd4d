"""Fresh processes, with and without compiled kernels on disk."""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.inputs import sheet
from benchmarks.measure import NEARFIT, duration, header, row, time_command

SCRIPT = """
import sys, numpy
from {} import {} as Model
Model(n_neighbors=12).fit(numpy.load(sys.argv[1]))
"""


def run(only: str) -> None:
    def warm(command: list, **variables: str) -> float:
        return statistics.median(time_command(command, **variables).seconds for _ in range(7))

    header("Job", "First run ever", "Later runs", "The same script on scikit-learn")
    row("`nearfit --help`", "", duration(warm([*NEARFIT, "--help"])), "")
    with tempfile.TemporaryDirectory() as folder:
        np.save(data := Path(folder, "roll.npy"), sheet(1200, False))
        jobs = {
            f"A script that fits `{name}` to 1,200 rows": name
            for name in ("Isomap", "LocallyLinearEmbedding")
        }
        lines = {
            "`nearfit smooth`, one predictor": ["smooth", data, "--x", "1"],
            "`nearfit smooth`, two predictors": ["smooth", data],
            "`nearfit embed`": ["embed", data],
            "`nearfit demo`": ["demo", "--out", folder],
        }
        for title in (title for title in [*jobs, *lines] if only in title):
            cache, peer = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}, ""
            if title in jobs:
                command, theirs = (
                    [sys.executable, "-c", SCRIPT.format(home, jobs[title]), data]
                    for home in ("nearfit", "sklearn.manifold")
                )
                peer = duration(warm(theirs))
            else:
                command = [*NEARFIT, *lines[title]]
            first = time_command(command, **cache).seconds
            later = (
                time_command(command, **cache).seconds
                if "demo" in title
                else warm(command, **cache)
            )
            row(title, duration(first), duration(later), peer)
