"""EP's sites for the order within ranked lists.

A list of k rows is k - 1 constraints between neighbours, each with a site on their gap
in p, as in `pair_sites`. The sites' precision matrix is tridiagonal. So the pivots of
its Cholesky factors, taken from the top and from the bottom, are exactly the precisions
that a forward and a backward pass along the chain would give, in O(k).
"""

import copy
from collections.abc import Callable

import numpy as np
from scipy import special
from scipy.linalg import lapack

from ...._data.lists import Chains
from ...._numerics.normal import density
from ...._typing import Array
from ..answers.evidence import Sums, margin_sums
from ..answers.model import AnswerModel, Tilted
from .sites import Link, Rows, Update, no_scores

#: Neighbours in a long list are very close. Nearer to one, tau would be all rounding.
_MOST_NARROWING = 1 - 1e-8
#: Ties that form loops sharpen each other without end. One holds its two looks to
#: within a thousandth of the sd of e, and no closer.
_MOST_TIED = 1e6


def _to_both_ends(links: Array, sign: int = 1) -> Array:
    """Add each link's value to its higher look, and `sign` times it to its lower."""
    totals = np.zeros((len(links) + 1, *links.shape[1:]))
    totals[:-1] = links
    totals[1:] += sign * links
    return totals


class ChainSites:
    """A site between each look and the next. That between two lists stays zero."""

    def __init__(self, chains: Chains) -> None:
        self._linked, self._ties = chains.linked, np.flatnonzero(chains.tied)
        # From no sites at all, a long list would collapse and recover only slowly. So
        # start where order statistics are: each gap exponential, at this rate. A site
        # with that mean, 1 / rate, would have nu = rate; as much again holds the gap
        # open against the prior.
        length = chains.lengths[:-1]
        share_above = np.minimum(chains.depth[:-1] + 1, length - 1) / length
        rate = length * density(special.ndtri(share_above)) * chains.linked
        self._tau, self._nu = rate**2, 2 * rate * ~chains.tied
        self._sent = np.zeros(len(chains.rows))

    def copy(self) -> "ChainSites":
        return copy.copy(self)  # Its arrays are replaced, and never written into.

    def _pivots(self, outside: Array) -> tuple[Array, Array]:
        """Return each look's precision from outside, plus from above or below."""
        diagonal = outside + self.diagonal()
        down = lapack.dpttrf(diagonal, -self._tau)[0]
        up = lapack.dpttrf(diagonal[::-1], -self._tau[::-1])[0][::-1]
        # Subtracting a huge tau could round to less than the look had to begin with.
        down, up = down - np.r_[self._tau, 0], up - np.r_[0, self._tau]
        return np.maximum(down, outside), np.maximum(up, outside)

    def _cavity(self, rows: Rows) -> tuple[Array, Array]:
        """Return each gap's mean without its site, and the variances of its ends."""
        down, up = self._pivots(rows.precision - self._sent)
        ends, gap = 1 / np.array([down[:-1], up[1:]]), -np.diff(rows.mean)
        return gap + (ends[0] + ends[1]) * (self._tau * gap - self._nu), ends

    def links(self, answers: AnswerModel, rows: Rows) -> list[Link]:
        """Ties are left out, as they skew neither of their looks."""
        mean, ends = self._cavity(rows)
        at = np.setdiff1d(np.flatnonzero(self._linked), self._ties, assume_unique=True)
        sd = np.sqrt(ends[0, at] + ends[1, at])
        higher, lower = np.sqrt(ends[:, at]) / sd
        gap = (mean[at] - answers.parameters.margin * answers.lists_have_margin) / sd
        never, whole = np.zeros(len(at)), np.ones(len(at))
        return [
            Link(at, gap, higher, never, whole),
            Link(at + 1, gap, -lower, never, whole),
        ]

    def update(self, answers: AnswerModel, rows: Rows, step_size: float) -> Update:
        outside, (mean, ends) = rows.precision - self._sent, self._cavity(rows)
        variance = ends[0] + ends[1]
        ties, sums = self._ties, Sums()
        tilted = answers.tilt_link(mean, variance, ties)
        tau, nu = _match_moments(tilted, mean, variance)
        if answers.lists_have_margin:
            sums = margin_sums(tilted.of_margin[self._linked])
        held = _MOST_TIED / np.maximum(tau[ties], _MOST_TIED)
        tau[ties], nu[ties] = held * tau[ties], held * nu[ties]
        self._tau = self._tau + step_size * (tau * self._linked - self._tau)
        self._nu = self._nu + step_size * (nu * self._linked - self._nu)
        self._sent = sum(self._pivots(outside)) - 2 * outside
        return Update(sums, self.gradient(rows.mean), self._sent, 0, 0, *no_scores())

    def rescale(self, scale: float) -> None:
        self._nu = self._nu * scale
        self._tau, self._sent = self._tau * scale**2, self._sent * scale**2

    def times(self, values: Array) -> Array:
        return _to_both_ends(((values[:-1] - values[1:]).T * self._tau).T, -1)

    def diagonal(self) -> Array:
        return _to_both_ends(self._tau)

    def omitted(self, columns: Array) -> Array:
        return columns[:0]  # With no slips, nothing surprises.

    def gradient(self, values: Array) -> Array:
        return _to_both_ends(self._nu + self._tau * np.diff(values), -1)

    def solver(self, variance: float) -> Callable[[Array], Array]:
        """Factor I + variance W."""
        factors = lapack.dpttrf(1 + variance * self.diagonal(), -variance * self._tau)
        return lambda values: lapack.dpttrs(*factors[:2], values)[0]


def _match_moments(tilted: Tilted, mean: Array, variance: Array) -> tuple[Array, Array]:
    """Return tau and nu, for an answer about a gap with this cavity."""
    narrowing = np.clip(tilted.narrowing, 0, _MOST_NARROWING)
    left = variance * (1 - narrowing)
    return narrowing / left, (narrowing * mean + variance * tilted.slope) / left
