"""Checks of users' settings, with messages that name the cause and the remedy."""

import math
import warnings
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from nearfit.runtime.messages import InputError, Setting

FAR_VALUES = (
    "Some values are so much larger than the rest that distances cannot be measured. If they mark "
    "missing data, leave their rows out; otherwise rescale the column or take its logarithm."
)
_VALUES_PER_BLOCK = 400_000


class NearfitWarning(UserWarning):
    """The data needed a repair that changes how the result should be read."""


def warn(message: str) -> None:
    """Raise a `NearfitWarning` on behalf of the public function that called."""
    warnings.warn(message, NearfitWarning, stacklevel=4)


def check_count(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """Return `value` if it is a whole number in range."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        wanted = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(Setting(name), f" must be a whole number {wanted}; got {value!r}.")
    return int(value)


def check_positive(name: str, value: Any, *, zero: bool = False) -> float:
    """Return `value` if it is a finite number above zero, or zero where `zero` allows it."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and (0 < value < math.inf or (zero and value == 0))):
        wanted = "of at least 0" if zero else "above 0"
        raise InputError(Setting(name), f" must be a finite number {wanted}; got {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(Setting(name), f" must be one of {', '.join(choices)}; got {value!r}.")
    return value


def is_auto(value: Any) -> bool:
    """Whether a setting is left for nearfit to choose."""
    return isinstance(value, str) and value == "auto"


def check_magnitude(values: Any) -> None:
    """Refuse an array with values so large that their squares could overflow."""
    # The command line's help imports this module, and should not wait for NumPy.
    from nearfit.runtime.threads import blocks, map_blocks

    if not values.size:
        return
    stored = values.data if hasattr(values, "nnz") else values
    parts = blocks(len(stored), _VALUES_PER_BLOCK * len(stored) // stored.size)
    if max(map_blocks(lambda part: _largest_size(stored[part]), parts, "Checking")) > 1e100:
        raise InputError(FAR_VALUES)


def _largest_size(values: Any) -> float:
    """Missing values are passed over."""
    largest = max(float(values.max()), -float(values.min()))
    if not math.isnan(largest):
        return largest
    known = values[values == values]
    return _largest_size(known) if known.size else 0.0


def check_length(name: str, length: int, other: str, n_rows: int) -> None:
    """Refuse an argument that lacks one entry for each of the `n_rows` of `other`."""
    if length != n_rows:
        raise InputError(
            f"{other} has {n_rows} rows but {name} has {length}. Give them the same rows."
        )
