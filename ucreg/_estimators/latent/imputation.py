"""From an engine's beliefs to the target: expected values, and places to draw."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from ..._data.margins import Margins
from ..._data.pairs import Pairs
from ..._data.problem import Problem
from ..._typing import Array
from .answers import AnswerModel
from .engines.base import Engine, LevelBeliefs, Moments, NormalBeliefs
from .index import Index
from .votes import either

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
#: Keeps a probability off the ends of the unit interval.
_EDGE = 1e-12


class Normals(NamedTuple):
    """Beliefs as equally likely normals for each row, one set in each row of these."""

    mean: Array
    sd: Array
    #: The factor by which answers that settle the order have narrowed them.
    narrowing: float = 1.0

    def of(self, rows: Array) -> "Normals":
        return Normals(self.mean[:, rows], self.sd[:, rows])

    def through(self, margins: Margins, weights: Array) -> Array:
        """Give each row's expected target."""
        return margins.means_of_normals(self.mean, self.sd, weights).mean(axis=0)


class Chances(NamedTuple):
    """Beliefs as a chance for each level and row."""

    chance: Array

    def of(self, rows: Array) -> "Chances":
        return Chances(self.chance[:, rows])

    def through(self, margins: Margins, weights: Array) -> Array:
        return (
            margins.means_of_levels(self.chance @ weights / weights.sum()) @ self.chance
        )


class Imputation(Protocol):
    def beliefs(self) -> Normals | Chances: ...

    def moments(self) -> Moments:
        """Give each row's posterior mean and variance of z."""

    def expected(self) -> Array:
        """Give each row's expected target."""

    def places(self, normal: Array) -> Array:
        """Give a `Sampler`'s places with no shift."""

    def sampler(self, covariance: Array) -> Sampler:
        """Prepare for shifts of g that have this covariance."""


class OfEngine(Imputation, Protocol):
    def residuals(self, places: Array, shifts: Array) -> Array:
        """Turn places, drawn with these shifts of g, into values of e."""


def impute(
    problem: Problem, engine: Engine, answers: AnswerModel, noise: float
) -> OfEngine:
    """`noise` is in standard deviations of z."""
    beliefs = engine.beliefs()
    if isinstance(beliefs, NormalBeliefs):
        return _OfNormals(problem, answers, beliefs, engine.index, noise)
    return _OfLevels(problem, answers, beliefs, engine.index, noise)


def reversal_chances(
    pairs: Pairs, answers: AnswerModel, noise: float, n_rows: Array | int
) -> Array:
    """Give each pair's chance of the wrong order, were its rows neighbours in rank."""
    # Neighbours near the middle of n normal values are sqrt(2 pi) / n apart.
    blurred = special.ndtr(-np.sqrt(np.pi) / n_rows / noise) if noise else 0.0
    flipped = answers.flipped(answers.votes.outvoted(pairs))
    return either(answers.can_slip * flipped, blurred)


def exact_weight(n_asked: Array | int, wrong: Array, n_rows: Array | int) -> Array:
    """Weigh the order that the answers give some rows, as if it were the true one."""
    possible = n_rows * (n_rows - 1) / 2
    share = np.where(possible > 0, n_asked / np.maximum(possible, 1), 1)
    return np.asarray(share**_EXACT_POWER * np.exp(-wrong * n_rows))


class _OfNormals:
    def __init__(
        self,
        problem: Problem,
        answers: AnswerModel,
        beliefs: NormalBeliefs,
        index: Index,
        noise: float,
    ) -> None:
        self._problem, self._beliefs, self._index = problem, beliefs, index
        # Marginals overlap even where an answer settles the order. So they are narrowed
        # by the share of all pairs with a reliable answer; all pairs give exact ranks.
        pairs, n_rows = problem.pairs, problem.n_rows
        flipped = reversal_chances(pairs, answers, noise, n_rows)[pairs.tie_shares < 1]
        settled = np.sum(1 - 2 * np.sqrt(flipped * (1 - flipped)))
        self._mean, variance = beliefs.moments
        self._narrowing = float(1 - settled / (n_rows * (n_rows - 1) / 2))
        self._sd = np.sqrt(variance) * self._narrowing

    def beliefs(self) -> Normals:
        return Normals(self._mean[None], self._sd[None], self._narrowing)

    def moments(self) -> Moments:
        return self._beliefs.moments

    def residuals(self, places: Array, shifts: Array) -> Array:
        return places - self._index.value - shifts @ self._index.x.T

    def expected(self) -> Array:
        return self.beliefs().through(self._problem.margins, self._problem.weights)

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
    levels: LevelBeliefs
    index: Index
    noise: float

    def beliefs(self) -> Chances:
        return Chances(self.levels.chance)

    def moments(self) -> Moments:
        return self.levels.moments

    def residuals(self, places: Array, shifts: Array) -> Array:
        prior, x = self.levels.prior, self.index.x
        cuts = prior.thresholds + shifts @ prior.threshold_slopes(x).T
        cuts = np.pad(cuts, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
        level = np.minimum(places.astype(np.intp), len(prior.thresholds))
        index = self.index.value + shifts @ x.T
        low, high = (np.take_along_axis(cuts, level + k, 1) - index for k in (0, 1))
        share = special.ndtr(low) + (places - level) * (
            special.ndtr(high) - special.ndtr(low)
        )
        return np.clip(special.ndtri(np.clip(share, _EDGE, 1 - _EDGE)), low, high)

    def expected(self) -> Array:
        """Levels blur rare values, so nearly complete answers blend in exact ranks."""
        problem, pairs = self.problem, self.problem.pairs
        by_level = self.beliefs().through(problem.margins, problem.weights)
        flipped = reversal_chances(pairs, self.answers, self.noise, problem.n_rows)
        wrong = np.average(flipped, weights=1 - pairs.tie_shares)
        weight = exact_weight(len(pairs), wrong, problem.n_rows)
        if weight < _NO_WEIGHT:
            return by_level
        wins = pairs.row_totals(pairs.net / pairs.count, problem.n_rows, -1)
        rank = np.unique(wins.round(9), return_inverse=True)[1]
        by_rank = problem.margins.means_of_levels(np.bincount(rank, problem.shares))
        return by_level + weight * (by_rank[rank] - by_level)

    def places(self, normal: Array) -> Array:
        return _within_levels(self.levels.chance, special.ndtr(normal, dtype=float))

    def sampler(self, covariance: Array) -> Sampler:
        prior, x, index = self.levels.prior, self.index.x, self.index.value
        # Rows that all lie at an end level, as a rare category's may, bound their index
        # on one side only. A normal shift ignores that bound, so its reach is limited.
        beyond = np.abs(index - np.clip(index, *prior.thresholds[[0, -1]]))
        tilt = beyond * np.sqrt(np.einsum("ij,ij->i", x @ covariance, x))
        density = prior.density / np.maximum(tilt / _LARGEST_TILT, 1)
        return _LevelSampler(
            self.levels.chance, prior.chance, density, x, prior.threshold_slopes(x)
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
