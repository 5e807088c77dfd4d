"""Make a table of the rows under a header, without comments, empty rows and the footer."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearfit.runtime.arrays import Flags, Ints
from nearfit.runtime.messages import InputError, Message, Setting
from nearfit.runtime.wording import count
from nearfit.tables import missing, numerals
from nearfit.tables.layout.block import Block
from nearfit.tables.layout.footer import find_footer
from nearfit.tables.layout.head import COMMENT_MARK
from nearfit.tables.layout.header import Layout
from nearfit.tables.numerals import matches
from nearfit.tables.options import ReadOptions
from nearfit.tables.table import Table


class Body(NamedTuple):
    """A table, and the position in the file of each of its columns."""

    table: Table
    positions: list[int]


def read_body(
    block: Block,
    layout: Layout,
    options: ReadOptions,
    *,
    positions: list[int] | None = None,
    is_last: bool = True,
) -> Body:
    """The table in a block. A later part of a stream passes the first part's `positions`."""
    is_whole = positions is None and is_last
    filled = np.array([pc.binary_length(column).to_numpy() > 0 for column in block.columns])
    is_comment = _find_comments(block, layout)
    is_repeat = _find_repeated_headers(block, layout)
    is_empty = filled.sum(axis=0) == 0
    rows = np.flatnonzero(~(is_empty | is_comment | is_repeat))
    notes = list(layout.notes)
    if is_comment.any():
        notes.append(f"{count(int(is_comment.sum()), 'comment row')} skipped")
    if is_repeat.any():
        notes.append(f"{count(int(is_repeat.sum()), 'repeat')} of the header skipped")
    if is_last and options.last_row is None:
        end = find_footer(block, rows, layout, is_empty, is_whole)
        if end < len(rows):
            text = " ".join(filter(None, block.row(rows[end])))
            notes.append(f"footer skipped from {text[:30]!r} on")
        rows = rows[:end]
    if layout.is_spaced:
        _check_even(block, rows, layout)
    _check_overflow(block, rows, layout)

    names = layout.names + [""] * (len(block.columns) - len(layout.names))
    n_filled = filled[:, rows].sum(axis=1)
    if n_filled[-1]:
        notes.append(f"a remark after the last column of {count(n_filled[-1], 'row')}")
    if positions is None:
        positions = [j for j, name in enumerate(names) if name or n_filled[j]]
    has_all_rows = len(rows) == len(block.lengths)
    table = Table(
        names=[names[j] or f"column{i + 1}" for i, j in enumerate(positions)],
        cells=[
            block.columns[j] if has_all_rows else block.columns[j].take(rows) for j in positions
        ],
        row_numbers=block.row_numbers[rows],
        options=options,
        notes=notes,
        is_whole=is_whole,
    )
    if layout.names and len(positions) > 1 and names[positions[0]] in ("", "Unnamed: 0"):
        table.row_names.add(0)
    return Body(table, positions)


def _find_comments(block: Block, layout: Layout) -> Flags:
    """Rows that start with a mark. Where that could be a label, only those without numbers."""
    first = block.columns[0]
    is_comment = np.asarray(pc.match_substring_regex(first, f"^{COMMENT_MARK}"))
    marked = np.flatnonzero(is_comment)
    if len(marked) == 0:
        return is_comment
    is_data = matches(first.take(marked), numerals.SHEET_ERROR)
    if layout.numeric[0] > 0:
        has_shape = (block.lengths[marked] == layout.usual_width) | (not layout.is_spaced)
        for j in layout.numeric:
            is_data |= has_shape & matches(block.columns[j].take(marked), numerals.MEANT_AS_NUMBER)
    is_comment[marked[is_data]] = False
    return is_comment


def _find_repeated_headers(block: Block, layout: Layout) -> Flags:
    """Long listings and joined files repeat their header. A header of numbers could be data."""
    header = layout.header_cells
    if not header or all(numerals.is_number(cell) for cell in header if cell):
        return np.zeros(len(block.lengths), bool)
    is_repeat = np.ones(len(block.lengths), bool)
    for column, name in zip(block.columns, header, strict=False):
        is_repeat &= np.asarray(pc.equal(column, name))
        if not is_repeat.any():
            break
    return is_repeat


def _check_even(block: Block, rows: Ints, layout: Layout) -> None:
    """Without separators, a row of another length may differ only by words at its end."""
    uneven = rows[block.lengths[rows] != layout.usual_width]
    is_bad = block.lengths[uneven] <= layout.numeric[-1]
    is_bad |= _starts_with_number(block.columns[layout.usual_width].take(uneven))
    for j in layout.numeric:
        cells = missing.without_missing(block.columns[j].take(uneven))
        is_bad |= matches(cells, r"\pL.*")
    if is_bad.any():
        row = uneven[is_bad.argmax()]
        raise InputError(
            f"Row {block.row_numbers[row]} has a different number of cells from the others. Write "
            "NaN for missing values, and quote text that holds spaces.",
            _advice_at_ends(block, rows, row),
        )


def _check_overflow(block: Block, rows: Ints, layout: Layout) -> None:
    """A number that has no name over it shows that some cell was split in two."""
    n_named = len(layout.names) or layout.width
    for column in block.columns[n_named:]:
        is_number = _starts_with_number(column.take(rows))
        if is_number.any():
            row = rows[is_number.argmax()]
            others = f"the header has names ({n_named})" if layout.names else "the rows above it"
            raise InputError(
                f"Row {block.row_numbers[row]} has more cells than {others}. Name every column; "
                "or if the separator also stands inside numbers or text, quote those cells.",
                _advice_at_ends(block, rows, row),
            )


def _starts_with_number(cells: pa.Array) -> Flags:
    return matches(cells, rf"(?:{numerals.MEANT_AS_NUMBER})(?: .*)?")


def _advice_at_ends(block: Block, rows: Ints, row: int) -> str:
    """The setting that leaves a row out, for a row that may be a title or a footer."""
    number = int(block.row_numbers[row])
    if row == rows[0]:
        return Message(" If the table starts under that row, add ", Setting("skip", number), ".")
    return Message(" If the table ends above that row, add ", Setting("last_row", number - 1), ".")
