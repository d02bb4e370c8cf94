"""The rows on which a large study's curvature is measured.

Scores need every row. Their outer product does not, as it has next to no bearing on
where the steps end. Rows are drawn in proportion to their leverage (Drineas, Mahoney
and Muthukrishnan, 2006), so that no rare level or rare kind of answer is missed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._data.problem import Problem
from ..._numerics.chunks import Rows, stacked, total
from ..._typing import Array
from .cells import dot

#: The sample has at least so many rows in all, and so many for each coefficient.
SAMPLE_ROWS, _ROWS_PER_COEFFICIENT = 20_000, 100


class Sample(NamedTuple):
    #: None stands for all rows.
    rows: Array | None
    #: The number of rows that each one stands for.
    counts: Array

    @classmethod
    def whole(cls, n_rows: int) -> "Sample":
        return cls(None, np.ones(n_rows))

    def total(self, of_rows: Callable[[Rows, Array], Array]) -> Array:
        """Add up a function of some of its rows and their counts."""
        rows, counts = self

        def of_chunk(part: slice) -> Array:
            return of_rows(part if rows is None else rows[part], counts[part])

        return total(of_chunk, len(counts))


def _leverages(columns: Array) -> Array:
    """Return each row's share of the columns' squares, as if they were orthogonal."""
    n_rows = columns.shape[0]
    sizes = total(lambda rows: (columns[rows] ** 2).sum(axis=0), n_rows) + 1e-20
    return stacked(lambda rows: dot(columns[rows] ** 2, 1 / sizes), n_rows)


def sample_of(problem: Problem, terms: list[Array], of_answers: Array) -> Sample:
    """Draw it systematically, given the prior's columns and the answers' scores."""
    size = max(SAMPLE_ROWS, _ROWS_PER_COEFFICIENT * sum(own.shape[1] for own in terms))
    if problem.n_rows <= size:
        return Sample.whole(problem.n_rows)
    of_terms = sum(map(_leverages, {id(own): own for own in terms}.values()))
    heard, order = problem.heard_of, problem.shuffled
    chances = np.full(problem.n_rows, size / problem.n_rows)
    for part in heard, heard * of_terms, _leverages(of_answers):
        chances = np.clip(size * part / (part.sum() or 1), chances, 1)
    passed = np.floor(np.cumsum(chances[order]) + 0.5)
    rows = np.sort(order[np.diff(passed, prepend=0) > 0])
    return Sample(rows, 1 / chances[rows])
