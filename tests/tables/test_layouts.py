"""Made-up numbers, laid out as agencies, instruments and programs lay out their files."""

import numpy as np
import pytest

from nearfit.runtime.messages import InputError
from nearfit.tables.formats import text
from nearfit.tables.options import ReadOptions
from nearfit.tables.read import read_parts

N = 12
Y = [round(310 + 1.37 * i + (i * i) % 5 / 10, 2) for i in range(N)]


def rows(template, start=0, stop=N):
    """Lines in which {y} is the value to find again, {i} counts from 1 and {year} from 1990."""
    return "".join(
        template.format(i=i + 1, year=1990 + i, y=Y[i], t=0.5 * i, j=i) + "\n"
        for i in range(start, stop)
    )


def unnamed(n):
    return [f"column{j + 1}" for j in range(n)]


# Each has its text, its names, and the position of the column that holds Y.
LAYOUTS = {
    "logger with #": (
        "#,hour,temp,event\n1,0,310.0,start\n" + rows("{i},{j},{y},", 1),
        "#,hour,temp,event",
        2,
    ),
    "logger with #, and no last comma": (
        "#,hour,temp,event\n" + rows("{i},{j},{y}"),
        "#,hour,temp,event",
        2,
    ),
    "logger with # and tabs": (
        "#\thour\ttemp\tevent\n" + rows("{i}\t{j}\t{y}\t"),
        "#,hour,temp,event",
        2,
    ),
    "logger with # and spaces": (
        " #   hour    temp\n" + rows("{i:2} {t:6} {y:7}"),
        "#,hour,temp",
        2,
    ),
    "logger with # and spaces, and rare events": (
        "# hour temp event\n1 0 310.0 start\n" + rows("{i} {j} {y}", 1),
        "#,hour,temp,event",
        2,
    ),
    "# as a cell of its own": ("#,time,level\n" + rows("{t},{y}"), "time,level", 1),
    "HOBO": (
        '"Plot Title: 1044"\n"#","Date Time, GMT-05:00","Temp, °F (LGR S/N: 1044)","Stopped"\n'
        + rows("{i},06/13/19 {i:02}:00:00 AM,{y},")
        + "13,06/14/19 01:10:00 AM,,Logged\n",
        ["#", "Date Time, GMT-05:00", "Temp, °F (LGR S/N: 1044)", "Stopped"],
        2,
    ),
    "Campbell": (
        '"TOA5","Site","CR1000","123","Std.32","CPU:a.CR1","99","Hourly"\n'
        '"TIMESTAMP","RECORD","Batt_Min","AirT_Avg"\n"TS","RN","Volts","Deg C"\n"","","Min","Avg"\n'
        + rows('"2020-01-01 {j:02}:00:00",{j},"NAN",{y}'),
        "TIMESTAMP,RECORD,Batt_Min,AirT_Avg",
        3,
    ),
    "NOAA monthly": (
        "# "
        + "-" * 30
        + '\n# USE OF "NOAA DATA\n#\n'
        + "# Cite the source, please, if you use it.\n" * 400
        + "#            decimal     average   trend\n#             date        (season corr)\n"
        + rows("1990 {i:3}   {t:9.3f}  {y:10.2f}  {y:8.2f}"),
        unnamed(5),
        3,
    ),
    "NOAA annual": (
        "# CO2 as a mole fraction, in ppm\n#\n# year     mean      unc\n"
        + rows("  {year}   {y:6.2f}     0.12"),
        "year,mean,unc",
        1,
    ),
    "NOAA CSV": (
        "# Notes, and more notes\n#\nyear,month,decimal date,average\n" + rows("1990,{i},{t},{y}"),
        "year,month,decimal date,average",
        3,
    ),
    "NOAA buoy": (
        "#YY  MM DD hh WSPD  PRES\n#yr  mo dy hr  m/s   hPa\n" + rows("2020 01 02 {j:02}  5.5 {y}"),
        "YY,MM,DD,hh,WSPD,PRES",
        5,
    ),
    "NOAA at a glance": (
        "Global Land Anomalies, January-December\nUnits: Degrees Celsius\n"
        "Base Period: 1901-2000\nMissing: -999\nYear,Value\n" + rows("{year},{y}"),
        "Year,Value",
        1,
    ),
    "Berkeley Earth": (
        "% A summary of changes, in Celsius, by month.\n% \n%   14.110 +/- 0.016\n"
        "% Year, Month,  Anomaly, Unc.\n \n"
        + rows("  {year} {i:5} {y:9}    NaN")
        + "% \n% A closing remark, with commas, and 2 numbers, 3.\n",
        unnamed(4),
        2,
    ),
    "GISS CSV": (
        "Land-Ocean: Global Means\nYear,Jan,J-D,D-N\n1990,-.18,310.0,***\n"
        + rows("{year},.25,{y},.1", 1)
        + "2002,.9,***,***\n",
        "Year,Jan,J-D,D-N",
        2,
    ),
    "GISS text": (
        "   GLOBAL Temperature Index in 0.01 degrees Celsius   base period: 1951-1980\n\n"
        "        AnnMean\n"
        "Year   Jan   J-D  DJF  Year\n"
        + rows("{year}   -17 {y} ****  {year}", 0, 6)
        + "\nYear   Jan   J-D  DJF  Year\n"
        + rows("{year}    21 {y}   -3  {year}", 6)
        + "Year   Jan   J-D  DJF  Year\n\n"
        "Divide by 100 to get changes in degrees Celsius (deg-C).\n\n"
        "Example      --      Table Value :      40\n"
        "      change :    0.40 deg-C  or  0.72 deg-F\n",
        "Year,Jan,J-D,DJF,Year",
        2,
    ),
    "GISS graph": (
        "Land-Ocean Temperature Index (C)\n--------------------------------\n\n"
        "Year No_Smoothing  Lowess(5)\n----------------------------\n"
        + rows("{year}     {y}     -0.09"),
        "Year,No_Smoothing,Lowess(5)",
        1,
    ),
    "Met Office": (
        "Hilltop\nLocation: 277300E 274900N, Lat 52.358 Lon -3.802, 301 metres amsl\n"
        "Estimated data is marked with a * after the value.\n   yyyy  mm   tmax     sun\n"
        "              degC   hours\n"
        + rows("   {year} {i:3}    8.9  {y}", 0, 5)
        + rows("   {year} {i:3}    --- {y}*", 5, 10)
        + rows("   {year} {i:3}    8.1* {y}#  Provisional", 10)
        + "Site Closed\n",
        "yyyy,mm,tmax,sun,column5",
        3,
    ),
    "USGS": (
        "# Data provided for site 0164\n#    TS   parameter     Description\n#\n"
        "agency_cd\tsite_no\tdatetime\t69_00060\t69_00060_cd\n5s\t15s\t20d\t14n\t10s\n"
        + rows("USGS\t01646500\t2020-01-{i:02}\t{y}\tA:e"),
        "agency_cd,site_no,datetime,69_00060,69_00060_cd",
        3,
    ),
    "NSIDC": (
        "Year, Month, Day,     Extent, Source Data\n"
        "YYYY,    MM,  DD, 10^6 sq km, Source data product\n"
        + rows("{year},    10,  26,     {y}, ['a.bin']"),
        "Year,Month,Day,Extent,Source Data",
        3,
    ),
    "ERDDAP": (
        "time,latitude,sst\nUTC,degrees_north,degree_C\n"
        + rows("2020-01-{i:02}T12:00:00Z,36.5,{y}"),
        "time,latitude,sst",
        2,
    ),
    "sunspots": (rows("{year};01;{t:8.3f}; {y}; -1.0;   -1;1"), unnamed(7), 3),
    "FRED": ("DATE,GDP\n" + rows("{year}-01-01,{y}") + "2002-01-01,.\n", "DATE,GDP", 1),
    "World Bank": (
        '\ufeff"Data Source","World Development Indicators",\n\n'
        '"Last Updated Date","2024-06-28",\n\n'
        '"Country Name","Country Code","1960","1961","1962","1963",\n'
        + rows('"Land {i}","L{i}","","{y}","{i}","",'),
        "Country Name,Country Code,1960,1961,1962,1963",
        3,
    ),
    "Eurostat": (
        "freq,unit,geo\\TIME_PERIOD\t2019 \t2020 \t2021 \n"
        + rows("A,PC,L{i}\t: \t{y} p\t4.{i} bep"),
        ["freq,unit,geo\\TIME_PERIOD", "2019", "2020", "2021"],
        2,
    ),
    "Ocean Optics": (
        "Data from a.txt Node\n\nDate: Mon Jan 06 10:00:00 GMT 2020\n"
        "Number of Pixels in Spectrum: 12\n>>>>>Begin Spectral Data<<<<<\n"
        + rows("34{j}.5\t{y}")
        + ">>>>>End Spectral Data<<<<<\n",
        unnamed(2),
        1,
    ),
    "JASCO": (
        "TITLE\tsample\nDATA TYPE\tSPECTRUM\nXUNITS\tNANOMETERS\nYUNITS\tABSORBANCE\n"
        "FIRSTX\t400.0\nNPOINTS\t12\nXYDATA\n"
        + rows("4{j:02}.0\t{y}")
        + "\n##### Extended Information\n[Comments]\nSample name\tdye\n"
        + "".join(f"Slit {k}\t2 nm\nSpeed\t{k}\n" for k in range(3)),
        unnamed(2),
        1,
    ),
    "Cary": (
        "dye,,\nWavelength (nm),Abs,\n"
        + rows("7{j:02}.99,{y},")
        + "\ndye\nCollection Time: 1/6/2020 10:00:00 AM\nScan Rate (nm/min)   600.000\n"
        + "Setting,Off\n" * 8,
        "Wavelength (nm),Abs",
        1,
    ),
    "Shimadzu": (
        '"dye - RawData"\n"Wavelength nm.","Abs."\n' + rows("4{j:02}.00,{y}"),
        "Wavelength nm.,Abs.",
        1,
    ),
    "JCAMP": (
        "##TITLE=dye\n##NPOINTS=12\n##XYPOINTS=(XY..XY)\n" + rows("{t}, {y}") + "##END=\n",
        unnamed(2),
        1,
    ),
    "oscilloscope": (
        "Model,TBS1000\nRecord Length,12\nSample Interval,0.5\n\nTIME,CH1\n" + rows("{t:e},{y}"),
        "TIME,CH1",
        1,
    ),
    "NIST": (
        "Certified Values:\n\n   Certified Residual\n   Standard Deviation  1.5E-05\n\n"
        "Data:  Instrument    Weight\n" + rows("   1    {y}"),
        unnamed(2),
        1,
    ),
    "a title with a word for each column": (
        "Sample test results\n" + rows("{year} {t} {y}"),
        unnamed(3),
        2,
    ),
    "Touchstone": ("! Made by VNA\n! freq re im\n" + rows("{t} 0.5 {y}"), unnamed(3), 2),
    "R table": ('"x" "y" "g"\n' + rows('"{year}" {t} {y} "a b"'), "column1,x,y,g", 2),
    "R table with commas": ('"x","y"\n' + rows('"{i}",{t},{y}'), "column1,x,y", 2),
    "R print": ("     x      y\n" + rows("{i:<2} {t} {y}"), "column1,x,y", 2),
    "Octave": (
        "# Created by Octave 8.4.0, Mon Jan 06 2020\n# name: a\n# type: matrix\n# rows: 12\n"
        "# columns: 2\n" + rows(" {t} {y}"),
        unnamed(2),
        1,
    ),
    "COMSOL": (
        "% Model:    a.mph\n% Nodes:    12\n% x          T (K)\n" + rows("{t:<12} {y}"),
        "x,T (K)",
        1,
    ),
    "NumPy with commas": ("# time,level\n" + rows("{t:.18e},{y:.18e}"), "time,level", 1),
    "NumPy with tabs": ("# A run\n#\ttime\tlevel\n" + rows("{t}\t{y}"), "time,level", 1),
    "symbols": ("# Made by the model\n# t_s x1 y\n" + rows("{t} 1.5 {y}"), "t_s,x1,y", 2),
    "labels with #": ("rank,score\n" + rows("#{i},{y}"), "rank,score", 1),
    "percent in a name": ("%RH,temp\n" + rows("{t},{y}"), "%RH,temp", 1),
    "long comments among the data": (
        rows("{t} {y}", 0, 6) + "# the pump was changed at 3 on 4 May\n" + rows("{t} {y}", 6),
        unnamed(2),
        1,
    ),
}
NEEDS = {"NSIDC": {"header_row": 1}}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_published_layouts(read, layout):
    contents, names, position = LAYOUTS[layout]
    table = read(contents, **NEEDS.get(layout, {}))
    assert table.names == (names.split(",") if isinstance(names, str) else names)
    values = table.columns[position].numbers()
    np.testing.assert_array_equal(values[:N], Y)
    assert np.isnan(values[N:]).all()
    assert len(table) <= N + 1


@pytest.mark.parametrize(
    "comments",
    [
        "# Station Kew\n# monthly mean values\n",
        "# Station 12\n#\n# Units are millimetres\n",
        "# Monthly mean temperature\n",
        "# measured in spring\n",
        "# monthly mean values\n",
        "% source: the tank\n",
        "# Kew\n# 51.5 -0.3 6\n",
    ],
)
def test_a_remark_with_a_word_for_each_column_is_no_header(read, comments):
    assert read(comments + rows("{year} {t} {y}")).names == unnamed(3)


def test_a_remark_with_a_comma_is_no_header(read):
    assert read("# Measured at Kew, in London\n" + rows("{t},{y}")).names == unnamed(2)


def test_a_comment_can_be_named_as_the_header(read):
    contents = "# Station Kew\n# time level\n" + rows("{t} {y}")
    assert read(contents).names == unnamed(2)
    assert read(contents, header_row=2).names == ["time", "level"]
    assert read(LAYOUTS["Berkeley Earth"][0], header_row=4).names[:2] == ["Year", "Month"]


@pytest.mark.parametrize(
    ("contents", "remedy", "options", "names"),
    [
        (LAYOUTS["NSIDC"][0], "--header-row 1 or --header-row 2", {"header_row": 1}, "Year"),
        ("t,h\nfortnights,cubits\n" + rows("{t},{y}"), "--header-row 1", {"header_row": 1}, "t"),
        ("t,y\n" + rows("{t},{y}") + "\nten,7\n", "--last-row 14", {"last_row": 14}, "t"),
        (
            "who,y\n" + rows("P{i},{y}") + "Source: A,2020\n",
            "--last-row 13",
            {"last_row": 13},
            "who",
        ),
        ("Run 5\n" + rows("{t} {y}"), "--skip 1", {"skip": 1}, "column1"),
        ("Annual totals\n" + rows("{year} {t} {y}"), "--skip 1", {"skip": 1}, "column1"),
        ("1990 2001\n" + rows("{year} {t} {y}"), "--skip 1", {"skip": 1}, "column1"),
        ("1,2\n3,4\nt,y\n" + rows("{t},{y}"), "--header-row 3", {"header_row": 3}, "t"),
        ("who,y\n" + rows("P{i},{y}") + "Total,7\n", "--last-row 13", {"last_row": 13}, "who"),
        (rows("{year} {t} {y}") + "2002 6.0\n", "--last-row 12", {"last_row": 12}, "column1"),
        ("t,y\n" + rows("{t},{y}") + "forecast,7\n", "--last-row 13", {"last_row": 13}, "t"),
        (
            "Price,Close,High\nTicker,A,A\nDate,,\n" + rows("{year}-01-02,{y},{y}"),
            "--header-row",
            {"header_row": 1},
            "Price",
        ),
    ],
    ids=range(12),
)
def test_doubt_names_the_option_that_settles_it(read, refusal, contents, remedy, options, names):
    assert remedy in refusal(contents)
    table = read(contents, **options)
    assert (table.names[0], len(table)) == (names, N)


@pytest.mark.parametrize("label", ["SD", "Max", "Min"])
def test_a_last_row_named_like_a_summary_is_kept(read, label):
    assert len(read("state,y\n" + rows("S{i},{y}") + f"{label},316\n")) == N + 1


def test_true_summaries_are_skipped(read):
    footer = f"Total,{sum(Y):.1f}\nMean,{np.mean(Y):.0f}\nSD,{np.std(Y, ddof=1):.2f}\n"
    assert len(read("state,y\n" + rows("S{i},{y}") + footer)) == N
    assert len(read("state,y\n" + rows("S{i},{y}") + f"\n,{sum(Y):.2f}\n")) == N


def test_a_label_with_a_space_does_not_shift_or_lose_a_row(refusal):
    for header in ("", "city x y\n"):
        assert "Row" in refusal(header + "New York 1 2\n" + rows("C{i} {t} {y}"))


def test_flags_are_counted_and_stay_in_the_output(read):
    table = read(LAYOUTS["Met Office"][0])
    assert "9 flagged numbers in tmax, sun" in table.describe()
    assert "a remark after the last column of 2 rows" in table.describe()
    assert table.column("sun").for_output(typed=False)[-1].as_py() == f"{Y[-1]}#"


def across(template):
    return rows(template).replace("\n", "")


WIDE = {
    "plain": ["country" + across(",{year}"), "Aa" + across(",{y}"), "Bb" + across(",1.5")],
    "World Bank": [
        '"Data Source","WDI",\n\n"Last Updated Date","2024-06-28",\n',
        '"Country Name","Code","Indicator",' + across('"{year}",'),
        '"Aa","A","GDP",' + across('"{y}",'),
        '"Bb","B","GDP",' + across('"",'),
    ],
    "DataBank": [
        "Series,Country" + across(",{year} [YR{year}]"),
        "GDP,Aa" + across(",{y}"),
        "GDP,Bb" + across(",.."),
        ",,\nData from database: WDI,,",
    ],
    "Eurostat": [
        "geo\\TIME" + across("\t{year} "),
        "Aa" + across("\t{y} e"),
        "Bb" + across("\t: c"),
    ],
}


@pytest.mark.parametrize("layout", WIDE)
def test_wide_tables_transposed(read, layout):
    table = read("\n".join(WIDE[layout]), transpose=True)
    assert table.names[1:] == ["Aa", "Bb"]
    assert table.columns[0].numbers().tolist() == list(range(1990, 1990 + N))
    assert table.column("Aa").numbers().tolist() == Y


@pytest.mark.parametrize("n_rows", [1998, 2000, 3999, 4000, 5999, 6000, 6001])
def test_a_footer_at_the_edge_of_a_part(tmp_path, monkeypatch, n_rows):
    monkeypatch.setattr(text, "_CELLS_PER_BLOCK", 1)
    body = "".join(f"{i},{i % 7}.5\n" for i in range(n_rows))
    (tmp_path / "file").write_text(f"x,y\n{body}\nSource: the tank\nAll rights reserved\n")
    parts = list(read_parts(tmp_path / "file", ReadOptions()))
    found = np.concatenate([part.column("x").numbers() for part in parts])
    np.testing.assert_array_equal(found, np.arange(n_rows))


def test_spoiled_layouts_are_read_or_refused_for_a_reason(read, random):
    """An error with a cause would be a fault of the reader, reported as damage to the file."""
    texts = [contents for contents, _, _ in LAYOUTS.values() if len(contents) < 3000]
    additions = ["", "#", ",,,", "Total,1,2", "Mean 3", '"', "a b", "#,a,b", ",5", "1", "1e999"]
    settings = [{}, {}, {"transpose": True}, {"header_row": 3}, {"skip": 9}, {"last_row": 6}]
    n_read = 0
    for _ in range(200):
        lines = texts[random.integers(len(texts))].split("\n")[: random.integers(1, 40)]
        lines.insert(random.integers(len(lines) + 1), additions[random.integers(len(additions))])
        try:
            n_read += len(read("\n".join(lines), **settings[random.integers(len(settings))])) > 0
        except InputError as error:
            assert error.__cause__ is None, lines
    assert n_read > 50
