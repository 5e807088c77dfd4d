"""The data of the races, and how answers are compared."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import subspace_angles

from benchmarks.measure import SHARED
from nearfit import datasets


def sheet(n: int, uneven: bool) -> np.ndarray:
    """A swiss roll, or a noisy S-curve whose density varies eightfold."""
    if not uneven:
        return datasets.swiss_roll(n, random_state=11)[0]
    X, flat = datasets.s_curve(4 * n, noise=0.2 / n**0.5, random_state=12)
    density = 8 ** (np.sin(2 * flat[:, 0]) / 2)
    return X[np.random.default_rng(13).choice(len(X), n, replace=False, p=density / density.sum())]


def cloud(n: int, n_columns: int, uneven: bool) -> tuple[np.ndarray, np.ndarray]:
    """Rows in the unit cube, perhaps with half of them in five clusters, and a noisy wave."""
    random = np.random.default_rng(21 + uneven)
    X = random.random((n, n_columns))
    if uneven:
        centers = random.uniform(0.2, 0.8, (5, n_columns))[random.integers(5, size=n // 2)]
        X[::2] = centers + 0.05 * random.normal(size=centers.shape)
    return X, np.sin(6 * X[:, 0]) * np.cos(4 * X[:, -1]) + 0.3 * random.normal(size=n)


def mnist() -> np.ndarray:
    """A trace of noise breaks ties between distances, which libraries settle differently."""
    X = np.load(SHARED / "mnist_5k.npz")["X"]
    return X * (1 + 1e-6 * np.random.default_rng(0).random(X.shape))


def same_subspace(a: np.ndarray, b: np.ndarray) -> float:
    return subspace_angles(a - a.mean(axis=0), b - b.mean(axis=0)).max() / 1e-5


def same_values(a: Any, b: Any, limit: float = 1e-7) -> float:
    """The peer may have answered only the first queries."""
    a, b = np.atleast_1d(a), np.atleast_1d(b)
    return np.abs(a[: len(b)] - b).max() / limit


def gaussian(n: int, n_columns: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(n, n_columns))


def documents(n: int) -> sparse.csr_array:
    """Counts of 80 words a document, from a vocabulary that follows Zipf's law."""
    words = np.random.default_rng(0).zipf(1.2, (n, 80)) % 20_000
    entries = np.ones(words.size), (np.arange(n).repeat(80), words.ravel())
    return sparse.csr_array(entries, (n, 20_000))


def shifted_digits(n: int = 70_000) -> np.ndarray:
    """MNIST 5k, shifted by up to two pixels in as many as 14 ways."""
    images = np.load(SHARED / "mnist_5k.npz")["X"].reshape(-1, 28, 28)
    shifts = [(i // 4 - 1, i % 4 - 1) for i in range(-(-n // len(images)))]
    shifted = np.vstack([np.roll(images, shift, (1, 2)) for shift in shifts])
    return shifted[:n].reshape(n, -1).astype(np.float64)
