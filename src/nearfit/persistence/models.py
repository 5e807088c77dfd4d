"""Save fitted models, and load them safely."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

import nearfit
from nearfit.persistence.archive import TooNew, read_archive, write_archive
from nearfit.runtime.state import State

# The classes that a file may name, and their modules. No other code can be reached from a file.
_HOMES = {
    "Isomap": "nearfit.manifold.isomap",
    "LocalRegression": "nearfit.regression.estimator",
    "LocallyLinearClassifier": "nearfit.recognition.classifier",
    "LocallyLinearEmbedding": "nearfit.manifold.lle",
    "Map": "nearfit.maps",
    "Smooth": "nearfit.curves.result",
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that every later release of nearfit will open.

    The file holds the training rows, as any model of neighbours must. It is written whole or not
    at all.

    Parameters
    ----------
    model : fitted nearfit estimator, or the result of `smooth` or `embed`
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
    if _HOMES.get(kind) != type(model).__module__:
        raise TypeError(f"save takes one of nearfit's own models, then a path; got a {kind}.")
    state = State({"kind": kind, "written_by": nearfit.__version__}, {})
    model.__nearfit_save__(state)
    write_archive(state, Path(path))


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
        state = read_archive(Path(path))
        kind = state.header["kind"]
        return getattr(import_module(_HOMES[kind]), kind).__nearfit_load__(state)
    except TooNew:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(
            f"{path} is damaged or is not a nearfit model ({error}). Restore it from a copy, or "
            "fit and save the model again."
        ) from None
