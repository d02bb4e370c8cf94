"""Vector-valued functions of each row's unknown state, such as its cell of the target.

In full they would be arrays by state, row and column. Each is a sum of a few products,
so it is kept as those. A *measure* has a weight for each state and row: a row's
posterior, say, or its derivative.
"""

import itertools
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._numerics.blocks import blocks, total
from ..._numerics.matrices import summing_matrix
from ..._typing import Array

Rows = Array | slice


class ByRow(NamedTuple):
    """``scale[state, row] * vectors[row]``. A scale may have one state for all."""

    scale: Array
    vectors: Array
    #: A matrix that the vectors are still to be multiplied by.
    mixing: Array | None = None

    def mixed(self, vectors: Array) -> Array:
        return vectors if self.mixing is None else vectors @ self.mixing

    def integral(self, measure: Array, rows: Rows) -> Array:
        totals = np.einsum("ki,ki->i", measure, self.scale[:, rows])
        return self.mixed(totals[:, None] * self.vectors[rows])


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


def _product(first: Term, second: Term, chance: Array, rows: slice) -> Array:
    """Add up the expected outer product of two terms, over some rows."""
    if isinstance(second, ByRow):
        weights = chance * second.scale[:, rows]
        return second.mixed(first.integral(weights, rows).T @ second.vectors[rows])
    if isinstance(first, ByRow):
        return _product(second, first, chance, rows).T
    weights = (chance * first.scale[:, rows] * second.scale[:, rows]).T
    codes = second.blocks if first.blocks is None else first.blocks
    totals = weights.sum(axis=0)[None]
    if codes is not None:
        totals = summing_matrix(codes[rows], codes.max() + 1) @ weights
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

    def on_rows(self, measure: Array, rows: Rows) -> Array:
        """Integrate over the states of some `rows`, each a column of `measure`."""
        measure = measure.astype(float, copy=False)
        return reduce(iadd, (term.integral(measure, rows) for term in self.terms))

    def integral(self, measure: Array) -> Array:
        """Do so for all rows."""
        if not self.terms:
            return np.asarray(0.0)
        width = self.on_rows(measure[:, :1], slice(1)).shape[1]
        whole = np.empty((measure.shape[1], width))
        for rows in blocks(len(whole)):
            whole[rows] = self.on_rows(measure[:, rows], rows)
        return whole

    def covariance(self, other: "RowFunction", chance: Array) -> Array:
        """Add up over rows its covariance with another function of the same row."""

        def of_block(rows: slice) -> Array:
            own = chance[:, rows].astype(float)
            own /= own.sum(axis=0)  # Single precision would leave a part of the means.
            pairs = itertools.product(self.terms, other.terms)
            products = sum(_product(a, b, own, rows) for a, b in pairs)
            return products - self.on_rows(own, rows).T @ other.on_rows(own, rows)

        return total(of_block, chance.shape[1])
