"""EP's sites for answers about single pairs.

An answer's likelihood in the gap d = z_higher - z_lower is replaced by the site
exp(-tau d^2 / 2 + nu d). With the cavity N(m, v) for d, and the tilted distribution's
slope b = d log Z / dm and narrowing u = 1 - tilted variance / v, matching moments gives

    tau = u / (v (1 - u)),    nu = (u m + v b) / (v (1 - u)).

The site sends each row the precision tau / (1 + tau v'), where v' is the other row's
cavity variance. These are TrueSkill's messages (Herbrich, Minka and Graepel, 2006).
"""

import copy
from collections.abc import Callable
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ...._typing import Array
from ..answers.evidence import Sums, margin_sums
from ..answers.model import AnswerModel, Tally
from .effect_messages import EffectMessages, Groups
from .sites import (
    LEAST_PRECISION,
    MOST_NARROWING,
    MOST_WIDENING,
    Link,
    Rows,
    Update,
    no_scores,
)

#: Sites updated together: few enough that their arrays stay in the processor's cache.
_BLOCK = 16_384
#: Less negative precision than this is rounding.
_NO_SURPRISE = 1e-9


class _Scores(NamedTuple):
    """What each site adds to the noise's and the rate's scores; filled in by block."""

    #: Each end of a pair is a look. The pull is on the higher; the rest are by end.
    f: Array
    f_squared: Array
    t: Array
    rate: Array


class _Cavity(NamedTuple):
    """Each gap's distribution without its own site."""

    mean: Array
    variance: Array
    #: The parts of that variance that are each end's own, and its group effect's.
    of_rows: Array
    of_effects: Array | float
    #: The gap in the rows' prior means.
    index_gap: Array


class PairSites:
    """A site for each pair's order, and one for its ties if they have a margin.

    Inside lists that form no order, the "rows" are looks, and the gaps are in p.
    """

    def __init__(
        self, tally: Tally, position: Array, n_rows: int, groups: Groups | None = None
    ) -> None:
        """`position` numbers the `n_rows` rows that the sites act on."""
        pairs, self._tally = tally.pairs, tally
        self._on_looks = tally.looks is not None
        first, second = position[pairs.first], position[pairs.second]
        ordered, tied = pairs.ties < pairs.count, pairs.ties > 0
        forward = pairs.net >= 0
        higher, lower = (
            np.where(forward, first, second),
            np.where(forward, second, first),
        )
        self._higher = np.r_[higher[ordered], first[tied]]
        self._lower = np.r_[lower[ordered], second[tied]]
        #: Each site is this part of a whole one, so that a pair's add up to one answer.
        self._power = np.r_[1 - pairs.tie_shares[ordered], pairs.tie_shares[tied]]
        n_tied = np.count_nonzero(tied)
        self._outvoted = np.r_[tally.outvoted[ordered], np.full(n_tied, tally.slips)]
        size = len(self._power)
        self._tied = np.arange(size) >= np.count_nonzero(ordered)
        ends = np.column_stack([self._higher, self._lower]).ravel()
        #: D, which turns the rows' values into the sites' gaps.
        self._gaps = sparse.csr_matrix(
            (np.tile([1.0, -1.0], size), ends, 2 * np.arange(size + 1)), (size, n_rows)
        )
        self._gaps_transposed, self._n_rows = self._gaps.T, n_rows
        self._tau, self._nu = np.zeros(size), np.zeros(size)
        self._to_higher, self._to_lower = np.zeros(size), np.zeros(size)
        #: The negative precision that `_tau` leaves out, to stay positive definite.
        self._omitted_tau = np.zeros(size)
        self._effects = None
        if groups is not None:
            across = groups.codes[self._higher] != groups.codes[self._lower]
            self._effects = EffectMessages(groups, ends.reshape(-1, 2).T, across)

    def copy(self) -> "PairSites":
        other = copy.copy(self)
        for name in ("_tau", "_nu", "_to_higher", "_to_lower", "_omitted_tau"):
            setattr(other, name, getattr(self, name).copy())
        other._effects = self._effects and self._effects.copy()
        return other

    def update(
        self,
        answers: AnswerModel,
        rows: Rows,
        step_size: float,
        effects: Array | None = None,
    ) -> Update:
        size, (looks, rate_scores) = len(self._tau), no_scores()
        gaps, scores = (
            self._gaps @ rows.mean,
            _Scores(
                np.empty(size), np.empty((2, size)), np.empty((2, size)), np.empty(size)
            ),
        )
        # One row's numbers lie together, so that a pair costs two cache misses.
        table = np.column_stack(rows)
        blocks = [slice(start, start + _BLOCK) for start in range(0, size, _BLOCK)]
        sums, curvature, lost = zip(
            *(
                self._update(answers, table, effects, step_size, block, scores)
                for block in blocks
            ),
            strict=True,
        )
        if answers.noisy:
            by_end = scores.f_squared, scores.t, scores.t**2
            totals = (self._row_totals(*part) for part in by_end)
            looks = np.array([self._gaps_transposed @ scores.f, *totals])
            rate_scores = self._row_totals(scores.rate, scores.rate) / 2
        return Update(
            reduce(add, sums),
            self._gaps_transposed @ (self._nu - self._tau * gaps),
            self._row_totals(self._to_higher, self._to_lower),
            sum(curvature),
            sum(lost),
            looks,
            rate_scores,
            self._effects.totals() if self._effects else 0.0,
        )

    def _cavity(
        self, answers: AnswerModel, table: Array, effects: Array | None, block: slice
    ) -> _Cavity:
        higher = Rows(*table.take(self._higher[block], axis=0).T)
        lower = Rows(*table.take(self._lower[block], axis=0).T)
        least = LEAST_PRECISION / (1 + self._on_looks * answers.noise_variance)
        ends = (higher, self._to_higher[block]), (lower, self._to_lower[block])
        of_rows = 1 / np.array(
            [
                np.maximum(r.precision - sent, least * r.prior_precision)
                for r, sent in ends
            ]
        )
        variance, gap = of_rows[0] + of_rows[1], higher.mean - lower.mean
        of_effects: Array | float = 0.0
        if self._effects is not None and effects is not None:
            of_effects = self._effects.cavity(effects, block)
            variance += np.sum(of_effects, axis=0)
        mean = gap + variance * (self._tau[block] * gap - self._nu[block])
        index_gap = higher.prior_mean - lower.prior_mean
        return _Cavity(mean, variance, of_rows, of_effects, index_gap)

    def links(
        self, answers: AnswerModel, rows: Rows, effects: Array | None = None
    ) -> list[Link]:
        cavity = self._cavity(answers, np.column_stack(rows), effects, slice(None))
        sd = np.sqrt(
            cavity.variance + 2 * (not self._on_looks) * answers.noise_variance
        )
        higher, lower = np.sqrt(cavity.of_rows) / sd
        gap, flipped, power = cavity.mean, answers.flipped(self._outvoted), self._power
        if self._tally.has_margin:  # A tie skews neither of its rows.
            gap, power = gap - answers.parameters.margin, power * ~self._tied
        return [
            Link(self._higher, gap / sd, higher, flipped, power),
            Link(self._lower, gap / sd, -lower, flipped, power),
        ]

    def _update(
        self,
        answers: AnswerModel,
        table: Array,
        effects: Array | None,
        step_size: float,
        block: slice,
        scores: _Scores,
    ) -> tuple[Sums, float, float]:
        """Update a block in place. Give its parts of three fields of the `Update`."""
        tau, nu, power = self._tau[block], self._nu[block], self._power[block]
        to_higher, to_lower = self._to_higher[block], self._to_lower[block]
        cavity = self._cavity(answers, table, effects, block)
        mean, variance, of_rows, of_effects, index_gap = cavity
        tied, outvoted = self._tied[block], self._outvoted[block]
        tilted = answers.tilt(mean, variance, outvoted, self._tally, tied)

        # A surprising answer widens its rows' posteriors. The messages say so, but the
        # linear system for the means is positive definite only without it.
        for_means = np.clip(tilted.narrowing, 0, MOST_NARROWING)
        for_messages = np.clip(tilted.narrowing, -MOST_WIDENING, MOST_NARROWING)
        gain = power / (variance * (1 - for_means))
        tau += step_size * (gain * for_means - tau)
        nu += step_size * (gain * (for_means * mean + variance * tilted.slope) - nu)
        signed_tau = power * for_messages / (variance * (1 - for_messages))
        sent = scores.t[:, block]
        sent[:] = signed_tau / (1 + signed_tau * (variance - of_rows))
        if self._effects is not None and effects is not None:
            self._effects.send(signed_tau, variance - of_effects, block, step_size)
        to_higher += step_size * (sent[0] - to_higher)
        to_lower += step_size * (sent[1] - to_lower)
        self._omitted_tau[block] = power * (for_means - tilted.narrowing) / variance

        scores.rate[block], sums = answers.rate_scores(
            outvoted, tilted.wrong, 1 - tilted.wrong, tilted.slope * index_gap
        )
        if self._tally.has_margin:
            strays = power @ tilted.stray
            sums += Sums(ties=np.array([[power.sum() - strays, strays], [0, 0]]))
            sums += margin_sums(tilted.of_margin, power)
        # Capping u loses the curvature c = (capped u - u) / v in the gap. To first
        # order that is c v'^2 of a row's variance, where v' is the row's cavity's.
        capped = power * (for_messages - tilted.narrowing) / variance
        widened = capped * of_rows**2
        # The noise's score has f^2 + c for each look, less that lost variance.
        scores.f[block] = power * tilted.slope
        scores.f_squared[:, block] = power * tilted.slope**2 + capped - widened
        return sums, float(tau @ index_gap**2), float(widened.sum())

    def _row_totals(self, to_higher: Array, to_lower: Array) -> Array:
        totals = np.bincount(self._higher, to_higher, self._n_rows)
        return totals + np.bincount(self._lower, to_lower, self._n_rows)

    def rescale(self, scale: float) -> None:
        self._nu *= scale
        for precision in (self._tau, self._to_higher, self._to_lower):
            precision *= scale**2
        if self._effects is not None:
            self._effects.rescale(scale)

    def times(self, values: Array) -> Array:
        gaps = self._gaps @ values
        gaps *= self._tau if values.ndim == 1 else self._tau[:, None]
        return self._gaps_transposed @ gaps

    def diagonal(self) -> Array:
        return self._row_totals(self._tau, self._tau)

    def matrix(self) -> sparse.csr_matrix:
        return (self._gaps_transposed @ sparse.diags(self._tau) @ self._gaps).tocsr()

    def omitted(self, columns: Array) -> Array:
        surprising = np.flatnonzero(self._omitted_tau > _NO_SURPRISE)
        gaps = self._gaps[surprising] @ columns
        return gaps * np.sqrt(self._omitted_tau[surprising])[:, None]

    def gradient(self, values: Array) -> Array:
        return self._gaps_transposed @ (self._nu - self._tau * (self._gaps @ values))

    def solver(self, variance: float) -> Callable[[Array], Array]:
        """Factor I + variance W, which has a small block for each list."""
        matrix = sparse.identity(self._n_rows) + variance * self.matrix()
        factors = splu(matrix.tocsc(), "NATURAL")
        return lambda values: factors.solve(values)
