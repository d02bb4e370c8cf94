"""Work on rows a block at a time, so that their arrays stay small."""

import numpy as np

from .._typing import Array

#: With some dozens of numbers a row, a few arrays of so many rows fit.
BLOCK = 2048


def blocks(n_rows: int, size: int = BLOCK) -> list[slice]:
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


def table_type(n_rows: int) -> type:
    """Return the type for dozens of numbers a row. With many rows, it is single."""
    return np.float32 if n_rows > BLOCK else float


def product(table: Array, matrix: Array) -> Array:
    """Multiply in the table's precision, whatever the matrix's unit, with no copy."""
    size = np.abs(matrix).max(axis=0, initial=1e-300)
    return table @ (matrix / size).astype(table.dtype) * size
