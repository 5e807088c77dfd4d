"""A table that has been read, and the ways to find its columns by name or number."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from nearfit.runtime.arrays import Ints
from nearfit.runtime.messages import InputError
from nearfit.runtime.wording import count, list_names
from nearfit.tables.column import Column
from nearfit.tables.options import ReadOptions

_CONVENTIONS = {"decimal": (".", ","), "date_order": ("dmy", "mdy")}
_DESCRIPTIONS = {
    ",": "decimal commas",
    "dmy": "dates day first",
    "mdy": "dates month first",
    "ymd": "dates year first",
}


@dataclass
class Table:
    """Named columns of cells. `notes` say how the file was read."""

    names: list[str]
    cells: list[pa.Array]
    row_numbers: Ints
    options: ReadOptions
    notes: list[str]
    row_names: set[int] = field(default_factory=set)
    """The positions of unnamed columns that label the rows, as pandas and R write them."""
    aside: set[int] = field(default_factory=set)
    """The positions of arrays beside the main one, which are used only when named."""
    arrays: range = range(0)
    """The positions of columns that were arrays of their own, and so have names but no order."""
    image_shape: tuple[int, int] | None = None
    is_transposed_text: bool = False
    """Whether the first column was the file's header."""
    trusts_points: bool = True
    """Whether 1.234 is a fraction unless other cells say otherwise."""
    is_whole: bool = True
    """Whether this is all of the file, and not one part of a stream."""
    conventions: dict[str, str] = field(default_factory=dict)
    """The "decimal" mark and the "date_order", once a column has needed them."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def columns(self) -> list[Column]:
        pairs = zip(self.names, self.cells, strict=True)
        return [Column(name, cells, self) for name, cells in pairs]

    @cached_property
    def excluded(self) -> set[Column]:
        """The columns that the user has ruled out."""
        return set(self.pick(self.options.exclude)) if self.options.exclude else set()

    @property
    def has_header(self) -> bool:
        return self.names != [f"column{i + 1}" for i in range(len(self.names))]

    def of_kind(self, *kinds: str, without: Sequence[Column | None] = ()) -> list[Column]:
        """The table's own columns of these kinds. Commands choose theirs with `roles`."""
        taken = {*without, *self.excluded}
        taken.update(self.columns[position] for position in self.aside | self.row_names)
        return [c for c in self.columns if c not in taken and c.kind in kinds and not c.is_remark]

    def options_for_others(self) -> ReadOptions:
        """The user's options that hold for any file, with this file's order of dates."""
        return ReadOptions(
            encoding=self.options.encoding,
            sep=self.options.sep,
            decimal=self.options.decimal,
            date_order=self.conventions.get("date_order", self.options.date_order),
            missing=self.options.missing,
        )

    def options_for_next_part(self) -> ReadOptions:
        """What one part of a stream has settled holds for the rest."""
        return replace(
            self.options,
            decimal=self.conventions.get("decimal", self.options.decimal),
            date_order=self.conventions.get("date_order", self.options.date_order),
        )

    def pick(self, wanted: str) -> list[Column]:
        """Columns from a list with commas, of names, numbers from 1, and ranges such as 3-7."""
        if self.find(wanted) is not None:
            return [self.column(wanted)]
        picked: list[Column] = []
        for part in wanted.split(","):
            ends = re.fullmatch(r"(\d+)-(\d+)", part.strip())
            if ends and int(ends[1]) < int(ends[2]) and self.find(part) is None:
                picked += map(self._numbered, range(int(ends[1]), int(ends[2]) + 1))
            else:
                picked.append(self.column(part))
        return list(dict.fromkeys(picked))

    def column(self, wanted: str) -> Column:
        """One column, by name or by number from 1."""
        found = self.find(wanted)
        if found is None and not wanted.strip().isdecimal():
            raise InputError(f"There is no column {wanted.strip()!r}. {self.listing()}")
        return found or self._numbered(int(wanted))

    def find(self, name: str) -> Column | None:
        """The column of that name, ignoring case and spacing where no name is exact.

        A name such as date+time, which `join_dates_and_times` gives, finds the two joined.
        """
        found = self._by_name.get(name) or self._by_loose_name.get(_loosen(name), [])
        if any(not column.cells.equals(found[0].cells) for column in found[1:]):
            raise InputError(
                f"{len(found)} columns are called {name!r}. Rename them, or use a number."
            )
        if not found and name.count("+") == 1:
            date, time = map(self.find, name.split("+"))
            if date and time and (date.kind, time.kind) == ("date", "duration"):
                return self._joined(date, time)
        return found[0] if found else None

    def join_dates_and_times(self, columns: list[Column]) -> list[Column]:
        """The columns, with a date and a time of day that are listed together made into one."""
        joined: list[Column] = []
        for column in columns:
            pair = {own.kind: own for own in [*joined[-1:], column]}
            if pair.keys() == {"date", "duration"} and _has_whole_days(pair["date"]):
                joined[-1] = self._joined(pair["date"], pair["duration"])
            else:
                joined.append(column)
        return joined

    def listing(self) -> str:
        """The columns, for a message."""
        return f"The columns are: {list_names(self.names, 20)}."

    def describe(self) -> str:
        """How the file was read."""
        notes = self.notes + [
            _DESCRIPTIONS[value] for value in self.conventions.values() if value in _DESCRIPTIONS
        ]
        if self.conventions.get("decimal") == "." and not self._has_only_plain_numbers:
            notes.append("decimal points")
        flagged = {column.name: column.n_flagged for column in self.columns if column.n_flagged}
        if flagged:
            notes.append(
                f"{count(sum(flagged.values()), 'flagged number')} in "
                f"{list_names(list(flagged))} read without the flag"
            )
        return ", ".join(notes)

    def convention(self, topic: str, column: Column) -> str | None:
        """The "decimal" mark or the "date_order" for a column, or None if that is unclear.

        The user's word decides, or else the column's own cells, or else those of the whole file.
        """
        choice = getattr(self.options, topic)
        is_point_likely = topic == "decimal" and self.trusts_points and column.has_plain_numbers
        if choice is None and is_point_likely and self._has_only_plain_numbers:
            choice = "."
        if choice is None:
            own = [option for option in _CONVENTIONS[topic] if column.evidence[option]]
            shared = own or [option for option in _CONVENTIONS[topic] if self._evidence[option]]
            if not own and len(shared) != 1:
                return "." if is_point_likely else None
            choice = max(shared, key=lambda option: column.evidence[option])
        differs_from_file = self.conventions.setdefault(topic, choice) != choice
        # A list such as 1,2 among decimal points is no number unless it is asked for as one.
        if differs_from_file and topic == "decimal" and not column.is_used:
            return None
        return choice

    def _joined(self, date: Column, time: Column) -> Column:
        moments = pa.array(date.values() + time.values(), from_pandas=True)
        column = Column(f"{date.name}+{time.name}", moments, self)
        column.sources = [date, time]
        return column

    def _numbered(self, number: int) -> Column:
        if not 1 <= number <= len(self.names):
            raise InputError(
                f"There is no column {number}; they count from 1 to {len(self.names)}. "
                f"{self.listing()}"
            )
        return self.columns[number - 1]

    @cached_property
    def _by_name(self) -> dict[str, list[Column]]:
        return self._index(self.names)

    @cached_property
    def _by_loose_name(self) -> dict[str, list[Column]]:
        return self._index([_loosen(name) for name in self.names])

    def _index(self, keys: list[str]) -> dict[str, list[Column]]:
        index: dict[str, list[Column]] = {}
        for key, column in zip(keys, self.columns, strict=True):
            index.setdefault(key, []).append(column)
        return index

    @cached_property
    def _evidence(self) -> Counter[str]:
        return sum((column.evidence for column in self.columns), Counter())

    @cached_property
    def _has_only_plain_numbers(self) -> bool:
        return all(column.has_plain_numbers for column in self.columns if column.kind == "number")


def numbered_rows(n: int, first: int = 1) -> Ints:
    """Row numbers for messages."""
    return np.arange(first, first + n)


def _has_whole_days(column: Column) -> bool:
    dates: pd.Series = column.values().dropna()
    return bool((dates == dates.dt.normalize()).all())


def _loosen(name: str) -> str:
    """A name without its case and spacing, or the mark of a header that is a comment."""
    text = unicodedata.normalize("NFKC", name).casefold().replace("_", " ")
    return "".join(text.split()).lstrip("#%") or name.strip()
