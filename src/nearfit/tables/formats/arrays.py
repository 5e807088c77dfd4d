"""NumPy's and MATLAB's files, which hold one or several named arrays."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from scipy import sparse

from nearfit.runtime import limits
from nearfit.runtime.messages import InputError, Setting
from nearfit.runtime.wording import list_names
from nearfit.tables.options import ReadOptions
from nearfit.tables.table import Table, numbered_rows

_MAIN_NAMES = ("x", "data", "fea", "features", "images")
_READABLE_KINDS = "fiubUSMm"
_WIDEST_SIDE_ARRAY = 10
_VALUES_PER_TILE, _FEWEST_ROWS_PER_TILE = 50_000, 256


def read_npy(path: Path, options: ReadOptions, in_parts: bool) -> Iterator[Table]:
    """A NumPy file of one array."""
    yield _table_of({"": np.load(path, mmap_mode="r", allow_pickle=False)}, options, "NumPy")


def read_npz(path: Path, options: ReadOptions, in_parts: bool) -> Iterator[Table]:
    """A NumPy archive of arrays, or SciPy's archive of one sparse matrix."""
    limits.check_archive(path)
    with path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive):
            yield _table_of({"": sparse.load_npz(path)}, options, "sparse")
            return
        arrays = {}
        for name in archive:
            # Arrays of objects need pickle, and are left alone.
            with suppress(ValueError):
                arrays[name] = archive[name]
    yield _table_of(arrays, options, "NumPy")


def read_mat(path: Path, options: ReadOptions, in_parts: bool) -> Iterator[Table]:
    """A MATLAB file of version 7 or earlier."""
    from scipy.io import loadmat, matlab

    with path.open("rb") as stream:
        if matlab.matfile_version(stream)[0] == 2:
            raise InputError("This MATLAB file is version 7.3. In MATLAB, save it again with -v7.")
        shapes = _matlab_shapes(stream)
        if not shapes:
            raise InputError(
                "The file holds only structs, tables or other objects. In MATLAB, save a struct's "
                "fields with -struct, or export a table with writetable."
            )
        limits.check_shape(sum(map(math.prod, shapes.values())), 1)
        arrays = loadmat(stream, variable_names=list(shapes), squeeze_me=True)
    yield _table_of({name: _cell_array_as_text(arrays[name]) for name in shapes}, options, "MATLAB")


def _matlab_shapes(stream: BinaryIO) -> dict[str, tuple[int, ...]]:
    """The shape of each variable that is an array."""
    from scipy.io import matlab, whosmat

    try:
        listed = whosmat(stream)
    except TypeError:
        # SciPy cannot list a string, a table or a datetime, so each variable is listed alone.
        listed = []
        for _, variable in matlab.varmats_from_mat(stream):
            with suppress(TypeError):
                listed += whosmat(variable)
    others = ("struct", "object", "function", "opaque")
    # SciPy gives MATLAB's own nameless variable a name that no user's could have.
    return {
        name: shape
        for name, shape, kind in listed
        if kind not in others and not name.startswith("__")
    }


def _cell_array_as_text(array: Any) -> Any:
    is_cell_array = isinstance(array, np.ndarray) and array.dtype == object
    if is_cell_array and all(isinstance(cell, str) for cell in array.flat):
        return array.astype(str)
    return array


def _table_of(arrays: dict[str, Any], options: ReadOptions, source: str) -> Table:
    """The main array's columns, and beside them any other arrays with as many rows."""
    arrays = {name: array for name, array in arrays.items() if np.ndim(array) > 0}
    chosen = _choose(arrays, options.array)
    main_name, main = chosen[0], arrays[chosen[0]]
    notes = [f"{source} array {', '.join(chosen)}".strip()]
    if options.transpose:
        main = main.T if main.ndim <= 2 else np.moveaxis(main, -1, 0)
        notes.append("transposed")
    is_matrix = main.ndim > 1
    columns = _columns("column" if is_matrix else main_name or "column1", main)
    n_main = len(columns)
    for name, array in arrays.items():
        fits = array.shape[0] == main.shape[0] and math.prod(array.shape[1:]) <= _WIDEST_SIDE_ARRAY
        if name != main_name and fits and array.dtype.kind in _READABLE_KINDS:
            columns += _columns(name, array)
    return Table(
        names=[name for name, _ in columns],
        cells=[cells for _, cells in columns],
        row_numbers=numbered_rows(main.shape[0]),
        options=options,
        notes=notes,
        aside=set(range(n_main, len(columns))) if len(chosen) == 1 else set(),
        arrays=range(n_main if is_matrix else 0, len(columns)),
        image_shape=main.shape[1:] if main.ndim == 3 else None,
    )


def _choose(arrays: dict[str, Any], wanted: str | None) -> list[str]:
    """The main array, or all of them if they are vectors of one length."""
    if not arrays:
        raise InputError("The file holds no arrays of numbers. Save the data as a plain matrix.")
    matrices = [name for name, array in arrays.items() if array.ndim > 1]
    if wanted is not None and wanted in arrays:
        found = [wanted]
    elif wanted is not None:
        found = [name for name in arrays if name.lower() in (wanted.lower(), "")]
    elif "x" in arrays and arrays["x"].ndim == 1:
        return [name for name, array in arrays.items() if array.shape == arrays["x"].shape]
    elif not matrices and len({array.shape for array in arrays.values()}) == 1:
        return list(arrays)
    else:
        found = [name for name in matrices if name.lower() in _MAIN_NAMES] or matrices
    if len(found) != 1:
        listing = list_names([f"{name} {array.shape}" for name, array in arrays.items()], 20)
        raise InputError(
            f"The file holds these arrays: {listing}. Choose one with ", Setting("array"), "."
        )
    return found


def _columns(name: str, array: Any) -> list[tuple[str, pa.Array]]:
    """The named columns of an array: one for each field, and for each entry of its rows."""
    if array.dtype.names:
        return [column for field in array.dtype.names for column in _columns(field, array[field])]
    width = math.prod(array.shape[1:])
    limits.check_shape(array.shape[0], width)
    if array.dtype.kind not in _READABLE_KINDS or width == 0:
        raise InputError(
            f"The array has shape {array.shape} and type {array.dtype}. Save real numbers."
        )
    if sparse.issparse(array):
        array = array.toarray()
    if array.dtype.kind == "S":
        array = np.char.decode(array, errors="replace")
    columns = np.empty((width, len(array)), _arrow_dtype(array.dtype))
    # A few rows at a time stay in cache while they are turned.
    n_rows = max(_FEWEST_ROWS_PER_TILE, _VALUES_PER_TILE // width)
    for start in range(0, len(array), n_rows):
        columns[:, start : start + n_rows] = array[start : start + n_rows].reshape(-1, width).T
    names = [name] if width == 1 and name != "column" else [f"{name}{i + 1}" for i in range(width)]
    # Arrow shares the memory unless it has to look for NaN and NaT, which it is slow at.
    has_gaps = columns.dtype.kind in "fMm" and bool(np.isnan(columns).any())
    return [
        (own, pa.array(column, from_pandas=has_gaps))
        for own, column in zip(names, columns, strict=True)
    ]


def _arrow_dtype(dtype: np.dtype) -> Any:
    """The nearest type that Arrow has."""
    if dtype.kind == "b":
        return np.uint8
    if dtype.kind == "f":
        return np.float32 if dtype.itemsize <= 4 else np.float64
    if dtype.kind in "Mm":
        unit, _ = np.datetime_data(dtype)
        if unit in ("ps", "fs", "as"):
            unit = "ns"
        elif unit not in ("ms", "us", "ns") and (dtype.kind, unit) != ("M", "D"):
            unit = "s"
        return np.dtype(f"{dtype.kind}8[{unit}]")
    return dtype.newbyteorder("=")
