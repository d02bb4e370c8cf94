"""Write a column of numbers in one format."""

import math

import numpy as np

from .._typing import Array

#: The significant digits of a column's smallest number.
_DIGITS = 3
#: With wider cells, a table of coefficients would leave its names no room.
_WIDEST = 11


def _cells(values: Array, style: str) -> list[str]:
    return [format(value, style) for value in values]


def column(values: Array, errors: Array | None = None) -> list[str]:
    """Give the values with equal decimals, or else all with an exponent.

    A value near zero needs no more decimals than its standard error does.
    """
    values = np.asarray(values, dtype=float)
    sizes = np.abs(values) if errors is None else np.fmax(np.abs(values), errors)
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if not len(sizes):
        return _cells(values, ".4f")
    usual = 4 if sizes.max() < 1000 else int(sizes.max() < 1e6)
    needed = _DIGITS - 1 - math.floor(math.log10(sizes.min()))
    cells = _cells(values, f".{max(usual, needed)}f")
    return cells if max(map(len, cells)) <= _WIDEST else _cells(values, ".3e")


def statistics(values: Array) -> list[str]:
    """Give test statistics, whose small values need no further digits."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    return _cells(
        values, ".3f" if largest < 1000 else ".1f" if largest < 1e6 else ".1e"
    )


def probabilities(values: Array) -> list[str]:
    return _cells(values, ".3f")
