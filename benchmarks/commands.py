"""The commands at n and 10n rows, from the start of the process to its end."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import nearfit
from benchmarks.inputs import sheet
from benchmarks.measure import NEARFIT, Timing, apart, duration, header, row, time_command

EMBEDDING_SCRIPT = """
import sys, nearfit, pandas
nearfit.embed(pandas.read_csv(sys.argv[1]))
"""
_WARMING_ROWS, _TURNS = 30_000, 3


def roll(n_rows: int) -> pd.DataFrame:
    return pd.DataFrame(sheet(n_rows, False), columns=list("abc")).round(5)


def clusters(n_rows: int) -> pd.DataFrame:
    """Ten overlapping classes in 20 columns."""
    centers = np.random.default_rng(0).normal(size=(10, 20))
    random = np.random.default_rng(n_rows)
    labels = random.integers(10, size=n_rows)
    X = centers[labels] + 1.5 * random.normal(size=(n_rows, 20))
    return pd.DataFrame(X).add_prefix("v").round(4).assign(label=labels)


class Command(NamedTuple):
    """A command whose input is called in.csv. `fitting` first saves the model that it needs."""

    title: str
    line: str
    make_table: Callable[[int], pd.DataFrame]
    n_rows: int
    fitting: str | None = None


COMMANDS = [
    Command("`embed`, a roll", "embed in.csv", roll, 20_000),
    Command(
        "`embed --report`, 20 columns", "embed in.csv --color label --report a.html", clusters, 5000
    ),
    Command("`compare --report`, a roll", "compare in.csv --report a.html", roll, 2000),
    Command("`recognize --report`, 20 columns", "recognize in.csv --report a.html", clusters, 3000),
    Command("`apply`, a map", "apply a.nearfit in.csv", roll, 100_000, "embed in.csv"),
    Command(
        "`apply`, a classifier", "apply a.nearfit in.csv", clusters, 20_000, "recognize in.csv"
    ),
]


def _run_on(table: pd.DataFrame, line: str, folder: Path) -> Timing:
    table.to_csv(folder / "in.csv", index=False)
    return _run(line, folder)


def _run(line: str, folder: Path) -> Timing:
    words = [folder / word if "." in word else word for word in line.split()]
    return time_command([*NEARFIT, *words, "--out", folder / "out.csv"])


def print_growth(command: Command, folder: Path) -> None:
    if command.fitting is not None:
        _run_on(command.make_table(2000), f"{command.fitting} --save a.nearfit", folder)
    table = command.make_table(command.n_rows)
    # The first run may have to compile.
    small = min(_run_on(table, command.line, folder) for _ in range(2))
    large = _run_on(command.make_table(10 * command.n_rows), command.line, folder)
    row(
        command.title,
        f"{command.n_rows:,}",
        duration(small.seconds),
        duration(large.seconds),
        f"{large.seconds / small.seconds:.1f}x",
        f"{small.gigabytes:.2f}, {large.gigabytes:.2f}",
    )


def _time_warm_fit(n_rows: int) -> float:
    nearfit.embed(roll(_WARMING_ROWS))
    X, start = roll(n_rows), time.perf_counter()
    nearfit.embed(X)
    return time.perf_counter() - start


def print_overhead(n_rows: int, folder: Path) -> None:
    """The command beside a script that only reads the file and fits, and beside the fit alone."""
    line = "embed in.csv --report a.html"
    _run_on(roll(_WARMING_ROWS), line, folder)
    roll(n_rows).to_csv(folder / "in.csv", index=False)
    script_line = [sys.executable, "-c", EMBEDDING_SCRIPT, folder / "in.csv"]
    turns = [(_run(line, folder).seconds, time_command(script_line).seconds) for _ in range(_TURNS)]
    command, script = np.median(turns, axis=0)
    fit = apart(_time_warm_fit, n_rows)
    row(
        f"{n_rows:,}",
        duration(command),
        f"{duration(script)}, {command / script:.2f}x",
        f"{duration(fit)}, {command / fit:.2f}x",
    )


def run(only: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        header("Command", "n", "Time at n rows", "At 10n", "Growth", "GB at each")
        for command in COMMANDS:
            if only in command.title:
                print_growth(command, Path(folder))
        print()
        header("Rows of a roll", "`embed --report`", "A script that fits", "The warm fit alone")
        for n_rows in (100_000, 1_000_000):
            if only in f"report against fit, {n_rows:,}":
                print_overhead(n_rows, Path(folder))
