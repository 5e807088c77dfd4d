"""Compiles on all cores, for a first run that is about to need nearly all the compiled code.

Numba compiles one function at a time in a process. So other processes each run a small job, and
what they compile reaches this one through the cache on disk.
"""

import multiprocessing
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

from nearfit.runtime.garbage import collect_seldom
from nearfit.runtime.jit import jit
from nearfit.runtime.kernel_cache import KernelCache, package_digest
from nearfit.runtime.progress import announce_compiling
from nearfit.runtime.threads import count_threads, map_blocks, threads

_MOST_PROCESSES = 8


def compile_in_parallel(jobs: Sequence[Callable[[], None]], n_jobs: int = -1) -> None:
    """Run the jobs once for this version of nearfit. List the longest first.

    They must be module-level functions. With one core, or no cache on disk, nothing is done.
    """
    n_processes, marker = min(count_threads(n_jobs), _MOST_PROCESSES), _marker()
    if n_processes == 1 or marker is None or marker.exists():
        return
    announce_compiling()
    caller, spawn = threading.current_thread(), multiprocessing.get_context("spawn")
    others = ProcessPoolExecutor(n_processes - 1, spawn, initializer=collect_seldom)
    with others, threads(n_processes):

        def run(job: Callable[[], None]) -> None:
            if threading.current_thread() is caller:
                job()
            else:
                others.submit(job).result()

        map_blocks(run, jobs, "Compiling")
    with suppress(OSError):
        marker.touch()


def _marker() -> Path | None:
    """The file whose presence says that the jobs have been run.

    It goes where a compiled function of this module would be cached, if there is such a place.
    """
    cache = getattr(jit(_marker), "_cache", None)
    if not isinstance(cache, KernelCache):
        return None
    return Path(cache.cache_path, f"precompiled-{package_digest()}")
