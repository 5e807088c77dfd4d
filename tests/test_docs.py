"""Every example in the README and the manual runs, and every link leads somewhere."""

import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.datasets import load_wine

import nearfit

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    found = {page.name: pattern.findall(page.read_text(encoding="utf-8")) for page in PAGES}
    return [pytest.param("".join(blocks), id=name) for name, blocks in found.items() if blocks]


@pytest.mark.filterwarnings("ignore::nearfit.NearfitWarning")
@pytest.mark.parametrize("code", examples("python"))
def test_python_examples(code, tmp_path, monkeypatch, request):
    """The README runs as a user would paste it, and a cluster's workers need a real script."""
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text(code, encoding="utf-8")
    if request.node.callspec.id == "README.md" or "__main__" in code:
        monkeypatch.setenv("MPLBACKEND", "Agg")
        done = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    else:
        runpy.run_path("example.py")
        pyplot.close("all")


@pytest.mark.parametrize("lines", examples("sh"))
def test_command_examples(lines, cli, digit_folder):
    digit_folder.rename("photos")
    (x, y), X = nearfit.datasets.wavy_line(), nearfit.datasets.s_curve(300)[0]
    readings = {
        "day": pd.date_range("2024-01-01", periods=200),
        "site": ["a", "b"] * 100,
        "depth": x[:, 0],
        "level": y,
    }
    pd.DataFrame(readings).to_csv("readings.csv", index=False)
    pd.DataFrame(X, columns=list("abc")).assign(kind=X[:, 1] > 1).to_csv("points.csv", index=False)
    load_wine(as_frame=True).frame.to_csv("wines.csv", index=False)
    for line in lines.splitlines():
        done = cli(line.removeprefix("nearfit ").split(" > ")[0])
        assert done.code == 0, done.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def undocumented_parameters(thing):
    """Those with no entry of their own, such as "name : type" or "first, second : type"."""
    section = inspect.getdoc(thing).partition("Parameters\n----------\n")[2]
    section = re.split(r"^\w[\w ]*\n-{3,}$", section, flags=re.MULTILINE)[0]
    entries = [line.partition(" : ")[0] for line in section.splitlines() if line[:1].strip()]
    documented = {name.strip("* ") for entry in entries for name in entry.split(",")}
    signature = inspect.signature(thing)
    return set(signature.parameters) - documented


def test_public_names_document_their_parameters():
    for module in (nearfit, nearfit.datasets, nearfit.plot, nearfit.quality):
        for thing in (getattr(module, name) for name in module.__all__):
            assert thing.__doc__
            if callable(thing) and thing is not nearfit.NearfitWarning:
                assert not undocumented_parameters(thing), thing


def test_a_one_letter_parameter_needs_its_own_entry():
    def distance(metric, p):
        """A distance.

        Parameters
        ----------
        metric : str
            Its power is p.
        """

    assert undocumented_parameters(distance) == {"p"}
