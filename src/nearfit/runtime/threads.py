"""The one way to run work on all cores: cut it into blocks, and give them to `map_blocks`.

A public function enters `threads(n_jobs)` once, and all the blocks below it share those threads.
Callers fix their blocks from the data alone and BLAS runs on one thread, so results do not depend
on the number of threads. Ctrl-C is seen between blocks, so a block should take under a second.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextvars import ContextVar, copy_context
from functools import cache, partial
from numbers import Integral
from typing import Generic, TypeVar

import joblib

from nearfit.runtime import speed_up
from nearfit.runtime.blas import SingleThreadedBlas
from nearfit.runtime.messages import InputError, Setting
from nearfit.runtime.pool import start_helper
from nearfit.runtime.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_core_count = cache(joblib.cpu_count)
_spare_threads: ContextVar["_Permits | None"] = ContextVar("spare_threads", default=None)
_current_job: ContextVar["_Job | None"] = ContextVar("current_job", default=None)


class threads:
    """Let the blocks run inside use `n_jobs` threads, counted as in scikit-learn.

    Inside a block it changes nothing: the enclosing job's threads are all that there are.
    """

    def __init__(self, n_jobs: int | None) -> None:
        self._n_threads, self._blas = count_threads(n_jobs), SingleThreadedBlas()

    def __enter__(self) -> None:
        self._blas.__enter__()
        is_in_block = _current_job.get() is not None
        spare = _spare_threads.get() if is_in_block else _Permits(self._n_threads - 1)
        self._token = _spare_threads.set(spare)

    def __exit__(self, *exception: object) -> None:
        _spare_threads.reset(self._token)
        self._blas.__exit__()


def count_threads(n_jobs: int | None) -> int:
    """The number of threads that `n_jobs` stands for."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, (int, Integral)) or n_jobs == 0:
        raise InputError(
            Setting("n_jobs"), f" must be a number of threads, or -1 for all; got {n_jobs!r}."
        )
    return int(n_jobs if n_jobs > 0 else max(1, _core_count() + 1 + n_jobs))


def blocks(n_rows: int, size: int) -> list[slice]:
    """Cut ``range(n_rows)`` into slices of at most `size` rows."""
    size = max(1, size)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def few_blocks(n_rows: int, most_blocks: int, least_size: int) -> list[slice]:
    """Cut ``range(n_rows)`` into at most `most_blocks` slices, of `least_size` rows or more."""
    return blocks(n_rows, max(least_size, -(-n_rows // most_blocks)))


def map_blocks(work: Callable[[Item], Result], items: Sequence[Item], label: str) -> list[Result]:
    """Apply `work` to each item, in parallel, and return the results in order.

    Items are begun in order, so the longest should come first. A block may map blocks of its own,
    which get threads as those fall idle. `label` names the work on the progress bar.
    """
    stop_if_cancelled()
    if len(items) <= 1:
        return [work(item) for item in items]
    if (recorder := speed_up.active_recorder()) is not None:
        return recorder.run(work, items, label)
    return _Job(work, items, label).run()


def stop_if_cancelled() -> None:
    """In a long loop that may run inside a block, give up once the enclosing job has failed.

    Only the main thread receives Ctrl-C, and this is how the others learn of it.
    """
    job = _current_job.get()
    while job is not None:
        if job.has_failed:
            raise CancelledError
        job = job.parent


class _Permits:
    """A count that threads share. A list's `pop` is atomic, and far cheaper than a semaphore."""

    def __init__(self, count: int) -> None:
        self._left = [None] * count

    def take(self) -> bool:
        if not self._left:
            return False
        try:
            self._left.pop()
        except IndexError:
            return False
        return True

    def give_back(self) -> None:
        self._left.append(None)


class _Job(Generic[Item, Result]):
    """One call of `map_blocks`. The calling thread works too, so that it sees Ctrl-C."""

    def __init__(self, work: Callable[[Item], Result], items: Sequence[Item], label: str) -> None:
        self.parent, self.has_failed = _current_job.get(), False
        self._work, self._items = work, items
        self._waiting = iter(range(len(items)))
        self._results: dict[int, Result] = {}
        self._errors: list[BaseException] = []
        self._progress = Progress(label, len(items)) if self.parent is None else None
        self._spare = _spare_threads.get() or _Permits(0)
        self._helpers: list[Future[None]] = []
        self._lock, self._n_workers = threading.Lock(), 1

    def run(self) -> list[Result]:
        try:
            self._recruit()
            self._take_blocks(after_each=self._look_around)
            _wait_for(self._helpers)
        except BaseException:
            self.has_failed = True
            _wait_for(self._helpers)
            raise
        finally:
            # Their callbacks refer to this job, and the cycle would keep its arrays alive.
            self._helpers.clear()
            if self._progress is not None:
                self._progress.close()
        if self._errors:
            # The first error is the cause, and cancelled the blocks that raised the others.
            raise self._errors[0]
        return [self._results[index] for index in range(len(self._items))]

    def _look_around(self) -> None:
        """What the calling thread does between its blocks."""
        if self._progress is not None:
            self._progress.update(len(self._results))
        self._recruit()

    def _recruit(self) -> None:
        while self._n_workers < len(self._items) - len(self._results) and self._spare.take():
            with self._lock:
                self._n_workers += 1
            helper = start_helper(partial(copy_context().run, self._help))
            helper.add_done_callback(lambda done: self._leave() if done.cancelled() else None)
            self._helpers.append(helper)

    def _help(self) -> None:
        with SingleThreadedBlas():
            self._take_blocks(after_each=lambda: None)

    def _take_blocks(self, after_each: Callable[[], None]) -> None:
        token = _current_job.set(self)
        try:
            for index in self._waiting:
                stop_if_cancelled()
                self._results[index] = self._work(self._items[index])
                after_each()
        except Exception as error:
            self._errors.append(error)
            self.has_failed = True
        finally:
            _current_job.reset(token)
            self._leave()

    def _leave(self) -> None:
        """Free a thread for the blocks that still run. The last one's place is the caller's."""
        with self._lock:
            self._n_workers -= 1
            if self._n_workers > 0:
                self._spare.give_back()


def _wait_for(helpers: "list[Future[None]]") -> None:
    running = [helper for helper in helpers if not helper.cancel()]
    wait(running)
    for helper in running:
        helper.result()
