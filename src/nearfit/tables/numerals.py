"""How numbers are written in cells of text: their marks, signs, currencies and flags."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearfit.runtime.arrays import Flags, Floats

SHEET_ERROR = r"#[A-Z/0]+[!?A]"
FIRST_CELLS = 20
"""A test that every cell must pass is tried on this many first, since most columns fail at once."""

_SPACE = " \u00a0\u202f\u2009"
_CURRENCY = f"[$€£¥₹][{_SPACE}]?"
_ACCOUNTING_ZERO = f"[$€£¥₹][{_SPACE}]*-|-[{_SPACE}]*€"
# Marks for a footnote, and Eurostat's letters for a break, an estimate, a provisional value.
_FLAG = r"(?: ?[*#†‡]+| [bdepu]{1,4})"


def _number_pattern(point: str, thousands: str) -> str:
    groups = "|".join(rf"(?:[{mark}]\d{{3}})+" for mark in (thousands, _SPACE, "'’"))
    indian_groups = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    whole = rf"(?:[1-9]\d{{0,2}}(?:{groups})|{indian_groups}|\d+)"
    digits = rf"(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eEdD][-+−]?\d+)?"
    amount = rf"(?:{_CURRENCY})?{digits}(?:[{_SPACE}]?[%€£$])?"
    return rf"(?:(?:{_CURRENCY})?[-+−–]?{amount}|\({amount}\)|{_ACCOUNTING_ZERO})"


_NUMBER_BY_MARK = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_ANY_NUMBER = f"(?:{_NUMBER_BY_MARK['.']}|{_NUMBER_BY_MARK[',']}|[-+]?(?i:inf|infinity))"
_is_number = re.compile(f"{_ANY_NUMBER}{_FLAG}?", re.ASCII).fullmatch

MEANT_AS_NUMBER = (
    rf"[<>~≈≤≥]?\s?{_ANY_NUMBER}(?:\s?°.?|\s[^\d\s]{{1,4}}|{_FLAG})?|-?\d+[.,]\d+[^\d\s.,]{{1,4}}"
)
"""A number, or what is clearly meant as one, such as <0.5 or 12 kg."""


def is_number(cell: str) -> bool:
    return bool(_is_number(cell))


def is_numeric_type(stored: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored))


def matches(cells: pa.Array, pattern: str) -> Flags:
    """Which cells match a pattern as a whole. A null does not."""
    found = pc.match_substring_regex(cells, f"^(?:{pattern})$")
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def all_match(cells: pa.Array, pattern: str) -> bool:
    """Whether every cell matches a pattern as a whole."""
    return bool(matches(cells[:FIRST_CELLS], pattern).all() and matches(cells, pattern).all())


def without_flags(cells: pa.Array) -> pa.Array:
    """The cells, with 8.1* as 8.1. If none has a flag, the same array comes back."""
    ends_in_flag = pc.is_in(pc.utf8_slice_codeunits(cells, -1), pa.array(list("*#†‡bdepu")))
    if not ends_in_flag.true_count:
        return cells
    return pc.replace_substring_regex(cells, rf"(\d){_FLAG}$", r"\1")


def count_marks(cells: pa.Array) -> Counter[str]:
    """How many cells are numbers only with a decimal point, or only with a decimal comma."""
    point, comma = matches(cells, _NUMBER_BY_MARK["."]), matches(cells, _NUMBER_BY_MARK[","])
    return +Counter({".": int(np.sum(point & ~comma)), ",": int(np.sum(comma & ~point))})


def normalize(cells: pa.Array, decimal: str) -> pa.Array:
    """The numbers with their digits as typed, a decimal point and no other marks; else null."""
    cells = pc.if_else(matches(cells, _NUMBER_BY_MARK[decimal]), cells, None)
    thousands = "," if decimal == "." else "."
    if pc.match_substring_regex(cells, rf"[^-\d{decimal}]").true_count:
        for old, new in [
            (f"^(?:{_ACCOUNTING_ZERO})$", "0"),
            (f"[{thousands}{_SPACE}'’$€£¥₹+)]", ""),
            ("[−–(]", "-"),
            ("[dD]", "e"),
        ]:
            cells = pc.replace_substring_regex(cells, old, new)
    return pc.replace_substring(cells, ",", ".")


def to_floats(cells: pa.Array) -> Floats:
    """The values of normalised numbers, with NaN for null. A percentage counts hundredths."""
    values = pc.cast(pc.utf8_rtrim(cells, "%"), pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.asarray(pc.ends_with(cells, "%").fill_null(False)), values / 100, values)
