"""The posterior of the prior's coefficients, as a normal distribution.

By Louis's (1982) identity, their information is the rows' prior less their posterior
variances of the scores, less the posterior covariance B between different rows' scores.
Each direction of B costs a linear response. So B is found only in the directions in
which a solution turns out to lie, as in a block Krylov method.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._numerics.matrices import clipped
from ..._typing import Array
from .prior.scores import Scores, Statistics
from .response import LEAST_LEFT, LinearResponse
from .sample import Sample
from .state import State

#: A solution may have this part outside the directions in which B is known. Only the
#: effect of B on that part itself is then left out.
_OUTSIDE = 0.05
#: With more columns than this part of the coefficients, it would soon need them all.
_FEW = 0.25


def _orthonormal(vectors: Array, metric: Array, least: float = 0.0) -> Array:
    """Return the directions in which some columns are longer than `least`."""
    vectors = vectors / (unit := np.abs(vectors).max(initial=1e-300))
    sizes, axes = np.linalg.eigh(vectors.T @ metric @ vectors)
    kept = (sizes > 1e-8 * sizes.max(initial=0)) & (np.sqrt(abs(sizes)) * unit > least)
    return vectors @ (axes[:, kept] / np.sqrt(sizes[kept]))


def log_volume(state: State) -> float:
    """Return the log width of that posterior, for Laplace's approximation."""
    curvature = state.outer_product + np.diag(state.prior.precision)
    return float(-np.linalg.slogdet(curvature)[1] / 2)


@dataclass(frozen=True)
class Coefficients:
    response: LinearResponse
    scores: Scores
    #: The statistics' information, were the rows independent.
    information: Array
    #: That of the coefficients with their prior's precision, and the least that is
    #: allowed in any direction.
    alone: Array
    least: Array

    @classmethod
    def of(cls, response: LinearResponse) -> "Coefficients":
        state, penalty = response.state, np.diag(response.state.prior.precision)
        scores = Statistics(state.prior).scores(Sample.whole(state.problem.n_rows))
        information = scores.statistics.information(state.posterior)
        alone = scores.of_statistics(scores.of_statistics(information).T) + penalty
        least = LEAST_LEFT * state.outer_product + penalty
        return cls(response, scores, information, alone, least)

    def _clipped(self, information: Array) -> Array:
        return clipped(information, self.least, 1, np.inf)

    @cached_property
    def _metric(self) -> Array:
        return self._clipped(self.alone)

    @cached_property
    def rough_covariance(self) -> Array:
        """The covariance without B. It is too small where like rows are compared."""
        return np.linalg.inv(self._metric)

    def between(self, vectors: Array) -> Array:
        """Return the covariance between rows of the statistics with some scores."""
        scores, response = self.scores, self.response
        return response.between_rows(scores.times(vectors), scores.statistics)

    @cached_property
    def _all_between(self) -> Array:
        sd = np.sqrt(np.diag(self.least))
        return self.between(np.diag(1 / sd)) * sd

    @cached_property
    def covariance(self) -> Array:
        between = self.scores.of_statistics(self._all_between)
        return np.linalg.inv(self._clipped(self.alone - (between + between.T) / 2))

    def _in_few_directions(self, right: Array) -> tuple[Array, Array]:
        """Multiply by the covariance, and return the `between` of that product too."""
        metric, solution = self._metric, self.rough_covariance @ right
        known, images = right[:, :0], np.zeros((len(self.information), 0))
        new = _orthonormal(solution, metric)
        while self.response.correlations and 0 < len(new.T) <= len(new) - len(known.T):
            known, images = np.c_[known, new], np.c_[images, self.between(new)]
            dual, between = metric @ known, self.scores.of_statistics(images)
            half = (between - dual @ (known.T @ between) / 2) @ dual.T
            solution = np.linalg.solve(self._clipped(self.alone - half - half.T), right)
            new = _orthonormal(solution, metric)
            new = _orthonormal(new - known @ (dual.T @ new), metric, _OUTSIDE)
        return solution, images @ (known.T @ metric @ solution)

    def times(self, right: Array) -> tuple[Array, Array]:
        """Multiply by the covariance, and then also by the statistics' information."""
        if right.shape[1] < _FEW * len(right):
            solution, between = self._in_few_directions(right)
        else:
            between = self._all_between @ (solution := self.covariance @ right)
        return solution, self.information @ self.scores.lifted(solution) - between

    @cached_property
    def score_scale(self) -> float:
        """The factor that undoes the shrinking of the scores by their fit (HC3)."""
        problem, prior = self.response.state.problem, self.response.state.prior
        df = np.sum(1 - np.diag(self.rough_covariance) * prior.precision)
        size = min(problem.n_answers, problem.heard_of.sum())
        return float(1 / max(1 - df / size, 0.5))
