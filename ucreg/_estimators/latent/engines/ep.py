"""Expectation propagation (Minka, 2001), for a target with few ties.

The prior is z ~ N(X g, I), and the answers' sites add up to a Gaussian factor with
precision matrix W (see `pair_sites`). A sweep has three steps.

1. Update all sites in parallel. Variances pass as messages, as in Gaussian belief
   propagation, so that no matrix is inverted.
2. Given the sites, find the means m and the coefficients g together. With P the
   index's penalty and H = X (X'X + P)^-1 X', the step in m solves

       (I - H + W) step = X g - m + (the sites' gradient at m),

   and then g = (X'X + P)^-1 X'm. This is Newton's step, where plain EM would crawl.
3. Answers do not fix the scale of z. So estimate the variance of e by EM, and divide
   it out. This is parameter expansion (Liu, Rubin and Wu, 1998).

Rows that are in no answer keep their prior, and are left out of all three.
"""

import copy

import numpy as np
from scipy import special

from ...._numerics.conjugate import conjugate_gradients
from ...._numerics.matrices import shrinkage
from ...._typing import Array
from ..answers import AnswerModel
from ..evidence import Evidence
from ..index import Index
from .base import Information, Moments, NormalBeliefs, Progress
from .pair_sites import LEAST_PRECISION, PairSites, Rows, Update

#: The sites change again next sweep, so the means need only this much less residual.
_ROUGH_SOLVE = 0.2
#: The information is solved for once, far below the bootstrap's own noise.
_EXACT_SOLVE = 1e-4
#: Columns solved for together, which bounds the memory to this many arrays of gaps.
_COLUMNS_AT_ONCE = 8
#: Surprising answers leave at least this part of the information in any direction.
_LEAST_INFORMATION = 0.3


class ExpectationPropagation:
    name = "ep"

    def __init__(self, index: Index, answers: AnswerModel) -> None:
        self.index = index
        compared = answers.pairs.row_totals(answers.pairs.count, len(index.x)) > 0
        self._compared = np.flatnonzero(compared)
        self._x = (
            index.x if compared.all() else index.x.T.take(self._compared, axis=1).T
        )
        self._gram, size = self._x.T @ self._x, len(self._compared)
        self._sites = PairSites(answers, np.cumsum(compared) - 1, size)
        self._rows = Rows(np.zeros(size), np.ones(size), np.zeros(size))
        #: X'm, which the stopping rule watches.
        self._sums = np.zeros(len(index.coef))

    def copy(self) -> "ExpectationPropagation":
        other = copy.copy(self)
        other._sites = self._sites.copy()
        return other

    def sweep(self, answers: AnswerModel, damping: float) -> Evidence:
        update = self._sites.update(answers, self._rows, damping)
        precision = np.maximum(1 + update.precision, LEAST_PRECISION)
        penalty = self.index.penalty
        inverse = np.linalg.inv(self._gram + penalty)
        mean = self._rows.mean + self._newton_step(update, precision, inverse)
        sums = mean @ self._x
        coef = inverse @ sums
        index = self._x @ coef

        squares = np.sum((mean - index) ** 2 + 1 / precision) + update.lost_variance
        variance = (squares + coef @ penalty @ coef) / len(mean)
        scale = np.sqrt(variance)
        self._sites.rescale(scale)
        precision = np.maximum(1 + (precision - 1) * variance, LEAST_PRECISION)
        self._rows = Rows(mean / scale, precision, index / scale)
        self.index, self._sums = self.index.at(coef / scale), sums / scale
        return update.evidence

    def _newton_step(self, update: Update, precision: Array, inverse: Array) -> Array:
        x, rows, coef = self._x, self._rows, self.index.coef

        def apply(values: Array) -> Array:
            image = self._sites.times(values)
            image += values
            image -= x @ (inverse @ (values @ x))
            return image

        # Stretching the index is the slowest direction, so it is solved for outright.
        # The first sweep has no index yet, and so no curvature along it.
        curvature = update.index_curvature + coef @ self.index.penalty @ coef + 1e-12

        def precondition(values: Array) -> Array:
            return values / precision + rows.prior_mean * (
                rows.prior_mean @ values / curvature
            )

        residual = update.gradient + rows.prior_mean - rows.mean
        return conjugate_gradients(apply, precondition, residual, _ROUGH_SOLVE)

    def progress(self) -> Progress:
        sd = np.sqrt(np.mean(self._rows.mean**2 + 1 / self._rows.precision))
        return Progress(self._rows.mean / sd, self._sums / sd)

    def moments(self) -> Moments:
        mean, variance = self.index.value.copy(), np.ones(len(self.index.x))
        mean[self._compared] = self._rows.mean
        variance[self._compared] = 1 / self._rows.precision
        return Moments(mean, variance)

    def beliefs(self) -> NormalBeliefs:
        return NormalBeliefs(self.moments(), self._response)

    def _response(self) -> Array:
        response = self.index.x.copy()
        response[self._compared] = self._mean_shifts(self._x)
        return response

    def _mean_shifts(self, columns: Array) -> Array:
        """Give (I + W)^-1 columns: how the posterior means follow the prior means."""
        diagonal, shifts = 1 + self._sites.diagonal()[:, None], np.empty_like(columns)
        for start in range(0, columns.shape[1], _COLUMNS_AT_ONCE):
            block = slice(start, start + _COLUMNS_AT_ONCE)
            shifts[:, block] = conjugate_gradients(
                lambda values: values + self._sites.times(values),
                lambda values: values / diagonal,
                columns[:, block].copy(),
                _EXACT_SOLVE,
            )
        return shifts

    def scores(self, columns: Array) -> Array:
        return columns * (self.moments().mean - self.index.value)[:, None]

    def information(self, columns: Array) -> Information:
        """Give X'(I - (I + W)^-1) X, less what surprising answers take away."""
        columns = columns[self._compared]
        shifts = self._mean_shifts(columns)
        joint = columns.T @ (columns - shifts)
        joint = (joint + joint.T) / 2
        omitted = self._sites.omitted_curvature(shifts)
        shrink = shrinkage(joint, joint - omitted, _LEAST_INFORMATION)
        by_row = (columns.T * (1 - 1 / self._rows.precision)) @ columns
        return Information(shrink @ joint @ shrink.T, by_row)

    def win_chances(self, first: Array, second: Array) -> Array:
        index = self.index.value
        return special.ndtr((index[first] - index[second]) / np.sqrt(2))
