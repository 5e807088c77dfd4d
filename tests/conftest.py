import io
import runpy
import sys
import tarfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from nearfit.cli import main
from nearfit.runtime.garbage import collect_seldom

matplotlib.use("Agg")
collect_seldom()


@pytest.fixture(scope="session", autouse=True)
def divide_the_compiling(request):
    """From a cold cache, parallel workers would all compile the same kernels at the same time.

    So each first runs its own share of the small jobs. Local regression has half of the code.
    """
    worker = getattr(request.config, "workerinput", None)
    if worker is None or worker["workercount"] == 1:
        return
    number, n_workers = int(worker["workerid"].removeprefix("gw")), worker["workercount"]
    jobs = sorted(Path(__file__).parent.glob("*/small_jobs.py"))
    regression = [job for job in jobs if job.parent.name == "regression"]
    others = [job for job in jobs if job not in regression]
    for job in regression if number == 0 else others[number - 1 :: n_workers - 1]:
        # A job that fails is reported by its own test.
        with suppress(Exception):
            list(runpy.run_path(str(job))["run"](np.random.default_rng(0)))


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in a scratch folder. Any exception but an exit fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *map(str, more)])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def command():
    """The start of a command that runs nearfit in a process of its own."""
    return [sys.executable, "-m", "nearfit"]


@pytest.fixture(scope="session")
def orl(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("orl")
    with tarfile.open(shared / "orl_faces.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def digit_folder(tmp_path):
    """Three classes of twelve images. One class's name is hostile to pages and spreadsheets."""
    digits = load_digits()
    for digit, name in [(3, "three"), (5, "=<b>five&$_$"), (8, "八")]:
        (tmp_path / "digits" / name).mkdir(parents=True)
        for i, pixels in enumerate(digits.images[digits.target == digit][::15][:12]):
            Image.fromarray(np.uint8(15 * pixels)).save(tmp_path / "digits" / name / f"{i}.png")
    return tmp_path / "digits"
