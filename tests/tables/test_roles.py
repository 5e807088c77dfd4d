import numpy as np
import pandas as pd
import pytest

from nearfit.runtime.messages import InputError
from nearfit.tables import roles

N = 60
_random = np.random.default_rng(0)
COLUMNS = {
    "id": np.arange(1, N + 1),
    "n": np.arange(N),
    "entry": _random.permutation(N) + 1001,
    "left": np.sort(_random.choice(80, N, replace=False)),
    "PatientID": _random.integers(800_000, 900_000, N // 2).repeat(2),
    "Sample code number": _random.choice(10**6, N, replace=False),
    "zip": [f"0{i}" for i in _random.integers(1000, 9999, N)],
    "year": np.arange(1960, 1960 + N),
    "hour": np.arange(N),
    "date": pd.date_range("2020-01-01", periods=N // 2).repeat(2),
    "exported": ["2024-05-06"] * N,
    "decimal date": 2020 + np.arange(N) / 12,
    "clock": [f"10:{i:02}:00" for i in range(N)],
    "pollster": ["Aa", "Bb", "Cc"] * (N // 3),
    "sample size": _random.integers(500, 3000, N),
    "age": _random.integers(18, 70, N),
    "price": _random.choice(10**5, N, replace=False),
    "grid": np.arange(N) % 6,
    "one": np.ones(N, int),
    "times": np.sort(_random.random(N)),
    "accel": _random.normal(size=N),
    "bought": _random.choice(["Yes", "No"], N),
    "index": np.r_[np.arange(25), np.arange(35)],
    "idx": _random.permutation(np.r_[np.arange(25), np.arange(35)]),
    "Subject": np.repeat([308, 309, 330, 331, 352, 372], 10),
}


@pytest.fixture
def table(read):
    def run(names, **options):
        frame = pd.DataFrame({name: COLUMNS[name] for name in names.split(",")})
        return read(frame.to_csv(index=False), **options)

    return run


def joined(columns):
    return ",".join(column.name for column in columns)


@pytest.mark.parametrize(
    ("names", "x", "y"),
    [
        ("id,times,accel", "times", "accel"),
        ("times,accel,n", "times", "accel"),
        ("date,pollster,sample size,accel", "date", "accel"),
        ("id,accel", "id", "accel"),
        ("accel,id", "id", "accel"),
        ("id,one,accel", "id", "accel"),
        ("id,hour,accel", "hour", "accel"),
        ("age,decimal date,accel", "decimal date", "accel"),
        ("year,times,accel", "year", "accel"),
        ("exported,times,accel", "times", "accel"),
        ("exported,clock,times,accel", "exported+clock", "accel"),
        ("clock,times,accel", "clock", "accel"),
        ("age,clock,accel", "age", "accel"),
        ("times,accel,entry", "times,accel", "entry"),
        ("times,n", "times", "n"),
        ("one,times,accel", "one,times", "accel"),
        ("id,age,price,bought", "age,price", "bought"),
        ("date,accel,bought", "date", "accel"),
        ("date,bought", "date", "bought"),
        ("index,times,accel", "times", "accel"),
        ("age,accel,Subject", "age", "accel"),
    ],
)
def test_the_default_curve(table, names, x, y):
    chosen = roles.curve_columns(table(names), None, None)
    assert (joined(chosen.predictors), joined(chosen.responses)) == (x, y)


def test_features_are_the_measurements(table):
    features, notes = roles.feature_columns(table(",".join(COLUMNS)), None)
    assert joined(features) == "sample size,age,price,grid,one,times,accel"
    assert "id (counter)" in notes[0]


def test_named_columns_are_used_whatever_their_role(table):
    data = table("id,PatientID,age,bought")
    assert joined(roles.feature_columns(data, "1-4").features) == "id,PatientID,age,bought"
    assert joined(roles.curve_columns(data, "id", "age").predictors) == "id"


def test_excluded_columns(table):
    data = table("date,age,times,accel,price", exclude="date,price")
    chosen = roles.curve_columns(data, None, None)
    assert (joined(chosen.predictors), joined(chosen.responses)) == ("age,times", "accel")
    assert joined(roles.feature_columns(data, "3-5").features) == "times,accel"
    with pytest.raises(InputError, match="no column 'height'"):
        roles.feature_columns(table("age,times", exclude="height"), None)


def test_a_closing_counter_is_not_the_label(table):
    assert roles.label_column(table("accel,grid,n")).name == "grid"


def test_a_closing_subject_is_the_label(table):
    assert roles.label_column(table("accel,grid,Subject")).name == "Subject"


def test_a_price_index_is_a_measurement(read):
    prices = 100 + np.arange(N) * 7 % 40
    frame = pd.DataFrame({"times": COLUMNS["times"], "accel": COLUMNS["accel"], "index": prices})
    assert joined(roles.curve_columns(read(frame.to_csv()), None, None).responses) == "index"


@pytest.mark.parametrize(("names", "y"), [("y,x", "y"), ("y,x1,x2", "y"), ("x,y,z", "z")])
def test_a_y_before_its_x_is_the_response(read, random, names, y):
    columns = names.split(",")
    frame = pd.DataFrame(random.random((9, len(columns))), columns=columns)
    assert joined(roles.curve_columns(read(frame.to_csv()), None, None).responses) == y


def test_a_model_without_names_takes_a_counter_only_if_it_needs_one(table):
    data = table("n,times,accel")
    assert joined(roles.model_columns(data, None, 2)) == "times,accel"
    assert joined(roles.model_columns(data, None, 3)) == "n,times,accel"


def test_the_unnamed_dates_of_pandas_are_x(read):
    frame = pd.DataFrame({name: COLUMNS[name] for name in ("times", "accel")}, COLUMNS["date"])
    assert roles.curve_columns(read(frame.to_csv()), None, None).predictors[0].kind == "date"


@pytest.mark.parametrize("answers", ["Yes,no,,YES", "Y,N,NA,y", "True,False,,true", "T,F,NA,T"])
def test_answers_are_ones_and_zeros(read, answers):
    rows = [f"{i}.5,{answer}\n" for i, answer in enumerate(answers.split(","))]
    numbers = read("x,y\n" + "".join(rows)).column("y").numbers()
    np.testing.assert_array_equal(numbers, [1, 0, np.nan, 1])


@pytest.mark.parametrize(
    "values",
    [
        [0, 0, 99, 0, 99, 0, 0],
        [18, 45, 99, 70, 99, 99, 23],
        [-150, -99, 20, -99, 300, -99, 5],
        [9.99, 1.99, 9.99, 2.99, 9.99, 1.49, 1.99],
        [99.9, 99.1, 99.9, 99.2, 99.9, 99.3, 99.2],
        [999, 120, 999, 850, 400, 999, 640],
    ],
)
def test_nines_among_their_like_are_measurements(read, values):
    assert read("y\n" + "\n".join(map(str, values))).column("y").numbers().tolist() == values


def test_a_second_code_is_found_too(read, refusal):
    contents = "y\n" + "\n".join(["310", "-999,0", "315,5", "ND", "-99,99", "-99,99", "312"])
    options = {"sep": ";", "missing": ("-999", "nd")}
    assert "--missing -999,nd,-99.99 " in refusal(contents, **options)
    options["missing"] += ("-99.99",)
    assert np.isnan(read(contents, **options).column("y").numbers()).sum() == 4
