"""EP's sites for answers about single pairs.

An answer's likelihood in the gap d = z_higher - z_lower is replaced by the site
exp(-tau d^2 / 2 + nu d). With the cavity N(m, v) for d, and the tilted distribution's
slope b = d log Z / dm and narrowing u = 1 - tilted variance / v, matching moments gives

    tau = u / (v (1 - u)),    nu = (u m + v b) / (v (1 - u)).

The site sends each row the precision tau / (1 + tau v'), where v' is the other row's
cavity variance. These are TrueSkill's messages (Herbrich, Minka and Graepel, 2006).
"""

import copy
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...._typing import Array
from ..answers import AnswerModel
from ..evidence import Evidence

#: Sites updated together: few enough that their arrays stay in the processor's cache.
_BLOCK = 16_384
#: Surprising answers send negative precision. A row keeps half of its prior's, so that
#: its cavity stays proper.
LEAST_PRECISION = 0.5
#: One answer removes at most this share of its gap's variance, and adds at most this
#: one. Beyond them, sites that are updated in parallel overshoot each other.
_MOST_NARROWING, _MOST_WIDENING = 0.99, 0.5
#: Less negative precision than this is rounding.
_NO_SURPRISE = 1e-9


class Rows(NamedTuple):
    """The current belief about each row's z, and its prior mean."""

    mean: Array
    precision: Array
    prior_mean: Array


class Update(NamedTuple):
    """What freshly updated sites tell the engine."""

    evidence: Evidence
    #: The gradient of the sites' logarithms in each row's z, at the current means.
    gradient: Array
    #: The precision that each row receives.
    precision: Array
    #: The sites' curvature along the index.
    index_curvature: float
    #: What the rows' variances would gain in all, had no message been capped.
    lost_variance: float


class PairSites:
    """A site for each ordered pair of rows. A tie is both orders, at half power."""

    def __init__(self, answers: AnswerModel, position: Array, n_rows: int) -> None:
        """`position` numbers the `n_rows` rows that the engine keeps."""
        pairs, votes = answers.pairs, answers.votes
        first, second = position[pairs.first], position[pairs.second]
        ordered, tied = pairs.ties < pairs.count, pairs.ties > 0
        forward, n_tied = pairs.net >= 0, np.count_nonzero(tied)
        higher, lower = (
            np.where(forward, first, second),
            np.where(forward, second, first),
        )
        self._higher = np.r_[higher[ordered], first[tied], second[tied]]
        self._lower = np.r_[lower[ordered], second[tied], first[tied]]
        half = pairs.tie_shares[tied] / 2
        #: The exponent of each site's likelihood. A pair's sites add up to one answer.
        self._power = np.r_[1 - pairs.tie_shares[ordered], half, half]
        self._outvoted = np.r_[
            votes.outvoted[ordered], np.full(2 * n_tied, votes.slips)
        ]
        self._untied = 1.0 * (np.arange(len(self._power)) < np.count_nonzero(ordered))
        #: D, which turns the rows' values into the sites' gaps.
        self._gaps = gap_matrix(self._higher, self._lower, n_rows)
        self._gaps_transposed, self._n_rows = self._gaps.T, n_rows
        size = len(self._power)
        self._tau, self._nu = np.zeros(size), np.zeros(size)
        self._to_higher, self._to_lower = np.zeros(size), np.zeros(size)
        #: The negative precision that `_tau` leaves out, to stay positive definite.
        self._omitted_tau = np.zeros(size)

    def copy(self) -> "PairSites":
        other = copy.copy(self)
        for name in ("_tau", "_nu", "_to_higher", "_to_lower", "_omitted_tau"):
            setattr(other, name, getattr(self, name).copy())
        return other

    def update(self, answers: AnswerModel, rows: Rows, damping: float) -> Update:
        size = len(self._tau)
        # One row's numbers lie together, so that a pair costs two cache misses.
        table, pull = np.column_stack(rows), np.empty(size)
        blocks = [slice(start, start + _BLOCK) for start in range(0, size, _BLOCK)]
        evidence, curvature, lost = zip(
            *(self._update(answers, table, damping, block, pull) for block in blocks),
            strict=True,
        )
        return Update(
            reduce(add, evidence),
            self._gaps_transposed @ pull,
            self._row_totals(self._to_higher, self._to_lower),
            sum(curvature),
            sum(lost),
        )

    def _update(
        self,
        answers: AnswerModel,
        table: Array,
        damping: float,
        block: slice,
        pull: Array,
    ) -> tuple[Evidence, float, float]:
        """Update a block in place, and write its sites' gradients into `pull`."""
        tau, nu, power = self._tau[block], self._nu[block], self._power[block]
        to_higher, to_lower = self._to_higher[block], self._to_lower[block]
        higher = Rows(*table.take(self._higher[block], axis=0).T)
        lower = Rows(*table.take(self._lower[block], axis=0).T)

        # The cavity: the gap's distribution without this site.
        var_higher = 1 / np.maximum(higher.precision - to_higher, LEAST_PRECISION)
        var_lower = 1 / np.maximum(lower.precision - to_lower, LEAST_PRECISION)
        variance, gap = var_higher + var_lower, higher.mean - lower.mean
        mean = gap + variance * (tau * gap - nu)
        tilted = answers.tilt(mean, variance, self._outvoted[block])

        # A surprising answer widens its rows' posteriors. The messages say so, but the
        # linear system for the means is positive definite only without it.
        for_means = np.clip(tilted.narrowing, 0, _MOST_NARROWING)
        for_messages = np.clip(tilted.narrowing, -_MOST_WIDENING, _MOST_NARROWING)
        gain = power / (variance * (1 - for_means))
        tau += damping * (gain * for_means - tau)
        nu += damping * (gain * (for_means * mean + variance * tilted.slope) - nu)
        signed_tau = power * for_messages / (variance * (1 - for_messages))
        to_higher += damping * (signed_tau / (1 + signed_tau * var_lower) - to_higher)
        to_lower += damping * (signed_tau / (1 + signed_tau * var_higher) - to_lower)
        self._omitted_tau[block] = power * (for_means - tilted.narrowing) / variance
        pull[block] = nu - tau * gap

        untied, index_gap = self._untied[block], higher.prior_mean - lower.prior_mean
        wrong = untied * tilted.wrong
        evidence = answers.evidence(
            self._outvoted[block], wrong, untied - wrong, tilted.slope * index_gap
        )
        capped = power * (for_messages - tilted.narrowing)
        lost = capped @ (variance - 2 * var_higher * var_lower / variance)
        return evidence, float(tau @ index_gap**2), float(lost)

    def _row_totals(self, to_higher: Array, to_lower: Array) -> Array:
        totals = np.bincount(self._higher, to_higher, self._n_rows)
        return totals + np.bincount(self._lower, to_lower, self._n_rows)

    def rescale(self, scale: float) -> None:
        """Restate the sites for z / scale."""
        self._nu *= scale
        for precision in (self._tau, self._to_higher, self._to_lower):
            precision *= scale**2

    def times(self, values: Array) -> Array:
        """Multiply by the sites' precision matrix on the rows, D' diag(tau) D."""
        gaps = self._gaps @ values
        gaps *= self._tau if values.ndim == 1 else self._tau[:, None]
        return self._gaps_transposed @ gaps

    def diagonal(self) -> Array:
        return self._row_totals(self._tau, self._tau)

    def omitted_curvature(self, columns: Array) -> Array:
        """Give the curvature along some columns that surprising answers take away."""
        surprising = np.flatnonzero(self._omitted_tau > _NO_SURPRISE)
        gaps = self._gaps[surprising] @ columns
        return (gaps.T * self._omitted_tau[surprising]) @ gaps


def gap_matrix(higher: Array, lower: Array, width: int) -> sparse.csr_matrix:
    """Give the matrix that turns values into their differences within pairs."""
    entries = (
        np.tile([1.0, -1.0], len(higher)),
        np.column_stack([higher, lower]).ravel(),
    )
    starts = 2 * np.arange(len(higher) + 1)
    return sparse.csr_matrix((*entries, starts), shape=(len(higher), width))
