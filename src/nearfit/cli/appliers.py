"""What `nearfit apply` does with each kind of saved model. A new kind is one class here."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from nearfit.cli.samples import name_axes, spread, stack
from nearfit.runtime.arrays import complete_rows
from nearfit.runtime.messages import InputError, Message, Setting
from nearfit.runtime.wording import count
from nearfit.tables import roles
from nearfit.tables.table import Table
from nearfit.tables.write import NewColumns

DEFAULT_THRESHOLD = 0.05


class Applier(ABC):
    """The steps from a part of the input to its new columns. It holds options, never the model."""

    @abstractmethod
    def inputs(self, table: Table, model: Any, columns: str | None) -> Any:
        """What the model needs of a table. `columns` are those that the user listed."""

    @abstractmethod
    def results(self, inputs: Any, model: Any) -> NewColumns:
        """The columns to add. This step may run on a cluster."""

    def describe(self, new: NewColumns) -> list[str]:
        """Take note of one more part's results, and give the summary's lines so far."""
        return []


def choose_applier(model: Any, *, band: str, slope: str | None, threshold: float | None) -> Applier:
    """The applier for a loaded model."""
    if slope is not None and not hasattr(model, "gradient"):
        raise InputError(Setting("slope"), " is for curves. Leave it out for this model.")
    if hasattr(model, "classes_"):
        return _ClassifierApplier(model, threshold)
    if threshold is not None:
        raise InputError(Setting("threshold"), " is for classifiers. Leave it out for this model.")
    return _MapApplier() if hasattr(model, "transform") else _RegressionApplier(band, slope)


class _RegressionApplier(Applier):
    """For a `LocalRegression` or the result of `smooth`, whose columns may be dates or text."""

    def __init__(self, band: str, slope: str | None) -> None:
        self._band, self._slope = band, slope

    def inputs(self, table: Table, model: Any, columns: str | None) -> Any:
        from nearfit.cli.regressions import read_inputs

        return read_inputs(table, model, columns)

    def results(self, inputs: Any, model: Any) -> NewColumns:
        from nearfit.cli.regressions import Wanted, new_columns

        return new_columns(inputs, model, Wanted(self._band, self._slope))


class _RowApplier(Applier):
    """For models of rows of numbers. A row with a missing value gets no results."""

    def inputs(self, table: Table, model: Any, columns: str | None) -> Any:
        names = getattr(model, "feature_names_in_", None)
        return stack(roles.model_columns(table, names, model.n_features_in_, columns))

    def results(self, inputs: Any, model: Any) -> NewColumns:
        is_complete = complete_rows(inputs)
        # Even a part with no complete row must give columns of the right names and types.
        rows = inputs[is_complete] if is_complete.any() else np.ones((1, inputs.shape[1]))
        if hasattr(model, "feature_names_in_"):
            rows = pd.DataFrame(rows, columns=model.feature_names_in_, copy=False)
        return [(name, spread(values, is_complete)) for name, values in self.estimate(rows, model)]

    @abstractmethod
    def estimate(self, rows: Any, model: Any) -> NewColumns:
        """The results for complete rows."""


class _MapApplier(_RowApplier):
    def estimate(self, rows: Any, model: Any) -> NewColumns:
        return name_axes(model.transform(rows))


class _ClassifierApplier(_RowApplier):
    def __init__(self, model: Any, threshold: float | None) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(Setting("threshold"), f" must be from 0 to 1; got {threshold}.")
        self._is_given = bool(threshold)
        self._threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        self._n_refused = 0
        # The word must not be mistaken for a class.
        self._unknown = "unknown"
        while self._unknown in model.classes_.astype(str):
            self._unknown += "?"

    def estimate(self, rows: Any, model: Any) -> NewColumns:
        classes, probabilities, scores = model.classify(rows)
        if scores is None:
            if self._is_given:
                raise InputError(
                    "This classifier was saved by nearfit 0.1, and has no scores. Leave ",
                    Setting("threshold"),
                    " out, or fit it again.",
                )
            return [("predicted", classes), ("probability", probabilities)]
        predicted = classes
        if self._threshold > 0:
            predicted = np.where(scores < self._threshold, self._unknown, classes.astype(str))
        return [
            ("predicted", predicted),
            ("probability", probabilities),
            ("nearest", classes),
            ("score", scores),
        ]

    def describe(self, new: NewColumns) -> list[str]:
        scores = dict(new).get("score")
        if scores is None or self._threshold == 0:
            return []
        self._n_refused += pc.sum(pc.less(scores, self._threshold), min_count=0).as_py()
        return [
            Message(
                f"Answered {self._unknown} for {count(self._n_refused, 'row')} with a score below ",
                Setting("threshold", self._threshold),
                ".",
            )
        ]
