"""Turn the columns that people have, with their dates and gaps, into numbers and back."""

import datetime
import re
from typing import Any, NamedTuple

import numpy as np

from nearfit.runtime.arrays import Floats

_SECOND = np.timedelta64(1, "s")


class Axis(NamedTuple):
    """How one column is counted. Dates are seconds from `origin`, whatever unit they came in."""

    name: str
    kind: str = "number"
    """One of "number", "duration", "date" and "zoned date"."""
    origin: str = ""
    zone: str = ""

    def encode(self, column: "Column") -> Floats:
        """The column as numbers, with NaN where it has gaps."""
        kind, values, _ = column
        if kind != self.kind:
            if np.isnan(values).all():
                return np.full(len(values), np.nan)
            raise ValueError(
                f"{self.name} was fitted on {self.kind}s but now holds {kind}s. Convert it to "
                "match."
            )
        if kind == "number":
            return values
        return (values - np.datetime64(self.origin) if self.origin else values) / _SECOND

    def decode(self, numbers: Floats) -> Any:
        """The values that `numbers` stand for."""
        if self.kind == "number":
            return numbers
        offsets = np.round(numbers * 1e6).astype("timedelta64[us]")
        values = np.datetime64(self.origin) + offsets if self.origin else offsets
        if not self.zone:
            return values
        import pandas as pd

        return pd.DatetimeIndex(values, tz="UTC").tz_convert(self.zone)

    def to_bandwidth(self, value: Any) -> Any:
        """A bandwidth in the units that `encode` counts in."""
        is_duration = isinstance(value, datetime.timedelta | np.timedelta64) or (
            isinstance(value, str) and any(map(str.isalpha, value))
        )
        if is_duration == (self.kind == "number"):
            wanted = "a number" if is_duration else "a duration, such as '30 days' or '12h'"
            raise ValueError(
                f"{self.name} holds {self.kind}s, so its bandwidth must be {wanted}; got {value!r}."
            )
        return _to_seconds(value) if is_duration else value


def _to_seconds(duration: Any) -> float:
    import pandas as pd

    if isinstance(duration, str):
        if re.fullmatch(r"[\d. ]+[mM]", duration):
            raise ValueError(
                f"The bandwidth {duration!r} could be minutes or months. Write 'min' for minutes, "
                "and give months in days, such as '30 days'."
            )
        # pandas wants capitals for days and weeks.
        duration = re.sub(r"(?<![a-z])[dw]\b", lambda unit: unit[0].upper(), duration)
    try:
        return pd.Timedelta(duration) / pd.Timedelta(seconds=1)
    except ValueError:
        raise ValueError(
            f"The bandwidth {duration!r} is not a fixed duration. Give it in days, hours, minutes "
            "or seconds, such as '30 days'."
        ) from None


class Column(NamedTuple):
    """What a column holds, and its values as floats, or as NumPy durations or dates in UTC."""

    kind: str
    values: Any
    zone: str = ""


class Columns(NamedTuple):
    """Columns as numbers, with a row a sample and NaN for gaps."""

    axes: list[Axis]
    values: Floats
    is_flat: bool


def read_columns(data: Any, label: str, axes: list[Axis] | None = None) -> Columns:
    """Read one column or several. Given the `axes` of an earlier read, count in the same way."""
    named, is_flat = _split(data, label)
    if axes is not None and hasattr(data, "columns") and {axis.name for axis in axes} <= set(named):
        named = {axis.name: named[axis.name] for axis in axes}
    if axes is not None and len(named) != len(axes):
        raise ValueError(
            f"{label} has {len(named)} columns but the fit has {len(axes)} "
            f"({', '.join(axis.name for axis in axes)}). Give the same columns, with a row a point."
        )
    columns = [_read_column(column, name) for name, column in named.items()]
    if axes is None:
        pairs = zip(named, columns, strict=True)
        axes = [Axis(name, kind, _origin(values), zone) for name, (kind, values, zone) in pairs]
    encoded = [axis.encode(column) for axis, column in zip(axes, columns, strict=True)]
    return Columns(axes, np.column_stack(encoded), is_flat)


def _split(data: Any, label: str) -> tuple[dict[str, Any], bool]:
    if hasattr(data, "columns"):
        if len(set(data.columns)) < len(data.columns):
            raise ValueError(f"{label} has several columns of the same name. Rename them.")
        named = {str(name): data[name] for name in data.columns}
    elif hasattr(data, "to_numpy") and hasattr(data, "name"):
        return {str(data.name or label): data}, True
    else:
        array = np.asanyarray(data)
        if array.ndim <= 1:
            return {label: array.reshape(-1)}, True
        if array.ndim > 2:
            raise ValueError(f"{label} has {array.ndim} dimensions. Give a column or a table.")
        named = {f"{label}{i + 1}": column for i, column in enumerate(array.T)}
    if not named:
        raise ValueError(f"{label} has no columns. Give it at least one.")
    return named, False


def _origin(values: Any) -> str:
    known = values[~np.isnat(values)] if values.dtype.kind == "M" else values[:0]
    return str(known.min().astype("datetime64[s]")) if len(known) else ""


def _read_column(data: Any, name: str) -> Column:
    if isinstance(data, np.ndarray) and data.dtype.kind in "fiub":
        column = Column("number", np.ma.filled(data.astype(np.float64, copy=False), np.nan))
    else:
        column = _read_with_pandas(data, name)
    if column.kind == "number" and np.isinf(column.values).any():
        raise ValueError(
            f"{name} is infinite at position {np.isinf(column.values).argmax()}. Make that value "
            "missing (NaN) to leave its row out."
        )
    return column


def _read_with_pandas(column: Any, name: str) -> Column:
    import pandas as pd

    series = column.to_pandas() if hasattr(column, "to_pandas") else pd.Series(column)
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if series.dtype.kind not in "fiubmM":
        series = _convert_objects(series.astype(object), name)
    if series.dtype.kind == "m":
        return Column("duration", pd.TimedeltaIndex(series).to_numpy())
    if series.dtype.kind != "M":
        return Column("number", series.to_numpy(np.float64, na_value=np.nan))
    dates = pd.DatetimeIndex(series)
    if dates.tz is None:
        return Column("date", dates.to_numpy())
    zone = getattr(dates.tz, "key", None) or getattr(dates.tz, "zone", None) or "UTC"
    return Column("zoned date", dates.tz_convert(None).to_numpy(), zone)


def _convert_objects(series: Any, name: str) -> Any:
    import pandas as pd

    known = series.dropna()
    first = known.iloc[0] if len(known) else 0.0
    try:
        if isinstance(first, datetime.timedelta | np.timedelta64):
            return pd.to_timedelta(series)
        if isinstance(first, str) and first[4:5] == "-" and first[:4].isdigit():
            return pd.to_datetime(series, format="ISO8601", utc=pd.Timestamp(first).tz is not None)
        if isinstance(first, datetime.date | np.datetime64):
            return pd.to_datetime(series, utc=getattr(first, "tzinfo", None) is not None)
        return series.where(series.notna(), np.nan).astype(np.float64)
    except (ValueError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(
            f"{name} is not all numbers or all dates ({cause}). Convert it first, with "
            "pandas.to_numeric or pandas.to_datetime."
        ) from None
