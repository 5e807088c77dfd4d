"""Find the table in a grid of text: past the titles, under the header, and above the footnotes."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearfit.io import dates, spelling
from nearfit.io.table import ReadOptions, Table, numbered_rows
from nearfit.runtime.arrays import Flags, Ints

HEAD_ROWS = 300
"""The header is looked for in this many rows."""

_TOTALS = "(?i:(grand )?totals?|sum|mean|average|summe|合计|总计|平均):?"
_UNIT = re.compile(
    r"[\[(].*[\])]|-*|%|.*[°/].{1,8}|(?i:units?|sec|min|days?|deg|pp[mb]|rpm|bar|psi|count|eur|usd)"
    r"|[nµμumckM]?(?:[smgLlhKVANJW]|Hz|Pa|mol)[²³23]?"
)

Row = list[str]


class Layout(NamedTuple):
    """Where a table starts."""

    first_row: int
    header: Row | None
    n_titles: int


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date."""
    return spelling.is_number(cell) or dates.is_date(cell)


def find_layout(rows: list[Row], has_header: bool | None) -> Layout:
    """The layout, from a grid's first rows."""
    filled = [i for i, row in enumerate(rows) if any(row)]
    numeric = _numeric_columns([rows[i] for i in filled[len(filled) // 2 :][-20:]])
    if not numeric:
        raise ValueError(
            "No column holds numbers. Check that the file is a table, and set --sep or --encoding "
            "if it was split or decoded wrongly."
        )

    def count(row: Row) -> tuple[int, int]:
        """A row's values, and its words, in the numeric columns."""
        cells = [row[j] for j in numeric if j < len(row) and not spelling.is_missing(row[j])]
        n_values = sum(map(is_value, cells))
        return n_values, len(cells) - n_values

    def is_data(row: Row) -> bool:
        return 2 * count(row)[0] > len(numeric) and count(row)[1] == 0

    start = next((i for i in filled if is_data(rows[i])), filled[-1])
    above = [i for i in filled if i < start]
    wordy = [i for i in above if count(rows[i])[0] == 0 and 2 * count(rows[i])[1] >= len(numeric)]
    names = [i for i in wordy if sum(map(bool, rows[i])) >= min(2, len(numeric))]
    if len(names) > 1 and all(_UNIT.fullmatch(cell) for cell in rows[names[-1]]):
        return Layout(names[-1] + 1, rows[names[-2]], above.index(names[-2]))
    mixed = [i for i in above if count(rows[i])[0] and count(rows[i])[1]]
    header = names[-1] if names else None
    if header is None and has_header is not False:
        header = (mixed or [start])[-1]
        if not (has_header or _names_are_numbers(rows, header, numeric, bool(mixed))):
            if mixed:
                raise ValueError(
                    f"Row {header + 1} mixes words and numbers, so it is either a header or data "
                    "with a bad cell. Add --header, or correct the cell."
                )
            header = None
    if header is None or has_header is False:
        first = next((i for i in above if count(rows[i])[0]), start)
        return Layout(first, None, filled.index(first))
    # Rows of nothing but dashes or blanks under the header are its units, or a rule.
    first = next((i for i in above if i > header and not all(map(_UNIT.fullmatch, rows[i]))), start)
    return Layout(max(first, header + 1), rows[header], filled.index(header))


def _numeric_columns(rows: list[Row]) -> list[int]:
    numeric = []
    for j in range(max(map(len, rows), default=0)):
        cells = [row[j] for row in rows if j < len(row) and not spelling.is_missing(row[j])]
        if cells and 2 * sum(map(is_value, cells)) >= len(cells):
            numeric.append(j)
    return numeric


def _names_are_numbers(rows: list[Row], at: int, numeric: list[int], has_words: bool) -> bool:
    """Years or wavelengths beside a named column, or the 0, 1, 2 that pandas writes."""
    cells = [rows[at][j] for j in numeric if j < len(rows[at]) and spelling.is_number(rows[at][j])]
    if len(cells) < 2:
        return False
    if has_words:
        steps = np.diff(
            [float(re.sub(r"[^\d]", " ", cell).split()[0]) for cell in cells if cell[-1].isdigit()]
        )
        return bool(np.all(steps >= 0) or np.all(steps <= 0))
    below = [row[j] for row in rows[at + 1 : at + 21] for j in numeric if j < len(row) and row[j]]
    is_counting = cells == [str(i) for i in range(len(cells))]
    is_unlike_data = len(cells) > 5 or sum(cell.lstrip("-").isdigit() for cell in below) <= len(
        below
    ) / len(cells)
    return is_counting and is_unlike_data


def transposed(rows: list[Row]) -> list[Row]:
    """A grid turned on its side, without its titles and empty rows."""
    width = max(sum(map(bool, row)) for row in rows)
    kept = [row for row in rows if sum(map(bool, row)) > min(1, width // 2)]
    return [[row[j] if j < len(row) else "" for row in kept] for j in range(max(map(len, kept)))]


def table_from_rows(
    rows: list[Row], options: ReadOptions, notes: list[str]
) -> tuple[Table, list[int]]:
    """The table in a whole grid, and which columns of the grid it has."""
    layout = find_layout(rows[:HEAD_ROWS], options.header)
    body, width = rows[layout.first_row :], max(map(len, rows))
    cells = [
        pa.array([row[j] if j < len(row) else "" for row in body], pa.string())
        for j in range(width)
    ]
    return make_table(cells, numbered_rows(len(body), layout.first_row + 1), layout, options, notes)


def make_table(
    cells: list[pa.Array],
    row_numbers: Ints,
    layout: Layout,
    options: ReadOptions,
    notes: list[str],
    used: list[int] | None = None,
    is_last: bool = True,
) -> tuple[Table, list[int]]:
    """The table under a header, and which columns of the grid it has.

    A later part of a file passes the first part's columns as `used`.
    """
    filled = np.array([pc.binary_length(column).to_numpy() > 0 for column in cells])
    kept = filled.any(axis=0) & ~_comments(cells)
    header = _align_header(layout.header, cells, filled[:, kept]) if layout.header else []
    header += [""] * (len(cells) - len(header))
    n_notes = _drop_footer(cells, filled, kept) if is_last else 0
    has_data = filled[:, kept].sum(axis=1)
    if layout.header:
        n_named = max(j for j, name in enumerate(header) if name) + 1
        _check_overflow(cells[n_named:], kept, row_numbers, n_named)
    used = used or [j for j in range(len(cells)) if header[j] or has_data[j]]
    skipped = [(layout.n_titles, "title"), (n_notes, "footer")]
    notes = [*notes, "header" if layout.header else "no header"]
    notes += [f"{count} {kind} row{'s' * (count > 1)} skipped" for count, kind in skipped if count]
    table = Table(
        [header[j] or f"column{i + 1}" for i, j in enumerate(used)],
        [cells[j] if kept.all() else cells[j].filter(kept) for j in used],
        row_numbers[kept],
        options,
        notes,
    )
    if layout.header and used and header[used[0]] in ("", "Unnamed: 0") and len(used) > 2:
        table.aside.add(0)
    return table, used


def _comments(cells: list[pa.Array]) -> Flags:
    return np.asarray(pc.starts_with(cells[0], "# ")) | np.asarray(pc.equal(cells[0], "#"))


def _align_header(header: Row, cells: list[pa.Array], filled: Flags) -> Row:
    """Take off NumPy's comment mark, and make room for R's row names."""
    header = [" ".join(name.split()) for name in header]
    width = int(np.flatnonzero(2 * filled.sum(axis=1) > filled.shape[1]).max(initial=0)) + 1
    if header[0] in ("#", "%") and len(list(filter(None, header))) > width:
        header = header[1:]
    elif header[0].startswith(("# ", "% ")) and not header[0].startswith("# of"):
        header[0] = header[0][2:]
    if len(header) == width - 1:
        first = cells[0][:20].to_pylist()
        counts = all(map(str.isdecimal, first)) and np.all(np.diff(list(map(int, first))) == 1)
        if counts or not any(map(is_value, first)):
            return ["", *header]
    return header[: len(cells)]


def _check_overflow(extra: list[pa.Array], kept: Flags, row_numbers: Ints, n_named: int) -> None:
    for column in extra:
        is_number = spelling.looks_numeric(column) & kept
        if is_number.any():
            raise ValueError(
                f"Row {row_numbers[is_number.argmax()]} has more cells than the header has names "
                f"({n_named}). Name every column; or if the separator also stands inside numbers "
                "or text, quote those cells or save the file with tabs."
            )


def _drop_footer(cells: list[pa.Array], filled: Flags, kept: Flags) -> int:
    """Take totals, and lone lines of text under the table, out of `kept`."""
    rows, n_dropped = np.flatnonzero(kept), 0
    if len(rows) < 3 or filled[:, rows].any(axis=1).sum() < 2:
        return 0
    for row in rows[:1:-1][:20]:
        first = int(filled[:, row].argmax())
        cell, above = cells[first][row : row + 1], cells[first].take(rows[:20])
        is_lone_text = filled[:, row].sum() == 1 and not is_value(cell[0].as_py())
        is_apart = not kept[rows[0] : row][-5:].all() or any(map(is_value, above.to_pylist()))
        is_total = (
            spelling.matches(cell, _TOTALS)[0]
            and not spelling.matches(cells[first][: rows[len(rows) // 2]], _TOTALS).any()
        )
        if not (
            is_total or (is_lone_text and is_apart and not spelling.is_missing(cell[0].as_py()))
        ):
            break
        kept[row], n_dropped = False, n_dropped + 1
    return n_dropped
