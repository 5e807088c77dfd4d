import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from nearfit.cli.flags import spell
from nearfit.runtime import limits
from nearfit.tables.formats import text
from nearfit.tables.read import read_parts, read_table
from nearfit.tables.roles import feature_columns
from nearfit.tables.table import ReadOptions

VALUES = np.array(
    [[1.5, -2000.25], [2.25, 30.0], [3.125, np.nan], [4.0, 1234567.5], [5.5, 0.001], [6.5, 7]]
)
FRAME = pd.DataFrame(VALUES, columns=["time", "level"])
CLEAN = FRAME.to_csv(index=False)


def numbers(table):
    return np.column_stack([column.numbers() for column in table.of_kind("number")])


def saved(write, *arguments, **options):
    write(stream := io.BytesIO(), *arguments, **options)
    return stream.getvalue()


def styled(template, missing="", sep=";", swap=False):
    rows = [[missing if np.isnan(v) else template.format(v) for v in row] for row in VALUES]
    body = "\n".join(sep.join(row) for row in rows)
    return f"time{sep}level\n" + (body.translate(str.maketrans(".,", ",.")) if swap else body)


FORMS = {
    "clean": CLEAN,
    "no header": FRAME.to_csv(index=False, header=False),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "spaces and decimal commas": FRAME.to_csv(index=False, sep=" ", decimal=",", na_rep="NA"),
    "thousands": styled("{:,}"),
    "European thousands": styled("{:,}", swap=True),
    "currency": styled("${:,}", sep="\t"),
    "MATLAB": saved(np.savetxt, VALUES, fmt="%19.10e"),
    "NumPy": saved(np.savetxt, VALUES, header="time level"),
    "aligned names": FRAME.rename(columns={"time": "run time"}).to_string(
        index=False, col_space=14
    ),
    "R row names": "time level\n"
    + FRAME.set_axis(range(1, 7)).to_csv(sep=" ", header=False, na_rep="NA"),
    "pandas index": FRAME.to_csv(),
    "pandas numbered columns": pd.DataFrame(VALUES).to_csv(index=False),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Chinese": CLEAN.replace("time,level", "测量时间,水位高度").encode("gbk"),
    "Windows": CLEAN.replace("level", "température °C").replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "titles": "Tank report, as exported, 2020\nRate,100\n\n" + CLEAN,
    "padded title": "Tank report,\n" + CLEAN,
    "units": CLEAN.replace("level\n", "level\n(s),(m)\n"),
    "bare units": CLEAN.replace("level\n", "level\nms,kg/m3\n"),
    "dashes for units": CLEAN.replace("level\n", "level\n-,-\n"),
    "preamble of values": "200,800\n\n" + CLEAN,
    "comments": CLEAN.replace("level\n", "level\n# checked, see notes\n").replace(
        "\n4", "\n#pause\n4"
    ),
    "source line": CLEAN + "Source: Smith, 2020\n",
    "summaries": CLEAN + "\nMean,3\nSD,2\n",
    "runs of tabs": FRAME.to_csv(index=False, sep="\t", na_rep="NA").replace("5\t", "5\t\t"),
    "Parquet with an index": saved(FRAME.set_index("time").to_parquet),
    "footer": CLEAN + "\nSource: the tank\n",
    "total": CLEAN + "Total,99\n",
    "empty rows": CLEAN.replace("\n", "\n,\n\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "spaces after commas": CLEAN.replace(",", " , "),
    **{
        f"missing {word}": styled("{}", word, ",")
        for word in ["NA", "n/a", "#N/A", "NULL", "-", "?", "NaN"]
    },
    "gzip": gzip.compress(CLEAN.encode()),
    "Parquet": saved(FRAME.to_parquet),
    "Excel": saved(FRAME.to_excel, index=False, startrow=2, startcol=1, engine="xlsxwriter"),
    "npy": saved(np.save, VALUES.astype(">f8")),
    "npz": saved(np.savez, X=VALUES, y=np.arange(6)),
    "vectors": saved(np.savez, time=VALUES[:, 0], level=VALUES[:, 1]),
    "sparse": saved(sparse.save_npz, sparse.csr_array(VALUES)),
    "mat": saved(savemat, {"tank": VALUES, "rate": 100, "note": "text"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_files_give_the_clean_numbers(read, form):
    np.testing.assert_array_equal(numbers(read(FORMS[form])), VALUES)


@pytest.mark.parametrize(
    "contents", [FRAME.T.to_csv(header=False), saved(savemat, {"tank": VALUES.T})]
)
def test_transposed(read, contents):
    np.testing.assert_array_equal(numbers(read(contents, transpose=True)), VALUES)


@pytest.mark.parametrize("seed", range(60))
def test_random_mixtures_of_forms_read_back(read, seed):
    random = np.random.default_rng(seed)
    values = random.normal(
        size=(random.integers(4, 30), random.integers(2, 6))
    ) * 10.0 ** random.integers(-2, 6)
    values[1:][random.random(values[1:].shape) < 0.05] = np.nan
    sep, decimal = [(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", "."), ("|", ".")][
        seed % 6
    ]
    frame = pd.DataFrame(values, columns=[f"größe{i}" for i in range(values.shape[1])])
    lines = frame.to_csv(
        index=False, sep=sep, decimal=decimal, na_rep="NA", header=bool(seed % 5)
    ).splitlines()
    ending = sep * random.integers(2) + random.choice(["\n", "\r\n", "\n\n"])
    contents = "A title\n" * (seed % 5 > 2) + "".join(line + ending for line in lines)
    np.testing.assert_array_equal(
        numbers(read(contents.encode(random.choice(["utf-8", "utf-8-sig", "utf-16"])))), values
    )


@pytest.mark.parametrize(
    "form", ["clean", "gzip", "Parquet", "Excel", "npy", "npz", "mat", "UTF-16"]
)
def test_damaged_files_raise_only_clear_errors(read, random, form):
    whole, messages = FORMS[form].encode() if form == "clean" else FORMS[form], []
    for _ in range(40):
        damaged = bytearray(
            whole[: random.integers(len(whole))]
            if random.random() < 0.5 or form == "mat"
            else whole
        )
        if len(damaged) == len(whole):
            damaged[random.integers(len(damaged))] = random.integers(256)
        try:
            [column.numbers() for column in read(bytes(damaged)).of_kind("number")]
        except ValueError as error:
            messages.append(str(error))
    assert messages
    assert all(message.endswith(".") and ". " in message for message in messages), messages


@pytest.mark.parametrize(
    "style",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%d-%b-%Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%d %B %Y",
        "%Y年%m月%d日",
        "%Y%m%d",
        "%Y-%m-%dT%H:%M:%S",
        "%m/%d/%Y %I:%M %p",
        "%a, %d %b %Y",
    ],
)
def test_dates(read, style):
    days = pd.date_range("2020-01-05", periods=6, freq="9D")
    table = read(pd.DataFrame({"day": days.strftime(style), "y": VALUES[:, 0]}).to_csv(index=False))
    assert table.column("day").values().tolist() == list(days)


def test_dates_with_changing_offsets(read):
    dates = read("t,y\n2021-03-28T01:00+01:00,1\n2021-03-28T03:00+02:00,2\n").column("t").values()
    assert dates.diff()[1] == pd.Timedelta(hours=1)


@pytest.mark.parametrize(
    ("contents", "remedy", "options", "expected"),
    [
        ("a;b\n1,234;1\n2,500;2\n", "--decimal", {"decimal": "."}, 1234),
        ("a;b\n1.234;1\n2.500;2\n", "--decimal", {"decimal": "."}, 1.234),
        (
            "a,b\n03/04/2020,1\n05/04/2020,2\n",
            "--dates",
            {"date_order": "dmy"},
            pd.Timestamp("2020-04-03"),
        ),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(read, contents, remedy, options, expected):
    with pytest.raises(ValueError, match="row 2, column 'a'") as stop:
        read(contents).column("a").values()
    assert remedy in spell(stop.value)
    assert read(contents, **options).column("a").values()[0] == expected


def test_one_cell_anywhere_settles_the_file(read):
    assert read("a;b\n1.234;1\n2.500;2,5\n").column("a").values().tolist() == [1234, 2500]
    assert read("a;b\n1,234;1\n2,500;2,5\n").column("a").values().tolist() == [1.234, 2.5]


@pytest.mark.parametrize(
    "cell", ["3O", "oops", "<0.5", "inf", "#DIV/0!", '"3,5"', "1.2.3", "12 kg", "2020-01-01"]
)
@pytest.mark.parametrize("row", [2, 3, 7])
def test_a_bad_cell_is_reported_and_leaves_its_column_numeric(read, cell, row):
    lines = CLEAN.splitlines()
    lines[row - 1] = f"9,{cell}"
    with pytest.raises(ValueError, match=f"row {row}, column 'level'"):
        read("\n".join(lines)).of_kind("number")[-1].numbers()


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "empty"),
        ("a,b\n", "No column holds numbers"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "Row 2 has more cells"),
        ("a,b\n" + "1,2\n" * 400 + "1,2,3,4,5\n", "Row 402 has more cells"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n", "Row 3 has a different number"),
        ('a,b\n1,2\n3,4\n5,6\n7,"8\n', "Row 5 opens a quote"),
        ('a,b,c\n1,2,"\n3,4,x\n5,6,"\n7,8,y\n9,1,z\n', "runs over"),
        ("1,x\n2,3\n4,5\n6,7\n", "--header"),
        (saved(np.savez, a=VALUES, b=VALUES), "--array"),
        (saved(np.save, np.array([{}]), allow_pickle=True), "not a table"),
    ],
    ids=range(10),
)
def test_stranger_files_name_the_cause(read, contents, message):
    with pytest.raises(ValueError) as stop:
        read(contents)
    assert message in spell(stop.value)


@pytest.mark.parametrize("names", ["id,2019,2020", ",400,450", "id,1st,2nd"])
def test_numbers_as_names(read, names):
    table = read(names + "".join(f"\nS{i},{i},{i % 3}.5" for i in range(9)))
    assert (table.names[1:], len(table)) == (names.split(",")[1:], 9)


def test_a_first_row_of_words_is_not_the_header(read):
    table = read(CLEAN.replace("level\n", "level\nERR,ERR\n"))
    with pytest.raises(ValueError, match="row 2, column 'level'"):
        table.column("level").numbers()


def test_odd_cells_do_not_turn_numbers_into_text(read):
    cells = ["07", "12", "31", "ND", "ND", "ND", "ND", "ND"]
    table = read(
        "a,b,side\n"
        + "".join(f"{i},{cell},{'2' * (i == 0)}\n" for i, cell in enumerate(cells * 2 + ["1"] * 30))
    )
    assert [column.name for column in table.of_kind("number")] == ["a", "b"]
    assert "side" in feature_columns(table, None).notes[0]


def test_stored_numbers_are_never_read_as_thousands(read):
    frame = pd.DataFrame({"x": range(4), "y": [2.841, 2.911, "2,5", 1.243]})
    with pytest.raises(ValueError, match="row 4, column 'y'"):
        read(saved(frame.to_excel, index=False, engine="xlsxwriter")).column("y").numbers()


def test_short_years(read):
    assert read("a,b\n01-Jan-70,1\n02-Jan-68,2\n").column("a").values().dt.year.tolist() == [
        1970,
        2068,
    ]
    assert read("a,b\n20-03-11,1\n20-03-22,2\n", date_order="ymd").column("a").values()[
        1
    ] == pd.Timestamp("2020-03-22")


def test_picking_columns(read):
    table = read("Flow Rate,2,c,d\n1.5,2,3,4\n2.5,2,3,4\n", header=True)
    assert [column.name for column in table.pick(" flow_rate,3-4,2")] == [
        "Flow Rate",
        "c",
        "d",
        "2",
    ]
    with pytest.raises(ValueError, match=r"no column 'e'.*Flow Rate, 2, c, d"):
        table.pick("e")


def test_sheets(read):
    with pd.ExcelWriter(stream := io.BytesIO(), engine="xlsxwriter") as book:
        pd.DataFrame({"about": ["notes"]}).to_excel(book, sheet_name="Cover", index=False)
        FRAME.to_excel(book, sheet_name="Tank", index=False)
    np.testing.assert_array_equal(numbers(read(stream.getvalue())), VALUES)
    with pytest.raises(ValueError, match=r"Cover, Tank.*array"):
        read(stream.getvalue(), array="other")


def test_parts_add_up_to_the_whole(tmp_path, monkeypatch, random):
    monkeypatch.setattr(text, "_CELLS_PER_BLOCK", 1)
    values = random.random((7000, 2)).round(3) + 1
    values[0] = 0.5
    pd.DataFrame(values, columns=["a", "b"]).to_csv(
        tmp_path / "file", index=False, sep=";", decimal=",", float_format="%.3f"
    )
    parts = [numbers(part) for part in read_parts(tmp_path / "file", ReadOptions())]
    assert len(parts) == 3
    np.testing.assert_allclose(np.vstack(parts), values)


@pytest.mark.parametrize("form", ["clean", "gzip", "Parquet", "Excel", "npy", "npz", "mat"])
def test_limits(read, monkeypatch, form):
    monkeypatch.setattr(limits, "MAX_CELLS", 5)
    with pytest.raises(ValueError, match="limit is 5 cells"):
        read(FORMS[form])


def test_a_compression_bomb(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    for bomb in (gzip.compress(b"1,2\n" * 100_000), saved(np.savez_compressed, np.zeros(100_000))):
        with pytest.raises(ValueError, match="once decompressed"):
            read(bomb)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("ex0.txt", (200, 3)),
        ("ex1.txt", (200, 3)),
        ("abalone.txt", (4177, 9)),
        ("frey_rawface.mat", (560, 1965)),
        ("isomap_faces_32x32.npz", (698, 1024)),
        ("mnist_5k.npz", (5000, 784)),
        ("coil20_32x32.npz", (1440, 1024)),
        ("mcycle.csv", (133, 2)),
        ("ethanol.csv", (88, 3)),
        ("airquality.csv", (153, 6)),
        ("co2_weekly.csv", (2284, 2)),
        ("nist_loess.csv", (21, 3)),
        ("california_housing.csv.gz", (20640, 10)),
        ("pbmc3k_gene_mean_var.csv.gz", (13714, None)),
    ],
)
def test_public_data_have_their_shapes(shared, name, shape):
    table = read_table(shared / name, ReadOptions())
    assert len(table) == shape[0]
    assert shape[1] in (None, len(table.names) - len(table.aside))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "utf-8") for name in ["2θ", "Δt", "€", "N°", "λ (nm)"]),
        *((name, "cp1252") for name in ["T (°C)", "µm", "año"]),
        ("横坐标", "gbk"),
    ],
)
def test_a_little_text_beyond_ascii(read, name, encoding):
    assert read(CLEAN.replace("level", name).encode(encoding)).names == ["time", name]


@pytest.mark.parametrize(
    "contents",
    [
        "name,y\na,n.d.\nb,2.5\nc,3.1\nd,4.2\n",
        "name,x,y\na,<1,<0.1\nb,2,3.9\nc,3,6.2\nd,4,7.8\n",
        "x,y\n#REF!,#DIV/0!\n2,3.9\n3,6.2\n4,7.8\n",
    ],
)
def test_a_bad_first_row_is_not_the_header(read, contents):
    with pytest.raises(ValueError, match="row 2, column 'y'"):
        read(contents).column("y").numbers()


def test_what_pandas_writes_by_default(read):
    whole = pd.DataFrame(np.arange(12).reshape(6, 2) ** 2)
    np.testing.assert_array_equal(numbers(read(whole.to_csv())), whole)
    dated = pd.Series(VALUES[:, 0], pd.date_range("2020-01-01", periods=6), name="y")
    assert read(dated.to_csv()).names[1] == "y"


def test_a_data_loggers_header(read):
    head = '"TOA5","CR1000","v3"\n"TIMESTAMP","AirT"\n"TS","Deg C"\n"","Avg"\n'
    table = read(head + "".join(f'"2020-01-01 0{i}:00:00",{i}.5\n' for i in range(9)))
    assert (table.names, len(table)) == (["TIMESTAMP", "AirT"], 9)


@pytest.mark.parametrize(
    ("last", "n_rows"), [("Max,5,9.9", 5), ("Max,4,7.8", 4), ("Total,10,19.9", 4)]
)
def test_a_last_row_is_a_footer_only_if_it_summarises(read, last, n_rows):
    table = read(f"who,x,y\nA,1,2\nB,2,3.9\nC,3,6.2\nD,4,7.8\n{last}\n")
    assert len(table) == n_rows
    assert (last.replace(",", " ") in table.describe()) == (n_rows == 4)


def test_a_mistyped_last_row_is_reported(read):
    with pytest.raises(ValueError, match="row 8, column 'time'"):
        read(CLEAN + "9x,\n").column("time").numbers()


def test_unused_lookalikes_of_numbers_stay_as_typed(read):
    table = read('y,ids,phone\n1.5,"1,2",+4471\n2.5,"3,14",+4472\n3.5,"5,6",+4473\n')
    table.column("y").numbers()
    assert [column.for_output(True)[0].as_py() for column in table.columns] == [1.5, "1,2", "+4471"]


def test_a_few_odd_cells_do_not_change_what_a_column_is(read):
    flags, notes = ["O", "l", "x", *"01" * 10], ["2", *["ok"] * 22]
    table = read("x,y,note\n9,1,ok\n" + "".join(map("1,{},{}\n".format, flags, notes)))
    assert [column.kind for column in table.columns] == ["number", "number", "text"]


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("13:30", 48_600),
        ("1:30:00 PM", 48_600),
        ("12:05 am", 300),
        ("12:05 PM", 43_500),
        ("01:30.5", 90.5),
        ("2 days 00:00:01", 172_801),
    ],
)
def test_times(read, cell, seconds):
    assert read(f"t,y\n{cell},1\n{cell},2\n").column("t").values()[0].total_seconds() == seconds


def test_an_accountants_zero(read):
    assert numbers(read("a\tb\n1\t $1,200.50 \n2\t $-   \n"))[:, 1].tolist() == [1200.5, 0]


def test_an_archive_is_named_as_one(tmp_path):
    (tmp_path / "faces.tar.gz").write_bytes(gzip.compress(bytes(600)))
    with pytest.raises(ValueError, match="Unpack it"):
        read_table(tmp_path / "faces.tar.gz", ReadOptions())


def test_labels_that_look_the_same_are_the_same(read):
    table = read("g,y\nNew York,1\nNew\u00a0York,2\n,3\nOslo,4\n")
    assert table.column("g").labels().tolist() == ["New York", "New York", None, "Oslo"]


def test_batches_with_and_without_quotes_split_as_the_csv_module_does(read, random, monkeypatch):
    monkeypatch.setattr("nearfit.tables.formats.text._ROWS_PER_BATCH", 3)
    words = ["oak", " elm ", "", "ash", "yew", "fir", '"a,b"', '"two\nlines"', '"say ""hi"""']
    body = "".join(f"{i}.5,{random.choice(words)},{i % 7}\n" for i in range(200))
    expected = [[cell.strip() for cell in row] for row in csv.reader(io.StringIO(body))]
    for options, n_rows in [({}, 200), ({"last_row": 101}, 100)]:
        table = read(f"x,name,y\n{body}".removesuffix("\n"), **options)
        found = zip(*(cells.to_pylist() for cells in table.cells), strict=True)
        assert list(map(list, found)) == expected[:n_rows]
