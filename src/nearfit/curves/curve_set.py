"""The regressions behind one `smooth`, a group each, for `Smooth`, the plots and the command."""

import datetime
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearfit.curves import durations
from nearfit.curves.columns import Axis
from nearfit.curves.groups import narrow
from nearfit.curves.table import Points, Table
from nearfit.regression.bands import check_band
from nearfit.regression.fits.base import Description, Queries, Sample
from nearfit.regression.models.interface import Target
from nearfit.regression.regression import Band, Output, Regression, WithErrors
from nearfit.regression.settings import Settings, refuse_unknown
from nearfit.runtime.arrays import Floats, complete_rows
from nearfit.runtime.messages import InputError
from nearfit.runtime.threads import map_blocks, threads

if TYPE_CHECKING:
    import pandas as pd

# The choices for a smaller group are mostly Python, and threads would only wait for its lock.
_ROWS_FOR_THREADS = 400


class Curve(NamedTuple):
    """One output of one group."""

    key: Hashable
    n_rows: int
    output: Output


class CurveSet:
    """Results have a row for each point and a column for each output, with NaN for gaps.

    None stands for the input's own rows.
    """

    def __init__(
        self,
        table: Table,
        regressions: dict[Hashable, Regression],
        level: float,
        n_jobs: int | None,
    ) -> None:
        self.table, self.schema, self.regressions = table, table.schema, regressions
        self.level, self.n_jobs = level, n_jobs
        self.settings = next(iter(regressions.values())).settings

    @classmethod
    def fit(
        cls, table: Table, options: dict[str, Any], level: float, n_jobs: int | None
    ) -> "CurveSet":
        """Fit each group that has a complete row."""
        check_band(level, "confidence")
        points, Y = table.points, table.Y
        usable = points.is_complete & complete_rows(Y)
        if points.weights is not None:
            usable &= points.weights > 0
        groups = narrow(points.groups, usable)
        if not groups:
            raise ValueError(
                f"None of the {len(Y)} rows has both x and y. Give at least one that does."
            )
        settings = _settings(options, table.schema.axes)
        if len(groups) > 1:
            settings = _with_shared_family(settings, Y[usable])

        def fit(key: Hashable) -> Regression:
            rows = groups[key]
            weights = None if points.weights is None else points.weights[rows]
            sample = Sample(table.schema.queries(points, rows), Y[rows], weights)
            return _fit_group(key, sample, settings)

        keys = list(groups)
        is_shared_out = not settings.has_width and len(Y) >= _ROWS_FOR_THREADS * len(keys)
        with threads(n_jobs):
            fits = (
                map_blocks(fit, keys, "Fitting groups") if is_shared_out else list(map(fit, keys))
            )
        return cls(table, dict(zip(keys, fits, strict=True)), level, n_jobs)

    @property
    def n_left_out(self) -> int:
        return len(self.table.Y) - sum(len(own.sample.Y) for own in self.regressions.values())

    @property
    def output_names(self) -> list[str]:
        """What tells the outputs apart: the response, the quantile level, both or nothing."""
        return output_names(self.schema.responses, self.settings.levels)

    @property
    def observed(self) -> Floats:
        """The response of each output."""
        return np.repeat(self.table.Y, max(len(self.settings.levels), 1), axis=1)

    def curves(self) -> Iterator[Curve]:
        """Each output of each group."""
        for key, regression in self.regressions.items():
            with threads(self.n_jobs):
                outputs = regression.outputs
            yield from (Curve(key, len(regression.sample.Y), output) for output in outputs)

    def predict(self, points: Points | None) -> Floats:
        return self._gather(points, lambda own, queries, _: [own.predict(queries)], 1, ())[0]

    def band(
        self, points: Points | None, level: float | None = None, kind: str = "confidence"
    ) -> Band:
        """A prediction band is for each point's own weight, or a typical one where it has none."""
        level = self.level if level is None else level
        check_band(level, kind)

        def compute(own: Regression, queries: Queries | None, weights: Floats | None) -> Band:
            return own.band(queries, level, kind, weights)

        return Band(*self._gather(points, compute, 3, ()))

    def estimate(self, points: Points | None, target: Target, *, errors: bool) -> WithErrors:
        """As `Regression.estimate`. Slopes along dates are per second."""
        sizes = {
            "fit": 1,
            "gradient": len(self.schema.axes),
            "coefficients": len(self.schema.term_names),
        }
        found = self._gather(
            points,
            lambda own, queries, _: own.estimate(queries, target, errors=errors),
            2,
            (sizes[target],),
        )
        return WithErrors(*found)

    def slopes(self, points: Points | None, per: Any, *, errors: bool) -> WithErrors:
        """The gradient, with slopes along dates and durations in the unit of time `per`."""
        seconds = durations.to_seconds(per, "per")
        units = np.array([seconds if axis.is_time else 1.0 for axis in self.schema.axes])
        return WithErrors(
            *(part * units for part in self.estimate(points, "gradient", errors=errors))
        )

    def coefficient_columns(self, points: Points | None) -> list[tuple[str, Floats]]:
        """Each local coefficient and its standard error, if there are linear columns."""
        if not self.schema.linear:
            return []
        names = [f"coef_{term}" for term in self.schema.term_names]
        return name_terms(
            self.estimate(points, "coefficients", errors=True), names, self.output_names
        )

    def _gather(
        self,
        points: Points | None,
        compute: Callable[[Regression, Queries | None, Floats | None], Sequence[Floats]],
        n_results: int,
        shape: tuple[int, ...],
    ) -> Floats:
        """Put the groups' results together."""
        are_own, points = points is None, points or self.table.points
        if unknown := [key for key in points.groups if key not in self.table.points.groups]:
            known = ", ".join(map(repr, list(self.table.points.groups)[:10]))
            raise ValueError(f"The fit has no group {unknown[0]!r}. Use its own, such as {known}.")
        n_outputs = len(self.schema.responses) * max(len(self.settings.levels), 1)
        results = np.full((n_results, len(points.X), n_outputs, *shape), np.nan)
        with threads(self.n_jobs):
            for key, rows in narrow(points.groups, points.is_complete).items():
                if (regression := self.regressions.get(key)) is None:
                    continue
                n_rows = len(points.X) if isinstance(rows, slice) else len(rows)
                # A regression's own rows are already sorted.
                is_whole = are_own and n_rows == len(regression.sample.Y)
                queries = None if is_whole else self.schema.queries(points, rows)
                weights = None if points.weights is None else points.weights[rows]
                for result, values in zip(
                    results, compute(regression, queries, weights), strict=True
                ):
                    result[rows] = values
        return results

    @property
    def not_constant(self) -> list[int]:
        """The predictors that are not constant, or the first if all are."""
        X = self.table.points.X
        return np.flatnonzero(np.nanmax(X, axis=0) > np.nanmin(X, axis=0)).tolist() or [0]

    @property
    def varying(self) -> list[int]:
        """The predictors that some fit depends on."""
        widths = [
            fit.description.relative_widths for own in self.regressions.values() for fit in own.fits
        ]
        if any(own is None for own in widths):
            return self.not_constant
        return np.flatnonzero(np.isfinite(np.array(widths)).any(axis=0)).tolist()

    def folded(self, X: Floats) -> Floats:
        """`X` with each column that runs through several periods brought into the first."""
        if (periods := self.settings.periods(X.shape[1])) is None:
            return X
        own, folded = self.table.points.X, X.copy()
        for i in self.folded_columns:
            zero = self.schema.axes[i].start_of_cycles
            start = zero + (np.nanmin(own[:, i]) - zero) // periods[i] * periods[i]
            folded[:, i] = start + (X[:, i] - start) % periods[i]
        return folded

    @cached_property
    def folded_columns(self) -> list[int]:
        """The predictors that run through more than one period."""
        X = self.table.points.X
        if (periods := self.settings.periods(X.shape[1])) is None:
            return []
        return np.flatnonzero(np.nanmax(X, axis=0) - np.nanmin(X, axis=0) > periods).tolist()

    def grid(self, size: int, key: Hashable, varying: list[int]) -> Points:
        """`size` even steps along some predictors of a group. Others stay at their medians."""
        X = self.folded(self.regressions[key].sample.predictors.X)
        steps = [
            np.linspace(column.min(), column.max(), size)
            if i in varying
            else np.quantile(column, [0.5], method="lower")
            for i, column in enumerate(X.T)
        ]
        grid = np.column_stack([axis.ravel() for axis in np.meshgrid(*steps, indexing="ij")])
        own = self.table.points.linear[self.table.points.groups[key]]
        linear = np.nanquantile(own, 0.5, axis=0, method="lower") if own.size else np.empty(0)
        return Points(grid, np.tile(linear, (len(grid), 1)), {key: slice(None)})

    def frame_of(self, points: Points | None) -> list[tuple[str, Any]]:
        """The groups, predictors and linear columns of some points, as the user would give them."""
        exact = self.table.exact_x if points is None else {}
        points = points or self.table.points
        columns = []
        for position, name in enumerate(self.schema.by):
            keys = np.full(len(points.X), None)
            for key, rows in points.groups.items():
                keys[rows] = key[position] if len(self.schema.by) > 1 else key  # type: ignore[index]
            columns.append((name, keys))
        for i, axis in enumerate(self.schema.axes):
            values = points.X[:, i]
            columns.append(
                (axis.name, _restore(axis, exact[i], values) if i in exact else axis.decode(values))
            )
        for column, values in zip(self.schema.linear, points.linear.T, strict=True):
            if column.categories is not None:
                values = np.array([*column.categories, None])[
                    np.nan_to_num(values, nan=-1).astype(int)
                ]
            columns.append((column.name, values))
        return columns

    def width_of(self, description: Description) -> Any:
        """A fit's width as the user would give it: a duration along dates."""
        if description.width_kind != "bandwidth":
            return description.width
        axes = self.schema.axes
        widths = [
            datetime.timedelta(seconds=width) if axis.is_time and width < np.inf else width
            for axis, width in zip(
                axes, (np.ones(len(axes)) * description.width).tolist(), strict=True
            )
        ]
        return widths[0] if len(set(widths)) == 1 else widths

    def describe_cycle(self, description: Description) -> str:
        """The period of the cycle that a curve does not follow."""
        assert description.missed_cycle is not None and description.relative_widths is not None
        axis = self.schema.axes[int(description.relative_widths.argmin())]
        return (
            durations.describe(description.missed_cycle)
            if axis.is_time
            else f"{description.missed_cycle:.4g}"
        )

    def left_out(self, description: Description) -> list[str]:
        """The predictors that a fit chose to do without."""
        widths = description.relative_widths
        return (
            []
            if widths is None
            else [self.schema.axes[i].name for i in np.flatnonzero(np.isinf(widths))]
        )


def output_names(responses: list[str], levels: list[float]) -> list[str]:
    """As `CurveSet.output_names`."""
    by_response = [[name] for name in responses] if len(responses) > 1 else [[]]
    by_level = [[f"{level:g}"] for level in levels] if len(levels) > 1 else [[]]
    return ["_".join(response + level) for response in by_response for level in by_level]


def name_band(band: Band, outputs: list[str]) -> list[tuple[str, Floats]]:
    """The columns of a fit and its band, output by output."""
    return [
        (f"{kind}_{output}" if output else kind, values[:, i])
        for i, output in enumerate(outputs)
        for kind, values in band._asdict().items()
    ]


def name_terms(found: WithErrors, terms: list[str], outputs: list[str]) -> list[tuple[str, Floats]]:
    """The columns of some slopes or coefficients, each followed by its standard error."""
    return [
        ("_".join(filter(None, [term, output, suffix])), values[:, i, position])
        for i, output in enumerate(outputs)
        for position, term in enumerate(terms)
        for suffix, values in (("", found.values), ("std", found.errors))
    ]


def _restore(axis: Axis, exact: np.ndarray, numbers: Floats) -> "np.ndarray | pd.Series":
    if axis.is_time or not np.isnan(numbers).any():
        return axis.in_zone(exact)
    import pandas as pd

    return pd.arrays.IntegerArray(exact, np.isnan(numbers))


def _settings(options: dict[str, Any], axes: list[Axis]) -> Settings:
    """The options, with durations counted as their predictors are."""
    refuse_unknown(options, also=("weights", "by", "linear", "level", "n_jobs"))
    for name in ("bandwidth", "period"):
        if (value := options.get(name)) is not None:
            values = list(value) if np.ndim(value) else [value] * len(axes)
            if len(values) == len(axes):
                lengths = [
                    axis.to_length(own, name) for axis, own in zip(axes, values, strict=True)
                ]
                options = options | {name: lengths}
    return Settings(**options)


def _with_shared_family(settings: Settings, Y: Floats) -> Settings:
    """A 0/1 response is binomial in every group, even in one that has a single outcome."""
    is_open = settings.family == "auto" and not settings.has_width and settings.may_have_family
    is_binary = is_open and np.all((Y == 0) | (Y == 1)) and Y.min() < Y.max()
    return settings.replace(family="binomial") if is_binary else settings


def _fit_group(key: Hashable, sample: Sample, settings: Settings) -> Regression:
    try:
        return Regression.fit(sample, settings)
    except ValueError as error:
        if key is None:
            raise
        raise InputError(f"In group {key!r}: ", *error.args) from None
