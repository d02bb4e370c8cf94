"""Each row's distribution over cells of the true z, and the values that they take.

Comparisons show only ranks. So the cells take the target's values by rank, in the
shares in which the rows' posteriors fill them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ..._data.quantile_map import QuantileMap
from ..._numerics.chunks import Lazy, Rows, Table, stacked, total
from ..._numerics.products import product_by_kind
from ..._typing import Array
from .cells import dot, normalised
from .state import State

#: A row's distribution function is taken no nearer than this to zero or one.
_OUTERMOST = 1e-5


@dataclass(frozen=True)
class Transitions:
    """The chance of each true cell, in columns, for each fitted cell."""

    #: The kind of each row, and the matrix of each kind.
    kinds: Array
    matrices: Array

    @cached_property
    def are_trivial(self) -> bool:
        return np.array_equal(self.matrices, [np.eye(self.matrices.shape[1])])

    def carried(self, measure: Table) -> Table:
        """Carry each row's measure over from the fitted cells to the true ones."""
        if self.are_trivial:
            return measure
        return Lazy(
            lambda rows: product_by_kind(measure[rows], self.kinds[rows], self.matrices)
        )


def transitions(state: State) -> Transitions:
    """Add what the fitted cells leave out of z, on a grid that reaches further."""
    cells = state.prior.cells
    if not state.left_out.any():
        kinds: Array = np.zeros(state.problem.n_rows, np.int8)
        return Transitions(kinds, np.eye(len(cells))[None])
    variances, kinds = np.unique(
        state.left_out / state.prior.variance, return_inverse=True
    )
    wider = np.sqrt(1 + variances.max())
    count = round(cells.edges[-1] * (1 - 1 / wider) / cells.width)
    beyond = wider * cells.width * np.arange(1, abs(count) + 1)
    cuts = np.r_[cells.edges[0] - beyond[::-1], cells.edges, cells.edges[-1] + beyond]

    def matrix(variance: float) -> Array:
        under = special.ndtr(
            (cuts - cells.scores[:, None]) / (np.sqrt(variance) + 1e-6)
        )
        return np.diff(under, prepend=0, append=1)

    return Transitions(kinds, np.array(list(map(matrix, variances))))


@dataclass(frozen=True)
class Marginals:
    #: By row and cell.
    chances: Lazy
    weights: Array

    @classmethod
    def of(cls, chances: Table, weights: Array) -> "Marginals":
        """No cell is quite empty, so that a mean over its rows is defined."""

        def of_chunk(rows: Rows) -> Array:
            return normalised(np.add(chances[rows], 1e-14, dtype=float))

        return cls(Lazy(of_chunk), weights)

    def among(self, rows: Array) -> "Marginals":
        return Marginals(Lazy(lambda own: self.chances[rows[own]]), self.weights[rows])

    @cached_property
    def shares(self) -> Array:
        weights = self.weights / self.weights.sum()
        return total(
            lambda rows: dot(self.chances[rows].T, weights[rows]), len(weights)
        )

    def mean_of(self, values: Table) -> Array:
        """Return each row's mean of some values: by cell, or lazily by row and cell."""

        def of_chunk(rows: slice) -> Array:
            own = values[rows] if isinstance(values, Lazy) else values
            return dot(self.chances[rows], own)

        return stacked(of_chunk, len(self.weights))

    def means(self, onto: QuantileMap) -> Array:
        """Return each row's expected target."""
        centred = onto.means_of_levels(self.shares) - onto.target.mean
        return onto.target.mean + self.mean_of(centred)

    def located(self, rows: slice, levels: Array) -> tuple[Array, Array, Array]:
        """Find the cell of each of some rows' quantiles, for sets of them in rows.

        With those cells come the chances up to their upper edges, and their own.
        """
        chances = self.chances[rows]
        under, every = np.cumsum(chances, axis=1), np.arange(len(chances))
        levels = levels.clip(1e-12, 1 - 1e-12)
        cells = np.array([(under < own[:, None]).argmin(axis=1) for own in levels])
        return cells, under[every, cells], chances[every, cells]

    def ranks(self, normal: Array) -> Array:
        """Return each row's quantiles at some normal scores, as ranks among all rows.

        Within a cell they are linear in the normal score, as a normal distribution's
        are.
        """
        ends = np.cumsum(self.shares)

        def of_chunk(rows: slice) -> Array:
            scores = np.atleast_2d(normal)[:, rows]
            cells, under, own = self.located(rows, special.ndtr(scores))
            edges = np.clip([under - own, under], _OUTERMOST, 1 - _OUTERMOST)
            low, high = special.ndtri(edges)
            above = (high - scores) / (high - low + 1e-12)
            return (ends[cells] - above.clip(0, 1) * self.shares[cells]).T

        return stacked(of_chunk, len(self.weights), "F").T.reshape(normal.shape)
