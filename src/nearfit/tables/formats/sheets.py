"""Spreadsheets: xlsx, and the xls and ods files that the same library reads."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum

from nearfit.runtime import limits
from nearfit.runtime.messages import InputError, Setting
from nearfit.tables.layout.grid import read_grid
from nearfit.tables.layout.head import HEAD_ROWS, is_value
from nearfit.tables.missing import is_missing
from nearfit.tables.options import ReadOptions
from nearfit.tables.table import Table

# Fewer numbers than this are a cover sheet's dates and counts, not a table.
_FEWEST_VALUES = 6
_STORED_TYPES = (float, int, datetime.date)
_FORMULA_CELL = re.compile(
    rb'<c r="(?P<place>[A-Z]+(?P<row>\d+))"(?P<attributes>[^>]*)>\s*<f(?:[^>]*/>|[^<]*</f>)\s*'
    rb"(?:<v>(?P<value>[^<]*))?"
)


class _StoredCell(str):
    """The text of a cell that is stored as a number, a date or a truth value."""

    __slots__ = ("value",)
    value: Any


def read_sheet(path: Path, options: ReadOptions, in_parts: bool) -> Iterator[Table]:
    """The named sheet, or the only one that holds a table."""
    is_zipped = zipfile.is_zipfile(path)
    if is_zipped:
        limits.check_archive(path)
    with path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    name = _choose_sheet(book, options.array)
    sheet = book.get_sheet_by_name(name)
    limits.check_shape(sheet.total_height, sheet.total_width)
    if is_zipped:
        _check_formulas(path, name, options)
    rows = [list(map(_as_cell, row)) for row in sheet.to_python(skip_empty_area=False)]
    if not any(map(any, rows)):
        raise InputError(f"The sheet {name!r} is empty. Give a table with at least one row.")
    (table, positions), rows = read_grid(rows, options)
    table.notes.insert(0, f"sheet {name!r}")
    table.cells = [
        _as_stored([rows[number - 1][j] for number in table.row_numbers])
        if j < len(rows[0])
        else cells
        for j, cells in zip(positions, table.cells, strict=True)
    ]
    yield table


def _choose_sheet(book: Any, wanted: str | None) -> str:
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    chosen = names
    if wanted is not None:
        chosen = [name for name in names if name.casefold() == wanted.casefold()]
    elif len(names) > 1:
        chosen = [name for name in names if _holds_table(book.get_sheet_by_name(name))]
    if len(chosen) != 1:
        raise InputError(
            f"The workbook has these sheets: {', '.join(names)}. Choose one with ",
            Setting("array"),
            ".",
        )
    return str(chosen[0])


def _holds_table(sheet: Any) -> bool:
    rows = sheet.to_python(nrows=HEAD_ROWS)
    return sum(is_value(_as_cell(value)) for row in rows for value in row) >= _FEWEST_VALUES


def _check_formulas(path: Path, sheet_name: str, options: ReadOptions) -> None:
    """Refuse formulas that a program wrote and no spreadsheet has yet calculated.

    Calamine gives only the stored result. openpyxl stores none, and XlsxWriter stores 0.
    """
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        workbook = archive.read("xl/workbook.xml")
        contents = archive.read(_sheet_member(archive, workbook, sheet_name))
    if b"<f" not in contents:
        return
    last_row = options.last_row or np.inf
    formulas = [
        cell
        for cell in _FORMULA_CELL.finditer(contents)
        if options.skip < int(cell["row"]) <= last_row
    ]
    # A formula whose result is empty text is stored with the type "str".
    unsaved = [c for c in formulas if not c["value"] and b't="str"' not in c["attributes"]]
    if b'fullCalcOnLoad="1"' in workbook and all(cell["value"] == b"0" for cell in formulas):
        unsaved = formulas
    if unsaved:
        raise InputError(
            f"Cell {unsaved[0]['place'].decode()} of sheet {sheet_name!r} holds a formula whose "
            "value was never stored. Open the file in Excel or LibreOffice and save it; or if the "
            "formulas lie outside the table, leave them out with ",
            Setting("skip"),
            " or ",
            Setting("last_row"),
            ".",
        )


def _sheet_member(archive: zipfile.ZipFile, workbook: bytes, sheet_name: str) -> str:
    """The name in the archive of a sheet's XML."""
    sheets = ElementTree.fromstring(workbook).iterfind(".//{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == sheet_name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(own.attrib["Target"] for own in links if own.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _as_cell(value: Any) -> str:
    """A cell as text, which remembers its value if it was stored as one."""
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if not isinstance(value, _STORED_TYPES):
        return str(value).strip()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    cell = _StoredCell(value)
    cell.value = value
    return cell


def _as_stored(cells: list[str]) -> pa.Array:
    """Stored values are not open to interpretation, as values written as text are."""
    values = [getattr(cell, "value", None) for cell in cells]
    types = {type(value) for value in values} - {type(None)}
    if all(isinstance(cell, _StoredCell) or is_missing(cell) for cell in cells):
        if types == {datetime.date, datetime.datetime}:
            return pa.array(np.array(values, "datetime64[us]"), from_pandas=True)
        if types <= {int, float} or len(types) == 1:
            return pa.array(values)
    # Among text, a fourth decimal keeps 2.841 from being read as thousands.
    texts = [
        f"{cell}0" if isinstance(value, float) and "e" not in cell else cell
        for cell, value in zip(cells, values, strict=True)
    ]
    return pa.array(texts, pa.string())
