"""The estimators as scikit-learn sees them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearfit import (
    Isomap,
    LocallyLinearClassifier,
    LocallyLinearEmbedding,
    LocalRegression,
    datasets,
)


@pytest.mark.filterwarnings("ignore::nearfit.NearfitWarning")
@parametrize_with_checks(
    [
        LocalRegression(),
        LocalRegression(bandwidth=2.0, robust_iterations=1),
        Isomap(),
        Isomap(n_neighbors=5, n_landmarks=8),
        LocallyLinearEmbedding(),
        LocallyLinearEmbedding(method="modified"),
        LocallyLinearClassifier(),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [Isomap, LocallyLinearEmbedding])
def test_pipelines_grid_search_pickle_and_frames(kind):
    X, flat = datasets.s_curve(400)
    frame, name = (
        pd.DataFrame(X, columns=list("abc"), index=np.arange(400) + 7),
        kind.__name__.lower(),
    )
    pipeline = make_pipeline(kind(), LocalRegression()).set_output(transform="pandas")
    grid = {f"{name}__n_neighbors": [9, "auto"], "localregression__span": [0.3, None]}
    best = GridSearchCV(clone(pipeline), grid, cv=2).fit(frame, flat[:, 0]).best_estimator_
    placed = best[0].transform(frame + 0.01)
    assert list(placed) == [f"{name}0", f"{name}1"]
    assert placed.index.equals(frame.index)
    assert best.score(frame + 0.01, flat[:, 0]) > 0.98
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(best)).predict(frame + 0.01), best.predict(frame + 0.01)
    )
