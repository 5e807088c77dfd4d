"""Counts and lists of names, as messages give them."""

from nearfit.runtime.wording import count as count
from nearfit.runtime.wording import list_names as list_names
