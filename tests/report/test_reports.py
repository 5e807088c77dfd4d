import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import nearfit
from nearfit import plot

BROWSER = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.mark.parametrize(
    "command",
    [
        "recognize digits --repeats 2 --train-per-class 1",
        "compare digits --neighbors 2,6",
        "embed digits",
    ],
)
def test_names_stay_text_and_nothing_is_fetched(cli, digit_folder, command):
    digit_folder.rename("<img src=x>")
    assert cli(command.replace("digits", ""), "<img src=x>", "--report", "report.html").code == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert "&lt;img src=x&gt;" in page
    assert "<b>" not in page
    assert page.count("<img ") == page.count('<img src="data:') > 0


def test_the_demo_has_all_its_parts_numbered_once(cli):
    assert "report.html" in cli("demo").out
    page = Path("nearfit-demo/report.html").read_text(encoding="utf-8")
    for part in (
        "k = 0.003 overfits",
        "Ordinary least squares",
        "S-curve, 1,200 rows",
        "Isomap with k = 2",
        "digits",
    ):
        assert part in page
    assert re.findall(r"<h[23]>(\d+)\.", page) == ["1", "2", "3", "4", "5", "6"]


@pytest.mark.skipif(not BROWSER, reason="no chromium on PATH or in $CHROMIUM")
def test_a_browser_sorts_a_table_without_errors(cli):
    from playwright.sync_api import sync_playwright

    cli("compare s-curve --samples 300 --neighbors 2,6,12 --report report.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE).new_page(
            viewport={"width": 380, "height": 700}
        )
        problems = []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(Path("report.html").resolve().as_uri())
        table = page.locator("table").first
        for descending in (False, True):
            table.get_by_role("button", name="n neighbors").click()
            *cells, last = table.locator("td:nth-child(2)").all_inner_texts()
            assert list(map(int, cells)) == sorted(map(int, cells), reverse=descending)
            assert last == ""
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert problems == []


@pytest.mark.parametrize("n_columns", [1, 2, 3])
def test_a_smooth_draws_on_the_given_axes(random, n_columns):
    X, ax = random.random((80, n_columns)), Figure().add_subplot()
    result = nearfit.smooth(X, X.sum(axis=1) + random.random(80))
    assert result.plot(ax) is ax
    assert ax.collections
    if n_columns == 1:
        x, curve = ax.lines[0].get_data()
        np.testing.assert_allclose(curve, result.predict(np.asarray(x)))


def test_the_score_curve_marks_the_choice():
    model = nearfit.LocalRegression().fit(*nearfit.datasets.wavy_line())
    assert plot.score_curve(model).lines[1].get_xdata()[0] == model.span_
