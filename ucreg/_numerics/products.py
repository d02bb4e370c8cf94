"""Products of a chunk's rows that do not wake the threads of BLAS.

Once woken, those spin for a while, and take the cores from the chunks' own threads.
A table may be sparse, as the indicators of many levels are.
"""

from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Array

#: BLAS takes a product of so many multiplications on the caller's thread. Cutting one
#: up into those pays only if each holds so many rows.
_SMALL_PRODUCT, _FEWEST_IN_PRODUCT = 2**18, 16


def _in_stacks(n_rows: int, n_products: int) -> tuple[int, int]:
    """Return the number of small products for some rows, and the rows in each."""
    size = _SMALL_PRODUCT // max(n_products, 1)
    return (n_rows // size if size >= _FEWEST_IN_PRODUCT else 0), size


def dense(table: Any) -> Array:
    return table.toarray() if sparse.issparse(table) else table


def side_by_side(tables: list[Array]) -> Array:
    """Join some tables, all or none of which are sparse."""
    if len(tables) == 1:
        return tables[0]
    is_sparse = sparse.issparse(tables[0])
    return sparse.hstack(tables, "csr") if is_sparse else np.hstack(tables)


def scaled(table: Array, factors: Array) -> Array:
    """Multiply each row by its factor, in the table's precision."""
    factors = factors.astype(table.dtype, copy=False)
    if sparse.issparse(table):
        return sparse.diags_array(factors) @ table
    return table * factors[:, None]


def product(table: Array, matrix: Array, out: Array | None = None) -> Array:
    """Return ``table @ matrix``, in the table's precision."""
    matrix = np.ascontiguousarray(matrix, table.dtype)
    if sparse.issparse(table):
        return table @ matrix
    if out is None:
        out = np.empty((len(table), matrix.shape[1]), table.dtype)
    count, size = _in_stacks(len(table), matrix.size)
    if end := count * size:
        stacks = table[:end].reshape(count, size, -1)
        np.matmul(stacks, matrix, out=out[:end].reshape(count, size, -1))
    np.matmul(table[end:], matrix, out=out[end:])
    return out


def cross(first: Array, second: Array) -> Array:
    """Return ``first.T @ second``, in double precision."""
    if sparse.issparse(first) or sparse.issparse(second):
        return dense(first.T @ second).astype(float)
    count, size = _in_stacks(len(first), first.shape[1] * second.shape[1])
    end = count * size
    products = np.asarray(first[end:].T @ second[end:], float)
    if end:
        left, right = (part[:end].reshape(count, size, -1) for part in (first, second))
        products += (left.swapaxes(1, 2) @ right).sum(axis=0, dtype=float)
    return products


def product_by_kind(table: Array, kinds: Array, matrices: Array) -> Array:
    """Multiply each row, in double precision, by the matrix of its kind."""
    table = np.asarray(table, float)
    if len(matrices) == 1:
        return product(table, matrices[0])
    products = np.empty((len(table), matrices.shape[2]))
    for kind in np.unique(kinds):
        products[kinds == kind] = product(table[kinds == kind], matrices[kind])
    return products


def cross_by_kind(first: Array, second: Array, kinds: Array, n_kinds: int) -> Array:
    """Return the cross-products of the rows of each kind."""
    if n_kinds == 1:
        return cross(first, second)[None]
    return np.array(
        [cross(first[kinds == k], second[kinds == k]) for k in range(n_kinds)]
    )


def inner(first: Array, second: Array) -> float:
    """Return the product of two long vectors."""
    return float(np.einsum("i,i", first, second))
