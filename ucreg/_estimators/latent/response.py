"""The posterior covariance between different rows, by linear response.

Belief propagation gives each answer's posterior correlation r between its two rows'
normal scores. The matrix H with entries -r / (1 - r^2) between those rows, and
1 + sum r^2 / (1 - r^2) on its diagonal, is the Bethe Hessian. Its inverse holds all rows'
correlations: exactly so if the answers form a tree and the scores are jointly normal
(Welling and Teh, 2004). Any other function of a row covaries with the other rows through
its *loading*, which is its covariance with the row's own standardised score.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..._numerics.blocks import blocks
from ..._numerics.conjugate import conjugate_gradients
from ..._numerics.matrices import clipped, gram
from ..._typing import Array
from .cells import moments
from .propagate import State

#: Exact ties have a correlation of one, at which the matrix would be infinite.
_MAX_CORRELATION = 0.95
#: The solver stops at this relative error, and takes so many columns at a time.
_REDUCTION, _COLUMNS = 0.01, 32
#: The covariance between rows is a noisy estimate. In any direction it may leave no less,
#: and no more, than these multiples of what independent rows would give.
LEAST_LEFT, _MOST_LEFT = 0.1, 1.5


@dataclass(frozen=True)
class LinearResponse:
    state: State

    @cached_property
    def _standard(self) -> tuple[Array, Array]:
        """The standardised score by row and cell, and each row's posterior sd."""
        cells, posterior = self.state.prior.cells, self.state.posterior
        mean, variance = moments(posterior, cells.scores)
        sd = np.sqrt(variance + cells.inner_variance / 10)
        return ((cells.scores - mean[:, None]) / sd[:, None]).astype(posterior.dtype), sd

    @cached_property
    def measure(self) -> Array:
        """The measure over which a function of a row's cell sums to its loading."""
        return self.state.posterior * self._standard[0]

    @cached_property
    def _hessian(self) -> sparse.csr_matrix:
        state, (standard, sd) = self.state, self._standard
        first, second, r = state.network.links(state.prior.chances, state.model, standard)
        r = np.tile(r.clip(-_MAX_CORRELATION, _MAX_CORRELATION), 2).astype(float)
        ends, size = (np.r_[first, second], np.r_[second, first]), len(sd)
        links = sparse.csr_matrix((r / (1 - r**2), ends), (size, size))
        diagonal = 1 + np.bincount(ends[0], r**2 / (1 - r**2), size)
        # Short loops can make that matrix indefinite. A common shift changes no answer,
        # so along it each row must keep at least half of its prior precision.
        before = moments(state.prior.chances, state.prior.cells.scores)[1]
        kept = sd**2 / np.maximum(before, sd**2) / 2
        diagonal = np.maximum(diagonal, abs(links) @ (1 / sd) * sd + kept)
        return (sparse.diags(diagonal) - links).tocsr().astype(standard.dtype)

    def linked(self, loadings: Array) -> Array:
        """Multiply loadings by the correlations between different rows."""
        hessian, linked = self._hessian, np.empty(loadings.shape, loadings.dtype)
        diagonal = hessian.diagonal()[:, None]
        for columns in blocks(loadings.shape[1], _COLUMNS):
            sizes = np.abs(loadings[:, columns]).max(axis=0) + 1e-30
            own = (loadings[:, columns] / sizes).astype(hessian.dtype)
            right = own - hessian @ own
            solved = conjugate_gradients(hessian.dot, diagonal.__rtruediv__, right, _REDUCTION)
            linked[:, columns] = solved * sizes
        return linked

    def between_rows(self, loadings: Array) -> Array:
        """Return the covariance between different rows' parts of some totals."""
        products = (loadings.T @ self.linked(loadings)).astype(float)
        return (products + products.T) / 2

    def information(self, scores: Array, loadings: Array) -> Array:
        """Return the variance of the rows' total score, by the law of total variance."""
        own = gram(scores)
        return clipped(own - self.between_rows(loadings), own, LEAST_LEFT, _MOST_LEFT)
