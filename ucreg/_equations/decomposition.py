"""The Oaxaca-Blinder decomposition, with pooled coefficients as the reference.

Two domains have the mean columns m0 and m1, and their own coefficients b0 and b1. With
b the coefficients of a pooled fit that includes the domain (Jann, 2008), the gap is

    m1'b1 - m0'b0 = (m1 - m0)'b + m1'(b1 - b) + m0'(b - b0).

The first term is the explained part. Only the domains' own regressions involve the
target. The rest is a function of their coefficients and of the columns' moments, so a
row's influence is that through the coefficients plus that through the moments.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._typing import Array


class Parts(NamedTuple):
    """Each has the gap, the explained and the unexplained part, by column, last."""

    values: Array
    #: Their derivatives in the domains' coefficients, and each row's influence on them
    #: while those stay as they are.
    slopes: Array
    of_rows: Array


@dataclass(frozen=True)
class Decomposition:
    #: The columns, with a constant first, and the weights; zero for a row of no domain.
    x: Array
    weights: Array
    #: Marks the rows of the reference domain, and those of the other.
    members: Array
    #: By domain, marks the columns that its own regression has.
    own: Array

    @property
    def columns(self) -> Array:
        """The design of the two domains' own regressions, side by side."""
        each = self.members.T[:, :, None] * self.x[:, None, :]
        return each[:, self.own]

    def parts(self, params: Array) -> Parts:
        """Decompose the gap, given the coefficients of `columns`."""
        x, weights, columns = self.x, self.weights, self.columns
        shares = self.members * weights / (self.members @ weights)[:, None]
        means = shares @ x
        # Each set of coefficients is linear in `params`, with these as its matrix.
        own = np.zeros((len(params), *self.own.shape))
        own[:, self.own] = np.eye(len(params))
        pooled_design = np.column_stack([x, self.members[1]])
        q, r = np.linalg.qr(np.sqrt(weights)[:, None] * pooled_design)
        loadings = np.linalg.solve(r, q.T * np.sqrt(weights)).T
        pooled = columns.T @ loadings

        def split(means: Array, own: Array, pooled: Array) -> Array:
            gap = means[..., 1, :] * own[..., 1, :] - means[..., 0, :] * own[..., 0, :]
            explained = (means[..., 1, :] - means[..., 0, :]) * pooled[..., :-1]
            return np.stack(np.broadcast_arrays(gap, explained, gap - explained), -2)

        slopes = split(means, own, pooled)
        own, pooled = np.tensordot(params, own, 1), params @ pooled
        of_means = shares.T[:, :, None] * (x[:, None, :] - means)
        of_pooled = loadings * (columns @ params - pooled_design @ pooled)[:, None]
        of_rows = split(of_means, own, pooled) + split(means, 0 * own, of_pooled)
        return Parts(split(means, own, pooled), slopes, of_rows)
