"""Expectation propagation (Minka, 2001), for a target with few ties.

The prior is z ~ N(X g, I), and the answers' sites add up to a Gaussian factor with
precision matrix W (see `pair_sites` and `list_sites`). A sweep has three steps.

1. Update all sites in parallel. Variances pass as messages, as in Gaussian belief
   propagation, so that no matrix is inverted.
2. Given the sites, find the means m and the coefficients g together. With P the
   index's penalty and H = X (X'X + P)^-1 X', the step in m solves

       (I - H + W) step = X g - m + (the sites' gradient at m),

   and then g = (X'X + P)^-1 X'm. This is Newton's step, where plain EM would crawl.
3. Answers do not fix the scale of z. So estimate the variance of e by EM, and divide
   it out. This is parameter expansion (Liu, Rubin and Wu, 1998).

Rows that are in no answer keep their prior, and are left out of all three.

The noise s is in standard deviations of e. Only a row's *different* looks tell the two
apart, so the score for trading variance of e for s^2 is a sum over pairs of looks. With
their pulls f and precisions t, and the row's variance v, each pair adds -(f f' + v t
t').
"""

import copy
from functools import reduce
from operator import add

import numpy as np
from scipy import special

from ...._numerics.conjugate import conjugate_gradients
from ...._numerics.matrices import shrinkage
from ...._typing import Array
from ..answers import AnswerModel
from ..evidence import Evidence
from ..index import Index
from .base import Information, Moments, NormalBeliefs, Progress
from .chain_sites import ChainSites
from .list_sites import ListSites
from .pair_sites import PairSites
from .sites import LEAST_PRECISION, Looks, Rows, Sites, Update

#: The sites change again next sweep, so the means need only this much less residual.
_ROUGH_SOLVE = 0.2
#: The information is solved for once, far below the bootstrap's own noise.
_EXACT_SOLVE = 1e-4
#: Columns solved for together, which bounds the memory to this many arrays of gaps.
_COLUMNS_AT_ONCE = 8
#: Surprising answers leave at least this part of the information in any direction.
_LEAST_INFORMATION = 0.3
#: Far from the fixed point, the noise's term could make the variance of e negative.
_LEAST_VARIANCE = 0.5


def _sites_of(answers: AnswerModel, position: Array, size: int) -> list[Sites]:
    sites: list[Sites] = []
    for tally in answers.tallies:
        if tally.rows is None:
            sites.append(PairSites(tally, position, size))
        else:
            on_p = PairSites(tally, np.arange(len(tally.rows)), len(tally.rows))
            sites.append(ListSites(on_p, position[tally.rows], size))
    if chains := answers.chains:
        sites.append(ListSites(ChainSites(chains), position[chains.rows], size))
    return sites


class ExpectationPropagation:
    name = "ep"

    def __init__(self, index: Index, answers: AnswerModel, compared: Array) -> None:
        """`compared` marks the rows that are in some answer."""
        self.index = index
        self._compared = np.flatnonzero(compared)
        self._x = (
            index.x if compared.all() else index.x.T.take(self._compared, axis=1).T
        )
        self._gram, size = self._x.T @ self._x, len(self._compared)
        self._sites = _sites_of(answers, np.cumsum(compared) - 1, size)
        self._rows = Rows(np.zeros(size), np.ones(size), np.zeros(size))
        #: X'm, which the stopping rule watches.
        self._sums = np.zeros(len(index.coef))
        if answers.chains:  # Their sites start from a guess, which the rows must match.
            update = self._update(answers, 0)
            precision = 1 + update.precision
            mean = self._newton_step(update, precision, _EXACT_SOLVE)
            self._rows = Rows(mean, precision, self._x @ self._coef_of(mean @ self._x))

    def copy(self) -> "ExpectationPropagation":
        other = copy.copy(self)
        other._sites = [sites.copy() for sites in self._sites]
        return other

    def _update(self, answers: AnswerModel, step_size: float) -> Update:
        updates = (
            sites.update(answers, self._rows, step_size) for sites in self._sites
        )
        return Update(*(reduce(add, parts) for parts in zip(*updates, strict=True)))

    def _coef_of(self, sums: Array) -> Array:
        return np.linalg.solve(self._gram + self.index.penalty, sums)

    def sweep(self, answers: AnswerModel, step_size: float) -> Evidence:
        update = self._update(answers, step_size)
        evidence, noise_squares = self._evidence(answers, update)
        precision = np.maximum(1 + update.precision, LEAST_PRECISION)
        penalty = self.index.penalty
        mean = self._rows.mean + self._newton_step(update, precision, _ROUGH_SOLVE)
        sums = mean @ self._x
        coef = self._coef_of(sums)
        index = self._x @ coef

        squares = np.sum((mean - index) ** 2 + 1 / precision) + update.lost_variance
        variance = (squares + noise_squares + coef @ penalty @ coef) / len(mean)
        if answers.noisy:  # Noise gives z a scale of its own, which resists a change.
            resistance = 1 + answers.noise_variance * max(np.mean(precision) - 1, 0)
            variance = max(1 + (variance - 1) / resistance, _LEAST_VARIANCE)
        scale = np.sqrt(variance)
        for sites in self._sites:
            sites.rescale(scale)
        precision = np.maximum(1 + (precision - 1) * variance, LEAST_PRECISION)
        self._rows = Rows(mean / scale, precision, index / scale)
        self.index, self._sums = self.index.at(coef / scale), sums / scale
        return evidence

    def _evidence(self, answers: AnswerModel, update: Update) -> tuple[Evidence, float]:
        """Also give what s^2 adds to the EM step's sum of squares, as it scales too."""
        if not answers.noisy:
            return Evidence.of(update.sums, None), 0.0
        looks = Looks(*update.looks)
        t, variance = looks.t, 1 / np.maximum(1 + looks.t, LEAST_PRECISION)
        across = looks.f**2 - looks.f_squared + variance * (t * t - looks.t_squared)
        noise = -across / (2 * (1 - answers.parameters.noise))
        by_row = np.array([update.rate_scores, noise, np.zeros(len(noise))])
        within = np.sum(looks.f_squared - t + variance * looks.t_squared)
        return Evidence.of(update.sums, by_row), float(answers.noise_variance * within)

    @property
    def latent_variance(self) -> float:
        return self.index.latent_variance

    def _times(self, values: Array) -> Array:
        """Multiply by I + W."""
        return reduce(add, (sites.times(values) for sites in self._sites), values)

    def _newton_step(self, update: Update, precision: Array, reduction: float) -> Array:
        inverse = np.linalg.inv(self._gram + self.index.penalty)
        x, rows, coef = self._x, self._rows, self.index.coef

        def apply(values: Array) -> Array:
            image = self._times(values)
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
        return conjugate_gradients(apply, precondition, residual, reduction)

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
        diagonal = sum((sites.diagonal() for sites in self._sites), np.ones(1))[:, None]
        shifts = np.empty_like(columns)
        for start in range(0, columns.shape[1], _COLUMNS_AT_ONCE):
            block = slice(start, start + _COLUMNS_AT_ONCE)
            shifts[:, block] = conjugate_gradients(
                self._times,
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
        omitted = sum(sites.omitted_curvature(shifts) for sites in self._sites)
        shrink = shrinkage(joint, joint - omitted, _LEAST_INFORMATION)
        by_row = (columns.T * (1 - 1 / self._rows.precision)) @ columns
        return Information(shrink @ joint @ shrink.T, by_row)

    def win_chances(self, answers: AnswerModel, first: Array, second: Array) -> Array:
        gaps = self.index.value[first] - self.index.value[second]
        return special.ndtr(gaps / np.sqrt(2 + 2 * answers.noise_variance))
