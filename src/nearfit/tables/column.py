"""One column of a table: its cells as they were typed or stored, and the values that they mean."""

import unicodedata
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearfit.runtime.arrays import Flags, Floats
from nearfit.runtime.messages import InputError, Message, Setting
from nearfit.tables import dates, missing, numerals
from nearfit.tables.numerals import all_match, matches

if TYPE_CHECKING:
    from nearfit.tables.table import Table

Kind = Literal["number", "date", "duration", "text", "empty"]

# Well names such as 1E2, footnote marks such as (1), lists and telephone numbers.
_PERHAPS_NOT_A_NUMBER = r"\d+[dDeE]\d+|\(\d+\)|[\d ]+ \d+|\+\d+"
_YES, _NO = "(?i:yes|y|true|t)", "(?i:no|n|false|f)"
_LARGEST_EXACT_FLOAT = 2**53


class Column:
    """A column of a `table`, which settles the decimal mark and the order of day and month."""

    def __init__(self, name: str, cells: pa.Array, table: "Table") -> None:
        self.name = name
        self.cells = cells
        self.sources = [self]
        """The columns of the file that this one was made from."""
        self.is_used = False
        """Whether a command has asked for its numbers."""
        self.is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
        self._table = table
        self._normalized_by_mark: dict[str, pa.Array] = {}

    # What the column holds

    @cached_property
    def kind(self) -> Kind:
        """What most of the cells hold, whatever a few bad ones say."""
        if self._known.null_count == len(self.cells):
            return "empty"
        if not self.is_text:
            return _kind_of_type(self.cells.type)
        known = self._known.drop_null()
        if self._plain is not None and np.any(np.floor(self._plain) < self._plain):
            return "number"
        if all_match(known, dates.COMPACT):
            return "date"
        if self.holds_codes:
            return "text"
        if self._plain is not None:
            return "number"
        distinct, counts = known.value_counts().flatten()
        patterns: dict[Kind, str] = {
            "date": dates.DATE,
            "number": numerals.MEANT_AS_NUMBER,
            "duration": dates.DURATION,
        }
        for kind, pattern in patterns.items():
            is_match = matches(distinct, pattern)
            has_most_cells = 2 * counts.to_numpy()[is_match].sum() >= len(known)
            # Distinct values vote too, so that one word for "none detected" cannot outvote numbers.
            has_most_values = 2 * is_match.sum() >= max(len(distinct), 3)
            if has_most_cells or has_most_values:
                return kind
        return "text"

    @cached_property
    def holds_codes(self) -> bool:
        """Whether these are whole numbers padded with zeros, or too long for a float."""
        if not self.is_text:
            return False
        padded = self._known.filter(matches(self._known, r"0\d+")).unique()
        n_known = len(self._known) - self._known.null_count
        is_padded = len(padded) >= 2 or (len(padded) == 1 and self.is_constant)
        return is_padded or bool(2 * matches(self._known, r"\d{16,}").sum() > n_known)

    @cached_property
    def is_yes_no(self) -> bool:
        """Whether every known cell is yes or no, or true or false."""
        if not self.is_text:
            return pa.types.is_boolean(self.cells.type)
        return self.kind == "text" and all_match(self._known.drop_null(), f"{_YES}|{_NO}")

    @property
    def is_remark(self) -> bool:
        """Whether this is only a cell or two beside the table."""
        n_known = len(self.cells) - self._known.null_count
        return n_known <= min(3, len(self.cells) // 5)

    @property
    def is_constant(self) -> bool:
        known = self._known.drop_null()
        return len(known) == 0 or pc.equal(known, known[0]).false_count == 0

    @property
    def has_some_numbers(self) -> bool:
        """Whether a reader might expect this column to be taken as numbers."""
        if not self.is_text:
            return self.kind == "number"
        return bool(matches(self._known.drop_null()[:1000], numerals.MEANT_AS_NUMBER).any())

    @property
    def has_plain_numbers(self) -> bool:
        """Whether every number is written as a program would write it."""
        return not self.is_text or self._plain is not None

    @cached_property
    def n_flagged(self) -> int:
        """How many numbers carry a flag, as 8.1* does."""
        if self.kind != "number" or not self.is_text or self._unflagged is self._known:
            return 0
        return int(pc.sum(pc.not_equal(self._unflagged, self._known)).as_py())

    @cached_property
    def evidence(self) -> Counter[str]:
        """How many cells allow only one decimal mark, or only one order of day and month."""
        if self.is_text and self.kind == "date":
            return dates.count_orders(self._known)
        if self.is_text and self.kind == "number":
            return numerals.count_marks(self._unflagged)
        return Counter()

    # Its values

    def values(self) -> Any:
        """Numbers, dates or durations, with NaN or NaT where they are missing."""
        if self.kind in ("date", "duration"):
            return self._times
        numbers = self.numbers()
        # Counts of nanoseconds have more digits than a float holds.
        if np.abs(numbers).max() > _LARGEST_EXACT_FLOAT:
            try:
                return pc.cast(self._known, pa.int64()).to_numpy()
            except pa.ArrowInvalid:
                return numbers
        return numbers

    def numbers(self) -> Floats:
        """The cells as finite numbers, with NaN where they are missing. Yes is 1, and no is 0."""
        self.is_used = True
        if self.is_yes_no:
            is_yes = matches(self._known, _YES) if self.is_text else self._known
            return as_floats(pc.if_else(self._known.is_valid(), is_yes, None))
        values = self._parse_numbers() if self.is_text else self._stored_numbers()
        declared = self._table.options.missing
        if declared:
            is_single = pa.types.is_float32(self.cells.type)
            is_code = missing.has_declared_code(values, declared, is_single)
            values = np.where(is_code, np.nan, values)
        if np.isinf(values).any():
            self._refuse(np.isinf(values), "is infinite", "Correct it, or empty the cell")
        if "none" not in map(str.lower, declared):
            self._refuse_undeclared_code(values)
        return values

    def readable_numbers(self) -> np.ndarray:
        """The numbers that can be read beyond doubt, to judge the column by. It never fails."""
        if pa.types.is_integer(self.cells.type) and not self.cells.null_count:
            return self.cells.to_numpy()
        if not self.is_text:
            values = self._stored_numbers()
        elif self._plain is not None:
            values = self._plain
        else:
            values = numerals.to_floats(self._normalized("," if self.evidence[","] else "."))
        is_finite = np.isfinite(values)
        return values if is_finite.all() else values[is_finite]

    def labels(self) -> np.ndarray:
        """The cells as text, with None where they are empty. "None" or "NA" can name a class."""
        try:
            cells = pc.cast(self.for_output(typed=False), pa.string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise InputError(
                f"Column {self.name!r} holds {self.cells.type}, and no labels. Choose another."
            ) from None
        is_gap = pc.is_in(cells, pa.array(["", *set(self._table.options.missing) - {"none"}]))
        if self.kind == "number":
            is_gap = pc.or_(is_gap, self._known.is_null())
        # macOS writes accents as separate characters, which older versions of Arrow cannot join.
        encoded = pc.if_else(is_gap, None, cells).dictionary_encode()
        names = [unicodedata.normalize("NFC", name) for name in encoded.dictionary.to_pylist()]
        # Names that differ only by a no-break space look the same, and take the first spelling.
        spellings: dict[str, str] = {}
        names = [spellings.setdefault(name.replace("\u00a0", " "), name) for name in names]
        return np.array([*names, None], object)[encoded.indices.fill_null(len(names)).to_numpy()]

    def for_output(self, typed: bool) -> pa.Array:
        """The cells as they were typed, but with decimal points; or with `typed`, as numbers.

        What only might be a number, such as 1E2 or (1), changes only if it was used as one.
        """
        if not self.is_text or self.kind != "number":
            return self.cells
        if self._is_plain and not typed:
            return self.cells
        numbers = self._unflagged if self._is_plain else self._normalize()
        if numbers is None:
            return self.cells
        if not self.is_used and matches(self._known, _PERHAPS_NOT_A_NUMBER).any():
            return self.cells
        if not typed or numbers.null_count > self._known.null_count:
            is_bare = pc.equal(self._unflagged, self._known)
            return pc.coalesce(pc.if_else(is_bare, numbers, None), self.cells)
        if all_match(numbers.drop_null(), r"-?\d{1,15}"):
            return pc.cast(numbers, pa.int64())
        return pa.array(numerals.to_floats(numbers), from_pandas=True)

    # Steps from cells to values

    @cached_property
    def _known(self) -> pa.Array:
        """The cells, with null for those that are missing."""
        if self.is_text:
            return missing.without_missing(self.cells, self._table.options.missing)
        if pa.types.is_floating(self.cells.type):
            is_nan = pc.is_nan(self.cells)
            return pc.if_else(is_nan, None, self.cells) if is_nan.true_count else self.cells
        return self.cells

    @cached_property
    def _unflagged(self) -> pa.Array:
        return numerals.without_flags(self._known)

    @cached_property
    def _plain(self) -> Any:
        """The values, if every cell is written as a program would write it; else None."""
        try:
            # Arrow reads every cell before it fails, and is slow at those that it cannot read.
            as_floats(self._unflagged[: numerals.FIRST_CELLS])
            return as_floats(self._unflagged)
        except pa.ArrowInvalid:
            return None

    @cached_property
    def _is_plain(self) -> bool:
        return self._plain is not None and self._table.convention("decimal", self) == "."

    def _normalize(self) -> pa.Array | None:
        """The numbers with decimal points, or None if they depend on a mark that is unclear."""
        decimal = self._table.convention("decimal", self)
        normalized = self._normalized(decimal or ".")
        if decimal is None and not normalized.equals(self._normalized(",")):
            return None
        return normalized

    def _normalized(self, decimal: str) -> pa.Array:
        if decimal not in self._normalized_by_mark:
            self._normalized_by_mark[decimal] = numerals.normalize(self._unflagged, decimal)
        return self._normalized_by_mark[decimal]

    def _stored_numbers(self) -> Floats:
        if self.kind == "empty":
            return np.full(len(self.cells), np.nan)
        if self.kind != "number":
            raise InputError(f"Column {self.name!r} does not hold numbers. Choose another.")
        return as_floats(self.cells)

    def _parse_numbers(self) -> Floats:
        if self._is_plain:
            return self._plain
        normalized = self._normalize()
        if normalized is None:
            self._refuse(
                matches(self._known, r".*\d[.,]\d{3}.*"),
                "could have a decimal mark or a thousands mark",
                Message("Add ", Setting("decimal", "."), " or ", Setting("decimal", ",")),
            )
        values = numerals.to_floats(normalized)
        self._refuse_unread(np.isnan(values), "number")
        return values

    @cached_property
    def _times(self) -> pd.Series:
        """Dates or durations."""
        if not self.is_text:
            if pa.types.is_time(self.cells.type):
                return dates.parse_durations(self.cells.cast(pa.string()))
            return self.cells.to_pandas(date_as_object=False)
        if self.kind == "duration":
            parsed = dates.parse_durations(self._known)
        else:
            order = self._table.convention("date_order", self)
            if order is None and self.evidence["either"]:
                self._refuse(
                    np.asarray(self._known.is_valid()),
                    "does not say which part is the day",
                    Message("Add ", Setting("date_order", "dmy"), ", mdy or ymd"),
                )
            parsed = dates.parse_dates(self._known, order or "dmy")
        self._refuse_unread(parsed.isna().to_numpy(), self.kind)
        return parsed

    # Errors

    def _refuse_undeclared_code(self, values: Floats) -> None:
        is_code = missing.find_suspect_code(values)
        if is_code is None:
            return
        codes = [*self._table.options.missing, f"{values[is_code][0]:.7g}"]
        self._refuse(
            is_code,
            "lies far outside the other values, and looks like a code for a missing one",
            Message(
                "Add ",
                Setting("missing", codes),
                " to leave it out, or ",
                Setting("missing", [*codes[:-1], "none"]),
                " if it is a measurement",
            ),
        )

    def _refuse_unread(self, is_gap: Flags, wanted: str) -> None:
        """Stop at any cell that holds something, but gave no value."""
        is_unread = is_gap & np.asarray(self._known.is_valid())
        if not is_unread.any():
            return
        if self.kind != wanted:
            self._refuse(is_unread, f"is not a {wanted}", "Choose a column of numbers")
        remedy = Message(
            "Correct the cell, list it in ", Setting("missing"), ", or choose other columns"
        )
        if not self._table.options.transpose:
            remedy = Message(remedy, ". ", self._how_to_skip(int(is_unread.argmax())))
        self._refuse(is_unread, f"is not a {wanted} like the others", remedy)

    def _how_to_skip(self, index: int) -> Message:
        """Advice for a row that may belong to the titles or to the footer."""
        if 2 * index < len(self.cells):
            start = Message(Setting("header_row"), " or ", Setting("skip"))
            return Message("If the table starts under that row, say where with ", start)
        last_row = Setting("last_row", int(self._table.row_numbers[index]) - 1)
        return Message("If the table ends above that row, add ", last_row)

    def _refuse(self, is_bad: Flags, problem: str, remedy: str) -> NoReturn:
        bad = np.flatnonzero(is_bad)
        cell = str(self.cells[int(bad[0])].as_py())[:60]
        others = f" (one of {len(bad):,} such cells)" if len(bad) > 1 else ""
        raise InputError(
            f"In row {self._table.row_numbers[bad[0]]}, column {self.name!r}, "
            f"{cell!r} {problem}{others}. ",
            remedy,
            ".",
        )


def _kind_of_type(stored: pa.DataType) -> Kind:
    if pa.types.is_timestamp(stored) or pa.types.is_date(stored):
        return "date"
    if pa.types.is_duration(stored) or pa.types.is_time(stored):
        return "duration"
    return "number" if numerals.is_numeric_type(stored) else "text"


def as_floats(cells: pa.Array) -> Floats:
    """Stored numbers, or text that a program wrote, as floats with NaN for null."""
    if pa.types.is_decimal(cells.type):
        # Arrow's direct cast does not give the nearest float.
        cells = cells.cast(pa.string())
    elif numerals.is_numeric_type(cells.type):
        return np.asarray(cells.to_numpy(zero_copy_only=False), np.float64)
    return pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
