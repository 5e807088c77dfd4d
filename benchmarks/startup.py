"""Fresh processes, with and without compiled kernels on disk."""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

import nearfit
from benchmarks.inputs import sheet
from benchmarks.measure import NEARFIT, Job, Race, duration, header, row, time_command

SCRIPT = """
import sys, numpy
from {library} import {estimator} as Model
Model(n_neighbors=12).fit(numpy.load(sys.argv[1]))
"""
_ESTIMATORS = ("Isomap", "LocallyLinearEmbedding")
_LATER_RUNS = 5


def first_demo() -> None:
    """Run the demo of whichever nearfit this process has imported, with nothing compiled."""
    with tempfile.TemporaryDirectory() as folder:
        source = str(Path(nearfit.__file__).parents[1])
        time_command([*NEARFIT, "demo", "--out", folder], NUMBA_CACHE_DIR=folder, PYTHONPATH=source)


def _demo_race(is_uneven: bool) -> Race:
    return Race(ours=first_demo, peer=first_demo, gap=None)


JOBS = [Job("The first `nearfit demo` ever", "", _demo_race)]


def _print_row(title: str, command: list, peer: list | None = None) -> None:
    """The later runs take turns with the peer's, so that a drift in the load falls on both."""
    with tempfile.TemporaryDirectory() as cache:
        # pip stores the bytecode of what it installs, so a checkout must be allowed to as well.
        first = time_command(command, NUMBA_CACHE_DIR=cache, PYTHONDONTWRITEBYTECODE="").seconds
        later, peer_times = [], []
        for _ in range(1 if "demo" in command else _LATER_RUNS):
            later.append(time_command(command, NUMBA_CACHE_DIR=cache).seconds)
            if peer is not None:
                peer_times.append(time_command(peer).seconds)
    peer_time = duration(statistics.median(peer_times)) if peer_times else ""
    row(title, duration(first), duration(statistics.median(later)), peer_time)


def run(only: str) -> None:
    header("Job", "First run ever", "Later runs", "The same script on scikit-learn")
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "roll.npy")
        np.save(data, sheet(1200, False))

        def script(library: str, estimator: str) -> list:
            return [sys.executable, "-c", SCRIPT.format(library=library, estimator=estimator), data]

        for name in _ESTIMATORS:
            title = f"A script that fits `{name}` to 1,200 rows"
            if only in title:
                _print_row(title, script("nearfit", name), peer=script("sklearn.manifold", name))
        commands = {
            "`nearfit --help`": ["--help"],
            "`nearfit smooth`, one predictor": ["smooth", data, "--x", "1"],
            "`nearfit smooth`, two predictors": ["smooth", data],
            "`nearfit embed`": ["embed", data],
            "`nearfit demo`": ["demo", "--out", folder],
        }
        for title, arguments in commands.items():
            if only in title:
                _print_row(title, [*NEARFIT, *arguments])
