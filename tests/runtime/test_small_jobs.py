"""Every compiled function also runs in the interpreter, which checks each index as it goes.

Each folder of tests has a `small_jobs.py`, whose `run(random)` yields arrays. Together the jobs
must reach every function under `@jit`, and give the same answers interpreted and compiled.
"""

import functools
import importlib
import os
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

JOBS = {
    path.parent.name: path for path in sorted(Path(__file__).parents[1].glob("*/small_jobs.py"))
}
pytestmark = pytest.mark.xdist_group("small jobs")


def results_of(package):
    return list(runpy.run_path(str(JOBS[package]))["run"](np.random.default_rng(0)))


def interpret_and_record(target):
    """The main program of a process with the JIT off."""
    import nearfit.runtime.jit

    defined, reached = set(), set()

    def recording_jit(function=None, **options):
        if function is None:
            return recording_jit
        defined.add(name := f"{function.__module__}.{function.__name__}")

        @functools.wraps(function)
        def recorded(*arguments, **keywords):
            reached.add(name)
            return function(*arguments, **keywords)

        return recorded

    nearfit.runtime.jit.jit = recording_jit
    root = Path(nearfit.__file__).parents[1]
    for source in root.glob("nearfit/**/*.py"):
        if "@jit" in source.read_text(encoding="utf-8"):
            importlib.import_module(".".join(source.relative_to(root).with_suffix("").parts))
    results = {package: results_of(package) for package in JOBS}
    Path(target).write_bytes(pickle.dumps((results, defined, reached)))


@pytest.fixture(scope="module")
def interpreted(tmp_path_factory):
    target = tmp_path_factory.mktemp("interpreted") / "record"
    done = subprocess.run(
        [sys.executable, __file__, target],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return pickle.loads(target.read_bytes())


def test_the_jobs_reach_every_compiled_function(interpreted):
    _, defined, reached = interpreted
    assert len(defined) > 100
    assert not defined - reached, f"No small job reaches {sorted(defined - reached)}"


@pytest.mark.parametrize("package", JOBS)
def test_compiled_and_interpreted_answers_agree(interpreted, package):
    results, _, _ = interpreted
    for compiled, plain in zip(results_of(package), results[package], strict=True):
        np.testing.assert_allclose(compiled, plain, rtol=1e-6, atol=1e-8)


def test_stored_kernels_load_without_the_compiler():
    """A kernel must need no symbol that Numba only defines as it sets its compiler up."""
    for package in JOBS:
        results_of(package)
    code = f"""
import runpy, sys
test = runpy.run_path({__file__!r})
for package in test["JOBS"]:
    test["results_of"](package)
assert "numba.np.linalg" not in sys.modules, "the compiler was set up"
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    interpret_and_record(sys.argv[1])
