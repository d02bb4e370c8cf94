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

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._numerics.chunks import Rows, chunks, fill, stacked, total
from ..._numerics.conjugate import conjugate_gradients
from ..._numerics.products import cross
from ..._typing import Array
from .cells import Integral, dot, moments
from .prior.scores import Statistics
from .state import State

#: Exact ties have a correlation of one, at which the matrix would be infinite.
_MAX_CORRELATION = 0.95
#: Added to the variance of each function, in its own unit, as a row may be in one cell.
_LEAST_VARIANCE = 0.05
#: The solver stops at this relative error, and takes so many columns at a time.
_REDUCTION, _COLUMNS = 0.01, 32
#: The covariance between rows is a noisy estimate. In any direction it leaves at least
#: this fraction of the variance that independent rows would have.
LEAST_LEFT = 0.1


class Correlations(NamedTuple):
    #: The Bethe Hessian, in chunks of rows, and its diagonal.
    hessian: dict[int, sparse.csr_matrix]
    diagonal: Array
    #: The others across each answer, with a row and a column for each loading.
    others: sparse.csr_matrix


@dataclass(frozen=True)
class LinearResponse:
    state: State

    @cached_property
    def _sd(self) -> Array:
        cells = self.state.prior.cells
        variance = moments(self.state.posterior, cells.scores)[1]
        return np.sqrt(variance + _LEAST_VARIANCE * cells.inner_variance)

    def _polynomials(self, rows: Rows) -> Array:
        """Return the two functions, orthonormal under each row's posterior."""
        posterior, scores = self.state.posterior[rows], self.state.prior.cells.scores
        first, second = both = np.empty((2, *posterior.shape), posterior.dtype)
        np.subtract(scores.astype(both.dtype), dot(posterior, scores)[:, None], first)
        first /= self._sd[rows, None].astype(both.dtype)
        weighted = posterior * np.square(first, out=second)
        second -= dot(weighted, first)[:, None] * first
        second -= np.einsum("ik->i", weighted)[:, None]
        second /= np.sqrt(dot(posterior * second, second) + _LEAST_VARIANCE)[:, None]
        return both

    def _measures(self, rows: Rows) -> list[Array]:
        """Return the measures over which a function's sums are its loadings."""
        return list(self.state.posterior[rows] * self._polynomials(rows))

    @cached_property
    def correlations(self) -> Correlations | None:
        """None if no answer joins two rows."""
        state, sd, size = self.state, self._sd, len(self._sd)
        first, second, r = state.network.links_of(
            state.prior.chances, state.model, self._polynomials
        )
        state.network.rest()
        if not len(first):
            return None
        dtype, r = state.posterior.dtype, r.clip(-_MAX_CORRELATION, _MAX_CORRELATION)

        def symmetric(entries: Array, ends: tuple, count: int) -> sparse.csr_matrix:
            half = sparse.csr_matrix((entries.astype(dtype), ends), (count, count))
            return half + half.T

        ends, gains = (first, second), 1 / (1 - r[0, 0] ** 2)
        links = symmetric(r[0, 0] * gains, ends, size)
        diagonal = 1 + sum(np.bincount(end, gains - 1, size) for end in ends)
        # Short loops can make that matrix indefinite. A common shift changes no answer,
        # so along it each row must keep at least half of its prior precision.
        before = moments(state.prior.chances, state.prior.cells.scores)[1]
        kept = sd**2 / np.maximum(before, sd**2) / 2
        diagonal = np.maximum(diagonal, abs(links) @ (1 / sd) * sd + kept).astype(dtype)
        hessian = (sparse.diags(diagonal) - links).tocsr()
        a, b = np.array([[0, 1, 1], [1, 0, 1]])
        ends = (2 * first + a[:, None]).ravel(), (2 * second + b[:, None]).ravel()
        others = symmetric(r[a, b].ravel(), ends, 2 * size)
        in_chunks = {rows.start: hessian[rows] for rows in chunks(size)}
        return Correlations(in_chunks, diagonal, others)

    def _through_hessian(self, loadings: Array) -> Array:
        """Multiply first loadings by the inverse of the Hessian, less the identity."""
        assert self.correlations is not None
        hessian, diagonal, _ = self.correlations
        sizes, parts = np.sqrt(dot(loadings.T, loadings.T)), []
        # A column that is only rounding must not steer the solver.
        real = sizes > 1e-9 * sizes.max(initial=0)

        def times(vectors: Array, out: Array) -> Array:
            return fill(out, lambda rows: hessian[rows.start] @ vectors)

        for columns in chunks(len(sizes), _COLUMNS):
            right = loadings[:, columns] * real[columns]
            right -= times(right, np.empty_like(right))
            parts.append(conjugate_gradients(times, diagonal, right, _REDUCTION))
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def between_rows(self, first: Integral, second: Statistics | None = None) -> Array:
        """Return the covariance between different rows' parts of some totals.

        Only `first` is solved for, and is in the columns. So `second` may be far wider.
        """
        n_rows = len(self._sd)
        some = slice(None, None, n_rows // 100 + 1)
        typical = first(some, self._measures(some))[0]
        if self.correlations is None:
            width = typical.shape[1]
            return np.zeros((second.size if second else width, width))
        # Single precision could not hold every unit of the target.
        unit, others = np.abs(typical).max(initial=0) or 1, self.correlations.others

        def scaled(rows: slice) -> Array:
            both = np.stack(first(rows, self._measures(rows)), axis=1)
            return (both / unit).astype(others.dtype)

        loadings = stacked(scaled, n_rows)
        far = self._through_hessian(loadings[:, 0])
        flat = loadings.reshape(2 * n_rows, -1)

        def of_chunk(rows: slice) -> Array:
            linked = others[2 * rows.start : 2 * rows.stop] @ flat
            linked[::2] += far[rows]
            if second is None:
                return unit * cross(flat[2 * rows.start : 2 * rows.stop], linked)
            return second.against(
                rows, self._measures(rows), [linked[::2], linked[1::2]]
            )

        products = unit * total(of_chunk, n_rows)
        return products if second else (products + products.T) / 2
