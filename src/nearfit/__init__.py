"""Learning from neighbours: local regression, LLE, Isomap and image recognition."""

# Neither can be imported once the main thread has ended, and a fit may outlive it.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearfit.runtime.garbage import paused_collection

if TYPE_CHECKING:
    from nearfit import datasets, plot, quality
    from nearfit.curves import smooth
    from nearfit.images.features import describe_images
    from nearfit.manifold.dimension import intrinsic_dimension
    from nearfit.manifold.isomap import Isomap
    from nearfit.manifold.lle import LocallyLinearEmbedding
    from nearfit.maps import embed
    from nearfit.persistence.models import load, save
    from nearfit.recognition.classifier import LocallyLinearClassifier
    from nearfit.regression.estimator import LocalRegression
    from nearfit.runtime.checks import NearfitWarning
    from nearfit.study.comparison import compare
    from nearfit.study.recognition import recognize

__version__ = "0.2.0"

__all__ = [
    "Isomap",
    "LocalRegression",
    "LocallyLinearClassifier",
    "LocallyLinearEmbedding",
    "NearfitWarning",
    "compare",
    "datasets",
    "describe_images",
    "embed",
    "intrinsic_dimension",
    "load",
    "plot",
    "quality",
    "recognize",
    "save",
    "smooth",
]

# Names load on first use, so that a program pays only for what it calls.
_HOMES = {
    "Isomap": "manifold.isomap",
    "LocalRegression": "regression.estimator",
    "LocallyLinearClassifier": "recognition.classifier",
    "LocallyLinearEmbedding": "manifold.lle",
    "NearfitWarning": "runtime.checks",
    "compare": "study.comparison",
    "describe_images": "images.features",
    "embed": "maps",
    "intrinsic_dimension": "manifold.dimension",
    "load": "persistence.models",
    "recognize": "study.recognition",
    "save": "persistence.models",
    "smooth": "curves",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'nearfit' has no attribute {name!r}")
    with paused_collection():
        module = import_module(f"nearfit.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
