"""Find a table's names, and its first row of data, among the first rows of a file.

The header is the first of these that exists: the row that the user names, a row of words above the
data, a comment that is clearly a list of names, or a row of years or wavelengths.
"""

import re
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from nearfit.runtime.messages import InputError, Message, Setting
from nearfit.runtime.wording import count
from nearfit.tables import numerals
from nearfit.tables.layout.head import COMMENT_MARK, HEAD_ROWS, Head, Row, filled_width, is_value
from nearfit.tables.options import ReadOptions

_MOST_PREAMBLE_VALUES = 10
_PROSE = re.compile(
    r"(?i)\b(?:the|an|of|in|is|are|was|were|by|at|and|for|from|to|with|on|per|not|see"
    r"|data|values|readings|measurements|results|series|log|file|raw|hourly|daily|monthly)\b"
    r"|[:=,] |[.:]$"
)
_SYMBOL = re.compile(r"[^\W\d]\d*|\w+[_(\[/].*")


class Layout(NamedTuple):
    """Where a table starts, and what its rows look like."""

    first_row: int
    """The index of the first row under the header and its units."""
    names: Row
    """A name for each column, which may be empty. The list is empty if there is no header."""
    header_cells: Row
    """The header as it stands in the file, which may repeat it."""
    numeric: list[int]
    usual_width: int
    width: int
    """The number of columns, with those that few rows have."""
    is_spaced: bool
    notes: list[str]


def find_layout(head: Head, options: ReadOptions) -> Layout:
    """The layout of the table that starts with these rows."""
    if options.header_row is not None:
        header = options.header_row - 1
        first = _first_under(head, header, is_certain=True)
    else:
        start = _first_data(head)
        found = None if options.header is False else _find_header(head, start, options.header)
        if found is None:
            first = _first_without_header(head, start, is_certain=options.header is False)
            return _describe(head, None, first)
        header, first = found, _first_under(head, found, is_certain=False)
    return _describe(head, header, first)


def _describe(head: Head, header: int | None, first: int) -> Layout:
    names = [] if header is None else _names_in(head, header)
    if names is None:
        assert header is not None
        raise InputError(
            f"Row {header + 1} does not hold a name for each of the {head.width} columns. Correct "
            "it, or add ",
            Setting("skip", header + 1),
            " to read the table without names.",
        )
    above = [i for i in head.visible if i < first and i != header]
    n_comments = sum(map(head.is_comment, above))
    notes = ["no header" if header is None else "header"]
    if len(above) > n_comments:
        notes.append(f"{count(len(above) - n_comments, 'row')} of titles or units skipped")
    if n_comments:
        notes.append(f"{count(n_comments, 'comment row')} above the data skipped")
    widest = head.width if head.is_spaced else max(_data_widths(head, first), default=head.width)
    return Layout(
        first_row=first,
        names=names,
        header_cells=[] if header is None else head.rows[header],
        numeric=head.numeric,
        usual_width=head.width,
        width=max(widest, head.width, head.numeric[-1] + 1, len(names)),
        is_spaced=head.is_spaced,
        notes=notes,
    )


def _data_widths(head: Head, first: int) -> set[int]:
    rows = (i for i in head.visible if i >= first and not re.match(COMMENT_MARK, head.rows[i][0]))
    return {filled_width(head.rows[i]) for i in rows}


# Where the data start


def _first_data(head: Head) -> int:
    """The first row that is surely data, past any few rows of values above a full header."""
    start = next((i for i in head.visible if head.is_data(i)), head.sample[0])
    above = [i for i in head.visible if i < start]
    if any(_rank(head, i) == head.n_filled for i in above):
        return start
    below = [i for i in head.visible if i > start]
    for i in below[: min(_MOST_PREAMBLE_VALUES, len(below) // 3)]:
        if _rank(head, i) == head.n_filled > 1:
            if any(head.rows[i - 1]) and filled_width(head.rows[i - 1]) == head.width:
                raise _doubt(i, "has words under rows of values, so it is the header or bad data")
            return next((k for k in below if k > i and head.is_data(k)), start)
    return start


def _first_under(head: Head, header: int, is_certain: bool) -> int:
    """The row after a header's units. Under a header that the user named, any words are units."""
    if header not in head.visible:
        raise InputError(
            Setting("header_row", header + 1), " names an empty row. Count the file's rows from 1."
        )
    first = header + 1
    for i in (i for i in head.visible if i > header and not head.is_comment(i)):
        is_words = head.tally(i).words and not head.tally(i).values
        if not (head.share_of_units(i) == 1 or (is_certain and is_words)):
            break
        first = i + 1
    return first


def _first_without_header(head: Head, start: int, is_certain: bool) -> int:
    perhaps_data = _perhaps_data_above(head, start)
    mixed = [i for i in perhaps_data if head.tally(i).words]
    if mixed and not is_certain:
        raise _doubt(mixed[0], "mixes words and numbers, so it is a header, a title or bad data")
    nearest = next((i for i in reversed(head.visible) if i < start), None)
    if nearest is not None and not is_certain and _lacks_one_name(head, nearest):
        raise InputError(
            f"Row {nearest + 1} has {head.width - 1} words over {head.width} columns, so it is a "
            "title or a header that lacks a name. Add the name, or add ",
            Setting("skip", nearest + 1),
            " to read the table without names.",
        )
    return min([start, *perhaps_data])


def _perhaps_data_above(head: Head, start: int) -> list[int]:
    """The rows just above `start`, nearest first, that may be data with gaps or bad cells."""

    def has_shape_of_data(i: int) -> bool:
        row, tally = head.rows[i], head.tally(i)
        if head.is_spaced and len(row) != head.width:
            has_long_label = head.numeric[0] > 0 and sum(map(is_value, row)) >= len(head.numeric)
            return has_long_label or all(map(is_value, row))
        if not tally.values:
            return not tally.words and len(row) >= head.width
        return not tally.words or filled_width(row) <= max(_data_widths(head, start))

    above = (i for i in reversed(head.visible) if i < start and not head.is_comment(i))
    return [i for i in takewhile(has_shape_of_data, above) if any(map(is_value, head.rows[i]))]


def _lacks_one_name(head: Head, i: int) -> bool:
    is_short = head.is_spaced and len(head.rows[i]) == head.width - 1 > 1
    return is_short and head.is_words(i) and not head.is_comment(i)


def _doubt(i: int, problem: str) -> InputError:
    return InputError(
        f"Row {i + 1} {problem}. Add ",
        Setting("header_row", i + 1),
        " if it holds the names or ",
        Setting("skip", i + 1),
        " if the table starts under it, or correct it.",
    )


# Which row is the header


def _find_header(head: Head, start: int, is_certain: bool | None) -> int | None:
    above = [i for i in head.visible if i < start]
    words = _header_of_words(head, [i for i in above if not head.is_comment(i)])
    if words is not None and _rank(head, words) == head.n_filled:
        return words
    comment = _header_in_comment(head, above)
    if comment is not None or words is not None:
        return max(i for i in (comment, words) if i is not None)
    candidates = [start, *_perhaps_data_above(head, start)]
    top = next((i for i in candidates if head.tally(i).words), candidates[-1])
    return top if is_certain or _has_numbers_for_names(head, top) else None


def _rank(head: Head, i: int) -> int:
    """How many of the columns a row of words would name."""
    names = _names_in(head, i) if head.is_words(i) and not head.is_comment(i) else None
    if not names or any(is_value(names[j]) for j in head.numeric if j < len(names)):
        return 0
    if head.is_spaced and _is_sentence(head.lines[i].strip()):
        return 0
    # pandas and R leave the column of row names unnamed.
    has_row_names = not names[0] and all(names[1:])
    return min(len(set(names) if has_row_names else set(names) - {""}), head.n_filled)


def _is_sentence(line: str) -> bool:
    """Whether a line reads as a title, such as "Monthly mean temperature", and not as names."""
    is_plain_words = re.fullmatch(r"[A-Z][a-z]+(?: [a-z]{2,})+", line)
    return bool(is_plain_words and _PROSE.search(line))


def _header_of_words(head: Head, above: list[int]) -> int | None:
    """The row that names the most columns; of equals, the nearest to the data."""
    # The best rows so far, each directly under the one before.
    run: list[int] = []
    best_rank = min(2, len(head.numeric))
    for i in above:
        rank = _rank(head, i)
        is_under = bool(run) and all(head.share_of_units(k) == 1 for k in range(run[-1] + 1, i))
        if rank < best_rank or (is_under and head.share_of_units(i) == 1):
            continue
        if not (is_under and rank == best_rank):
            run, best_rank = [i], rank
        # One word where a number belongs is no second header. It is reported later, as a bad cell.
        elif len(head.numeric) > 1 or head.n_filled == 1:
            run.append(i)
    if not run or _is_in_list_of_settings(head, run[-1], above):
        return None
    if len(run) > 1 and not _is_under_title(head, run):
        raise _two_headers(run[-2], run[-1])
    return run[-1]


def _is_under_title(head: Head, run: list[int]) -> bool:
    """Whether the last of several rows of words is the header, and not units under a header."""
    upper, lower = run[-2:]
    if head.share_of_units(lower) >= 0.5:
        return False
    # Spaced words match the columns by chance, and an instrument lists settings in pairs.
    is_chance = head.is_spaced or head.n_filled == 1 or head.n_filled == 2 < len(run)
    return is_chance or filled_width(head.rows[upper]) != filled_width(head.rows[lower])


def _two_headers(upper: int, lower: int) -> InputError:
    choices = Message(Setting("header_row", upper + 1), " or ", Setting("header_row", lower + 1))
    return InputError(
        f"Rows {upper + 1} and {lower + 1} could each hold the names. Add ", choices, "."
    )


def _is_in_list_of_settings(head: Head, i: int, above: list[int]) -> bool:
    """Whether a row is one of an instrument's many lines of a key and its value."""
    keys = [head.rows[k][0] for k in above if k > i and head.share_of_units(k) < 1]
    are_words = all(key and not is_value(key) for key in keys)
    is_pair = head.is_spaced or filled_width(head.rows[i]) == 2
    return is_pair and head.numeric[0] == 0 and are_words and len(set(keys)) > 1


def _header_in_comment(head: Head, above: list[int]) -> int | None:
    """The last comment above the data and any units, if it is clearly a list of names."""
    worded = [i for i in above if any(map(str.isalpha, "".join(head.rows[i])))]
    # Names such as "s m" can pass for units, so the line above them only has the first claim.
    has_units = len(worded) > 1 and head.share_of_units(worded[-1]) == 1
    lines = worded[-2:] if has_units else worded[-1:]
    n_comments = sum(map(head.is_comment, worded))
    for i in filter(head.is_comment, lines):
        if _is_list_of_names(head, i, is_alone=n_comments == len(lines)):
            return i
    return None


def _is_list_of_names(head: Head, i: int, is_alone: bool) -> bool:
    names = _names_in(head, i) or []
    if len(set(names) - {""}) != len(names) or any(map(is_value, names)):
        return False
    if len(names) not in _data_widths(head, head.sample[0]) | {head.width}:
        return False
    if not head.lines:
        return len(names) > 1
    line = head.lines[i].strip()
    if head.is_spaced and ", " in line:
        return False
    if head.is_spaced and head.is_aligned(i, has_mark=True):
        return True
    if not head.is_spaced and len(names) > 1 and f"{head.sep} " not in line:
        return True
    # What is left could as well be a short sentence.
    if _PROSE.search(" ".join(names)) or any(re.search(r" [^(\[]", name) for name in names):
        return False
    n_symbols = sum(bool(_SYMBOL.fullmatch(name.replace(" ", ""))) for name in names)
    is_capitalised = names[0].istitle() and all(name.islower() for name in names[1:])
    return 2 * n_symbols > len(names) or (is_alone and not is_capitalised)


def _has_numbers_for_names(head: Head, at: int) -> bool:
    """Whether a row's numbers rise or fall, and are unlike those below them."""
    row = head.rows[at]
    under = [head.rows[i] for i in head.visible if i > at][: HEAD_ROWS // 10]
    # pandas numbers unnamed columns from 0, over an index that has no name.
    if row == ["", *map(str, range(len(row) - 1))] and all(cells[0] for cells in under):
        return True
    columns = [j for j, cell in enumerate(row) if numerals.is_number(cell)]
    if len(columns) < 2 or not under:
        return False
    names, *values = ([_rough_value(cells, j) for j in columns] for cells in [row, *under])
    below, steps = np.array(values), np.diff(names)
    if not (np.all(steps > 0) or np.all(steps < 0)):
        return False
    has_label = len(columns) < filled_width(row)
    is_even = np.allclose(steps, steps[0], rtol=1e-6, atol=0)
    if is_even and not np.isclose(np.diff(below), steps[0], rtol=1e-6, atol=0).all(axis=1).any():
        are_years = has_label and steps[0] % 1 == 0 and all(1800 <= v <= 2100 for v in names)
        are_positions = row[columns[0]] == "0" and steps[0] == 1 and (below % 1 > 0).any(0).all()
        if len(columns) > 4 or are_years or are_positions:
            return True
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    is_apart = np.abs(names - (low + high) / 2) > 3 * (high - low)
    return len(below) > 1 and bool(is_apart.all()) and (has_label or len(columns) > 2)


def _rough_value(row: Row, j: int) -> float:
    try:
        value = float(row[j].replace(",", "."))
    except (IndexError, ValueError):
        return np.nan
    return value if abs(value) < 1e300 else np.nan


# Which column each name belongs to


def _names_in(head: Head, i: int) -> Row | None:
    """A name for each column from a row, or None if its words cannot be matched to the columns."""
    names = [" ".join(cell.split()) for cell in head.rows[i]]
    is_comment = head.is_comment(i)
    if is_comment:
        names = _without_mark(names, head.is_spaced)
    if head.is_spaced:
        widths = _data_widths(head, head.sample[0]) | {head.width}
        if len(names) in widths and len(names) > head.numeric[-1]:
            return names
        # Over aligned columns, a name may hold single spaces.
        line = re.sub(f"^{COMMENT_MARK}", "", head.lines[i].strip()) if is_comment else None
        phrases = re.split(r"\s{2,}|\t", (line or head.lines[i]).strip())
        if len(phrases) == head.width:
            return phrases
    if len(names) == head.width - 1 and not is_comment and _has_row_names(head):
        return ["", *names]
    return None if head.is_spaced else names[: filled_width(names)]


def _without_mark(names: Row, is_spaced: bool) -> Row:
    # In "# of cars" and "%RH", the sign is part of the name.
    if not is_spaced and re.match(r"[#%] of |%\w", names[0]):
        return names
    if is_spaced:
        names = [name.removesuffix(",") for name in names]
    first = re.sub(f"^{COMMENT_MARK}", "", names[0]).strip()
    return [first, *names[1:]] if first else names[1:]


def _has_row_names(head: Head) -> bool:
    """Whether each row starts with a label that R or pandas would leave out of the header."""
    if not head.lines:
        return False
    if all(head.lines[i].startswith('"') for i in head.sample):
        return True
    # With commas, one cell too many is likelier a comma inside a number.
    if head.sep == "," or head.numeric[-1] != head.width - 1:
        return False
    labels = [head.rows[i][0] for i in head.sample]
    are_distinct_words = head.numeric[0] > 0 and len(set(labels)) == len(labels)
    return are_distinct_words or head.starts_with_counter
