import numpy as np
import pytest

from nearfit.linalg import lanczos
from nearfit.runtime.threads import threads


@pytest.mark.parametrize("columns_per_block", [37, 1000])
def test_leading_eigenpairs_match_lapacks(random, monkeypatch, columns_per_block):
    monkeypatch.setattr(lanczos, "_COLUMNS_PER_BLOCK", columns_per_block)
    rows = random.normal(size=(300, 300))
    matrix = rows + rows.T
    with threads(3):
        values, vectors = lanczos.leading_eigenpairs(
            lambda block: block @ matrix, lanczos.random_block(4, 300), 3
        )
    expected_values, expected_vectors = np.linalg.eigh(matrix)
    np.testing.assert_allclose(values, expected_values[:-4:-1])
    np.testing.assert_allclose(abs(vectors @ expected_vectors[:, :-4:-1]), np.eye(3), atol=1e-6)
