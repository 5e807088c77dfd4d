import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from sklearn.utils import validation

import nearfit
from nearfit.runtime.inputs import check_array

X, FLAT = nearfit.datasets.swiss_roll(300)
FRAME = pd.DataFrame(X, columns=list("abc"))
FORMS = {
    "arrow table": lambda: pa.table(FRAME),
    "arrow batch": lambda: pa.record_batch(FRAME),
    "xarray": lambda: xr.DataArray(X, dims=["row", "column"]),
    "xarray data set": FRAME.to_xarray,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("model", "y", "method"),
    [
        (nearfit.LocalRegression(span=0.3), FLAT[:, 0], "predict"),
        (nearfit.Isomap(n_neighbors=8), None, "transform"),
        (nearfit.LocallyLinearEmbedding(n_neighbors=8), None, "transform"),
        (nearfit.LocallyLinearClassifier(), X[:, 1] > 9, "predict_proba"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_estimators_take_arrow_and_xarray(form, model, y, method):
    expected, data = getattr(model.fit(X, y), method)(X), FORMS[form]()
    np.testing.assert_allclose(getattr(model.fit(data, y), method)(data), expected, atol=1e-9)


@pytest.mark.parametrize("form", FORMS)
def test_functions_take_arrow_and_xarray(form):
    data = FORMS[form]()
    assert nearfit.intrinsic_dimension(data).dimension == nearfit.intrinsic_dimension(X).dimension
    assert nearfit.quality.trustworthiness(data, FLAT) == nearfit.quality.trustworthiness(X, FLAT)


@pytest.mark.parametrize(
    "X",
    [
        np.ones((3, 2)),
        np.ones((3, 2), int),
        np.ones((2, 2)),
        np.ones((3, 0)),
        np.ones(3),
        np.full((3, 2), np.nan),
        np.full((3, 2), np.inf),
    ],
    ids=["plain", "integers", "short", "no columns", "flat", "nan", "inf"],
)
def test_check_array_agrees_with_scikit_learn(X):
    def outcome(check):
        try:
            checked = check(X, dtype=np.float64, ensure_min_samples=3)
        except ValueError as error:
            return str(error)
        return checked.dtype, checked.tolist()

    assert outcome(check_array) == outcome(validation.check_array)
