"""One map with the evidence on how far to trust it, for `nearfit embed` and its report."""

from typing import Any, NamedTuple

import numpy as np

from nearfit.manifold.dimension import IntrinsicDimension, estimate_dimension
from nearfit.manifold.fitting import join_sentences
from nearfit.manifold.registry import METHODS
from nearfit.manifold.settings import Settings
from nearfit.maps import Making, RowOptions, make_map
from nearfit.neighbors.precomputed import PrecomputedSpace
from nearfit.neighbors.search import Search
from nearfit.runtime.messages import Message, Setting
from nearfit.runtime.threads import threads
from nearfit.study.scoring import FEWEST_ROWS, make_scorer

_SAMPLE_SIZE, _MOST_UNSAMPLED = 10_000, 20_000


class Survey(NamedTuple):
    """A map, the data's estimated dimension, and the map's scores."""

    making: Making
    settings: Settings
    dimension: IntrinsicDimension
    scores: dict[str, float]

    def describe(self) -> list[str]:
        """All but the finding, in sentences."""
        fitted = self.making.fitted
        repairs = list(fitted.choices.repairs)
        if fitted.n_duplicates:
            repairs.append(
                f"{fitted.n_duplicates:,} repeated rows share the place of their first copy."
            )
        scores = ", ".join(
            f"{name.replace('_', ' ')} {value:.3f}" for name, value in self.scores.items()
        )
        where = f", on {_SAMPLE_SIZE:,} of the rows" if _is_sampled(self.making) else ""
        return [
            self.making.preparation.describe(),
            self._describe_method(),
            join_sentences(["Repairs:", *(repairs or ["none."])]),
            self._describe_dimension(),
            f"Quality{where}: {scores or 'too few rows to score'}.",
        ]

    def _describe_dimension(self) -> str:
        low, high = self.dimension.dimension_range
        doubt = f" (estimates range from {low} to {high})" if low < high else ""
        return f"Estimated dimension: {self.dimension.dimension}{doubt}."

    def _describe_method(self) -> Message:
        result, settings = self.making.map, self.settings
        n_axes = result.embedding.shape[1]
        facts = [
            METHODS[result.method].title,
            f"k = {result.n_neighbors}"
            if settings.radius is None
            else f"radius {settings.radius:g}",
            "1 axis" if n_axes == 1 else f"{n_axes} axes",
        ]
        if result.n_landmarks is not None:
            facts.append(f"{result.n_landmarks:,} landmarks")
        if not settings.is_automatic:
            return Message(", ".join(facts), ".")
        choices = [
            Setting("method", result.method),
            Setting("n_neighbors", result.n_neighbors),
            Setting("graph", result.graph),
        ]
        if result.n_landmarks is not None:
            choices.append(Setting("n_landmarks", result.n_landmarks))
        spaced = [part for choice in choices for part in (" ", choice)]
        return Message("Chose ", ", ".join(facts), ". To repeat that:", *spaced)


def survey(
    X: Any, options: RowOptions, settings: Settings, *, client: Any, n_jobs: int | None
) -> Survey:
    """Map the rows, score the map and estimate their dimension, on one neighbour search."""
    making = make_map(X, options, settings, client=client, n_jobs=n_jobs)
    rows, embedding, search = making.rows, making.map.embedding, making.search
    with threads(n_jobs):
        if _is_sampled(making):
            sample = np.sort(search.rows[search.sample(_SAMPLE_SIZE)])
            rows, embedding = rows[sample], embedding[sample]
            search = Search.of(rows, options.metric)
        scores = {}
        if len(embedding) >= FEWEST_ROWS:
            scores = make_scorer(rows, options.metric, search).scores(embedding)
        return Survey(making, settings, estimate_dimension(search), scores)


def _is_sampled(making: Making) -> bool:
    """Where landmarks made the map, evidence on all the rows would take far longer than it did."""
    space = making.search.space
    is_large = len(space) > _MOST_UNSAMPLED and not isinstance(space, PrecomputedSpace)
    return is_large and making.map.n_landmarks is not None
