"""Counts and lists of names, as messages give them."""

from collections.abc import Sequence


def count(n: int, thing: str, plural: str | None = None) -> str:
    """A number of things. The `plural` is by default made with an s."""
    return f"1 {thing}" if n == 1 else f"{n:,} {plural or thing + 's'}"


def list_names(names: Sequence[str], most: int = 8) -> str:
    """Names, with the middle of a long list left out."""
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 2])} ... {names[-1]} ({len(names):,} in all)"
