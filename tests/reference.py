"""Slow, plain twins of nearfit's routines. Nothing here imports nearfit."""

from itertools import combinations_with_replacement

import numpy as np
from scipy import linalg, stats
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

COMPACT_KERNELS = {
    "tricube": lambda u: np.maximum(1 - u**3, 0) ** 3,
    "epanechnikov": lambda u: np.maximum(1 - u**2, 0),
    "biweight": lambda u: np.maximum(1 - u**2, 0) ** 2,
    "triangular": lambda u: np.maximum(1 - u, 0),
    "uniform": lambda u: 1.0 * (u <= 1 + 1e-12),
}


def trimmed_spread(X):
    cut = int(np.ceil(0.1 * len(X)))
    return np.sort(X, axis=0)[cut:-cut].std(axis=0, ddof=1)


def kernel_weights(X, query, kernel, bandwidth=None, span=None, n_neighbors=None, scale=True):
    if bandwidth is not None:
        u = np.linalg.norm((X - query) / bandwidth, axis=1)
    else:
        units = trimmed_spread(X) if scale and X.shape[1] > 1 else 1.0
        distances = np.linalg.norm((X - query) / units, axis=1)
        count = n_neighbors or min(len(X), int(len(X) * span + 1e-7))
        u = distances / (np.sort(distances)[count - 1] * np.sqrt(max(1, span or 1)))
        u = u * 2.5 if kernel == "gaussian" else u
    if kernel == "gaussian":
        return np.exp(-(u**2 - u.min() ** 2) / 2)
    return COMPACT_KERNELS[kernel](u)


def polynomial(X, degree):
    columns = range(X.shape[1])
    terms = [t for size in range(degree + 1) for t in combinations_with_replacement(columns, size)]
    return np.column_stack([X[:, list(term)].prod(axis=1) for term in terms])


def coefficient_makers(X, queries, weights=1.0, degree=1, **window):
    """For each query, the matrix that takes y to the local polynomial's coefficients."""
    for query in queries:
        roots = np.sqrt(kernel_weights(X, query, **window) * weights)
        design = polynomial(X - query, degree) * roots[:, None]
        norms = np.linalg.norm(design, axis=0)
        yield np.linalg.pinv(design / norms, rcond=1e-13) * roots / norms[:, None]


def smoother_matrix(X, queries, **options):
    return np.array([maker[0] for maker in coefficient_makers(X, queries, **options)])


def gradient(X, y, queries, **options):
    makers = coefficient_makers(X, queries, **options)
    return np.array([maker[1 : 1 + X.shape[1]] @ y for maker in makers])


def textbook_lwlr(X, y, queries, k):
    fits = []
    for query in queries:
        W = np.diag(np.exp(-np.sum((X - query) ** 2, axis=1) / (2 * k**2)))
        fits.append(query @ np.linalg.solve(X.T @ W @ X, X.T @ W @ y))
    return np.array(fits)


def robustness(X, y, rounds, weights=1.0, **options):
    b = np.ones(len(y))
    for _ in range(rounds):
        sizes = np.abs(y - smoother_matrix(X, X, weights=weights * b, **options) @ y)
        b = np.maximum(1 - (sizes / (6 * np.median(sizes))) ** 2, 0) ** 2
    return b


def bands(X, y, queries, weights, rounds=0, **options):
    """Fit, standard error, residual scale and the t quantile of a 95% band."""
    residual_maker = np.eye(len(y)) - smoother_matrix(X, X, weights=weights, **options)
    M = residual_maker @ residual_maker.T
    b, values = robustness(X, y, rounds, weights, **options), y
    if rounds:
        fit = smoother_matrix(X, X, weights=weights * b, **options) @ y
        r = y - fit
        m = np.median(np.abs(r) * np.sqrt(weights))
        values = fit + b * r / np.mean(np.sqrt(b) * (1 - 5 * weights * r**2 / (6 * m) ** 2))
    s = np.sqrt(weights @ (residual_maker @ values) ** 2 / np.trace(M))
    rows = smoother_matrix(X, queries, weights=weights * b, **options)
    t = stats.t.ppf(0.975, np.trace(M) ** 2 / np.trace(M @ M))
    return rows @ y, s * np.sqrt(rows**2 @ (1 / weights)), s, t


def neighbors(X, k, metric="euclidean"):
    distances = cdist(X, X, metric)
    np.fill_diagonal(distances, np.inf)
    indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(distances, indices, axis=1)


def geodesics(X, k):
    indices, distances = neighbors(X, k)
    graph = np.zeros((len(X), len(X)))
    np.put_along_axis(graph, indices, distances, axis=1)
    return shortest_path(graph, directed=False)


def classical_scaling(distances, dims):
    J = np.eye(len(distances)) - 1 / len(distances)
    values, vectors = np.linalg.eigh(-0.5 * J @ distances**2 @ J)
    return vectors[:, ::-1][:, :dims] * np.sqrt(values[::-1][:dims])


def lle_weights(point, others, reg):
    gram = (others - point) @ (others - point).T
    weights = np.linalg.solve(gram + reg * np.trace(gram) * np.eye(len(gram)), np.ones(len(gram)))
    return weights / weights.sum()


def standard_blocks(X, patches, dims, reg):
    """Roweis and Saul 2000."""
    return [np.r_[-1, lle_weights(X[p[0]], X[p[1:]], reg)][:, None] for p in patches]


def tangent_coordinates(patch, dims):
    return np.linalg.svd(patch - patch.mean(axis=0))[0][:, :dims]


def ltsa_blocks(X, patches, dims, reg):
    """Zhang and Zha 2004."""
    frames = [np.c_[np.ones(len(p)), tangent_coordinates(X[p], dims)] for p in patches]
    return [linalg.null_space(frame.T) for frame in frames]


def hessian_blocks(X, patches, dims, reg):
    """Donoho and Grimes 2003."""
    designs = [polynomial(tangent_coordinates(X[p], dims), 2) for p in patches]
    return [np.linalg.qr(design)[0][:, 1 + dims :] for design in designs]


def modified_blocks(X, patches, dims, reg):
    """Zhang and Wang 2006."""
    k = patches.shape[1] - 1
    spectra = [np.linalg.eigh((X[p[1:]] - X[p[0]]) @ (X[p[1:]] - X[p[0]]).T) for p in patches]
    ratios = [values[: k - dims].sum() / values[k - dims :].sum() for values, _ in spectra]
    eta = np.sort(ratios)[int(np.ceil(len(ratios) / 2)) - 1]
    result = []
    for p, (values, vectors) in zip(patches, spectra, strict=True):
        small = [s for s in range(1, k - dims + 1) if values[:s].sum() / values[s:].sum() < eta]
        V = vectors[:, : max(small, default=1)]
        alpha = np.linalg.norm(V.sum(axis=0)) / np.sqrt(V.shape[1])
        h = alpha - V.sum(axis=0)
        h = h / np.linalg.norm(h) if np.linalg.norm(h) > 1e-12 else 0 * h
        w = lle_weights(X[p[0]], X[p[1:]], reg)
        W = (1 - alpha) * w[:, None] + V - 2 * np.outer(V @ h, h)
        result.append(np.vstack([-np.ones(V.shape[1]), W]))
    return result


def lle(X, k, dims, method="standard", reg=1e-3):
    patches = np.c_[np.arange(len(X)), neighbors(X, k)[0]]
    local = {
        "standard": standard_blocks,
        "modified": modified_blocks,
        "hessian": hessian_blocks,
        "ltsa": ltsa_blocks,
    }[method]
    M = np.zeros((len(X), len(X)))
    for patch, block in zip(patches, local(X, patches, dims, reg), strict=True):
        M[np.ix_(patch, patch)] += block @ block.T
    return np.linalg.eigh(M + 1 / len(X))[1][:, :dims]


def trustworthiness(X, Y, k):
    n = len(X)
    distances = cdist(X, X)
    np.fill_diagonal(distances, np.inf)
    ranks = stats.rankdata(distances, method="min", axis=1)
    excess = np.take_along_axis(ranks, neighbors(Y, k)[0], axis=1) - k
    return 1 - 2 * np.maximum(excess, 0).sum() / (n * k * (2 * n - 3 * k - 1))


def worst_r2(embedding, truth):
    design = np.c_[np.ones(len(embedding)), embedding / embedding.std(axis=0).clip(1e-300)]
    truth = truth.reshape(len(truth), -1)
    residuals = truth - design @ np.linalg.lstsq(design, truth, rcond=None)[0]
    return np.min(1 - residuals.var(axis=0) / truth.var(axis=0))


def angle(A, B):
    return linalg.subspace_angles(A - A.mean(axis=0), B - B.mean(axis=0)).max()
