"""The one way to run blocks of work on all cores.

Callers fix their blocks from the data alone and BLAS runs on one thread, so results do not depend
on the number of threads.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  Loads SciPy's BLAS before threadpoolctl looks for it.
from threadpoolctl import ThreadpoolController

from nearfit.runtime.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread_count: ContextVar[int] = ContextVar("thread_count", default=1)
_inside_block: ContextVar[bool] = ContextVar("inside_block", default=False)
_core_count = cache(joblib.cpu_count)


class _Shared:
    """What all calling threads share: the pool, and the limit on BLAS."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(max(32, os.cpu_count() or 1), "nearfit")
        self.lock = threading.Lock()
        self.users = 0
        self.blas_threads: list[int] = []


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool's bookkeeping but none of its threads.
    os.register_at_fork(after_in_child=lambda: _Shared.__init__(_shared))


@cache
def _blas() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Let the blocks run inside use `n_jobs` threads, counted as in scikit-learn."""
    token = _thread_count.set(_resolve(n_jobs))
    with _shared.lock:
        if _shared.users == 0:
            _shared.blas_threads = [library.get_num_threads() for library in _blas()]
            for library in _blas():
                library.set_num_threads(1)
        _shared.users += 1
    try:
        yield
    finally:
        _thread_count.reset(token)
        with _shared.lock:
            _shared.users -= 1
            if _shared.users == 0:
                for library, count in zip(_blas(), _shared.blas_threads, strict=True):
                    library.set_num_threads(count)


def _resolve(n_jobs: int | None) -> int:
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of threads, or -1 for all; got {n_jobs!r}.")
    return int(n_jobs if n_jobs > 0 else max(1, _core_count() + 1 + n_jobs))


def blocks(n_rows: int, size: int) -> list[slice]:
    """Cut ``range(n_rows)`` into slices of at most `size` rows."""
    size = max(1, size)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def map_blocks(work: Callable[[Item], Result], items: Sequence[Item], label: str) -> list[Result]:
    """Apply `work` to each item, in parallel, and return the results in order.

    The calling thread works too, so it sees Ctrl-C between blocks. Blocks started from inside a
    block run on that block's thread.
    """
    if len(items) <= 1 or _inside_block.get():
        return [work(item) for item in items]
    results: dict[int, Result] = {}
    waiting = iter(range(len(items)))
    stopped = threading.Event()

    def drain(progress: Progress | None = None) -> None:
        token = _inside_block.set(True)
        try:
            for index in waiting:
                results[index] = work(items[index])
                if progress:
                    progress.update(len(results))
                if stopped.is_set():
                    break
        finally:
            stopped.set()
            _inside_block.reset(token)

    progress = Progress(label, len(items))
    helpers = [_shared.pool.submit(drain) for _ in range(min(_thread_count.get(), len(items)) - 1)]
    try:
        drain(progress)
    finally:
        progress.close()
        running = [helper for helper in helpers if not helper.cancel()]
        wait(running)
    for helper in running:
        helper.result()
    return [results[index] for index in range(len(items))]
