"""The automatic fits keep a shape, say when they fail, and can be inspected and repeated."""

import numpy as np
import pytest
import reference
import shapes
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

import nearfit
from nearfit import Isomap, LocallyLinearEmbedding, NearfitWarning, datasets, quality
from nearfit.manifold import fitting

pytestmark = pytest.mark.filterwarnings("ignore::nearfit.NearfitWarning")
DEFAULTS = {
    "embed": lambda X: nearfit.embed(X).embedding,
    "isomap": lambda X: Isomap().fit_transform(X),
    "lle": lambda X: LocallyLinearEmbedding().fit_transform(X),
}
ESTIMATORS = [Isomap, LocallyLinearEmbedding]


@pytest.mark.parametrize("default", DEFAULTS)
@pytest.mark.parametrize(("kind", "n", "noise"), [("circle", 500, 0.05), ("trefoil", 300, 0.0)])
def test_loops_stay_closed(default, kind, n, noise):
    for seed in range(2):
        assert shapes.widest_step(DEFAULTS[default](shapes.loop(kind, n, noise, seed))) < 0.2


def test_a_knot_is_not_torn_at_a_gap_beside_a_crossing():
    random = np.random.default_rng(5023)
    t = np.sort(random.uniform(0, 2 * np.pi, random.integers(300, 1001)))
    X = np.c_[np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), -np.sin(3 * t)]
    X += random.choice([0, 0.01, 0.025, 0.05]) * random.normal(size=X.shape)
    assert np.linalg.norm(np.diff(X, axis=0), axis=1).max() > 0.8
    assert shapes.widest_step(nearfit.embed(X).embedding) < 0.2


@pytest.mark.parametrize("default", DEFAULTS)
def test_turning_objects_stay_closed(shared, default):
    views = np.load(shared / "coil20_32x32.npz")["X"].reshape(20, 72, -1)
    for turn in views[[0, 4, 5, 10, 12]]:
        assert shapes.widest_step(DEFAULTS[default](turn)) < 0.3


def test_a_cylinder_is_not_cut_open(random):
    angle, height = np.sort(random.uniform(0, 2 * np.pi, 600)), 0.6 * random.random(600)
    result = nearfit.embed(np.c_[np.cos(angle), np.sin(angle), height])
    assert shapes.widest_step(result.embedding) < 0.3


@pytest.mark.parametrize("default", ["embed", "isomap"])
def test_branches_stay_apart(random, default):
    arm, along = random.integers(3, size=450), random.random(450)
    X = np.eye(3)[arm] * along[:, None] + 0.01 * random.normal(size=(450, 3))
    nearest = reference.neighbors(DEFAULTS[default](X), 1)[0][:, 0]
    assert np.all((arm[nearest] == arm)[along > 0.15])


def test_no_score_prefers_a_cut_circle():
    X = shapes.loop("circle", 500, 0.05, 0)
    angle, radius = np.arctan2(X[:, 1], X[:, 0]), np.hypot(X[:, 0], X[:, 1])
    whole, cut = X[:, :2], np.c_[angle, radius]
    assert quality.residual_variance(X, whole) < 0.05 < 0.4 < quality.residual_variance(X, cut)
    table = nearfit.compare(X, [], embeddings={"whole": whole, "cut": cut}).set_index("method")
    assert table["is_faithful"]["whole"]
    assert "tears the data open" in table["finding"]["cut"]
    assert table["continuity"]["whole"] > table["continuity"]["cut"]


def test_new_cells_keep_their_spread_and_move_smoothly(shared, random):
    X = np.load(shared / "pbmc68k_reduced.npz")["X"].astype(float)[random.permutation(700)]
    model = Isomap(n_neighbors=20, graph="mutual").fit(X[:560])
    placed, size = model.transform(X), np.ptp(model.embedding_, axis=0).max()
    assert placed[560:].std() > 0.8 * model.embedding_.std()
    nudged = model.transform(X + 0.01 * random.normal(size=X.shape))
    assert np.abs(nudged - placed).max() < 0.02 * size


@pytest.mark.parametrize(
    "model",
    [Isomap(), Isomap(n_neighbors=8, graph="mutual"), LocallyLinearEmbedding()],
    ids=["isomap", "mutual", "lle"],
)
def test_transform_has_no_jumps(random, model):
    """Between two fitted rows, ten times finer steps move the map nearly ten times less."""
    X = random.normal(size=(300, 12))
    model.fit(X)

    def longest_step(n_steps):
        path = np.linspace(X[0], X[1], n_steps)
        return np.linalg.norm(np.diff(model.transform(path), axis=0), axis=1).max()

    assert longest_step(10_000) < 0.2 * longest_step(1000)


@pytest.mark.parametrize("make", [datasets.s_curve, datasets.swiss_roll])
def test_default_lle_unrolls_sheets(make):
    for seed in range(3):
        X, flat = make(800, random_state=seed)
        model = LocallyLinearEmbedding().fit(X)
        assert reference.worst_r2(model.embedding_, flat) > 0.97
        assert (model.is_faithful_, model.repairs_) == (True, [])


def test_default_lle_is_standard_with_a_given_k():
    X = datasets.s_curve(300)[0]
    model = LocallyLinearEmbedding(n_neighbors=9).fit(X)
    assert (model.method_, model.is_faithful_) == ("standard", None)
    assert reference.angle(model.embedding_, reference.lle(X, 9, 2)) < 1e-6


def test_a_large_noisy_roll_is_fitted_on_a_sample():
    X, flat = datasets.swiss_roll(30_000, noise=0.5)
    model = LocallyLinearEmbedding().fit(X)
    assert model.n_landmarks_ < 5000
    assert reference.worst_r2(model.embedding_, flat) > 0.97
    np.testing.assert_allclose(model.transform(X[:200]), model.embedding_[:200], atol=1e-9)


def test_a_very_noisy_roll_is_unrolled_or_called_a_failure():
    X, flat = datasets.swiss_roll(2000, noise=1.0)
    result = nearfit.embed(X)
    assert result.is_faithful
    assert reference.worst_r2(result.embedding, flat) > 0.9
    with pytest.warns(NearfitWarning, match="The map is not faithful"):
        model = Isomap().fit(X)
    assert reference.worst_r2(model.embedding_, flat) < 0.7
    assert model.repairs_ == [model.finding_]


def test_noise_in_many_dimensions_is_unrolled_or_called_a_failure(random):
    X, flat = datasets.swiss_roll(2000)
    X = X @ np.linalg.qr(random.normal(size=(50, 3)))[0].T + 0.5 * random.normal(size=(2000, 50))
    assert reference.worst_r2(LocallyLinearEmbedding().fit_transform(X), flat) > 0.95
    with pytest.warns(NearfitWarning, match="The map is not faithful"):
        LocallyLinearEmbedding(method="standard").fit(X)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_choice_can_be_repeated(kind):
    X = datasets.swiss_roll(600, n_strays=2)[0]
    model = kind().fit(X)
    assert model.graph_ != "union"
    again = kind(n_neighbors=model.n_neighbors_, graph=model.graph_)
    if kind is LocallyLinearEmbedding:
        again.set_params(method=model.method_)
    np.testing.assert_array_equal(again.fit_transform(X), model.embedding_)
    np.testing.assert_array_equal(again.transform(X + 0.1), model.transform(X + 0.1))


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_automatic_fit_does_not_advise_raising_k(kind):
    X = datasets.s_curve(200)[0]
    repairs = " ".join(kind().fit(np.vstack([X, X + 100])).repairs_)
    assert "2 separate clusters" in repairs
    assert "n_neighbors" not in repairs


@pytest.mark.parametrize(
    ("options", "message"),
    [({"graph": "pruned"}, "needs that choice's n_neighbors"), ({"graph": "all"}, "one of auto")],
)
def test_a_graph_needs_its_k(options, message):
    with pytest.raises(ValueError, match=message):
        Isomap(**options).fit(datasets.s_curve(50)[0])


def test_a_fit_shows_its_graph_eigenvalues_and_paths():
    X = datasets.s_curve(300)[0]
    model, paths = Isomap(n_neighbors=8).fit(np.vstack([X, X[:2]])), reference.geodesics(X, 8)
    np.testing.assert_allclose(shortest_path(model.neighbor_graph())[:300, :300], paths)
    np.testing.assert_allclose(model.geodesic_distances([5, 301])[:, :300], paths[[5, 1]])
    centering = np.eye(300) - 1 / 300
    expected = np.linalg.eigvalsh(-0.5 * centering @ paths**2 @ centering)[::-1][:2]
    np.testing.assert_allclose(model.eigenvalues_, expected)
    with pytest.raises(ValueError, match="from 0 to 301"):
        model.geodesic_distances([302])


def test_an_lle_shows_each_rows_own_neighbours():
    X = datasets.s_curve(300)[0]
    model = LocallyLinearEmbedding(n_neighbors=8).fit(X)
    found = model.neighbor_graph().sorted_indices().indices.reshape(300, 8)
    np.testing.assert_array_equal(found, np.sort(reference.neighbors(X, 8)[0]))
    assert model.eigenvalues_.sum() == model.reconstruction_error_


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize("n_neighbors", ["auto", 10])
def test_an_lle_on_landmarks_places_the_other_rows(tmp_path, metric, n_neighbors):
    X, flat = datasets.s_curve(700)
    rows = cdist(X, X) if metric == "precomputed" else X
    model = LocallyLinearEmbedding(
        method="ltsa", n_neighbors=n_neighbors, n_landmarks=400, metric=metric
    )
    assert reference.worst_r2(model.fit_transform(rows), flat) > 0.98
    assert np.isfinite(model.geodesic_distances(0)).all()
    nearfit.save(model, tmp_path / "model")
    loaded = nearfit.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.transform(rows), model.embedding_, atol=1e-9)


def test_an_lle_whose_factors_fill_in_is_fitted_on_a_sample(monkeypatch, random):
    monkeypatch.setattr(fitting, "_MOST_FLOPS", 1e8)
    monkeypatch.setattr(fitting, "_MOST_FLOPS_PER_NODE", 0)
    monkeypatch.setattr(fitting, "_FALLBACK_LANDMARKS", 200)
    X = random.normal(size=(1500, 20))
    with pytest.warns(NearfitWarning, match="200 of them were fitted"):
        assert LocallyLinearEmbedding(n_neighbors=10).fit(X).n_landmarks_ == 200


def test_an_lle_that_must_fit_all_rows_and_cannot_is_refused(monkeypatch, random):
    monkeypatch.setattr("nearfit.runtime.memory._ALWAYS_FITS", 0)
    monkeypatch.setattr("nearfit.runtime.memory.available_bytes", lambda: 10**6)
    with pytest.raises(ValueError, match="Set n_landmarks=375"):
        LocallyLinearEmbedding(n_neighbors=10, n_landmarks=None).fit(random.normal(size=(1500, 20)))


def test_default_lle_fits_only_a_sample_of_rows_with_many_dimensions(random):
    model = LocallyLinearEmbedding().fit(random.normal(size=(6000, 20)))
    assert model.n_landmarks_ == 2500
    assert "more dimensions than the map" in model.finding_
