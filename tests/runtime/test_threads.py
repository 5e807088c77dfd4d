import io
import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from nearfit import (
    Isomap,
    LocallyLinearClassifier,
    LocallyLinearEmbedding,
    LocalRegression,
    datasets,
)
from nearfit.runtime import progress
from nearfit.runtime.threads import map_blocks, threads

X, FLAT = datasets.swiss_roll(2500)
MODELS = [
    (LocalRegression, FLAT[:, 0]),
    (Isomap, None),
    (LocallyLinearEmbedding, None),
    (LocallyLinearClassifier, FLAT[:, 1] > 10),
]


def answer(model, rows):
    method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(model, m))
    return getattr(model, method)(rows)


def test_results_keep_their_order_and_nest():
    with threads(4):
        sums = map_blocks(lambda i: sum(map_blocks(abs, range(i), "")), range(50), "")
    assert sums == [sum(range(i)) for i in range(50)]


def test_an_error_in_a_helper_reaches_the_caller():
    both = threading.Barrier(2, timeout=30)

    def work(_):
        both.wait()
        if threading.current_thread().name.startswith("nearfit"):
            raise KeyError("helper")

    with threads(2), pytest.raises(KeyError, match="helper"):
        map_blocks(work, [0, 1], "")


def test_an_interrupt_stops_the_remaining_blocks():
    done, caller, interrupted = [], threading.current_thread(), threading.Event()

    def work(i):
        if threading.current_thread() is caller:
            interrupted.set()
            signal.default_int_handler(signal.SIGINT, None)
        interrupted.wait(30)
        done.append(threading.Event().wait(0.01))

    with threads(2), pytest.raises(KeyboardInterrupt):
        map_blocks(work, range(1000), "")
    assert len(done) < 100


def test_blas_is_limited_inside_and_restored_after():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    before = counts()
    with threads(2):
        assert set(counts()) <= {1}
    assert counts() == before


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_a_bar_only_in_a_terminal(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    map_blocks(abs, range(5), "Counting")
    assert ("Counting" in screen.getvalue()) == is_terminal


@pytest.mark.parametrize(("kind", "y"), MODELS)
def test_answers_do_not_depend_on_threads(kind, y):
    alone, model = answer(kind(n_jobs=1).fit(X, y), X + 0.01), kind(n_jobs=3).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        for together in pool.map(answer, [model] * 4, [X + 0.01] * 4):
            np.testing.assert_array_equal(together, alone)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is only safe on Linux")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_a_fitted_model():
    model = Isomap(n_neighbors=8).fit(X)
    expected = model.transform(X + 0.01)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(
            pool.apply_async(answer, (model, X + 0.01)).get(120), expected
        )
