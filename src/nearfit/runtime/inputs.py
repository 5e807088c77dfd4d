"""Users' tables and arrays, in the forms that scikit-learn's checks understand.

Every public function passes its data through `as_array_like` before it validates them.
"""

import sys
from typing import Any

import numpy as np


def as_array_like(data: Any) -> Any:
    """Arrow and xarray data as their pandas or NumPy equivalents, and anything else as it is.

    Column names and dates are kept. An xarray that wraps a Dask array becomes that Dask array.
    """
    if isinstance(data, np.ndarray):
        return data
    if _is_instance(data, "pyarrow", "Table", "RecordBatch", "ChunkedArray", "Array"):
        return data.to_pandas(date_as_object=False)
    if _is_instance(data, "xarray", "DataArray", "Variable"):
        return data.data
    if _is_instance(data, "xarray", "Dataset"):
        return data.to_dataframe()[list(data.data_vars)]
    return data


def check_array(X: Any, *, ensure_min_samples: int = 1, **demands: Any) -> Any:
    """scikit-learn's `check_array`, for `demands` that a matrix of finite doubles always meets.

    Such a matrix comes back as it is, which spares a command the second that the import takes.
    """
    is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.dtype == np.float64
    if is_matrix and X.size and len(X) >= ensure_min_samples and np.isfinite(X).all():
        return X
    from sklearn.utils import validation

    return validation.check_array(X, ensure_min_samples=ensure_min_samples, **demands)


def _is_instance(data: Any, library: str, *class_names: str) -> bool:
    """A library that was never imported has made no data, so nothing needs importing here."""
    module = sys.modules.get(library)
    return module is not None and isinstance(data, tuple(getattr(module, n) for n in class_names))
