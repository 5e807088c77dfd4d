"""The leading eigenpairs of a symmetric operator, by block Lanczos with thick restarts.

It is for a few eigenvectors of an operator that is costly to apply: one pass over a large matrix,
or one sparse solve, serves a whole block of vectors, where SciPy's solvers take one at a time.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from nearfit.runtime.arrays import Floats
from nearfit.runtime.copies import copy_values
from nearfit.runtime.threads import few_blocks, map_blocks, stop_if_cancelled

Result = TypeVar("Result")

_TOLERANCE, _ROUNDING = 1e-8, 1e-13
_BLOCKS_PER_RESTART = 16
_DENSE_ROWS, _MOST_STEPS = 48, 2000
_COLUMNS_PER_BLOCK, _MOST_BLOCKS = 24_576, 16


class NotConverged(ValueError):
    """The eigenvalues lie too close together to separate in the steps allowed."""


def leading_eigenpairs(
    apply: Callable[[Floats], Floats], start: Floats, count: int, noise: float = 0.0
) -> tuple[Floats, Floats]:
    """The `count` largest eigenvalues, largest first, with their eigenvectors as rows.

    `apply` maps vectors, a row each, to a new array of their images. A block of vectors finds
    repeated eigenvalues, which symmetric data have, and shares each pass over the operator's
    memory. If it inverts a matrix, `noise` is that matrix's rounding, which no eigenvalue can be
    sharper than.
    """
    size, n = start.shape
    if n <= max(_DENSE_ROWS, 6 * size):
        values, vectors = np.linalg.eigh(apply(np.eye(n)))
        return values[::-1][:count], vectors.T[::-1][:count]
    capacity = min(_BLOCKS_PER_RESTART, n // size - 1) * size
    basis, projected = np.empty((capacity, n)), np.zeros((capacity, capacity))
    block, used = _orthonormal(start), 0
    for _ in range(_MOST_STEPS):
        stop_if_cancelled()
        copy_values(block, basis[used : used + size])
        used += size
        known, remainder = basis[:used], apply(block)
        projected[used - size : used, :used] = products = _inner_products(remainder, known)
        _subtract(remainder, products, known)
        project_out(remainder, known)
        values, ritz = np.linalg.eigh(projected[:used, :used])
        values, ritz = values[::-1], ritz.T[::-1]
        misses = _combine(ritz[:count, -size:] / (abs(values[0]) or 1), remainder)
        residuals = np.sqrt(_inner_products(misses, misses).diagonal())
        wanted = np.abs(values[:count])
        allowed = (_TOLERANCE + noise * wanted) * wanted / (wanted[0] or 1) + _ROUNDING
        if np.all(residuals <= allowed):
            return values[:count], _combine(ritz[:count], known)
        block = _orthonormal(remainder)
        # Normalising a block that has nearly lost its rank magnifies what rounding left in it.
        if np.abs(overlap := _inner_products(block, known)).max() > _ROUNDING:
            _subtract(block, overlap, known)
            block = _orthonormal(block)
        if used == capacity:
            # Start again from the better half of the Ritz vectors.
            used = capacity // size // 2 * size
            basis[:used] = _combine(ritz[:used], known)
            projected[:used, :used] = np.diag(values[:used])
    raise NotConverged(f"The eigenvectors did not settle in {_MOST_STEPS} steps.")


def random_block(size: int, n: int) -> Floats:
    """The same starting vectors on every run."""
    return np.random.default_rng(0).random((size, n)) - 0.5


def centered(vectors: Floats) -> Floats:
    """Rows less their means."""
    sums = _map_columns(lambda part: vectors[:, part].sum(axis=1, keepdims=True), vectors)
    means, result = sum(sums) / vectors.shape[1], np.empty(vectors.shape)
    _map_columns(lambda part: np.subtract(vectors[:, part], means, result[:, part]), vectors)
    return result


def project_out(vectors: Floats, basis: Floats) -> None:
    """Take from each row its part in the span of orthonormal rows."""
    _subtract(vectors, _inner_products(vectors, basis), basis)


def _map_columns(work: Callable[[slice], Result], vectors: Floats) -> list[Result]:
    """Long vectors are worked on in parts, which stay in cache and are shared among threads."""
    n = vectors.shape[1]
    n_parts = min(n // max(_COLUMNS_PER_BLOCK, 4 * len(vectors)), _MOST_BLOCKS)
    if n_parts <= 1:
        return [work(slice(0, n))]
    return map_blocks(work, few_blocks(n, n_parts, 1), "Finding eigenvectors")


def _inner_products(vectors: Floats, others: Floats) -> Floats:
    parts = _map_columns(lambda part: vectors[:, part] @ others[:, part].T, vectors)
    return sum(parts[1:], start=parts[0])


def _combine(weights: Floats, vectors: Floats) -> Floats:
    result = np.empty((len(weights), vectors.shape[1]))
    _map_columns(lambda part: np.matmul(weights, vectors[:, part], result[:, part]), vectors)
    return result


def _subtract(vectors: Floats, weights: Floats, others: Floats) -> None:
    def subtract(part: slice) -> None:
        vectors[:, part] -= weights @ others[:, part]

    _map_columns(subtract, vectors)


def _orthonormal(vectors: Floats) -> Floats:
    """By QR of each part, and then of the parts' triangles stacked."""
    parts = _map_columns(lambda part: (part.start, np.linalg.qr(vectors[:, part].T)), vectors)
    factors = dict(parts)
    if len(factors) == 1:
        return factors[0].Q.T
    stacked = np.linalg.qr(np.vstack([own.R for own in factors.values()])).Q
    turns = dict(zip(factors, np.split(stacked, len(factors)), strict=True))
    result = np.empty(vectors.shape)

    def turn(part: slice) -> None:
        result[:, part] = turns[part.start].T @ factors[part.start].Q.T

    _map_columns(turn, vectors)
    return result
