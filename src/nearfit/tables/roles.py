"""Decide what each column is for. Every command chooses its columns here.

`role_of` judges one column. The functions after it apply a command's defaults to those roles,
wherever the user has not named the columns, and return notes on what they passed over.
"""

import re
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from nearfit.runtime.messages import InputError, Message, Setting
from nearfit.runtime.wording import list_names
from nearfit.tables.column import Column
from nearfit.tables.table import Table

# These match a name in lower case, with single spaces between its words.
_IDENTIFIER_NAME = re.compile(r"(.* )?(id|uid|uuid)|id .*|#|(row|user|patient|subject|sample)id")
_INDEX_NAME = re.compile(r"index|idx|rownames|(level|unnamed)( \d+)+")
_PERSON_NAME = re.compile(r"(subject|patient|participant|respondent)( (no|nr|num|number|code|#))?")
_SERIAL_NAME = re.compile(
    r"(.* )?(no|nr|num|number|code|key|#)|row|obs|observation|record|serial|case|sample|序号|编号"
    f"|{_INDEX_NAME.pattern}|{_PERSON_NAME.pattern}"
)
_AXIS_NAME = re.compile(
    r"(t|time|year|yr|yyyy|quarter|month|week|day|hour|minute|second|wavelength|wavenumber)s?( .*)?"
)
_DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp)")
_LABEL_NAMES = ("label", "labels", "class", "target", "gnd", "species", "category", "y")
# In fewer rows, measurements can be distinct and close together by chance.
_FEWEST_UNORDERED_ROWS = 30


class Role(Enum):
    """What a column is for, unless the user says otherwise."""

    MEASUREMENT = "measurement"
    AXIS = "axis"
    """Numbers that the table runs along: its years, hours, wavelengths or decimal dates."""
    COUNTER = "counter"
    IDENTIFIER = "identifier"
    DATE = "date"
    DURATION = "time"
    YES_NO = "yes or no"
    TEXT = "text"
    REMARK = "nearly empty"
    EMPTY = "empty"
    UNUSED = "unused"
    """Excluded by the user, or an array beside the main one."""


class CurveColumns(NamedTuple):
    """The columns of a smooth, and notes for the summary."""

    predictors: list[Column]
    responses: list[Column]
    notes: list[str]


class FeatureColumns(NamedTuple):
    """The columns that describe each row, and notes for the summary."""

    features: list[Column]
    notes: list[str]


def role_of(table: Table, position: int) -> Role:
    """The role of the column at a position, counted from 0."""
    column = table.columns[position]
    if position in table.aside or column in table.excluded:
        return Role.UNUSED
    if column.kind == "empty":
        return Role.EMPTY
    if column.is_remark:
        return Role.REMARK
    if column.kind == "number":
        return _role_of_numbers(table, position)
    if column.kind == "date":
        return Role.DATE
    if column.kind == "duration":
        return Role.DURATION
    if column.is_yes_no:
        return Role.YES_NO
    return Role.IDENTIFIER if column.holds_codes else Role.TEXT


def _role_of_numbers(table: Table, position: int) -> Role:
    if position in table.row_names:
        return Role.COUNTER
    if table.image_shape is not None:
        return Role.MEASUREMENT
    column = table.columns[position]
    name, values = _words_of(column.name), column.readable_numbers()
    if _DATE_NAME.fullmatch(name):
        return Role.AXIS
    if position == 0 and table.is_transposed_text and _is_monotonic(values):
        return Role.AXIS
    if len(values) < 3 or not _are_whole(values):
        return Role.MEASUREMENT
    if _is_counter(values):
        return Role.AXIS if _AXIS_NAME.fullmatch(name) else Role.COUNTER
    if _IDENTIFIER_NAME.fullmatch(name):
        return Role.IDENTIFIER
    if not _SERIAL_NAME.fullmatch(name):
        return Role.MEASUREMENT
    distinct = np.unique(values)
    if _INDEX_NAME.fullmatch(name) and _is_restarted_counter(values, distinct):
        return Role.COUNTER
    # A person can have many rows. With only two values, "patient" says who is one.
    names_people = _PERSON_NAME.fullmatch(name) and len(distinct) > 2
    is_nearly_distinct = len(distinct) >= 0.9 * len(values)
    return Role.IDENTIFIER if names_people or is_nearly_distinct else Role.MEASUREMENT


def _are_whole(values: np.ndarray) -> bool:
    if values.dtype.kind != "f":
        return True
    return bool(values[0].is_integer() and (values == np.floor(values)).all())


def _is_counter(whole_numbers: np.ndarray) -> bool:
    """Whether the numbers count the rows, even if rows were since shuffled or deleted."""
    n, spread = len(whole_numbers), int(whole_numbers.max()) - int(whole_numbers.min())
    if n < _FEWEST_UNORDERED_ROWS:
        return spread == n - 1 and _is_monotonic(whole_numbers)
    return n - 1 <= spread < 2 * n - 2 and _are_distinct(whole_numbers)


def _is_restarted_counter(whole_numbers: np.ndarray, distinct: np.ndarray) -> bool:
    """Whether the numbers counted the rows of tables that were since joined or resampled."""
    if 2 * np.sum(np.diff(whole_numbers) == 1) >= len(whole_numbers):
        return True
    is_dense = 2 * len(distinct) > distinct[-1] - distinct[0] and 0 <= distinct[0] < 10
    return bool(is_dense and len(distinct) >= _FEWEST_UNORDERED_ROWS)


def _are_distinct(values: np.ndarray) -> bool:
    ordered = np.sort(values, kind="stable")
    return bool((ordered[1:] != ordered[:-1]).all())


def _is_monotonic(values: np.ndarray) -> bool:
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def _words_of(name: str) -> str:
    """PatientID and patient_id both give "patient id"."""
    spaced = re.sub(r"([a-z])([A-Z])", r"\1 \2", name)
    return " ".join(re.findall(r"[^\W_]+|#", spaced)).lower()


class _FreeColumns:
    """The roles of the columns that have no job yet."""

    def __init__(self, table: Table, taken: Sequence[Column | None]) -> None:
        busy = set(taken)
        self.roles = {
            column: role_of(table, position)
            for position, column in enumerate(table.columns)
            if column not in busy
        }

    def having(self, *roles: Role) -> list[Column]:
        return [column for column, role in self.roles.items() if role in roles]

    def take(self, columns: list[Column]) -> list[Column]:
        for column in columns:
            for source in column.sources:
                self.roles.pop(source, None)
        return columns

    def describe_rest(self) -> list[str]:
        """A note on the columns left over that a reader might have expected to be used."""
        names = [
            column.name if role is Role.MEASUREMENT else f"{column.name} ({role.value})"
            for column, role in self.roles.items()
            if role is not Role.UNUSED
            and (role not in (Role.TEXT, Role.REMARK) or column.has_some_numbers)
        ]
        return [f"Used only if named: {list_names(names)}."] if names else []


def curve_columns(
    table: Table, x: str | None, y: str | None, taken: Sequence[Column | None] = ()
) -> CurveColumns:
    """The predictors and responses, from the user's lists or else from the columns not `taken`."""
    named_x = _named(table, x) if x else []
    responses = _named(table, y) if y else []
    predictors, notes = table.join_dates_and_times(named_x), []
    if not (x and y):
        free = _FreeColumns(table, [*taken, *named_x, *responses])
        responses = responses or free.take(_default_response(table, free, needs_x=not x))
        predictors = predictors or free.take(_default_predictors(table, free))
        notes = free.describe_rest()
    if not predictors or not responses:
        raise InputError(
            "Smoothing needs a column of numbers for y, and another of numbers or dates for x. "
            "Name them with ",
            Setting("x"),
            " and ",
            Setting("y"),
            f". {table.listing()} The file was read as: {table.describe()}.",
        )
    answers = [column.name for column in responses if column.is_yes_no]
    if answers:
        notes.append(f"Read {list_names(answers)} as 1 for yes or true, and 0 for no or false.")
    return CurveColumns(predictors, responses, notes)


def _default_response(table: Table, free: _FreeColumns, needs_x: bool) -> list[Column]:
    """An array called y, a y that stands before its x, or the last measurements or answers."""
    arrays = [table.columns[i] for i in table.arrays if table.names[i] in ("y", "Y")]
    if arrays:
        return arrays[:1]
    measurements = free.having(Role.MEASUREMENT)
    named_y = [column for column in measurements if column.name in ("y", "Y")]
    if named_y and re.fullmatch(r"[xX]\d*", measurements[-1].name):
        return named_y[:1]
    has_axis = bool(free.having(Role.DATE, Role.AXIS))
    last = table.columns[-1]
    # In a time series, a closing yes or no is a flag on the measurements.
    if free.roles.get(last) is Role.YES_NO and not has_axis and not last.is_constant:
        return [last]
    # A response can happen to rise by ones. Row numbers start from 0 or 1, or say what they are.
    numbers = free.having(Role.MEASUREMENT, Role.COUNTER)
    if numbers and free.roles[column := numbers[-1]] is Role.COUNTER:
        is_second_of_two = needs_x and len(measurements) == 1 and not has_axis
        is_row_number = column.readable_numbers().min() in (0, 1) and column.name.lower() != "y"
        if not _is_named_as_serial(column) and (is_second_of_two or not is_row_number):
            return [column]
    return (measurements or free.having(Role.YES_NO) or free.having(Role.COUNTER, Role.AXIS))[-1:]


def _default_predictors(table: Table, free: _FreeColumns) -> list[Column]:
    """The table's dates or its axis; or else all the measurements; or else a time or a counter."""
    dates, times = free.having(Role.DATE), free.having(Role.DURATION)
    if dates and times and dates[0].values().duplicated().any():
        return table.join_dates_and_times([dates[0], times[0]])
    leading_times = [time for time in times if _is_first(time, free)]
    for column in [*dates, *free.having(Role.AXIS), *leading_times]:
        if not column.is_constant:
            return [column]
    measurements = free.having(Role.MEASUREMENT)
    if not all(column.is_constant for column in measurements):
        _check_not_wide(table, measurements)
        return measurements
    counters = sorted(free.having(Role.COUNTER), key=_is_named_as_serial)
    return (times or counters or measurements or dates)[:1]


def _is_first(column: Column, free: _FreeColumns) -> bool:
    """Whether a column stands before all the measurements, as a logger's clock does."""
    return free.having(Role.MEASUREMENT, Role.DURATION)[0] is column


def _is_named_as_serial(column: Column) -> bool:
    name = _words_of(column.name)
    return bool(_IDENTIFIER_NAME.fullmatch(name) or _SERIAL_NAME.fullmatch(name))


def _check_not_wide(table: Table, predictors: list[Column]) -> None:
    if len(predictors) > len(table):
        problem = "There are more predictors than rows"
    elif len(predictors) > 2 and all(re.fullmatch(r"(1[89]|20)\d\d", c.name) for c in predictors):
        problem = "The table has a year in each column"
    else:
        return
    if table.options.transpose:
        raise InputError(f"{problem}. Choose some with ", Setting("x"), f". {table.listing()}")
    raise InputError(
        f"{problem}. Add ", Setting("transpose"), ", or choose columns with ", Setting("x"), "."
    )


def feature_columns(
    table: Table, columns: str | None, taken: Sequence[Column | None] = ()
) -> FeatureColumns:
    """The features: the columns that the user lists, or else all the measurements not `taken`."""
    if columns:
        features, notes = [c for c in _named(table, columns) if c not in taken], []
    else:
        free = _FreeColumns(table, taken)
        features = free.take(free.having(Role.MEASUREMENT))
        notes = free.describe_rest()
    if not features:
        raise InputError(
            "No column of measurements is left to use. Name the features with ",
            Setting("columns"),
            ". ",
            " ".join(notes) or table.listing(),
        )
    return FeatureColumns(features, notes)


def label_column(table: Table) -> Column:
    """The classes: a column with a usual name, or the only one of repeated text, or the last."""
    free = _FreeColumns(table, list(table.excluded))
    named = next((c for c in map(table.find, _LABEL_NAMES) if c in free.roles), None)
    if named is not None and named.name.lower() != "y":
        return named
    texts = free.having(Role.TEXT, Role.YES_NO, Role.IDENTIFIER)
    repeated = [column for column in texts if column.kind == "text" and _repeats(column)]
    if len(repeated) > 1:
        names = list_names([column.name for column in repeated])
        raise InputError(f"The classes could be in {names}. Choose with ", Setting("labels"), ".")
    if repeated:
        return repeated[0]
    # A person with several rows can be a class, as in recognising speakers or faces.
    people = [c for c in free.roles if _PERSON_NAME.fullmatch(_words_of(c.name)) and _repeats(c)]
    usable = {*people, *free.having(Role.MEASUREMENT, Role.TEXT, Role.YES_NO)}
    candidates = [column for column in free.roles if column in usable]
    return named or (candidates or table.columns)[-1]


def _repeats(column: Column) -> bool:
    return 2 <= len(column.cells.unique()) <= len(column.cells) / 2


def model_columns(
    table: Table, names: Sequence[str] | None, n_columns: int, columns: str | None = None
) -> list[Column]:
    """The columns for a fitted model: those that the user lists, or else those of its `names`.

    A model that has no names takes the columns of numbers in their order.
    """
    if columns is not None:
        found = table.join_dates_and_times(table.pick(columns))
    elif names is not None:
        found = _match_names(table, names)
    else:
        found = table.of_kind("number")
        if len(found) != n_columns:
            found = _FreeColumns(table, []).having(Role.MEASUREMENT)
    if len(found) != n_columns:
        raise InputError(
            f"The model takes {n_columns} columns, not {len(found)}. Name them in order with ",
            Setting("columns"),
            ".",
        )
    return found


def _match_names(table: Table, names: Sequence[str]) -> list[Column]:
    found = [table.find(name) for name in names]
    absent = [name for name, column in zip(names, found, strict=True) if column is None]
    if not absent:
        return [column for column in found if column is not None]
    if len(table.names) == len(names) and not table.has_header:
        return table.columns
    raise InputError(
        f"The model needs {list_names(absent)}, which the file lacks. {table.listing()} "
        "Rename them to match."
    )


def kept_columns(table: Table, keep: str | None) -> list[Column]:
    """The input's columns to repeat in the output: all, those listed, or "none"."""
    if keep is None:
        return table.columns
    if keep.strip().lower() in ("none", "") and table.find(keep) is None:
        return []
    return table.pick(keep)


def _named(table: Table, wanted: str) -> list[Column]:
    """The listed columns, less any that are excluded from a range."""
    columns = [column for column in table.pick(wanted) if column not in table.excluded]
    if not columns:
        raise InputError(
            Message(Setting("exclude"), f" leaves out all of {wanted!r}. Name other columns.")
        )
    return columns
