"""Work on rows a block at a time, so that their arrays stay small."""

from collections.abc import Callable

import numpy as np

from .._checks.progress import tick
from .._typing import Array

#: With some dozens of numbers a row, a few arrays of so many rows fit.
BLOCK = 2048


def blocks(n_rows: int, size: int = BLOCK) -> list[slice]:
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


def table_type(n_rows: int) -> type:
    """Return the type for dozens of numbers a row. With many rows, it is single."""
    return np.float32 if n_rows > BLOCK else float


def by_block(
    function: Callable[[slice], Array], n_rows: int, dtype: type = float
) -> Array:
    """Join a function's results, which have the rows along their last axis."""
    first, *rest = blocks(n_rows)
    part = function(first)
    if not rest:
        return part
    whole: Array = np.empty((*part.shape[:-1], n_rows), dtype)
    whole[..., first] = part
    for rows in rest:
        whole[..., rows] = function(rows)
    tick()
    return whole


def total(function: Callable[[slice], Array], n_rows: int) -> Array:
    """Add up a function's results."""
    return np.asarray(sum(map(function, blocks(n_rows))))
