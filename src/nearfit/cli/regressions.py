"""Apply a curve or a `LocalRegression` to a table, for `nearfit smooth` and `nearfit apply`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearfit.curves import Smooth
from nearfit.curves.curve_set import CurveSet, name_band, name_terms, output_names
from nearfit.curves.result import curves_of
from nearfit.curves.table import Points
from nearfit.regression.regression import Band, WithErrors
from nearfit.tables import roles
from nearfit.tables.column import Column
from nearfit.tables.table import Table
from nearfit.tables.write import NewColumns


class Wanted(NamedTuple):
    """Which columns to add beside the fit."""

    band: str = "confidence"
    slope: str | None = None
    """The unit of time for slopes along dates, if slopes are wanted."""


def as_frame(columns: Sequence[Column], values: Any = Column.values) -> pd.DataFrame:
    """Columns by their names, each read by `values`."""
    return pd.concat([pd.Series(values(c), name=c.name, copy=False) for c in columns], axis=1)


def labels_or_values(column: Column) -> Any:
    """Text as it is, and anything else as numbers or dates."""
    return column.labels() if column.kind == "text" else column.values()


def read_inputs(table: Table, model: Any, columns: str | None = None) -> Any:
    """What a model needs of a table. `columns` lists the predictors, if the user has."""
    if isinstance(model, Smooth):
        return read_points(table, curves_of(model), columns)
    names = getattr(model, "feature_names_in_", None)
    found = roles.model_columns(table, names, model.n_features_in_, columns)
    frame = as_frame(found, Column.numbers if model.linear is None else labels_or_values)
    return frame if names is None else frame.set_axis(names, axis=1)


def read_points(table: Table, curves: CurveSet, columns: str | None = None) -> Points:
    """The points at which a table asks for a fit."""
    schema = curves.schema
    names = [axis.name for axis in schema.axes]
    x = as_frame(roles.model_columns(table, names, len(names), columns)).set_axis(names, axis=1)
    linear = {
        own.name: (Column.numbers if own.categories is None else Column.labels)(
            _named(table, own.name)
        )
        for own in schema.linear
    }
    by = {}
    for position, name in enumerate(schema.by):
        keys: Any = curves.table.points.groups
        known = {
            str(key): key for key in (own[position] if len(schema.by) > 1 else own for own in keys)
        }
        by[name] = pd.Series(
            [known.get(label, label) for label in _named(table, name).labels()], dtype=object
        )
    weights = table.find(schema.weights) if schema.weights else None
    points = schema.read(x, by=by or None, linear=linear or None)
    return points if weights is None else points._replace(weights=np.nan_to_num(weights.numbers()))


def _named(table: Table, name: str) -> Column:
    return roles.model_columns(table, [name], 1)[0]


def new_columns(inputs: Any, model: Any, wanted: Wanted) -> NewColumns:
    """The columns that a model adds, for what `read_inputs` returned."""
    if isinstance(model, Smooth):
        return curve_columns(curves_of(model), inputs, wanted)
    return _estimator_columns(inputs, model, wanted)


def curve_columns(curves: CurveSet, points: Points | None, wanted: Wanted) -> NewColumns:
    """The fit and its band, then any slopes and coefficients."""
    outputs = curves.output_names
    columns = name_band(curves.band(points, kind=wanted.band), outputs)
    if wanted.slope is not None:
        slopes = curves.slopes(points, wanted.slope, errors=True)
        columns += name_terms(
            slopes, _slope_names([axis.name for axis in curves.schema.axes]), outputs
        )
    return columns + curves.coefficient_columns(points)


def _slope_names(predictors: list[str]) -> list[str]:
    return [f"slope_{name}" for name in predictors] if len(predictors) > 1 else ["slope"]


def _estimator_columns(frame: pd.DataFrame, model: Any, wanted: Wanted) -> NewColumns:
    is_complete = frame.notna().all(axis=1).to_numpy()
    rows = (
        frame[is_complete] if hasattr(model, "feature_names_in_") else frame[is_complete].to_numpy()
    )
    levels = [] if model.quantile is None else np.ravel(model.quantile).tolist()
    n_outputs = np.size(model.residual_scale_)
    outputs = output_names([str(i + 1) for i in range(n_outputs // max(len(levels), 1))], levels)

    def for_all_rows(compute: Any, n_results: int, *shape: int) -> Any:
        results = np.full((n_results, len(frame), n_outputs, *shape), np.nan)
        if len(rows):
            results[:, is_complete] = np.reshape(
                compute(), (n_results, len(rows), n_outputs, *shape)
            )
        return results

    band = for_all_rows(
        lambda: [model.predict(rows), *model.predict_interval(rows, kind=wanted.band)], 3
    )
    columns = name_band(Band(*band), outputs)
    if wanted.slope is not None:
        names = _slope_names(model.gradient_names_)
        slopes = for_all_rows(lambda: model.gradient(rows, return_std=True), 2, len(names))
        columns += name_terms(WithErrors(*slopes), names, outputs)
    if model.linear is not None:
        names = [f"coef_{name}" for name in model.coefficient_names_]
        found = for_all_rows(lambda: model.coefficients(rows, return_std=True), 2, len(names))
        columns += name_terms(WithErrors(*found), names, outputs)
    return columns
