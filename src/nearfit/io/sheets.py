"""Tables in spreadsheets."""

import datetime
import zipfile
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum

from nearfit.io import grid, limits
from nearfit.io.table import ReadOptions, Table

# Fewer numbers than this are a cover sheet's dates and counts, not a table.
_FEWEST_VALUES = 6


def read_sheet(path: Path, options: ReadOptions) -> Table:
    """The named sheet, or the only one that holds a table."""
    if zipfile.is_zipfile(path):
        limits.check_archive(path)
    with path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if options.array is not None:
        chosen = [name for name in names if name.casefold() == options.array.casefold()]
    elif len(names) > 1:
        chosen = [
            name for name in names if _count_values(book.get_sheet_by_name(name)) >= _FEWEST_VALUES
        ]
    else:
        chosen = names
    if len(chosen) != 1:
        raise ValueError(
            f"The workbook has these sheets: {', '.join(names)}. Choose one with --array."
        )
    sheet = book.get_sheet_by_name(chosen[0])
    limits.check_shape(sheet.total_height, sheet.total_width)
    rows = [list(map(_Cell.of, row)) for row in sheet.to_python(skip_empty_area=False)]
    if not any(map(any, rows)):
        raise ValueError(f"The sheet {chosen[0]!r} is empty. Give a table with at least one row.")
    notes = [f"sheet {chosen[0]!r}", *(["transposed"] if options.transpose else [])]
    rows = grid.transposed(rows) if options.transpose else rows
    table, used = grid.table_from_rows(rows, options, notes)
    # Stored numbers are not open to interpretation, as numbers written as text are.
    for i, j in enumerate(used):
        cells = [rows[number - 1][j] for number in table.row_numbers]
        if all(isinstance(cell, _Cell) or not cell for cell in cells):
            table.cells[i] = pa.array([getattr(cell, "number", None) for cell in cells])
    return table


class _Cell(str):
    """The text of a cell that is stored as a number."""

    number: float

    @classmethod
    def of(cls, value: Any) -> str:
        if isinstance(value, datetime.timedelta):
            minutes, seconds = divmod(value.total_seconds(), 60)
            return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
        if isinstance(value, bool) or not isinstance(value, int | float):
            return str(value).strip()
        number = int(value) if value % 1 == 0 and abs(value) < 1e15 else value
        cell = cls(number)
        cell.number = number
        return cell


def _count_values(sheet: Any) -> int:
    rows = sheet.to_python(nrows=grid.HEAD_ROWS)
    return sum(grid.is_value(_Cell.of(value)) for row in rows for value in row)
