"""How right the automatic maps are, on seeds that played no part in designing them."""

import warnings
from functools import partial

import numpy as np
from sklearn import manifold

import nearfit
from benchmarks import shapes
from benchmarks.measure import SHARED, duration, header, median_time, row
from nearfit import Isomap, LocallyLinearEmbedding, datasets
from nearfit.manifold.scaling import affine_r2

SEEDS = range(5000, 5020)
DEFAULTS = {
    "`embed`": lambda X: nearfit.embed(X).embedding,
    "Isomap": lambda X: Isomap().fit_transform(X),
    "LLE": lambda X: LocallyLinearEmbedding().fit_transform(X),
}


def worst_r2(embedding: np.ndarray, truth: np.ndarray) -> float:
    return float(affine_r2(embedding, truth).min())


def rigid_error(embedding: np.ndarray, truth: np.ndarray) -> float:
    """The relative error after the best turn and shift, with no scaling."""
    embedding, truth = embedding - embedding.mean(axis=0), truth - truth.mean(axis=0)
    left, _, right = np.linalg.svd(embedding.T @ truth)
    return float(np.linalg.norm(embedding @ left @ right - truth) / np.linalg.norm(truth))


def is_torn(embedding: np.ndarray) -> bool:
    """Whether two adjacent hundredths of a loop are drawn 30% of the map's size apart."""
    places = np.array([np.median(part, axis=0) for part in np.array_split(embedding, 100)])
    steps = np.linalg.norm(places - np.roll(places, 1, axis=0), axis=1)
    return bool(steps.max() > 0.3 * np.linalg.norm(np.ptp(places, axis=0)))


def loops() -> None:
    seeds = range(5000, 5040)
    header(f"Loops torn, of {len(seeds)}", *DEFAULTS)
    for name, curve in (shapes.LOOPS | shapes.UNSEEN_LOOPS).items():
        data = [shapes.loop(curve, seed) for seed in seeds]
        row(name, *(sum(is_torn(draw(X)) for X in data) for draw in DEFAULTS.values()))


def open_sheets() -> None:
    models = {"Isomap, k = 12": Isomap(n_neighbors=12), "Isomap": Isomap()}
    models["LLE"] = LocallyLinearEmbedding()
    for method in ("standard", "modified", "hessian", "ltsa"):
        models[method] = LocallyLinearEmbedding(method=method)
    header("Worst and median R² of 20 seeds", *models)
    for name, make in shapes.OPEN_SHEETS.items():
        data = [make(seed) for seed in SEEDS]
        fits = [
            [worst_r2(own.fit_transform(X), flat) for X, flat in data] for own in models.values()
        ]
        row(name, *(f"{min(own):.3f}, {np.median(own):.3f}" for own in fits))


def hard_sheets() -> None:
    header("20 seeds", "`embed`: worst error", "Worst and median R²", "Isomap: worst error", "R²")
    for name, make in (shapes.HARD_SHEETS | shapes.UNSEEN_SHEETS).items():
        data, cells = [make(seed) for seed in SEEDS], []
        for draw in (DEFAULTS["`embed`"], DEFAULTS["Isomap"]):
            maps = [(draw(X), flat) for X, flat in data]
            fits = [worst_r2(*pair) for pair in maps]
            cells.append(f"{max(rigid_error(*pair) for pair in maps):.1%}")
            cells.append(f"{min(fits):.3f}, {np.median(fits):.3f}")
        row(name, *cells)


def verdicts() -> None:
    """Every method at a good k and at bad ones, on every sheet, as `compare` judges them."""
    sheets = shapes.OPEN_SHEETS | shapes.HARD_SHEETS | shapes.UNSEEN_SHEETS
    methods, fits, is_faithful = ["isomap", "lle", "mlle", "ltsa", "rigid"], [], []
    for make, seed in zip(sheets.values(), SEEDS, strict=False):
        X, flat = make(seed)
        table = nearfit.compare(X, methods, [6, 12, 30, "auto"], truth=flat, scale=False)
        table = table.dropna(subset="truth_error")
        fits += list(1 - table["truth_error"])
        is_faithful += list(table["is_faithful"])
    r2, verdict = np.array(fits), np.array(is_faithful, dtype=bool)
    header("R²", "Maps", "Called faithful")
    bands = {
        "Under 0.7": r2 < 0.7,
        "0.7 to 0.97": (r2 >= 0.7) & (r2 <= 0.97),
        "Over 0.97": r2 > 0.97,
    }
    for name, is_in_band in bands.items():
        row(name, is_in_band.sum(), f"{verdict[is_in_band].mean():.1%}")


def public_data() -> None:
    if not SHARED.is_dir():
        print("The public data sets are not in ../shared/data.")
        return
    faces = np.load(SHARED / "isomap_faces_32x32.npz")
    truth = np.c_[faces["poses"], faces["lights"]]
    header("Isomap faces, three axes", "R² of the two poses and the lighting")
    result = nearfit.embed(faces["X"], n_components=3)
    row(f"`embed` ({result.method})", affine_r2(result.embedding, truth).round(2))
    row("Isomap", affine_r2(Isomap(n_components=3).fit_transform(faces["X"]), truth).round(2))
    print(f"\nMNIST: {nearfit.embed(np.load(SHARED / 'mnist_5k.npz')['X']).finding}")


def landmarks() -> None:
    X = datasets.swiss_roll(20_000, random_state=SEEDS[0])[0]
    exact, rough = (Isomap(n_neighbors=12, n_landmarks=n).fit_transform(X) for n in (None, 100))
    print(f"100 landmarks are {rigid_error(rough, exact):.2%} from exact Isomap on 20,000 rows.")


def speed() -> None:
    header("10,000 rows", "`embed`", "scikit-learn's Isomap, k = 12", "Ratio")
    for name, noise in [("Roll", 0.0), ("Roll, noise 1.0", 1.0)]:
        X = datasets.swiss_roll(10_000, noise=noise, random_state=SEEDS[0])[0]
        ours, _ = median_time(partial(nearfit.embed, X))
        peer, _ = median_time(partial(manifold.Isomap(n_neighbors=12, n_jobs=-1).fit, X), True)
        row(name, duration(ours), duration(peer), f"{peer / ours:.0f}x")


def run(only: str) -> None:
    warnings.simplefilter("ignore")
    for part in (loops, open_sheets, hard_sheets, verdicts, public_data, landmarks, speed):
        if only in part.__name__:
            print()
            part()
