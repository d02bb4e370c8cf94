"""Work on rows a block at a time, so that their arrays stay small."""

from collections.abc import Callable

import numpy as np

from .._checks.progress import tick
from .._typing import Array

#: With some dozens of numbers a row, a few arrays of so many rows fit.
BLOCK = 2048


def blocks(n_rows: int, size: int = BLOCK) -> list[slice]:
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


def by_block(function: Callable[[slice], Array], n_rows: int) -> Array:
    """Join a function's results, which have the rows along their last axis."""
    first, *rest = blocks(n_rows)
    part = function(first)
    if not rest:
        return part
    whole = np.empty((*part.shape[:-1], n_rows))
    whole[..., first] = part
    for rows in rest:
        whole[..., rows] = function(rows)
    tick()
    return whole
