"""Save fitted models, and load them safely."""

import os
from pathlib import Path
from typing import Any

import nearfit
from nearfit.io import embedding_state, estimator_state, regression_state
from nearfit.io.archive import Archive, TooNew, read_archive, write_archive

_KINDS = {
    "LocalRegression": (regression_state.store_regression, regression_state.restore_regression),
    "Smooth": (regression_state.store_smooth, regression_state.restore_smooth),
    "Isomap": (embedding_state.store_isomap, embedding_state.restore_isomap),
    "LocallyLinearEmbedding": (embedding_state.store_lle, embedding_state.restore_lle),
    "LocallyLinearClassifier": (
        estimator_state.store_classifier,
        estimator_state.restore_classifier,
    ),
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that every later release of nearfit will open.

    The file holds the training rows, as any model of neighbours must. It is written whole or not
    at all.

    Parameters
    ----------
    model : fitted nearfit estimator, or the result of `smooth`
    path : str or path-like
        Used as given; no suffix is added.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import nearfit
    >>> model = nearfit.LocalRegression().fit(*nearfit.datasets.wavy_line())
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     nearfit.save(model, path := pathlib.Path(folder, "wavy.nearfit"))
    ...     nearfit.load(path).span_ == model.span_
    True
    """
    kind = type(model).__name__
    if kind not in _KINDS or not type(model).__module__.startswith("nearfit."):
        raise TypeError(f"save takes one of nearfit's own models, then a path; got a {kind}.")
    archive = Archive({"kind": kind, "written_by": nearfit.__version__}, {})
    _KINDS[kind][0](model, archive)
    write_archive(archive, Path(path))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code in the file is run, and every array is checked.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    The model, which gives the same answers as the one that was saved.
    """
    try:
        archive = read_archive(Path(path))
        return _KINDS[archive.header["kind"]][1](archive)
    except TooNew:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(
            f"{path} is damaged or is not a nearfit model ({error}). Restore it from a copy, or "
            "fit and save the model again."
        ) from None
