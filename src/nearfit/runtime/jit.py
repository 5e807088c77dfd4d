"""The one decorator that compiles a function with Numba. Every hot loop is under it."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, overload

import numba
from numba.core import event
from numba.extending import register_jitable

from nearfit.runtime.kernel_cache import KernelCache
from nearfit.runtime.progress import announce_compiling

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# Of the fast-math flags only fused multiply-add is safe: kernels rely on NaN and infinity.
_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
# Timings vary by more than this from run to run.
_NOTABLE_SHARE = 0.05


@overload
def jit(function: Function) -> Function: ...
@overload
def jit(
    *, inner: bool, allocates: bool = False, inline: bool = False
) -> Callable[[Function], Function]: ...
def jit(
    function: Any = None, *, inner: bool = False, allocates: bool = False, inline: bool = False
) -> Any:
    """Compile a serial kernel on first use, release the GIL in it, and cache it on disk.

    An `inner` kernel is only called by other kernels, so it gets no entry point or cache of its
    own, which shortens the first run. Unless it `allocates` arrays it counts no references to
    them either: that takes atomic operations, which cost more than a small kernel's work. A call
    copies every field of the named tuples that it passes, which `inline` saves in a hot loop.
    """
    if function is None:
        return partial(jit, inner=inner, allocates=allocates, inline=inline)
    if inner:
        return register_jitable(_nrt=allocates, forceinline=inline, **_OPTIONS)(function)
    kernel = numba.njit(function, nogil=True, **_OPTIONS)
    if not numba.config.DISABLE_JIT:
        # Numba raises RuntimeError where it finds no folder, and the others for a zipped package.
        with suppress(RuntimeError, OSError, ValueError):
            kernel._cache = KernelCache(function)
    return kernel


def once_compiled(work: Callable[[], Result]) -> Result:
    """Run `work` again if compiling or loading kernels was a notable share of its time."""
    compiling: list[float] = []
    start = time.perf_counter()
    with event.install_timer("numba:compiler_lock", compiling.append):
        result = work()
    is_notable = sum(compiling) > _NOTABLE_SHARE * (time.perf_counter() - start)
    return work() if is_notable else result


class _Announcer(event.Listener):
    """Tells the user when Numba starts on one of nearfit's kernels."""

    def on_start(self, started: Any) -> None:
        function = getattr(started.data["dispatcher"], "py_func", None)
        if str(getattr(function, "__module__", "")).startswith("nearfit."):
            announce_compiling()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
