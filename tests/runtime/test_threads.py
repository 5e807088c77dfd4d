import gc
import io
import multiprocessing
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from nearfit import (
    Isomap,
    LocallyLinearClassifier,
    LocallyLinearEmbedding,
    LocalRegression,
    datasets,
)
from nearfit.runtime import blas, progress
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


def test_an_interrupt_reaches_blocks_within_a_helpers_block():
    done, caller, both = [], threading.current_thread(), threading.Barrier(2, timeout=30)

    def work(_):
        both.wait()
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        map_blocks(lambda _: done.append(threading.Event().wait(0.01)), range(1000), "")

    with threads(2), pytest.raises(KeyboardInterrupt):
        map_blocks(work, [0, 1], "")
    assert len(done) < 100


def test_blocks_within_blocks_get_the_idle_threads_and_no_more():
    together, seen = threading.Barrier(4, timeout=30), set()

    def meet(_):
        seen.add(threading.get_ident())
        together.wait()

    with threads(4):
        map_blocks(lambda _: map_blocks(meet, [0, 1], ""), [0, 1], "")
    assert len(seen) == 4
    seen.clear()
    with threads(2):
        map_blocks(lambda _: seen.add(threading.get_ident()), range(500), "")
    assert len(seen) <= 2


@pytest.mark.parametrize("is_callers_long", [False, True])
def test_a_thread_that_runs_out_of_blocks_joins_the_blocks_within_the_last_one(is_callers_long):
    caller, both, seen = threading.current_thread(), threading.Barrier(2, timeout=30), set()

    def wait_for_company(_):
        seen.add(threading.get_ident())
        if len(seen) < 2:
            threading.Event().wait(0.01)

    def work(_):
        both.wait()
        if (threading.current_thread() is caller) == is_callers_long:
            map_blocks(wait_for_company, range(1000), "")

    with threads(2):
        map_blocks(work, [0, 1], "")
    assert len(seen) >= 2


def test_a_finished_job_lets_go_of_its_results_without_a_collection():
    both = threading.Barrier(2, timeout=30)

    def work(_):
        both.wait()
        return threading.Event()

    gc.disable()
    try:
        with threads(2):
            result = weakref.ref(map_blocks(work, [0, 1], "")[0])
        # The helper drops its finished task a moment after the caller has moved on.
        for _ in range(500):
            if result() is not None:
                threading.Event().wait(0.01)
        assert result() is None
    finally:
        gc.enable()


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def on_another_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


@pytest.fixture
def two_blas_threads():
    """BLAS as a new process finds it: with several threads, and nobody's to control."""

    def set_to(limits):
        on_another_thread(lambda: threadpool_limits(limits, "blas"))

    before = max(blas_threads(), default=1)
    set_to(2)
    if blas_threads() != {2}:
        pytest.skip("this BLAS has no limit for the whole process")
    yield
    set_to(before)


@pytest.mark.usefixtures("two_blas_threads")
def test_blas_is_limited_inside_and_restored_after():
    with threads(2):
        assert set.union(*map_blocks(lambda _: blas_threads(), range(4), "")) == {1}
    assert blas_threads() == {2}


@pytest.mark.usefixtures("two_blas_threads")
def test_another_thread_can_limit_blas_after_a_fit():
    def limited():
        with threadpool_limits(1):
            return blas_threads()

    Isomap(n_neighbors=8).fit(X[:300])
    assert on_another_thread(limited) == {1}


@pytest.mark.usefixtures("two_blas_threads")
def test_blas_is_restored_when_the_first_of_two_fits_ends_first():
    entered, first_has_left = threading.Event(), threading.Event()

    def second():
        with threads(1):
            entered.set()
            first_has_left.wait(30)
            return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        with threads(1):
            inside = pool.submit(second)
            entered.wait(30)
        first_has_left.set()
        assert inside.result() == {1}
    assert blas_threads() == {2}


def test_a_limit_that_each_thread_keeps_is_set_and_restored_on_each(monkeypatch):
    class Library(threading.local):
        n_threads = 4

        def get_num_threads(self):
            return self.n_threads

        def set_num_threads(self, n_threads):
            self.n_threads = n_threads

    library, both = Library(), threading.Barrier(2, timeout=30)
    libraries = blas._libraries()._replace(per_thread=[library])
    monkeypatch.setattr(blas, "_libraries", lambda: libraries)
    with threads(2):
        assert map_blocks(lambda _: (both.wait(), library.n_threads)[1], [0, 1], "") == [1, 1]
    assert library.n_threads == 4


def test_a_fit_finishes_in_a_thread_that_outlives_the_main_one():
    script = """
import threading
import nearfit

def fit():
    threading.main_thread().join()
    X, _ = nearfit.datasets.swiss_roll(2500)
    print(nearfit.Isomap(n_neighbors=8, n_jobs=2).fit_transform(X).shape)

threading.Thread(target=fit).start()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "(2500, 2)\n", done.stderr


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
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_a_forked_child_can_use_a_fitted_model(random, metric):
    rows = X[:900] @ random.normal(size=(3, 20))
    model = Isomap(n_neighbors=8, metric=metric).fit(rows)
    expected = model.transform(rows + 0.01)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(answer, (model, rows + 0.01)).get(30)
    np.testing.assert_array_equal(found, expected)
