"""Vector-valued functions of each row's unknown state, such as its cell of the target.

In full they would be arrays by state, row and column. Each is a sum of a few products,
so it is kept as those. A *measure* has a weight for each state and row: a row's
posterior, say, or its derivative.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._numerics.matrices import summing_matrix
from ..._typing import Array

Rows = Array | slice
_ALL = slice(None)


class ByRow(NamedTuple):
    """``scale[state, row] * vectors[row]``. A scale may have one state for all."""

    scale: Array
    vectors: Array

    def integral(self, measure: Array, rows: Rows) -> Array:
        totals = np.einsum("ki,ki->i", measure, self.scale[:, rows])
        return totals[:, None] * self.vectors[rows]


class ByState(NamedTuple):
    """``scale[state, row] * vectors[blocks[row], state]``, for blocks of rows."""

    scale: Array
    vectors: Array
    blocks: Array | None = None

    def integral(self, measure: Array, rows: Rows) -> Array:
        weights = (measure * self.scale[:, rows]).T
        if self.blocks is None:
            return weights @ self.vectors[0]
        (size, n_states), table = weights.shape, np.vstack(list(self.vectors))
        columns = self.blocks[rows, None] * n_states + np.arange(n_states)
        entries = weights.ravel(), columns.ravel(), n_states * np.arange(size + 1)
        return sparse.csr_matrix(entries, (size, len(table))) @ table


Term = ByRow | ByState


def _product(first: Term, second: Term, chance: Array) -> Array:
    """Add up over rows the expected outer product of two terms."""
    if isinstance(second, ByRow):
        return first.integral(chance * second.scale, _ALL).T @ second.vectors
    if isinstance(first, ByRow):
        return _product(second, first, chance).T
    weights = (chance * first.scale * second.scale).T
    blocks = second.blocks if first.blocks is None else first.blocks
    totals = weights.sum(axis=0)[None]
    if blocks is not None:
        totals = summing_matrix(blocks, blocks.max() + 1) @ weights
    weighted = totals[..., None] * first.vectors
    return np.sum(weighted.transpose(0, 2, 1) @ second.vectors, axis=0)


@dataclass(frozen=True)
class RowFunction:
    terms: tuple[Term, ...] = ()

    def __add__(self, other: "RowFunction") -> "RowFunction":
        return RowFunction(self.terms + other.terms)

    def __sub__(self, other: "RowFunction") -> "RowFunction":
        negated = (term._replace(vectors=-term.vectors) for term in other.terms)
        return RowFunction((*self.terms, *negated))

    def __matmul__(self, matrix: Array) -> "RowFunction":
        return RowFunction(
            tuple(t._replace(vectors=t.vectors @ matrix) for t in self.terms)
        )

    def __mul__(self, of_rows: Array) -> "RowFunction":
        return RowFunction(
            tuple(t._replace(scale=t.scale * of_rows) for t in self.terms)
        )

    def on_states(self, old: Array) -> "RowFunction":
        """Restate it for finer states, given the `old` state that each lies in."""
        terms = [t._replace(scale=t.scale[old % len(t.scale)]) for t in self.terms]
        return RowFunction(
            tuple(
                t._replace(vectors=t.vectors[:, old]) if isinstance(t, ByState) else t
                for t in terms
            )
        )

    def integral(self, measure: Array, rows: Rows = _ALL) -> Array:
        """Integrate over the states of some `rows`, each a column of `measure`."""
        return np.asarray(sum(term.integral(measure, rows) for term in self.terms))

    def covariance(self, other: "RowFunction", chance: Array) -> Array:
        """Add up over rows its covariance with another function of the same row."""
        products = sum(_product(a, b, chance) for a in self.terms for b in other.terms)
        return products - self.integral(chance).T @ other.integral(chance)
