import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from nearfit import Isomap, LocallyLinearEmbedding, compare, datasets, quality, recognize
from nearfit.neighbors.space import FeatureSpace
from nearfit.study import recognition

X, FLAT = datasets.swiss_roll(600)
DIGITS, LABELS = (values[:300] for values in load_digits(return_X_y=True))


def test_cells_equal_separate_fits_and_a_failure_stops_nothing():
    table = compare(X, ["isomap", "hlle"], [2, 7, "auto", 5000], n_samples=[300, 600], truth=FLAT)
    assert len(table) == 2 * (2 * 4 + 1)
    assert table["error"].notna().equals(table["trustworthiness"].isna())
    failed = table.dropna(subset="error")
    assert {*zip(failed.method, failed.n_neighbors, strict=True)} == {
        ("isomap", 5000),
        ("hlle", 2),
        ("hlle", 5000),
    }
    cell = table.query("method == 'isomap' and n_neighbors == 7 and n_samples == 600").iloc[0]
    alone = Isomap(n_neighbors=7).fit_transform(X)
    np.testing.assert_array_equal(table.embeddings[cell.name], alone)
    assert cell.trustworthiness == quality.trustworthiness(X, alone)
    assert cell.seconds == pytest.approx(cell.filter(like="_seconds").sum())
    assert table.recommendation.method in ("isomap", "hlle")
    assert "R²" in table.recommendation.reason


def test_neighbours_are_searched_once(monkeypatch):
    compare(X, ["isomap", "lle"], [8, 10, 12])
    nearest, searches = FeatureSpace.nearest, []

    def spy(space, queries, k):
        searches.append(queries is space.rows)
        return nearest(space, queries, k)

    monkeypatch.setattr(FeatureSpace, "nearest", spy)
    compare(X, ["isomap", "lle"], [8, 10, 12])
    assert sum(searches) == 1


def test_pca_is_recommended_for_flat_data_and_labels_decide_when_given():
    assert (
        compare(np.c_[FLAT, FLAT.sum(axis=1)], ["isomap", "lle"], [8]).recommendation.method
        == "pca"
    )
    table = compare(DIGITS, ["isomap"], [8], labels=LABELS)
    assert table.recommendation.method == table.method[table.label_accuracy.idxmax()]


@pytest.mark.filterwarnings("ignore::nearfit.NearfitWarning")
@pytest.mark.parametrize(
    ("method", "steps"),
    [
        ("raw", []),
        ("pca", [PCA(12, svd_solver="full")]),
        ("isomap", [Isomap(n_neighbors=10, n_components=12)]),
        ("lle", [LocallyLinearEmbedding(n_neighbors=10, n_components=12)]),
    ],
)
def test_a_split_scores_as_a_plain_pipeline_does(random, method, steps):
    rows, train, test = DIGITS + random.random(DIGITS.shape), np.arange(50), np.arange(50, 300)
    plain = make_pipeline(*steps, KNeighborsClassifier(1)).fit(rows[train], LABELS[train])
    found = recognition._Split(rows, LABELS, train, test, -1).score(method, dims=12)
    assert found["accuracy"] == plain.score(rows[test], LABELS[test])


def test_copies_never_cross_a_split(random):
    table = recognize(
        np.tile(random.random((80, 30)), (4, 1)), np.tile(np.arange(80) % 4, 4), repeats=3
    )
    assert table.n_duplicates == 240
    assert table.accuracy.max() < 0.4


def test_recognition_is_seeded_and_shows_real_mistakes():
    first, second = (recognize(DIGITS, LABELS, train_per_class=3, repeats=2) for _ in range(2))
    assert first.accuracy.equals(second.accuracy)
    assert set(first.curves.setting) == {"n_components", "n_neighbors"}
    assert first.mistakes
    assert all(LABELS[a] == LABELS[c] != LABELS[b] for a, b, c in first.mistakes)


def test_small_classes():
    table = recognize(DIGITS, LABELS, train_per_class=1, repeats=1)
    assert table.method[table.accuracy.isna()].tolist() == ["pca+lda"]
    with pytest.raises(ValueError, match="Lower train_per_class to 2"):
        recognize(DIGITS[:30], LABELS[:30])
