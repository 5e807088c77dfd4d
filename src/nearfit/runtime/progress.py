"""Signs of life during long work, shown only where a person is watching."""

import sys
import time
from functools import cache
from typing import Any

_QUIET_SECONDS = 1.5

always_announce = False
"""Set by the command line, whose standard error is meant for people even when it is piped."""


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@cache
def announce_compiling() -> None:
    """Say, once, why the first run is slow."""
    if always_announce or _is_watched():
        print("nearfit is compiling its kernels; later runs reuse them.", file=sys.stderr)


class Progress:
    """A bar that appears once the work has proved to be long."""

    def __init__(self, label: str, total: int) -> None:
        self._label, self._total = label, total
        self._due = time.monotonic() + _QUIET_SECONDS
        self._bar: Any = None

    def update(self, done: int) -> None:
        """Show that `done` of the blocks are finished."""
        if self._bar is None:
            if time.monotonic() < self._due or not _is_watched():
                return
            self._open()
        self._bar.update(self._task, completed=done, refresh=True)

    def close(self) -> None:
        """Take the bar away."""
        if self._bar is not None:
            self._bar.stop()

    def _open(self) -> None:
        from rich import console, progress

        self._bar = progress.Progress(
            console=console.Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(self._label, total=self._total)
        self._bar.start()
