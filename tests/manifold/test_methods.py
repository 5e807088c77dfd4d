"""Agreement with plain references and with scikit-learn."""

import numpy as np
import pytest
import reference
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist, pdist
from sklearn import manifold
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor, kneighbors_graph
from sklearn.pipeline import make_pipeline

from nearfit import Isomap, LocallyLinearEmbedding, datasets, intrinsic_dimension
from nearfit.linalg.lanczos import leading_eigenpairs, random_block
from nearfit.manifold import paths
from nearfit.neighbors.graph import Graph
from nearfit.neighbors.search import Search

ROLL, FLAT = datasets.swiss_roll(700)
PAIRS = [
    (Isomap, manifold.Isomap, {}),
    (LocallyLinearEmbedding, manifold.LocallyLinearEmbedding, {"eigen_solver": "dense"}),
]


def same_up_to_signs(a, b, tolerance=1e-6):
    np.testing.assert_allclose(
        a * np.sign((a * b).sum(axis=0)), b, rtol=0, atol=tolerance * np.abs(b).max()
    )


@pytest.mark.parametrize("shape", ["roll", "noise", "uneven"])
def test_paths_match_dijkstra(random, shape):
    X = {
        "roll": ROLL,
        "noise": random.normal(size=(500, 12)),
        "uneven": random.lognormal(0, 2, (500, 2)),
    }[shape]
    search = Search.of(X)
    graph, expected = search.nearest(9).union(), reference.geodesics(search.space.rows, 9)
    sources = random.choice(len(X), 50, replace=False)
    np.testing.assert_allclose(paths.from_landmarks(graph, sources), expected[sources], rtol=1e-13)
    squares = np.empty((len(X), paths.BATCH))
    links = Graph(np.arange(51), sources, np.zeros(50))
    paths.Batches(graph, links).fill_squares(0, np.arange(len(X)), squares)
    np.testing.assert_allclose(np.sqrt(squares[:, :50].T), expected[sources], rtol=1e-13)
    assert not squares[:, 50:].any()


@pytest.mark.parametrize(
    "spectrum", [np.linspace(1, -2, 400), np.r_[5, 5, 5, np.ones(397)], np.r_[3, 1, np.zeros(398)]]
)
def test_eigensolver_finds_crowded_repeated_and_zero_values(random, spectrum):
    axes = np.linalg.qr(random.normal(size=(400, 400)))[0]
    matrix = axes * spectrum @ axes.T
    values, vectors = leading_eigenpairs(lambda block: block @ matrix, random_block(3, 400), 3)
    np.testing.assert_allclose(values, spectrum[:3], atol=1e-10)
    np.testing.assert_allclose(vectors @ matrix, values[:, None] * vectors, atol=1e-7)


def test_isomap_matches_the_reference():
    same_up_to_signs(
        Isomap(n_neighbors=8, n_components=3).fit_transform(ROLL),
        reference.classical_scaling(reference.geodesics(ROLL, 8), 3),
    )


@pytest.mark.parametrize("n_columns", [3, 30])
@pytest.mark.parametrize("method", ["standard", "modified", "hessian", "ltsa"])
def test_each_variant_matches_its_paper(random, method, n_columns):
    X = np.pad(datasets.s_curve(400)[0], [(0, 0), (0, n_columns - 3)]) + 0.003 * random.normal(
        size=(400, n_columns)
    )
    model = LocallyLinearEmbedding(n_neighbors=11, method=method, reg=2e-3)
    same_up_to_signs(model.fit_transform(X), reference.lle(X, 11, 2, method, reg=2e-3))


@pytest.mark.parametrize("name", ["roll", "s-curve", "faces"])
@pytest.mark.parametrize(("ours", "theirs", "options"), PAIRS)
def test_agreement_with_scikit_learn(request, name, ours, theirs, options):
    X = ROLL if name == "roll" else datasets.s_curve(700)[0]
    if name == "faces":
        X = np.load(request.getfixturevalue("shared") / "isomap_faces_32x32.npz")["X"].astype(float)
    a, b = ours(n_neighbors=12).fit(X[70:]), theirs(n_neighbors=12, **options).fit(X[70:])
    assert reference.angle(a.embedding_, b.embedding_) < 1e-5
    same_up_to_signs(a.transform(X[:70]), b.transform(X[:70]), 1e-5)


@pytest.mark.parametrize(
    "options", [{"metric": "cosine"}, {"p": 1}, {"n_neighbors": None, "radius": 5.0}]
)
def test_isomap_options_mean_what_they_do_in_scikit_learn(options):
    options = {"n_neighbors": 10} | options
    same_up_to_signs(
        Isomap(**options).fit_transform(ROLL), manifold.Isomap(**options).fit_transform(ROLL)
    )


def test_landmarks_come_within_a_percent_of_exact():
    X = datasets.swiss_roll(4000)[0]
    exact, model = (
        Isomap(n_neighbors=12).fit(X[200:]),
        Isomap(n_neighbors=12, n_landmarks=100).fit(X[200:]),
    )
    a, b = (np.vstack([own.embedding_, own.transform(X[:200])]) for own in (exact, model))
    left, _, right = np.linalg.svd(b.T @ a)
    assert (exact.n_landmarks_, model.n_landmarks_) == (None, 100)
    assert np.linalg.norm(b @ left @ right - a) < 0.01 * np.linalg.norm(a)


def test_large_data_get_landmarks_and_an_impossible_exact_fit_is_refused(monkeypatch):
    X, flat = datasets.swiss_roll(21_000)
    model = Isomap().fit(X)
    assert model.n_landmarks_ is not None
    assert reference.worst_r2(model.embedding_, flat) > 0.99
    monkeypatch.setattr("nearfit.runtime.memory.available_bytes", lambda: 10**9)
    with pytest.raises(ValueError, match=r"1\.8 GB.*Set n_landmarks"):
        Isomap(n_landmarks=None).fit(X)


def test_transform_without_a_table_matches_one_with_it(monkeypatch):
    model, queries = Isomap().fit(ROLL), datasets.swiss_roll(150, random_state=1)[0]
    expected = model.transform(queries)
    monkeypatch.setattr("nearfit.manifold.geodesic_map._MOST_KEPT_VALUES", 0)
    np.testing.assert_allclose(model.transform(queries), expected, atol=1e-10)


SHAPES = {
    "roll": lambda seed: datasets.swiss_roll(800, random_state=seed),
    "noisy roll": lambda seed: datasets.swiss_roll(1200, noise=0.3, random_state=seed),
    "s-curve": lambda seed: datasets.s_curve(800, random_state=seed),
    "strays": lambda seed: datasets.swiss_roll(2000, n_strays=3, random_state=seed),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_isomap_needs_no_tuning(shape):
    for X, flat in map(SHAPES[shape], range(100, 120)):
        assert reference.worst_r2(Isomap().fit_transform(X), flat) >= 0.97


@pytest.mark.parametrize("shape", list(SHAPES)[:3])
def test_modified_lle_needs_no_tuning(shape):
    model = LocallyLinearEmbedding(method="modified")
    fits = [
        reference.worst_r2(model.fit_transform(X), flat)
        for X, flat in map(SHAPES[shape], range(100, 120))
    ]
    assert np.sum(np.array(fits) >= 0.95) >= 18
    scores = {candidate.n_neighbors: candidate.score for candidate in model.candidates_}
    assert scores[model.n_neighbors_] <= 1.1 * min(scores.values())


@pytest.mark.parametrize("model", [Isomap(), LocallyLinearEmbedding(method="ltsa")], ids=str)
def test_new_points_make_no_short_circuits(model):
    queries, flat = datasets.swiss_roll(600, random_state=5)
    assert reference.worst_r2(model.fit(ROLL).transform(queries), flat) > 0.98


def test_faces_give_their_poses_and_lighting(shared):
    data = np.load(shared / "isomap_faces_32x32.npz")
    model = Isomap(n_components="auto").fit(data["X"])
    assert model.n_components_ == 3
    assert reference.worst_r2(model.embedding_, np.c_[data["poses"], data["lights"]]) >= 0.8


@pytest.mark.parametrize("n_neighbors", ["auto", 9])
@pytest.mark.parametrize("method", ["isomap", "standard", "modified", "hessian", "ltsa", "rigid"])
def test_shifting_turning_and_rescaling_keep_the_shape(random, method, n_neighbors):
    model = Isomap() if method == "isomap" else LocallyLinearEmbedding(method=method)
    moved = 1e3 * ROLL @ np.linalg.qr(random.normal(size=(3, 3)))[0] + 500
    a, b = (model.set_params(n_neighbors=n_neighbors).fit_transform(X) for X in (ROLL, moved))
    assert procrustes(a, b)[2] < 1e-10


@pytest.mark.parametrize("kind", [Isomap, LocallyLinearEmbedding])
def test_precomputed_distances_work_in_cross_validation(kind):
    def scores(metric, X):
        return cross_val_score(
            make_pipeline(kind(n_neighbors=7, metric=metric), KNeighborsRegressor()),
            X,
            FLAT[:, 0],
            cv=3,
        )

    np.testing.assert_allclose(
        scores("precomputed", cdist(ROLL, ROLL)), scores("euclidean", ROLL), rtol=1e-6
    )


@pytest.mark.parametrize("kind", [Isomap, LocallyLinearEmbedding])
def test_a_sparse_graph_with_enough_neighbours_equals_the_features(kind):
    X = datasets.s_curve(400)[0]
    graph, model = (
        kneighbors_graph(X, 90, mode="distance"),
        kind(n_neighbors=9, metric="precomputed"),
    )
    same_up_to_signs(model.fit_transform(graph), kind(n_neighbors=9).fit_transform(X))
    assert reference.worst_r2(model.transform(graph[:100]), model.embedding_[:100]) > 0.99


@pytest.mark.parametrize("model", [Isomap(), LocallyLinearEmbedding(method="ltsa")], ids=str)
def test_inverse_transform_returns_to_the_sheet(model):
    queries = datasets.s_curve(100, random_state=1)[0]
    back = model.fit(datasets.s_curve(2000)[0]).inverse_transform(model.transform(queries))
    assert np.median(np.linalg.norm(back - queries, axis=1)) < 0.02


@pytest.mark.parametrize(
    ("shape", "expected"), [("helix", 1), ("roll", 2), ("sphere", 2), ("cube", 3), ("hypercube", 6)]
)
def test_intrinsic_dimension(random, shape, expected):
    t, X = (
        20 * random.random(900),
        random.random((1200, expected)) @ np.linalg.qr(random.normal(size=(9, expected)))[0].T,
    )
    shapes = {
        "helix": np.c_[np.cos(t), np.sin(t), t / 5],
        "roll": ROLL,
        "sphere": datasets.sphere_cap(angle=180)[0],
    }
    assert intrinsic_dimension(shapes.get(shape, X)).dimension == expected


@pytest.mark.parametrize("make", [datasets.swiss_roll, datasets.s_curve])
def test_true_coordinates_keep_short_distances(make):
    X, flat = make(1500)
    is_short = pdist(flat) < 0.01 * np.ptp(flat[:, 0])
    np.testing.assert_allclose(pdist(X)[is_short], pdist(flat)[is_short], rtol=2e-3)
