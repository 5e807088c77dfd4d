"""How the files of version 2 were made. They stand for users' files: never rewrite them."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import nearfit

warnings.simplefilter("ignore", nearfit.NearfitWarning)
random = np.random.default_rng(0)
X, flat = nearfit.datasets.s_curve(60)
x = np.linspace(0, 1, 60)
y = np.sin(6 * x) + (0.1 + 0.5 * x) * random.normal(size=60)
days = pd.date_range("2024-01-01", periods=60)
sites = np.tile(["north", "south"], 30)
rows, points, dates = X[:3].round(1).tolist(), [0.1, 0.55, 1.2], ["2024-01-09", "2024-03-20"]


def curve_calls(queries, **options):
    return [(name, queries, options) for name in ("predict", "predict_interval", "gradient")]


with_noise = [*curve_calls(points), ("predict_interval", points, {"kind": "prediction"})]
placing = [("transform", rows, {}), ("inverse_transform", [[0.0, 0.1]], {})]
models = {
    "curve": (nearfit.smooth(x, y), with_noise),
    "series": (nearfit.smooth(days, np.cumsum(y - y.mean())), curve_calls(dates)),
    "groups": (nearfit.smooth(x, y, by=sites, span=0.6), [("predict", points, {"by": "south"})]),
    "cycle": (nearfit.smooth(x, y, period=1), with_noise),
    "outcomes": (nearfit.smooth(x, y > 0), curve_calls(points)),
    "counts": (
        nearfit.smooth(x, random.poisson(1 + 4 * x), family="poisson", span=0.7),
        curve_calls(points),
    ),
    "quantiles": (nearfit.smooth(x, y, quantile=[0.25, 0.75]), curve_calls(points)),
    "coefficients": (
        nearfit.smooth(X[:, :2], y, linear=X[:, 2], metric="haversine"),
        [("coefficients", [[0.1, 1.0], [-0.5, 0.3]], {"return_std": True})],
    ),
    "surface": (nearfit.LocalRegression().fit(X, flat[:, 0] + y), curve_calls(rows)),
    "robust": (
        nearfit.LocalRegression(span=0.6, robust_iterations=2).fit(X, flat, np.arange(1, 61)),
        curve_calls(rows),
    ),
    "isomap": (nearfit.Isomap().fit(X), placing),
    "landmarks": (nearfit.Isomap(n_neighbors=7, n_landmarks=12).fit(X), placing),
    "lle": (nearfit.LocallyLinearEmbedding(n_neighbors=8).fit(X), placing),
    "rigid": (nearfit.LocallyLinearEmbedding(method="rigid").fit(X), placing),
    "map": (nearfit.embed(X, scale=True, pca=2), placing),
    "classifier": (
        nearfit.LocallyLinearClassifier().fit(X, np.where(X[:, 1] > 1, "high", "low")),
        [("predict_proba", rows, {}), ("score_samples", rows, {})],
    ),
}
answers = {}
for name, (model, calls) in models.items():
    nearfit.save(model, Path(__file__).with_name(f"{name}_v2.nearfit"))
    answers[f"{name}_v2.nearfit"] = [
        [method, queries, options, np.asarray(getattr(model, method)(queries, **options)).tolist()]
        for method, queries, options in calls
    ]
Path(__file__).with_name("answers_v2.json").write_text(json.dumps(answers) + "\n")
