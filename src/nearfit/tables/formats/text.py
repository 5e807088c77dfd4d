"""Tables of text: CSV, TSV and aligned columns, perhaps gzipped."""

import csv
import gzip
import io
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import chardet
import pyarrow as pa
import pyarrow.compute as pc

from nearfit.runtime import limits
from nearfit.runtime.messages import InputError, Setting
from nearfit.tables.layout.block import ROWS_TYPE, Block, join_blocks, make_block
from nearfit.tables.layout.body import read_body
from nearfit.tables.layout.grid import read_grid
from nearfit.tables.layout.head import HEAD_ROWS, Head, Row, has_comment_mark, is_value
from nearfit.tables.layout.header import Layout, find_layout
from nearfit.tables.missing import is_missing
from nearfit.tables.numerals import matches
from nearfit.tables.options import ReadOptions
from nearfit.tables.table import Table

_ENCODINGS = [
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "gb18030",
    "cp1252",
]
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SAMPLED_BYTES = 32_000_000
_SAMPLED_CELLS = 5000
_MOST_HEAD_LINES = 20_000
_CELLS_PER_BLOCK = 1_000_000
# Python's lists of rows are slow to collect when there are many at once.
_ROWS_PER_BATCH = 500
_LONGEST_CELL = 20_000_000
# A code point that Unicode reserves for a program's own use, and that no text holds.
_END = "\uffff"


def read_text(path: Path, options: ReadOptions, in_parts: bool) -> Iterator[Table]:
    """The whole table, or with `in_parts` one run of rows after another."""
    if not in_parts or options.transpose:
        _check_size(path)
    encoding = options.encoding or _detect_encoding(path)
    with io.TextIOWrapper(_open(path), encoding) as stream:
        lines = _first_lines(stream, options)
        sep = options.sep or _find_separator(lines[options.skip : options.last_row])
        tables: Iterable[Table]
        if options.transpose:
            rows = _split_lines([*lines, *stream], sep)
            tables = [read_grid(rows, options, is_spaced=sep == " ").body.table]
        else:
            layout = find_layout(Head(_split_lines(lines, sep), options, lines, sep), options)
            rest = islice(chain(lines, stream), layout.first_row, None)
            blocks = _read_blocks(rest, sep, layout, options.last_row)
            tables = (
                _tables(blocks, layout, options) if in_parts else _whole(blocks, layout, options)
            )
        for table in tables:
            table.trusts_points = sep != ";"
            table.notes[:0] = [
                f"{encoding.upper().removesuffix('-SIG')} text",
                f"separated by {_SEPARATORS.get(sep, repr(sep))}",
            ]
            yield table


def _open(path: Path) -> Any:
    with path.open("rb") as stream:
        is_zipped = stream.read(2) == b"\x1f\x8b"
    return gzip.open(path) if is_zipped else path.open("rb")


def _check_size(path: Path) -> None:
    with _open(path) as stream:
        is_zipped = isinstance(stream, gzip.GzipFile)
        limits.check_bytes(stream.seek(limits.MAX_BYTES + 1) if is_zipped else path.stat().st_size)


def _detect_encoding(path: Path) -> str:
    with _open(path) as stream:
        sample = stream.read(_SAMPLED_BYTES + 1)
    found = chardet.detect(sample, max_bytes=_SAMPLED_BYTES, include_encodings=_ENCODINGS)
    encoding = found["encoding"]
    # On a few letters, the detector cannot tell these two apart. Only Chinese has long runs.
    if encoding is None or (
        encoding in ("GB18030", "Windows-1252")
        and (encoding == "GB18030") != bool(re.search(rb"[\x80-\xff]{4}", sample))
    ):
        raise UnicodeError
    return "utf-8" if encoding == "ascii" else encoding


def _first_lines(stream: Iterator[str], options: ReadOptions) -> list[str]:
    """The lines in which to look for the header."""
    lines = list(islice(stream, options.header_row or options.skip))
    n_counted = 0
    for line in islice(stream, _MOST_HEAD_LINES):
        lines.append(line)
        if not has_comment_mark(line):
            n_counted += 1
        if n_counted == HEAD_ROWS:
            break
    lines = [line.lstrip("\ufeff") for line in lines]
    if not any(line.strip() for line in lines):
        raise InputError("The file is empty. Give a table with at least one row.")
    # A stray quote in a comment or a skipped line must not swallow the lines under it.
    return [
        line.replace('"', "")
        if (i < options.skip or line.startswith(("# ", "% "))) and line.count('"') % 2
        else line
        for i, line in enumerate(lines)
    ]


def _records(lines: Iterable[str], sep: str) -> Any:
    """A reader that gives the cells of each record."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    if sep == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=sep, skipinitialspace=True)


def _split_lines(lines: list[str], sep: str) -> list[Row]:
    """The cells of each line. A record that runs over several lines is followed by empty rows."""
    reader = _records(lines, sep)
    rows = []
    for record in reader:
        rows.append([cell.strip() for cell in record])
        rows += [[] for _ in range(reader.line_num - len(rows))]
    return rows


def _find_separator(lines: list[str]) -> str:
    """The first separator that gives even rows with values, unless spaces give far more values."""
    lines = [line for line in lines if line.strip() and not line.startswith(("# ", "% "))]
    rows = {sep: [row for row in _split_lines(lines, sep) if any(row)] for sep in _SEPARATORS}
    shares = {sep: _share_of_values(rows[sep]) for sep in _SEPARATORS}
    first = next((sep for sep, share in shares.items() if share > 0), "\t")
    if first == "\t" and shares[" "] == 1:
        # Runs of tabs that only line the columns up give uneven rows.
        tabbed, spaced = ({len(row) for row in rows[sep]} for sep in "\t ")
        if len(spaced) == 1 < len(tabbed):
            return " "
    return " " if shares[" "] > 1.3 * shares[first] else first


def _share_of_values(rows: list[Row]) -> float:
    """The share of the later rows' cells that are values, or 0 if most rows have one cell."""
    rows = [row for row in rows if re.search(r"\d", "".join(row))]
    rows = rows[len(rows) // 2 :]
    if 2 * Counter(map(len, rows))[1] >= len(rows):
        return 0.0
    known = (cell for row in rows for cell in row if not is_missing(cell))
    cells = list(islice(known, _SAMPLED_CELLS))
    return sum(map(is_value, cells)) / max(len(cells), 1)


def _read_blocks(
    lines: Iterator[str], sep: str, layout: Layout, last_row: int | None
) -> Iterator[Block]:
    """The rows under the header, in runs of bounded size."""
    limits.check_shape(1, layout.width)
    n_batches = max(4, _CELLS_PER_BLOCK // layout.width // _ROWS_PER_BATCH)
    n_wanted = sys.maxsize if last_row is None else last_row - layout.first_row
    batches = _read_batches(lines, sep, n_wanted)
    first_number = layout.first_row + 1
    while run := list(islice(batches, n_batches)):
        rows = pa.concat_arrays(run)
        _check_quotes(rows, sep, first_number)
        yield make_block(rows, layout.width, first_number)
        first_number += len(rows)


def _read_batches(lines: Iterator[str], sep: str, n_wanted: int) -> Iterator[pa.ListArray]:
    """The cells of the first `n_wanted` records, a few records at a time."""
    while n_wanted > 0 and (batch := list(islice(lines, min(n_wanted, _ROWS_PER_BATCH)))):
        text = "".join(batch)
        if sep == " " or '"' in text:
            # A quoted cell can run on past the batch. One that never closes swallows `_END`.
            reader, records = _records(chain(batch, lines, [f"\n{_END}"]), sep), []
            while reader.line_num < len(batch):
                records.append(next(reader))
            rows = pa.array(records, ROWS_TYPE)
        else:
            bare_lines = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").values
            rows = pc.split_pattern(bare_lines, sep)
        n_wanted -= len(rows)
        yield rows


def _check_quotes(rows: pa.ListArray, sep: str, first_number: int) -> None:
    """A stray quote, such as a ditto mark, would swallow the rows up to the next one."""
    # Few files have a line break inside any cell, and one search of all their text shows that.
    if b"\n" not in rows.values.buffers()[-1].to_pybytes():
        return
    broken = pc.indices_nonzero(pc.match_substring_regex(rows.values, "\n"))
    number, mark = r"-?\d[\d.]*", " +" if sep == " " else re.escape(sep)
    holds_row = rf"(?s).*\n(?:[^\n]*{mark})?{number}{mark}{number}.*"
    for pattern, problem in [
        (f"(?s).*{_END}\n?", "opens a quote that never closes"),
        (holds_row, "has a quote that runs over rows of data"),
    ]:
        is_bad = matches(rows.values.take(broken), pattern)
        if is_bad.any():
            row = rows.value_parent_indices()[broken[is_bad.argmax()].as_py()].as_py()
            raise InputError(
                f"Row {first_number + row} {problem}. Remove that quote mark, or give ",
                Setting("sep"),
                " if the file was split wrongly.",
            )


def _whole(blocks: Iterator[Block], layout: Layout, options: ReadOptions) -> list[Table]:
    collected, n_rows = [], 0
    for block in blocks:
        collected.append(block)
        n_rows += len(block.lengths)
        limits.check_shape(n_rows, layout.width)
    return [read_body(join_blocks(collected), layout, options).table] if collected else []


def _tables(blocks: Iterator[Block], layout: Layout, options: ReadOptions) -> Iterator[Table]:
    """A table for each block. The last two are joined, since a footer may straddle them."""
    positions = None
    waiting = list(islice(blocks, 2))
    for block in blocks:
        table, positions = read_body(
            waiting.pop(0), layout, options, positions=positions, is_last=False
        )
        yield table
        options = table.options_for_next_part()
        waiting.append(block)
    if waiting:
        yield read_body(join_blocks(waiting), layout, options, positions=positions).table
