"""Loopy belief propagation (Pearl, 1988) over levels, for a target with many ties.

A tie among counts or ratings says that two rows share a level, not that their latent
values are close, and a win says that a threshold lies between them. Gaussian sites
cannot say either, so here each row's belief is a probability for each level:

    belief_i(k) is proportional to P(c_(k-1) < x_i'g + e <= c_k) * (its messages at k).

The thresholds c are no free parameters: `Levels` sets them to reproduce the marginal.
A sweep updates all messages in parallel (see `pair_messages`), and then takes a step in
g by the outer product of the rows' scores (Berndt, Hall, Hall and Hausman, 1974).
"""

import copy

import numpy as np

from ...._typing import Array
from ..answers import AnswerModel
from ..evidence import Evidence
from ..index import Index
from ..levels import Levels
from .base import Information, LevelBeliefs, Moments, Progress
from .pair_messages import Cavity, PairMessages

#: A step changes g by at most this part of its length, or of one if that is more.
_TRUST_REGION = 0.5
#: A step that reverses the last halves the pace, which then recovers by this factor.
_RECOVERY = 1.3
#: The pairs' covariance is a noisy estimate. In any direction it may leave no less,
#: and no more, than these multiples of the rows' own information.
_LEAST_INFORMATION, _MOST_INFORMATION = 0.1, 1.5
#: Keeps the rows' information invertible when a column has no score.
_JITTER = 1e-9


class Ordinal:
    name = "ordinal"

    def __init__(self, index: Index, answers: AnswerModel, levels: Levels) -> None:
        self.index, self._levels, pairs = index, levels, answers.pairs
        self._compared = np.flatnonzero(pairs.row_totals(pairs.count, len(index.x)))
        self._messages = PairMessages(answers, levels.tied)
        self._prior = levels.prior(index.value)
        self._belief = self._prior.chance
        self._last_step, self._pace = np.zeros(len(index.coef)), 1.0

    def copy(self) -> "Ordinal":
        other = copy.copy(self)
        other._messages = self._messages.copy()
        return other

    def sweep(self, answers: AnswerModel, damping: float) -> Evidence:
        evidence = self._messages.update(
            answers, self._belief, self.index.value, damping
        )
        logs = self._messages.row_totals(len(self.index.x))
        likelihood = np.exp(logs - logs.max(axis=0))
        self._believe(likelihood)
        self.index = self.index.at(self.index.coef + self._step())
        self._prior = self._levels.prior(self.index.value)
        self._believe(likelihood)
        return evidence

    def _believe(self, likelihood: Array) -> None:
        belief = self._prior.chance * likelihood
        self._belief = belief / belief.sum(axis=0)

    def _step(self) -> Array:
        coef, penalty = self.index.coef, self.index.penalty
        scores = self.scores(self.index.x)
        curvature = scores.T @ scores + penalty
        step = np.linalg.solve(curvature, scores.sum(axis=0) - penalty @ coef)
        # The outer product can understate the curvature: slow down on overshooting.
        overshot = step @ curvature @ self._last_step < 0
        self._pace = self._pace / 2 if overshot else min(_RECOVERY * self._pace, 1)
        self._last_step = step
        reach = _TRUST_REGION * max(float(np.linalg.norm(coef)), 1)
        return step * self._pace * reach / max(float(np.linalg.norm(step)), reach)

    def progress(self) -> Progress:
        means = self._levels.normal_scores @ self._belief[:, self._compared]
        return Progress(means, means @ self.index.x[self._compared])

    def moments(self) -> Moments:
        """Give the moments of a mixture of truncated normals, from the densities."""
        prior, index = self._prior, self.index.value
        scores = prior.threshold_scores(self._belief)
        shift = scores.sum(axis=0)
        square = 1 + ((prior.thresholds[:, None] - index) * scores).sum(axis=0)
        return Moments(index + shift, np.maximum(square - shift**2, 0))

    def beliefs(self) -> LevelBeliefs:
        return LevelBeliefs(self._belief, self._prior)

    def scores(self, columns: Array) -> Array:
        slopes = self._prior.threshold_slopes(columns)
        return _chain_rule(self._prior.threshold_scores(self._belief), columns, slopes)

    def information(self, columns: Array) -> Information:
        """Give the variance of the total score.

        Two rows' scores covary through their answers. What an answer adds to a row's
        score is that score less the one of the row's cavity.
        """
        scores, slopes = self.scores(columns), self._prior.threshold_slopes(columns)

        def added(cavity: Cavity) -> Array:
            without = self._prior.threshold_scores(cavity.chance, cavity.rows)
            return scores[cavity.rows] - _chain_rule(
                without, columns[cavity.rows], slopes
            )

        by_row = scores.T @ scores
        between = sum(
            added(first).T @ added(second)
            for first, second in self._messages.cavities(self._belief)
        )
        jitter = _JITTER * (1 + np.trace(by_row)) * np.eye(len(by_row))
        root = np.linalg.cholesky(by_row + jitter)
        inverse = np.linalg.inv(root)
        sizes, axes = np.linalg.eigh(
            inverse @ (between + np.transpose(between)) @ inverse.T
        )
        sizes = np.clip(1 + sizes, _LEAST_INFORMATION, _MOST_INFORMATION)
        return Information(root @ (axes * sizes) @ axes.T @ root.T, by_row)

    def win_chances(self, first: Array, second: Array) -> Array:
        chance = self._prior.chance
        under = np.cumsum(chance, axis=0) - chance / 2
        by_level = (p[first] * u[second] for p, u in zip(chance, under, strict=True))
        return np.asarray(sum(by_level))


def _chain_rule(threshold_scores: Array, columns: Array, slopes: Array) -> Array:
    """Give scores for g, which raises each row and moves the thresholds too."""
    return threshold_scores.sum(axis=0)[:, None] * columns - threshold_scores.T @ slopes
