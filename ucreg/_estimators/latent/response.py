"""The posterior covariance between different rows, by linear response.

Belief propagation gives each answer's posterior correlation r between its two rows'
normal scores. The matrix H with entries -r / (1 - r^2) between those rows, and 1 + sum
r^2 / (1 - r^2) on its diagonal, is the Bethe Hessian. Its inverse holds all rows'
correlations: exactly so if the answers form a tree and the scores are jointly normal
(Welling and Teh, 2004). Any other function of a row covaries with the other rows
through its two *loadings*: its covariances with the row's standardised score, and with
the part of that score's square that is new. The second is followed across one answer
only.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..._numerics.blocks import blocks
from ..._numerics.conjugate import conjugate_gradients
from ..._typing import Array
from .cells import dot, moments
from .propagate import State

#: Exact ties have a correlation of one, at which the matrix would be infinite.
_MAX_CORRELATION = 0.95
#: Added to the variance of each function, in its own unit, as a row may be in one cell.
_LEAST_VARIANCE = 0.05
#: The solver stops at this relative error, and takes so many columns at a time.
_REDUCTION, _COLUMNS = 0.01, 32
#: The covariance between rows is a noisy estimate. In any direction it leaves at least
#: this fraction of the variance that independent rows would have.
LEAST_LEFT = 0.1


@dataclass(frozen=True)
class LinearResponse:
    state: State

    @cached_property
    def _sd(self) -> Array:
        cells = self.state.prior.cells
        variance = moments(self.state.posterior, cells.scores)[1]
        return np.sqrt(variance + _LEAST_VARIANCE * cells.inner_variance)

    def _polynomials(self) -> Array:
        """Return the two functions, orthonormal under each row's posterior."""
        posterior, scores = self.state.posterior, self.state.prior.cells.scores
        first = scores.astype(posterior.dtype) - dot(posterior, scores)[:, None]
        first /= self._sd.astype(posterior.dtype)[:, None]
        second = first**2
        weighted = posterior * second
        second -= dot(weighted, first)[:, None] * first + weighted.sum(1, keepdims=True)
        second /= np.sqrt(dot(posterior * second, second) + _LEAST_VARIANCE)[:, None]
        return np.array([first, second])

    @cached_property
    def measures(self) -> Array:
        """The measures over which a function of a row's cell sums to its loadings."""
        return self.state.posterior * self._polynomials()

    def loadings(self, integral: Callable[[Array], Array]) -> Array:
        """Return all rows' first loadings, and below them their second."""
        return np.vstack([integral(measure) for measure in self.measures])

    @cached_property
    def _matrices(self) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
        """The Bethe Hessian, and the other correlations across each answer."""
        state, sd, size = self.state, self._sd, len(self._sd)
        first, second, r = state.network.links(
            state.prior.chances, state.model, self._polynomials()
        )
        r = np.concatenate([r, r.swapaxes(0, 1)], axis=2).astype(float)
        r = r.clip(-_MAX_CORRELATION, _MAX_CORRELATION)
        ends = np.r_[first, second], np.r_[second, first]

        def matrix(entries: Array) -> sparse.csr_matrix:
            return sparse.csr_matrix((entries, ends), (size, size))

        links = matrix(r[0, 0] / (1 - r[0, 0] ** 2))
        diagonal = 1 + np.bincount(ends[0], r[0, 0] ** 2 / (1 - r[0, 0] ** 2), size)
        # Short loops can make that matrix indefinite. A common shift changes no answer,
        # so along it each row must keep at least half of its prior precision.
        before = moments(state.prior.chances, state.prior.cells.scores)[1]
        kept = sd**2 / np.maximum(before, sd**2) / 2
        hessian = (
            sparse.diags(np.maximum(diagonal, abs(links) @ (1 / sd) * sd + kept))
            - links
        )
        others = sparse.bmat(
            [[None, matrix(r[0, 1])], [matrix(r[1, 0]), matrix(r[1, 1])]]
        )
        dtype = state.posterior.dtype
        return hessian.tocsr().astype(dtype), others.tocsr().astype(dtype)

    def _linked_blocks(self, loadings: Array) -> Iterator[Array]:
        (hessian, others), size = self._matrices, len(self._sd)
        diagonal = hessian.diagonal()[:, None]
        sizes = np.maximum(loadings.max(axis=0), -loadings.min(axis=0))
        # A column that is only rounding must not steer the solver.
        scales = np.where(sizes > 1e-9 * sizes.max(initial=0), sizes, np.inf)
        yield loadings[:, :0]  # There is a block to stack even with no columns.
        for columns in blocks(loadings.shape[1], _COLUMNS):
            own = np.divide(loadings[:, columns], scales[columns], order="C")
            own = own.astype(hessian.dtype, copy=False)
            right, total = own[:size] - hessian @ own[:size], others @ own
            total[:size] += conjugate_gradients(
                hessian.dot, lambda residual: residual / diagonal, right, _REDUCTION
            )
            yield total * sizes[columns]

    def linked(self, loadings: Array) -> Array:
        """Multiply loadings by the correlations between different rows."""
        return np.hstack(list(self._linked_blocks(loadings)))

    def between_rows(self, loadings: Array) -> Array:
        """Return the covariance between different rows' parts of some totals."""
        parts = [loadings.T @ block for block in self._linked_blocks(loadings)]
        products = np.hstack(parts).astype(float)
        return (products + products.T) / 2
