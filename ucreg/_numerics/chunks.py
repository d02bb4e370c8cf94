"""Work on rows a chunk at a time, so that arrays stay small and all cores are used.

Chunks are the same on any number of threads, and are added up in their order. So the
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
CHUNK = 8192
#: Tables of more rows than this are in single precision.
_MOST_IN_DOUBLE = 2048
#: More threads than this would wait for Python's lock.
_MOST_THREADS = 8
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


def chunks(n_rows: int, size: int | None = None) -> list[slice]:
    size = size or CHUNK
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


def _n_threads() -> int:
    if threading.current_thread().name.startswith(__name__):
        return 1  # It is one of them already.
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(asked) if asked.isdigit() else os.cpu_count() or 1, _MOST_THREADS)


def each(
    function: Callable[[Item], Result], items: Sequence[Item], n_rows: int
) -> Iterator[Result]:
    """Yield a function of some items in order. Together they work on `n_rows`."""
    if min(len(items), n_rows // CHUNK) < 2 or (n_threads := _n_threads()) < 2:
        return map(function, items)
    # Each caller keeps its own threads, which a forked process does not inherit.
    pools, key = vars(_OF_CALLER), f"{n_threads} in {os.getpid()}"
    pool = pools.setdefault(key, ThreadPoolExecutor(n_threads, __name__))
    return pool.map(function, items)


def total(of_chunk: Callable[[slice], Array], n_rows: int) -> Array:
    """Add up a function of the chunks, in double precision."""
    first, *rest = chunks(n_rows)  # The first fills any caches that the others read.
    start = np.asarray(of_chunk(first), float)
    return sum(each(of_chunk, rest, n_rows), start)


def stacked(of_chunk: Callable[[slice], Array], n_rows: int, order: Any = "C") -> Array:
    """Put a function of the chunks into one table."""
    first, *rest = chunks(n_rows)
    start = of_chunk(first)
    if not rest:
        return np.asarray(start, order=order)
    table = np.empty((n_rows, *start.shape[1:]), start.dtype, order)
    table[first] = start
    list(each(lambda rows: np.copyto(table[rows], of_chunk(rows)), rest, n_rows))
    return table


def fill(table: Array, of_chunk: Callable[[slice], Array]) -> Array:
    """Do so in a table that is already there, as fresh memory is slow."""
    for_chunks(lambda rows: np.copyto(table[rows], of_chunk(rows)), len(table))
    return table


def for_chunks(work: Callable[[slice], Any], n_rows: int) -> None:
    list(each(work, chunks(n_rows), n_rows))
