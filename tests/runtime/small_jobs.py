"""Prints the results of jobs that are small enough to interpret, and that reach every kernel."""

import numpy as np
from scipy import sparse

import nearfit

random = np.random.default_rng(0)
X, y = random.random((70, 2)), random.random(70)
results = []
for columns, options in [
    (1, {"span": 0.6}),
    (1, {"bandwidth": 0.1}),
    (2, {"span": 0.4}),
    (2, {"bandwidth": 0.02}),
]:
    rows = X[:, :columns].round(2)
    model = nearfit.LocalRegression(**options).fit(rows, y)
    results += [*model.predict(rows[:20] * 1.1, return_std=True), model.gradient(rows[:3])]
wide = np.tile(X, 14)
for model, rows in [
    (nearfit.Isomap(n_neighbors=6), X),
    (nearfit.Isomap(n_neighbors=6, n_landmarks=9), sparse.csr_array(np.pad(X, [(0, 0), (0, 30)]))),
    (nearfit.LocallyLinearEmbedding(n_neighbors=7), wide),
    (
        nearfit.LocallyLinearEmbedding(method="ltsa"),
        X[:30] ** 2 @ random.random((2, 3)) + X[:30, :1],
    ),
]:
    embedding = model.fit_transform(rows)
    results += [model.transform(rows[:5] * 1.01), nearfit.quality.trustworthiness(rows, embedding)]
print(*np.concatenate([np.ravel(result) for result in results]))
