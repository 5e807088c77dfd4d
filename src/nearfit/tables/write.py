"""Write a command's result table, in the format that the file's name asks for.

To add a format, write a function that takes runs of rows and a stream, and list it in `_WRITERS`.
"""

import datetime
import gzip
import io
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearfit.runtime.files import whole_file
from nearfit.runtime.messages import InputError
from nearfit.runtime.threads import blocks, map_blocks, threads
from nearfit.tables import numerals
from nearfit.tables.column import as_floats
from nearfit.tables.roles import kept_columns
from nearfit.tables.table import Table

NewColumns = list[tuple[str, Any]]
"""The names and values of the columns that a command adds to its input."""

_CELLS_PER_BATCH, _BATCHES_IN_MEMORY = 100_000, 32
_FORMULA = r"(?s)[-+=@\t\r].+"
_HARMLESS = r"[-+]?(?:[\d.,]+(?:[eE][-+]?\d+)?(?:%|[*#]+| [a-z]{1,4})?|(?i:inf|nan)|-+)"
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_TEXT = 1_048_576, 16_384, 32_767


def check_format(path: Path | None) -> None:
    """Refuse a name that asks for a format which nearfit does not write."""
    if path is not None and path.suffix.lower() not in _WRITERS:
        raise InputError(
            f"nearfit cannot write {path.suffix} files. End the name in .csv, .xlsx, .parquet or "
            ".npy."
        )


def extend(
    table: Table, new: NewColumns, path: Path | None, keep: str | None = None
) -> tuple[pa.Table, list[str]]:
    """The input's columns followed by new ones, and a note on each whose name was taken.

    `path` is where the result will be written, and `keep` lists the input's columns to repeat.
    """
    suffix = "" if path is None else path.suffix.lower()
    # Parquet fixes its types at the first part, when later cells may still be text.
    is_typed = suffix in (".xlsx", ".npy") or (suffix == ".parquet" and table.is_whole)
    kept = kept_columns(table, keep)
    names = [column.name for column in kept]
    cells = [column.for_output(is_typed) for column in kept]
    notes = []
    for name, values in new:
        free_name = _free_name(name, names)
        if free_name != name:
            notes.append(f"The input has a column {name!r}, so the new one is {free_name!r}.")
        names.append(free_name)
        cells.append(values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True))
    return pa.table(cells, names), notes


def _free_name(name: str, names: list[str]) -> str:
    taken = {own.casefold() for own in names}
    free_name, number = name, 1
    while free_name.casefold() in taken:
        number += 1
        free_name = f"{name}_{number}"
    return free_name


def write_table(parts: Iterable[pa.Table], path: Path | None, n_jobs: int | None = None) -> None:
    """Write runs of rows to a file, or as CSV to standard output."""
    with threads(n_jobs):
        if path is None:
            _write_csv(iter(parts), sys.stdout.buffer)
            sys.stdout.buffer.flush()
            return
        with whole_file(path) as stream:
            _WRITERS[path.suffix.lower()](iter(parts), stream)


def _write_csv(parts: Iterator[pa.Table], stream: Any, sep: str = ",") -> None:
    for i, part in enumerate(parts):
        if i == 0:
            header = _as_fields(pa.array(part.column_names), sep).to_pylist()
            stream.write(f"{sep.join(header)}\n".encode())
        batches = part.to_batches(max(2000, _CELLS_PER_BATCH // part.num_columns))
        for group in blocks(len(batches), _BATCHES_IN_MEMORY):
            stream.writelines(map_blocks(partial(_as_lines, sep=sep), batches[group], "Writing"))


def _as_lines(batch: pa.RecordBatch, sep: str) -> bytes:
    fields = [_as_fields(cells, sep) for cells in batch.columns]
    lines = pc.binary_join_element_wise(*fields, sep)
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
    return bytes(text[0].as_buffer()) + b"\n"


def _as_fields(cells: pa.Array, sep: str) -> pa.Array:
    """Cells as CSV text. An apostrophe keeps a spreadsheet from running text as a formula."""
    if numerals.is_numeric_type(cells.type):
        return pc.cast(cells, pa.string()).fill_null("")
    cells = _as_text(cells).fill_null("")
    # Most columns of text are the input's own numbers, and one search shows that.
    if numerals.all_match(cells, r"(?:-?[\d.]+)?"):
        return cells
    is_formula = numerals.matches(cells, _FORMULA)
    if is_formula.any():
        is_formula &= ~numerals.matches(cells, _HARMLESS)
        cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    # Where lists are separated by semicolons, a spreadsheet would start a new cell at one.
    needs_quotes = pc.match_substring_regex(cells, f'["\n\r;\t{sep}]')
    if not needs_quotes.true_count:
        return cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, cells)


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        return cells.cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        values = cells.to_pandas()
        return pa.array(values.astype(str).where(values.notna(), None), pa.string())
    if pa.types.is_duration(cells.type):
        texts = [None if pd.isna(value) else str(value) for value in cells.to_pandas()]
    else:
        # As Python's own values, lists keep every entry and every digit.
        texts = [None if value is None else str(value) for value in cells.to_pylist()]
    return pa.array(texts, pa.string())


def _write_gzip(parts: Iterator[pa.Table], stream: BinaryIO) -> None:
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=stream, mtime=0) as zipped:
        _write_csv(parts, zipped)


def _write_parquet(parts: Iterator[pa.Table], stream: BinaryIO) -> None:
    from pyarrow import parquet

    first = next(parts)
    if len(set(first.column_names)) < first.num_columns:
        raise InputError("Parquet needs distinct column names. Rename the input's, or write .csv.")
    with parquet.ParquetWriter(stream, first.schema) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part.cast(first.schema))


def _write_npy(parts: Iterator[pa.Table], stream: BinaryIO) -> None:
    """One matrix of floats, which has no room for names, text or dates."""
    blocks = []
    for part in parts:
        numeric = [column for column in part.columns if numerals.is_numeric_type(column.type)]
        if not numeric:
            raise InputError("The result has no numbers for a .npy file. Write .csv or .parquet.")
        blocks.append(np.column_stack([as_floats(column) for column in numeric]))
    np.save(stream, np.vstack(blocks))


def _write_xlsx(parts: Iterator[pa.Table], stream: BinaryIO) -> None:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    # Zipped in memory, so that a full disk is an ordinary error of the stream.
    memory = io.BytesIO()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        settings = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": folder}
        book = xlsxwriter.Workbook(memory, settings)
        sheet = book.add_worksheet()
        date_format = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for i, row in enumerate(_rows_for_excel(parts)):
            for j, value in enumerate(row):
                if _is_excel_number(value):
                    sheet.write(i, j, value)
                elif _is_excel_date(value):
                    sheet.write_datetime(i, j, value, date_format)
                elif value not in (None, "") and sheet.write_string(i, j, str(value)) != 0:
                    raise InputError(
                        f"A cell is longer than Excel's {_EXCEL_TEXT:,} characters. Write .csv."
                    )
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    stream.write(memory.getbuffer())


def _rows_for_excel(parts: Iterator[pa.Table]) -> Iterator[Sequence[Any]]:
    n_rows = 0
    for i, part in enumerate(parts):
        n_rows += part.num_rows
        if n_rows >= _EXCEL_ROWS or part.num_columns > _EXCEL_COLUMNS:
            raise InputError(
                "The result has more rows or columns than Excel allows. Write .csv or .parquet."
            )
        if i == 0:
            yield part.column_names
        for batch in part.to_batches(max(1, _CELLS_PER_BATCH // part.num_columns)):
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _is_excel_number(value: Any) -> bool:
    """Excel keeps 15 digits, so longer whole numbers are written as text."""
    if isinstance(value, int):
        return abs(value) < 1e15
    return isinstance(value, float | Decimal)


def _is_excel_date(value: Any) -> bool:
    """Excel has no time zones, and its calendar is only right from March 1900."""
    if not isinstance(value, datetime.date) or getattr(value, "tzinfo", None) is not None:
        return False
    return (value.year, value.month) >= (1900, 3)


_WRITERS: dict[str, Callable[[Iterator[pa.Table], BinaryIO], None]] = {
    "": _write_csv,
    ".csv": _write_csv,
    ".txt": _write_csv,
    ".tsv": partial(_write_csv, sep="\t"),
    ".gz": _write_gzip,
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
    ".npy": _write_npy,
}
