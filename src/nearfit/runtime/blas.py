"""Holds BLAS to one thread while nearfit works, and then leaves it as it was found.

nearfit runs its own blocks on all cores, and BLAS on several threads would compete with them and
round differently. Some libraries have one limit for the process, which all running fits share.
Others have a limit for each thread, which every thread that runs blocks must set for itself.
"""

import os
import threading
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple

import scipy.linalg  # noqa: F401  Loads SciPy's BLAS before threadpoolctl looks for it.
from threadpoolctl import LibController, ThreadpoolController


class _Libraries(NamedTuple):
    process_wide: list[LibController]
    per_thread: list[LibController]
    giving_back: AbstractContextManager[Any]
    """A block that limits nothing, to set limits in.

    threadpoolctl gives OpenBLAS to the first thread that sets it, and ignores all the others until
    that thread leaves such a block.
    """


class _Limit(NamedTuple):
    """A library that was limited, and how many threads it had."""

    library: LibController
    n_threads: int


class _Holders:
    """The threads that need the process-wide limit. The first sets it, and the last lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.threads: set[int] = set()
        self.limits: list[_Limit] = []


_holders = _Holders()


class SingleThreadedBlas:
    """Inside, this thread's calls to BLAS run on one thread. It may be nested.

    Every call of the library enters one, and a class is much quicker than a generator.
    """

    _own_limits: list[_Limit] | None = None
    """None where an enclosing one holds the limits."""

    def __enter__(self) -> None:
        thread = threading.get_ident()
        if thread in _holders.threads:
            return
        libraries = _libraries()
        self._own_limits = _limit(libraries.per_thread) if libraries.per_thread else []
        with _holders.lock:
            if not _holders.threads:
                _holders.limits = _limit(libraries.process_wide)
            _holders.threads.add(thread)

    def __exit__(self, *exception: object) -> None:
        if self._own_limits is None:
            return
        with _holders.lock:
            _holders.threads.discard(threading.get_ident())
            _lift_if_unused()
        _lift(self._own_limits)


@cache
def _libraries() -> _Libraries:
    controller = ThreadpoolController()
    libraries = _Libraries([], [], controller.select(user_api=[]).limit())
    for library in controller.select(user_api="blas").lib_controllers:
        # These are the two that threadpoolctl documents as limited for the calling thread alone.
        is_per_thread = library.internal_api == "mkl" or (
            library.internal_api == "openblas" and library.threading_layer == "openmp"
        )
        (libraries.per_thread if is_per_thread else libraries.process_wide).append(library)
    return libraries


def _limit(libraries: list[LibController]) -> list[_Limit]:
    limits = [_Limit(library, n) for library in libraries if (n := library.get_num_threads()) != 1]
    if limits:
        with _libraries().giving_back:
            for limit in limits:
                limit.library.set_num_threads(1)
    return limits


def _lift(limits: list[_Limit]) -> None:
    """A library that someone else has set in the meantime keeps their setting."""
    if limits:
        with _libraries().giving_back:
            for library, n_threads in limits:
                if library.get_num_threads() == 1:
                    library.set_num_threads(n_threads)


def _lift_if_unused() -> None:
    if not _holders.threads:
        _lift(_holders.limits)
        _holders.limits = []


def _forget_other_threads() -> None:
    """Only the thread that forked lives on in the child."""
    _holders.lock = threading.Lock()
    _holders.threads &= {threading.get_ident()}
    _lift_if_unused()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
