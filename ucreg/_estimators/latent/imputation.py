"""From an engine's beliefs to the target: expected values, and places to draw."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from ..._data.problem import Problem
from ..._typing import Array
from .answers import AnswerModel
from .engines.base import Engine, LevelBeliefs, NormalBeliefs
from .index import Index

#: From shifts of g, and normal scores that say where in its posterior each row falls,
#: to places: positions on a scale that orders the rows as the target does. Both
#: arguments have a row for each draw.
Sampler = Callable[[Array, Array], Array]

#: Net wins are ranks only when nearly every pair was asked, so their weight is a steep
#: power of that share: 0.43 at nine pairs in ten, and 0.004 at half.
_EXACT_POWER = 8
#: Less weight than this changes no reported digit.
_NO_WEIGHT = 1e-6
#: As a standard deviation of log odds: about what lets three rows leave an end level.
_LARGEST_TILT = 2.4
#: A shift changes a level's log chance by at most this, which cannot overflow.
_LARGEST_LOG = 30


class Imputation(Protocol):
    def expected(self) -> Array:
        """Give each row's expected target."""

    def places(self, normal: Array) -> Array:
        """Give a `Sampler`'s places with no shift."""

    def sampler(self, covariance: Array) -> Sampler:
        """Prepare for shifts of g that have this covariance."""


def impute(problem: Problem, engine: Engine, answers: AnswerModel) -> Imputation:
    beliefs = engine.beliefs()
    if isinstance(beliefs, NormalBeliefs):
        return _OfNormals(problem, answers, beliefs)
    return _OfLevels(problem, answers, beliefs, engine.index)


def _possible_pairs(problem: Problem) -> float:
    return problem.n_rows * (problem.n_rows - 1) / 2


class _OfNormals:
    def __init__(
        self, problem: Problem, answers: AnswerModel, beliefs: NormalBeliefs
    ) -> None:
        self._problem, self._beliefs = problem, beliefs
        # Marginals overlap even where an answer settles the order. So they are narrowed
        # by the share of all pairs with a reliable answer; all pairs give exact ranks.
        flipped = answers.flipped(answers.votes.outvoted[answers.pairs.tie_shares < 1])
        settled = np.sum(1 - 2 * np.sqrt(flipped * (1 - flipped)))
        self._mean, variance = beliefs.moments
        self._sd = np.sqrt(variance) * (1 - settled / _possible_pairs(problem))

    def expected(self) -> Array:
        problem = self._problem
        return problem.margins.means_of_normals(self._mean, self._sd, problem.weights)

    def places(self, normal: Array) -> Array:
        return self._mean + self._sd * normal

    def sampler(self, covariance: Array) -> Sampler:
        return _NormalSampler(self._mean, self._sd, self._beliefs.response())


@dataclass(frozen=True)
class _NormalSampler:
    mean: Array
    sd: Array
    response: Array

    def __call__(self, shifts: Array, normal: Array) -> Array:
        return shifts @ self.response.T + (self.mean + self.sd * normal)


@dataclass(frozen=True)
class _OfLevels:
    problem: Problem
    answers: AnswerModel
    beliefs: LevelBeliefs
    index: Index

    def expected(self) -> Array:
        """Levels blur rare values, so nearly complete answers blend in exact ranks."""
        problem, pairs, chance = self.problem, self.problem.pairs, self.beliefs.chance
        by_level = problem.margins.means_of_levels(chance @ problem.shares) @ chance
        outvoted = np.average(self.answers.votes.outvoted, weights=1 - pairs.tie_shares)
        all_right = np.exp(-self.answers.flipped(outvoted) * problem.n_rows)
        weight = (len(pairs) / _possible_pairs(problem)) ** _EXACT_POWER * all_right
        if weight < _NO_WEIGHT:
            return by_level
        wins = pairs.row_totals(pairs.net / pairs.count, problem.n_rows, -1)
        rank = np.unique(wins.round(9), return_inverse=True)[1]
        by_rank = problem.margins.means_of_levels(np.bincount(rank, problem.shares))
        return by_level + weight * (by_rank[rank] - by_level)

    def places(self, normal: Array) -> Array:
        return _within_levels(self.beliefs.chance, special.ndtr(normal, dtype=float))

    def sampler(self, covariance: Array) -> Sampler:
        prior, x, index = self.beliefs.prior, self.index.x, self.index.value
        # Rows that all lie at an end level, as a rare category's may, bound their index
        # on one side only. A normal shift ignores that bound, so its reach is limited.
        beyond = np.abs(index - np.clip(index, *prior.thresholds[[0, -1]]))
        tilt = beyond * np.sqrt(np.einsum("ij,ij->i", x @ covariance, x))
        density = prior.density / np.maximum(tilt / _LARGEST_TILT, 1)
        return _LevelSampler(
            self.beliefs.chance, prior.chance, density, x, prior.threshold_slopes(x)
        )


def _within_levels(chance: Array, uniform: Array) -> Array:
    """Invert each row's CDF: its level's number, plus how far through that level."""
    left, places = uniform * chance.sum(axis=0), np.zeros(uniform.shape)
    for level in chance + 1e-300:
        places += np.clip(left, 0, level) / level
        left -= level
    return places


@dataclass(frozen=True)
class _LevelSampler:
    """A shift of g tilts each level's chance by its first-order effect on the prior."""

    belief: Array
    prior_chance: Array
    density: Array
    x: Array
    threshold_slopes: Array

    def __call__(self, shifts: Array, normal: Array) -> Array:
        places = special.ndtr(normal, dtype=float)
        # The change in the prior's CDF at each threshold, with the two infinite ones.
        cdf = np.zeros((len(self.belief) + 1, len(self.x)))
        for place, shift in zip(places, shifts, strict=True):
            heights = (self.threshold_slopes @ shift)[:, None] - self.x @ shift
            cdf[1:-1] = self.density * heights
            logs = np.diff(cdf, axis=0) / self.prior_chance
            tilt = np.exp(np.clip(logs, -_LARGEST_LOG, _LARGEST_LOG))
            place[:] = _within_levels(self.belief * tilt, place)
        return places
