"""The embedding methods by their short names."""

from typing import Any

from nearfit.manifold.base import Embedding
from nearfit.manifold.isomap import Isomap
from nearfit.manifold.lle import LocallyLinearEmbedding
from nearfit.runtime.checks import check_choice

TITLES = {
    "isomap": "Isomap",
    "lle": "LLE",
    "mlle": "Modified LLE",
    "hlle": "Hessian LLE",
    "ltsa": "LTSA",
    "pca": "PCA",
}
_VARIANTS = {"lle": "standard", "mlle": "modified", "hlle": "hessian", "ltsa": "ltsa"}


def make_embedding(method: str, **settings: Any) -> Embedding:
    """An unfitted estimator."""
    if check_choice("method", method, ["isomap", *_VARIANTS]) == "isomap":
        return Isomap(**settings)
    return LocallyLinearEmbedding(method=_VARIANTS[method], **settings)


def title_of(model: Embedding) -> str:
    """The name of an estimator's method."""
    by_variant = {variant: method for method, variant in _VARIANTS.items()}
    return TITLES[by_variant.get(getattr(model, "method", ""), "isomap")]
