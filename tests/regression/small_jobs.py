"""Jobs that reach every compiled function of local regression. See runtime/test_small_jobs.py."""

import numpy as np

import nearfit


def run(random):
    X, y = random.random((70, 2)), random.random(70)
    for n_columns, options in [
        (1, {"span": 0.6}),
        (1, {"span": 0.6, "robust_iterations": 1}),
        (1, {"bandwidth": 0.1}),
        (2, {"span": 0.4}),
        (2, {"bandwidth": 0.02}),
    ]:
        rows = X[:, :n_columns].round(2)
        model = nearfit.LocalRegression(noise="constant", **options).fit(rows, y)
        yield from model.predict(rows[:20] * 1.1, return_std=True)
        yield model.gradient(rows[:3])

    yield from nearfit.smooth(X[:24, 0], y[:24], span=0.8).predict_interval()

    # Only long windows have an interior that is summed by the kernel's series.
    line = np.linspace(0, 1, 700)[:, None]
    yield nearfit.LocalRegression(span=0.9).fit(line, line[:, 0] ** 2).predict(line[330:370])

    X, y = X[:20], y[:20]
    for response, options in [
        (y.round(), {"span": 0.8, "family": "binomial", "period": [1, None]}),
        (y, {"span": 0.9, "quantile": 0.4, "linear": [1]}),
        (y, {"span": 0.9, "metric": "haversine"}),
    ]:
        model = nearfit.LocalRegression(noise="constant", **options).fit(X, response)
        yield from model.predict(X[:3] * 1.1, return_std=True)

    # A walk, short enough to interpret, whose correlation the automatic curve finds.
    walk = np.cumsum(np.random.default_rng(0).normal(size=40))
    curve = nearfit.smooth(np.arange(40), walk)
    assert "correlated" in curve.summary().noise[0]
    yield from curve.predict_interval([-3, 20.5])
