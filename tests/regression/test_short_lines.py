"""Short lines, fitted in one compiled call, against the models that they stand in for."""

import numpy as np
import pytest
import reference

from nearfit import smooth

KERNELS = ["gaussian", *reference.COMPACT_KERNELS]


@pytest.mark.parametrize("seed", range(60))
def test_groups_of_every_sort_match_their_models(seed):
    random = np.random.default_rng(seed)
    sizes = random.choice([1, 2, 3, 9, 40, 130, 600], 8)
    by = random.permutation(np.repeat(np.arange(8), sizes))
    x = random.random(len(by)).round(random.choice([1, 2, 15]))
    y = np.sin(5 * x) + 0.2 * random.standard_t(2, len(by)) * (by != 0)
    x, y = x * 10.0 ** (by % 3 * (seed % 2)) + 1e6 * (by == 3), y + 1e4 * by
    weights = random.uniform(0.1, 5, len(by)) * (random.random(len(by)) > 0.01)
    y[random.integers(len(y))] = np.nan
    widths = [{"span": random.uniform(0.1, 1.5)}, {"bandwidth": random.uniform(0.05, 0.5)}]
    result = smooth(
        x,
        y,
        by=by,
        weights=weights if seed % 3 else None,
        kernel=KERNELS[seed % 6],
        degree=seed % 4,
        robust_iterations=2 * (seed % 5 < 2),
        **random.choice(widths),
    )
    np.testing.assert_allclose(result.fitted, result.predict_with_band()[0], rtol=1e-12, atol=1e-9)


def test_ordinary_groups_need_no_models(random, monkeypatch):
    monkeypatch.setattr("nearfit.regression.groups.Model", None)
    x, y = random.random((2, 3, 80))
    result = smooth(x.ravel(), y.ravel(), by=np.arange(240) // 80, n_neighbors=30)
    expected = [
        reference.smoother_matrix(own[:, None], own[:, None], kernel="tricube", n_neighbors=30) @ b
        for own, b in zip(x, y, strict=True)
    ]
    np.testing.assert_allclose(result.fitted, np.ravel(expected), atol=1e-10)


def test_too_few_rows_in_a_group_are_refused_at_once():
    with pytest.raises(ValueError, match=r"In group 'b'.*n_neighbors=3"):
        smooth(range(6), range(6), by=list("aaaabb"), n_neighbors=3)
