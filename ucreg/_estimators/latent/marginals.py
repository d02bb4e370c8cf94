"""Each row's distribution over cells of the true z, and the values that they take.

Comparisons show only ranks. So the cells take the target's values by rank, in the
shares in which the rows' posteriors fill them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._data.quantile_map import QuantileMap
from ..._typing import Array
from .propagate import State

Rows = Array | slice
#: A row's distribution function is taken no nearer than this to zero or one.
_OUTERMOST = 1e-5


class Transition(NamedTuple):
    """For some rows, the chance of each true cell, in columns, for each fitted cell."""

    rows: Rows
    matrix: Array


def transitions(state: State) -> list[Transition]:
    """Add what the fitted cells leave out of z, on a grid that reaches further."""
    cells, variances = state.prior.cells, state.left_out / state.prior.variance
    if not variances.any():
        return [Transition(slice(None), np.eye(len(cells)))]
    wider = np.sqrt(1 + variances.max())
    count = round(cells.edges[-1] * (1 - 1 / wider) / cells.width)
    beyond = wider * cells.width * np.arange(1, abs(count) + 1)
    cuts = np.r_[cells.edges[0] - beyond[::-1], cells.edges, cells.edges[-1] + beyond]

    def matrix(variance: float) -> Array:
        under = special.ndtr(
            (cuts - cells.scores[:, None]) / (np.sqrt(variance) + 1e-6)
        )
        return np.diff(under, prepend=0, append=1)

    return [
        Transition(np.flatnonzero(variances == v), matrix(v))
        for v in np.unique(variances)
    ]


def carried(measure: Array, steps: list[Transition]) -> Array:
    """Carry each row's measure over from the fitted cells to the true ones."""
    true = np.empty((len(measure), steps[0].matrix.shape[1]))
    for rows, matrix in steps:
        true[rows] = measure[rows] @ matrix
    return true


@dataclass(frozen=True)
class Marginals:
    #: By row and cell.
    chances: Array
    weights: Array

    @classmethod
    def of(cls, chances: Array, weights: Array) -> "Marginals":
        """No cell is quite empty, so that a mean over its rows is defined."""
        chances = chances.astype(float) + 1e-14
        return cls(chances / chances.sum(axis=1, keepdims=True), weights)

    def among(self, rows: Rows) -> "Marginals":
        return Marginals(self.chances[rows], self.weights[rows])

    @cached_property
    def shares(self) -> Array:
        return self.weights @ self.chances / self.weights.sum()

    def means(self, onto: QuantileMap) -> Array:
        """Return each row's expected target."""
        centre = onto.target.mean
        return centre + self.chances @ (onto.means_of_levels(self.shares) - centre)

    def ranks(self, normal: Array) -> Array:
        """Return each row's quantiles at some normal scores, as ranks among all rows.

        Within a cell they are linear in the normal score, as a normal distribution's
        are.
        """
        under, rows = np.cumsum(self.chances, axis=1), np.arange(len(self.chances))
        ends, ranks = np.cumsum(self.shares), np.empty(normal.shape)
        for own, score in zip(np.atleast_2d(ranks), np.atleast_2d(normal), strict=True):
            cell = np.count_nonzero(
                under[:, :-1] < special.ndtr(score)[:, None], axis=1
            )
            edges = under[rows, cell] - [[1], [0]] * self.chances[rows, cell]
            low, high = special.ndtri(edges.clip(_OUTERMOST, 1 - _OUTERMOST))
            above = (high - score) / (high - low + 1e-12)
            own[:] = ends[cell] - above.clip(0, 1) * self.shares[cell]
        return ranks
