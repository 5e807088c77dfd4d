import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import nearfit

close = np.testing.assert_allclose
X, FLAT = nearfit.datasets.s_curve(200)
DATA = pd.DataFrame(
    {
        "id": [f"{i:03}" for i in range(200)],
        "kind": np.where(X[:, 1] > 1, "high", "low"),
        "a": X[:, 0],
        "b": X[:, 1],
        "c": X[:, 2],
    }
)


@pytest.fixture(autouse=True)
def data_file(tmp_path):
    DATA.to_csv(tmp_path / "data.csv", index=False)


def test_smooth_defaults(cli):
    done, expected = cli("smooth data.csv"), nearfit.smooth(X[:, :2], X[:, 2])
    assert list(done.table) == [*DATA, "fitted", "lower", "upper"]
    close(
        done.table[["fitted", "lower", "upper"]].T,
        [expected.fitted, expected.lower, expected.upper],
    )
    assert done.out.splitlines()[8].startswith("007,")
    for fact in (
        "c against a, b",
        "span",
        "degrees of freedom",
        "standard error",
        "left out 0",
        "commas",
    ):
        assert fact in done.err


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("--span 0.5 --robust --degree 2", {"span": 0.5, "robust_iterations": 3, "degree": 2}),
        (
            "--neighbors 30 --robust 1 --kernel biweight",
            {"n_neighbors": 30, "robust_iterations": 1, "kernel": "biweight"},
        ),
        (
            "--bandwidth 0.3 --weights b --by KIND --level 0.8",
            {"bandwidth": 0.3, "weights": DATA.b, "by": DATA.kind, "level": 0.8},
        ),
    ],
)
def test_smooth_options_reach_the_library(cli, line, options):
    close(
        cli(f"smooth data.csv --x 3 --y c {line}").table.upper,
        nearfit.smooth(DATA.a, DATA.c, **options).upper,
    )


def test_smooth_at_new_points_by_date_and_group(cli):
    days = pd.date_range("2020-01-01", periods=200)
    DATA[["kind", "c"]].assign(day=days).to_csv("days.csv", index=False)
    Path("new.csv").write_text("Day;Kind\n20.02.2020;low\n")
    expected = nearfit.smooth(days, DATA.c, by=DATA.kind, bandwidth="9D")
    line = "smooth days.csv --by kind --bandwidth 9d"
    close(
        cli(f"{line} --at new.csv --save model").table.fitted,
        expected.predict(["2020-02-20"], "low"),
    )
    assert cli("apply model new.csv").out == cli(f"{line} --at new.csv").out
    grid = cli(f"{line} --grid 4 --plot fit.svg").table
    close(grid.fitted, expected.predict(pd.to_datetime(grid.day, format="ISO8601"), grid.kind))
    assert len(grid) == 8


@pytest.mark.parametrize("method", ["isomap", "lle", "mlle", "hlle", "ltsa"])
def test_embed_then_apply_by_name(cli, method):
    done = cli(f"embed data.csv --method {method} --neighbors 9 --save model")
    variant = {"lle": "standard", "mlle": "modified", "hlle": "hessian"}.get(method, method)
    model = (
        nearfit.Isomap() if method == "isomap" else nearfit.LocallyLinearEmbedding(method=variant)
    )
    close(done.table[["dim1", "dim2"]], model.set_params(n_neighbors=9).fit_transform(X))
    assert all(fact in done.err for fact in ("k = 9", "Repairs", "dimension: 2", "trustworthiness"))
    (DATA[["c", "b", "a"]] + 0.01).rename(columns=str.upper).assign(extra=1).to_parquet(
        "new.parquet"
    )
    close(
        cli("apply model new.parquet").table[["dim1", "dim2"]], model.transform(X + 0.01), atol=1e-9
    )


def test_embed_leaves_out_gaps_and_the_colour(cli):
    DATA.assign(a=DATA.a.mask(DATA.index == 3), dim1=FLAT[:, 0]).to_csv("gaps.csv", index=False)
    done = cli("embed gaps.csv --color dim1 --dims auto --plot map.png")
    assert np.flatnonzero(done.table.dim1_2.isna()).tolist() == [3]
    assert all(fact in done.err for fact in ("Features: a, b, c.", "left out 1", "'dim1_2'"))


def test_models_from_the_library_apply_too(cli):
    model = nearfit.LocalRegression().fit(X, FLAT[:, 0])
    nearfit.save(model, "model")
    close(cli("apply model data.csv").table.upper, model.predict_interval(X)[1])


def test_recognize_a_table_and_apply(cli):
    done = cli("recognize data.csv --repeats 2 --train-per-class 30 --save model")
    assert "Classes, from kind" in done.err
    assert done.table.set_index("method").accuracy["locally-linear"] > 0.9
    assert cli("apply model data.csv").table.predicted.tolist() == DATA.kind.tolist()


def test_classes_that_differ_only_in_case_are_pointed_out(cli):
    DATA.assign(kind=["Oak", "oak", "elm", "elm"] * (len(DATA) // 4)).to_csv("trees.csv")
    done = cli("recognize trees.csv --repeats 1 --train-per-class 5")
    assert "'Oak' and 'oak' are counted as two classes" in done.err


def test_image_folders(cli, digit_folder):
    assert list(cli("embed digits --thumbnails --plot map.png").table) == [
        "file",
        "label",
        "dim1",
        "dim2",
    ]
    assert cli("recognize digits --repeats 1 --save model").table.accuracy.max() > 0.7
    assert set(cli("apply model digits/three").table.predicted) == {"three"}


def test_compare(cli):
    done = cli("compare s-curve --methods isomap,lle --neighbors 2,8 --samples 200,300")
    assert len(done.table) == 10
    assert "Recommended: Isomap with k = 8" in done.err


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("data.csv").read_bytes())))
    assert cli("smooth -").out == cli("smooth data.csv").out


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "xlsx", "parquet", "npy"])
def test_every_output_format_reads_back(cli, suffix):
    expected = cli("smooth data.csv").table
    assert cli(f"smooth data.csv --out result.{suffix}").out == ""
    again = cli(f"smooth result.{suffix}").table
    close(again.iloc[:, -6:-3], expected.iloc[:, -3:], rtol=1e-14)
    assert suffix == "npy" or cli(f"smooth result.{suffix}").out.splitlines()[8].startswith("007,")


def test_formulas_stay_text_and_numbers_get_points(cli):
    notes = ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x", "plain", "-5"]
    Path("odd.csv").write_text(
        "=note;x;y\n" + "".join(f"{note};{i},50;-{i},25\n" for i, note in enumerate(notes))
    )
    lines = cli("smooth odd.csv").out.splitlines()
    assert [line.split(",")[0] for line in lines] == [
        "'=note",
        "'=1+1",
        "'@SUM(A1)",
        "'-2+3",
        "'+cmd|x",
        "plain",
        "-5",
    ]
    assert lines[2].split(",")[1:3] == ["1.50", "-1.25"]
    cli("smooth odd.csv --out odd.xlsx")
    assert [
        row[0] for row in CalamineWorkbook.from_path("odd.xlsx").get_sheet_by_index(0).to_python()
    ] == ["=note", *notes]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("smooth absent.csv", "absent.csv"),
        ("smooth data.csv --y height", "The columns are: id, kind"),
        ("smooth data.csv --y kind", "row 2, column 'kind'"),
        ("smooth data.csv --span 0.3 --bandwidth 1", "Give one of them"),
        ("smooth data.csv --plot fit.bmp", "does not name a picture"),
        ("smooth data.csv --save data.csv", "is an input"),
        ("smooth data.csv --save kept.csv", "two outputs"),
        ("smooth data.csv --plot nowhere/fit.png", "does not exist"),
        ("smooth data.csv --encoding klingon", "not an encoding"),
        ("smooth data.csv --grid 100000000", "--grid"),
        ("embed data.csv --neighbors 200", "--neighbors"),
        ("embed data.csv --method tsne", "one of isomap"),
        ("embed data.csv --thumbnails", "--image-size"),
        ("compare data.csv --samples 999", "--samples"),
        ("recognize data.csv --train-per-class 150", "--train-per-class"),
        ("apply data.csv data.csv", "not a nearfit model"),
    ],
)
def test_errors_name_the_cause_and_lose_nothing(cli, line, message):
    Path("kept.csv").write_text("kept")
    done = cli(f"{line} --out kept.csv")
    assert (done.code, done.out) == (1, "")
    assert message in done.err
    assert Path("kept.csv").read_text() == "kept"
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "kept.csv"]


@pytest.mark.parametrize(
    ("line", "n_rows"),
    [("frey_rawface.mat --transpose", 1965), ("isomap_faces_32x32.npz --color lights", 698)],
)
def test_public_images_embed(cli, shared, line, n_rows):
    assert cli(f"embed {shared}/{line} --plot map.png --out map.npy").code == 0
    assert len(np.load("map.npy")) == n_rows
