"""What every saved estimator has in common, and the classifier's state."""

import datetime
from typing import Any

import numpy as np

from nearfit.io.archive import Archive, require
from nearfit.runtime.checks import check_count, check_positive


def to_json(value: Any) -> Any:
    """A setting or label as JSON. Arrays and dates are tagged, so that they come back as such."""
    if isinstance(value, np.ndarray):
        return {"array": to_json(value.tolist()), "type": value.dtype.str}
    if isinstance(value, np.generic):
        return to_json(value.item())
    if isinstance(value, datetime.date):
        return {"date" if type(value) is datetime.date else "datetime": value.isoformat()}
    if isinstance(value, dict):
        return {"dict": {key: to_json(item) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError(
        f"A model that holds {value!r} cannot be saved without pickle. Use a named metric, and "
        "labels that are text, numbers or dates."
    )


def from_json(value: Any) -> Any:
    """The reverse of `to_json`."""
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        kind = np.dtype(value["type"]).kind
        require(kind in "fiubUOM", "an array has an unknown type")
        return np.array(from_json(value["array"]), str if kind == "U" else value["type"])
    if "dict" in value:
        return {key: from_json(item) for key, item in value["dict"].items()}
    if "date" in value:
        return datetime.date.fromisoformat(value["date"])
    return datetime.datetime.fromisoformat(value["datetime"])


def store_estimator(model: Any, archive: Archive, *attributes: str) -> None:
    """Store the parameters, what is known of the input, and the named plain attributes."""
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(model)
    # The seed changes nothing, and may be an object.
    parameters = {
        k: v for k, v in model.get_params().items() if k != "random_state" or isinstance(v, int)
    }
    names = ["n_features_in_", "feature_names_in_", "image_shape_", *attributes]
    archive.header["parameters"] = {name: to_json(value) for name, value in parameters.items()}
    archive.header["attributes"] = {
        n: to_json(getattr(model, n)) for n in names if hasattr(model, n)
    }
    archive.header["output"] = getattr(model, "_sklearn_output_config", {}).get("transform")


def restore_estimator(kind: Any, archive: Archive, *attributes: str) -> Any:
    """An estimator with what `store_estimator` stored."""
    model = kind(**{name: from_json(value) for name, value in archive.header["parameters"].items()})
    stored = archive.header["attributes"]
    optional = [name for name in ("feature_names_in_", "image_shape_") if name in stored]
    for name in ["n_features_in_", *optional, *attributes]:
        setattr(model, name, from_json(stored[name]))
    n_features = check_count("n_features_in_", model.n_features_in_)
    require(
        len(getattr(model, "feature_names_in_", range(n_features))) == n_features,
        "its names are miscounted",
    )
    if "image_shape_" in stored:
        height, width = model.image_shape_ = tuple(
            check_count("a size", n) for n in model.image_shape_
        )
        require(height * width == n_features, "its image size is wrong")
    return (
        model.set_output(transform=archive.header["output"]) if archive.header["output"] else model
    )


_CLASSIFIER = ("classes_", "n_neighbors_", "shrinkage_", "intensities_")


def store_classifier(model: Any, archive: Archive) -> None:
    store_estimator(model, archive, *_CLASSIFIER)
    archive.header.update(sharpness=model._sharpness, brightest=model._brightest)
    archive.arrays.update(
        center=model._center,
        projection=model._projection,
        rows=np.vstack([own.space.rows for own in model._classes]),
        labels=np.repeat(
            np.arange(len(model._classes)), [len(own.counts) for own in model._classes]
        ),
        counts=np.concatenate([own.counts for own in model._classes]),
    )
    archive.header["n_samples"] = int(archive.arrays["counts"].sum())


def restore_classifier(archive: Archive) -> Any:
    from nearfit.recognition.classifier import LocallyLinearClassifier
    from nearfit.recognition.rebuilding import Examples

    model = restore_estimator(LocallyLinearClassifier, archive, *_CLASSIFIER)
    check_count("n_neighbors_", model.n_neighbors_)
    model._brightest = check_positive("brightest", archive.header["brightest"])
    width = model._expand(np.zeros((0, model.n_features_in_))).shape[1]
    check_positive("reg", model.reg)
    model._sharpness = check_positive("sharpness", archive.header["sharpness"])
    model._center = archive.take("center", "f", [width])
    model._projection = archive.take("projection", "f", [width, None])
    rows = archive.take("rows", "f", [None, model._projection.shape[1]])
    labels = archive.take("labels", "i", [len(rows)], below=len(model.classes_))
    n_samples = archive.header["n_samples"]
    counts = archive.take("counts", "i", [len(rows)], below=n_samples + 1)
    require(rows.size and counts.all() and counts.sum() == n_samples, "its rows are miscounted")
    return model._adopt(Examples(rows, labels, counts))
