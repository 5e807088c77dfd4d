"""Checks and conversions of users' columns that `LocalRegression` and `smooth` share."""

from typing import Any, NamedTuple

import numpy as np

from nearfit.runtime.arrays import Floats
from nearfit.runtime.messages import InputError, Setting

_EXACT_IN_FLOATS = 2**53
_MOST_CATEGORIES = 200
_ANSWERS = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}


def check_weights(weights: Floats, n_rows: int, name: str) -> Floats:
    """Return prior weights if they are usable."""
    if weights.shape != (n_rows,):
        raise InputError(
            Setting(name), f" has shape {weights.shape}. Give one weight for each of {n_rows} rows."
        )
    if not np.all((weights >= 0) & (weights < np.inf)):
        raise InputError(
            Setting(name), " must be finite and not negative. Use 0 to leave a row out."
        )
    if not weights.any():
        raise InputError(
            "All values of ", Setting(name), " are zero. Give some row a weight above zero."
        )
    return weights


def check_same_order(**columns: Any) -> None:
    """Refuse pandas objects that label the same rows in different orders."""
    indexes = [(name, data.index) for name, data in columns.items() if hasattr(data, "iloc")]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if (
            len(index) == len(first)
            and not index.equals(first)
            and index.isin(first).all()
            and first.isin(index).all()
        ):
            raise ValueError(
                f"{first_name} and {name} have the same index in different orders, so pairing them "
                f"by position would mix up their rows. Align them with "
                f"{name}.loc[{first_name}.index], or pass .to_numpy() of each if their positions "
                "do match."
            )


def integer_origin(values: np.ndarray) -> int:
    """What to count whole numbers from, so that floats keep all their digits. Usually it is 0."""
    if values.dtype.kind not in "iu" or len(values) == 0:
        return 0
    low, high = int(values.min()), int(values.max())
    return low if max(high, -low) > _EXACT_IN_FLOATS and high - low < 2**62 else 0


def from_origin(values: np.ndarray, origin: int) -> Floats:
    """Numbers less a whole `origin`, with the subtraction done before any rounding."""
    if origin == 0 or values.dtype.kind not in "iu":
        return (values.astype(np.float64, copy=False) - float(origin)) + (
            int(float(origin)) - origin
        )
    high, low = divmod(origin, 2**32)
    highs, lows = np.divmod(values.astype(values.dtype.kind + "8"), 2**32)
    return (highs.astype(np.float64) - high) * 2.0**32 + (lows.astype(np.float64) - low)


def as_series(column: Any) -> Any:
    """Any one column as a pandas Series."""
    import pandas as pd

    return column.to_pandas() if hasattr(column, "to_pandas") else pd.Series(column)


def yes_no_as_numbers(column: Any) -> Floats | None:
    """1 for yes or true and 0 for no or false, with NaN for gaps, if those are all it holds."""
    import pandas as pd

    codes, words = pd.factorize(as_series(column))
    answers = [_ANSWERS.get(str(word).strip().lower()) for word in words[: 4 * len(_ANSWERS)]]
    if len(answers) < len(words) or not answers or None in answers:
        return None
    return np.array([*answers, np.nan])[codes]


class LinearColumn(NamedTuple):
    """A column of the local model. Text has an indicator for each category but the first."""

    name: str
    categories: list[str] | None = None

    @classmethod
    def of(cls, name: str, column: Any) -> "LinearColumn":
        """How to read a column like this one."""
        import pandas as pd

        series = as_series(column).infer_objects()
        if series.dtype.kind in "mM":
            raise InputError(
                Setting("linear"), f" holds dates or durations in {name}. Convert them to numbers."
            )
        if series.dtype.kind in "fiub" or pd.api.types.infer_dtype(series) in (
            "floating",
            "integer",
            "mixed-integer-float",
        ):
            return cls(name)
        categories = sorted({str(value) for value in series.dropna().unique()})
        if isinstance(series.dtype, pd.CategoricalDtype):
            categories = [
                str(value) for value in series.cat.remove_unused_categories().cat.categories
            ]
        if len(categories) > _MOST_CATEGORIES:
            raise InputError(
                f"{name} has {len(categories):,} categories, and a column in ",
                Setting("linear"),
                f" may have {_MOST_CATEGORIES}. Merge some, or leave it out.",
            )
        return cls(name, categories)

    @property
    def term_names(self) -> list[str]:
        if self.categories is None:
            return [self.name]
        return [f"{self.name}[{category}]" for category in self.categories[1:]]

    def to_numbers(self, column: Any) -> Floats:
        """The numbers, or each category's position, with NaN for gaps."""
        import pandas as pd

        series = as_series(column)
        if self.categories is None:
            return series.to_numpy(np.float64, na_value=np.nan)
        codes, values = pd.factorize(series)
        positions = {category: position for position, category in enumerate(self.categories)}
        for value in map(str, values):
            if value not in positions:
                raise ValueError(
                    f"{self.name} holds {value!r}, which the fit has not seen. Use its own "
                    f"categories, such as {', '.join(map(repr, self.categories[:10]))}."
                )
        return np.array([*(positions[str(value)] for value in values), np.nan])[codes]

    def to_terms(self, numbers: Floats) -> Floats:
        """The columns of the local model, from `to_numbers`."""
        if self.categories is None:
            return numbers[:, None]
        indicators = numbers[:, None] == np.arange(1, len(self.categories))
        return np.where(np.isnan(numbers)[:, None], np.nan, indicators)


def linear_terms(columns: list[LinearColumn], numbers: Floats) -> Floats:
    """The terms of several linear columns, side by side."""
    if not columns:
        return numbers
    return np.hstack(
        [column.to_terms(values) for column, values in zip(columns, numbers.T, strict=True)]
    )


def text_predictor(name: str) -> InputError:
    """The error for text among the columns that set distances."""
    return InputError(
        f"{name} holds text, which has no distances. Give it as ",
        Setting("by"),
        " for a curve for each of its values, or as ",
        Setting("linear"),
        " to let it shift the local fit.",
    )
