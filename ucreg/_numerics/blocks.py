"""Work on rows a block at a time, so that arrays stay small and all cores are used.

Blocks are the same on any number of threads, and are added up in their order. So the
numbers do not depend on the threads.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from .._typing import Array

Rows = Array | slice
Item = TypeVar("Item")
Result = TypeVar("Result")

#: Work on so many rows outweighs Python's own, and their arrays still fit the cache.
BLOCK = 8192
#: Tables of more rows than this are in single precision.
_MOST_IN_DOUBLE = 2048
#: More threads than this would wait for Python's lock.
_MOST_THREADS = 8
#: BLAS takes a product of so many multiplications without threads of its own, which
#: would compete with these. That pays only if it then holds so many rows.
_SMALL_PRODUCT, _FEWEST_IN_PRODUCT = 2**18, 16
_OF_CALLER = threading.local()


@dataclass(frozen=True)
class Lazy:
    """A table that is never stored. Its rows are worked out when they are asked for."""

    of_rows: Callable[[Any], Array]

    def __getitem__(self, rows: Rows) -> Array:
        return self.of_rows(rows)


Table = Array | Lazy


def table_type(n_rows: int) -> type:
    """Return the type for dozens of numbers a row."""
    return np.float32 if n_rows > _MOST_IN_DOUBLE else float


def blocks(n_rows: int, size: int | None = None) -> list[slice]:
    size = size or BLOCK
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


def _n_threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(asked) if asked.isdigit() else os.cpu_count() or 1, _MOST_THREADS)


def each(
    function: Callable[[Item], Result], items: Sequence[Item], n_rows: int
) -> Iterator[Result]:
    """Yield a function of some items in order. Together they work on `n_rows`."""
    if min(n_threads := _n_threads(), len(items), n_rows // BLOCK) < 2:
        return map(function, items)
    # Each caller keeps its own threads, which a forked process does not inherit.
    pools, key = vars(_OF_CALLER), f"{n_threads} in {os.getpid()}"
    return pools.setdefault(key, ThreadPoolExecutor(n_threads)).map(function, items)


def total(of_block: Callable[[slice], Array], n_rows: int) -> Array:
    """Add up a function of the blocks, in double precision."""
    first, *rest = blocks(n_rows)  # The first fills any caches that the others read.
    start = np.asarray(of_block(first), float)
    return sum(each(of_block, rest, n_rows), start)


def stacked(of_block: Callable[[slice], Array], n_rows: int, order: Any = "C") -> Array:
    """Put a function of the blocks into one table."""
    first, *rest = blocks(n_rows)
    start = of_block(first)
    if not rest:
        return np.asarray(start, order=order)
    table = np.empty((n_rows, *start.shape[1:]), start.dtype, order)
    table[first] = start
    list(each(lambda rows: np.copyto(table[rows], of_block(rows)), rest, n_rows))
    return table


def fill(table: Array, of_block: Callable[[slice], Array]) -> Array:
    """Do so in a table that is already there, as fresh memory is slow."""
    for_blocks(lambda rows: np.copyto(table[rows], of_block(rows)), len(table))
    return table


def for_blocks(work: Callable[[slice], Any], n_rows: int) -> None:
    list(each(work, blocks(n_rows), n_rows))


def _in_stacks(n_rows: int, n_products: int) -> tuple[int, int]:
    """Return the number of small products for some rows, and the rows in each."""
    size = _SMALL_PRODUCT // max(n_products, 1)
    return (n_rows // size if size >= _FEWEST_IN_PRODUCT else 0), size


def product(table: Array, matrix: Array, out: Array | None = None) -> Array:
    """Return ``table @ matrix``, in the table's precision."""
    matrix = np.ascontiguousarray(matrix, table.dtype)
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
    """Return two long vectors' product, without waking the threads of BLAS."""
    return float(np.einsum("i,i", first, second))
