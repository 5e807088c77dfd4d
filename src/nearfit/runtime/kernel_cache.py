"""Keeps compiled kernels on disk, so that only the first run waits for the compiler.

Numba's own cache watches only the file that defines a kernel, so it would serve old code after an
edit to a helper elsewhere. It also fails on a damaged file, and its shared index can pair one
process's signature with another's code. Here a file's name says all that its code depends on.
"""

import hashlib
import os
import pickle
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.runtime import rtsys


@cache
def package_digest() -> str:
    """A digest of every source file of nearfit."""
    digest = hashlib.sha256()
    for source in _sources(resources.files("nearfit")):
        digest.update(source.name.encode() + source.read_bytes())
    return digest.hexdigest()[:12]


def _sources(folder: Traversable) -> Iterator[Traversable]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            yield entry
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry)


class KernelCache(caching.FunctionCache):
    """The compiled forms of one kernel, a file each. Any failure only means compiling again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._kernel_name = f"{function.__module__}.{function.__name__}"
        self._source_digest = package_digest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first set up its whole compiler. Loading needs only its memory manager.
        rtsys.initialize(target_context)
        try:
            contents = self._file(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = contents[:32], contents[32:]
        # LLVM aborts the process on damaged code, so it is checked first.
        if hashlib.sha256(payload).digest() != checksum:
            return None
        return self._impl.rebuild(target_context, pickle.loads(payload))

    def save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        payload = serialize.dumps(self._impl.reduce(data))
        target = self._file(sig, data.codegen)
        partial = target.with_suffix(f".{uuid.uuid4().hex[:8]}")
        with suppress(OSError):
            self._impl.locator.ensure_cache_path()
            self._remove_outdated()
            try:
                partial.write_bytes(hashlib.sha256(payload).digest() + payload)
                os.replace(partial, target)
            finally:
                partial.unlink(missing_ok=True)

    def _file(self, signature: Any, codegen: Any) -> Path:
        setting = (numba.__version__, self._impl.filename_base, self._index_key(signature, codegen))
        variant = hashlib.sha256(repr(setting).encode()).hexdigest()[:12]
        return Path(self.cache_path, f"{self._kernel_name}-{self._source_digest}-{variant}.nbc")

    def _remove_outdated(self) -> None:
        for file in Path(self.cache_path).glob(f"{self._kernel_name}-*.nbc"):
            if self._source_digest not in file.name:
                file.unlink(missing_ok=True)
