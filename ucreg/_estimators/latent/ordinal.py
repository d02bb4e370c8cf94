"""Belief propagation over the target's levels, for a target with many ties.

A tie among counts or ratings says that two rows share a level, not that their latent
values are close, and a win says that a threshold lies between them. Gaussian messages
cannot say either, so here each row's belief is a probability for each level.
"""

import copy
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..._data.distribution import Distribution
from ..._data.problem import Problem
from ..._numerics.mixture import Mixture
from ..._typing import Array
from .posterior import LEAST_RATE, Evidence, prior_precision, rate_terms
from .votes import Votes, either

_MOST_LEVELS = 24
_BLOCK = 2048
#: As a standard deviation of log odds: about what lets three rows leave an end level.
_LARGEST_TILT = 2.4


def has_many_ties(target: Distribution) -> bool:
    """Tell whether ties hide more than half a percent of the ranks' variance."""
    return bool(target.mass**3 @ target.tied**2 > 0.005)


def _levels(target: Distribution) -> tuple[Array, Array]:
    """Merge neighbouring atoms into a few levels, losing the least variance.

    Returns each level's probability, and the chance that two people in it are tied.
    """
    mass, starts = target.mass, target.thin_runs(300)
    features = np.array([target.centred / target.sd, target.ranks * np.sqrt(12)])
    while len(starts) > _MOST_LEVELS:
        share = np.add.reduceat(mass, starts)
        means = np.add.reduceat(features * mass, starts, axis=1) / share
        loss = (np.diff(means) ** 2).sum(axis=0) / (1 / share[1:] + 1 / share[:-1])
        starts = np.delete(starts, loss.argmin() + 1)
    share = np.add.reduceat(mass, starts)
    return share, np.clip(
        np.add.reduceat(mass**2 * target.tied, starts) / share**2, 0.02, 1
    )


@dataclass(frozen=True)
class _Prior:
    """The rows' probabilities before any answer, by level and row."""

    chance: Array
    #: The normal density at each threshold between levels.
    density: Array
    thresholds: Array

    @classmethod
    def of(cls, index: Array, weights: Array, share: Array) -> "_Prior":
        thresholds = Mixture(index, np.ones(len(index)), weights).quantiles(
            np.cumsum(share)[:-1]
        )
        gaps = np.clip(thresholds[:, None] - index, -7, 7)
        chance = np.diff(special.ndtr(gaps), axis=0, prepend=0, append=1)
        density = np.exp(-0.5 * gaps * gaps) / np.sqrt(2 * np.pi) * (np.abs(gaps) < 7)
        return cls(np.maximum(chance, 1e-12), density, thresholds)

    def pull(self, belief: Array, rows: Array | slice = slice(None)) -> Array:
        """Differentiate each row's log likelihood in its height over each threshold."""
        return self.density[:, rows] * np.diff(belief / self.chance[:, rows], axis=0)

    def follow(self, columns: Array, weights: Array) -> Array:
        """Give how the thresholds move with the columns' coefficients."""
        density = self.density * weights
        return density @ columns / (density.sum(axis=1, keepdims=True) + 1e-300)


def _chain(pull: Array, columns: Array, follow: Array) -> Array:
    return pull.sum(axis=0)[:, None] * columns - pull.T @ follow


class Ordinal:
    def __init__(self, problem: Problem, votes: Votes, z: Array) -> None:
        self.z, self.coef, self._problem = z, np.zeros(z.shape[1]), problem
        pairs = problem.pairs
        self._doubt, self._tied = votes.doubt, pairs.ties / pairs.count
        self._share, self._pure = _levels(problem.target)
        self._rows = np.flatnonzero(pairs.row_totals(pairs.count, problem.n_rows))
        # Log messages to each pair's first and second row, by level and pair.
        self._messages = np.zeros((2, len(self._share), len(pairs)))
        self._prior = _Prior.of(z @ self.coef, problem.weights, self._share)
        self._belief = self._prior.chance
        # The chance that a tie is reported between equals, and between unequals.
        observed = self._tied.mean()
        self._marked = float(
            np.clip(observed / problem.target.tie_share, LEAST_RATE, 0.95)
        )
        self._stray = 0.02 * observed + LEAST_RATE
        self._rate = 0.0
        self._last_move, self._pace = np.zeros(z.shape[1]), 1.0

    def copy(self) -> "Ordinal":
        other = copy.copy(self)
        other._messages = self._messages.copy()
        return other

    def _likelihoods(self, block: slice, rate: float) -> tuple[Array, Array, Array]:
        """Give the answers' chance if the first row is above, below or equal."""
        tied, chance = self._tied[block], either(self._doubt[block], rate)
        first_lower = np.where(self._problem.pairs.net[block] >= 0, chance, 1 - chance)
        ordered = (1 - self._stray) * np.array([1 - first_lower, first_lower])
        logs = np.vstack(
            [
                tied * np.log(self._stray) + (1 - tied) * np.log(ordered),
                tied * np.log(self._marked)
                + (1 - tied) * np.log((1 - self._marked) / 2),
            ]
        )
        above, below, equal = np.maximum(np.exp(logs - logs.max(axis=0)), LEAST_RATE)
        return above, below, equal

    def _cavities(self, block: slice) -> list[Array]:
        pairs, cavities = self._problem.pairs, []
        for rows, messages in zip(
            (pairs.first, pairs.second), self._messages, strict=True
        ):
            cavity = self._belief.take(rows[block], axis=1) * np.exp(
                -messages[:, block]
            )
            cavities.append(cavity / cavity.sum(axis=0))
        return cavities

    def _update(
        self, block: slice, rate: float, step: float, index: Array, report: Array
    ) -> None:
        pairs = self._problem.pairs
        first, second = self._cavities(block)
        above, below, equal = self._likelihoods(block, rate)
        # Half of the unequal pairs within a level are in each order.
        tied_first, tied_second = (
            self._pure[:, None] * first,
            self._pure[:, None] * second,
        )
        under_first = np.cumsum(first, axis=0) - (first + tied_first) / 2
        under_second = np.cumsum(second, axis=0) - (second + tied_second) / 2
        to_first = (
            below + (above - below) * under_second + (equal - below) * tied_second
        )
        to_second = above + (below - above) * under_first + (equal - above) * tied_first
        total = (first * to_first).sum(axis=0)
        for messages, new in zip(self._messages, (to_first, to_second), strict=True):
            messages[:, block] += step * (np.log(new / total) - messages[:, block])
        up = above * (first * under_second).sum(axis=0) / total
        down = below * (second * under_first).sum(axis=0) / total
        tied, forward = self._tied[block], pairs.net[block] >= 0
        report[0], report[1] = rate_terms(
            rate,
            self._doubt[block],
            (1 - tied) * np.where(forward, down, up),
            (1 - tied) * np.where(forward, up, down),
        )
        report[2] = (up + down) * (1 - tied)
        gap = index[pairs.first[block]] - index[pairs.second[block]]
        report[3] = gap * (
            up - down - (first * under_second - second * under_first).sum(axis=0)
        )
        report[4] = (up + down) * tied

    def _believe(self, evidence: Array) -> None:
        belief = self._prior.chance * np.exp(evidence - evidence.max(axis=0))
        self._belief = belief / belief.sum(axis=0)

    def sweep(self, rate: float, step: float) -> Evidence:
        problem, pairs, z = self._problem, self._problem.pairs, self.z
        self._rate = rate
        report, index = np.empty((5, len(pairs))), z @ self.coef
        for start in range(0, len(pairs), _BLOCK):
            block = slice(start, start + _BLOCK)
            self._update(block, rate, step, index, report[:, block])
        ordered, strays = report[2].sum(), report[4].sum()
        equals = len(pairs) - ordered - strays
        self._stray = float(np.clip(strays / (ordered + strays + 10), LEAST_RATE, 0.9))
        self._marked = float(
            np.clip(
                (self._tied.sum() - strays) / (equals + 1e-9),
                LEAST_RATE,
                1 - LEAST_RATE,
            )
        )
        evidence = np.array(
            [
                np.bincount(pairs.first, to_first, len(z))
                + np.bincount(pairs.second, to_second, len(z))
                for to_first, to_second in zip(*self._messages, strict=True)
            ]
        )
        self._believe(evidence)
        scores, prior = self.scores(z), prior_precision(self.coef)
        curvature = scores.T @ scores + prior * np.eye(z.shape[1])
        move = np.linalg.solve(curvature, scores.sum(axis=0) - prior * self.coef)
        # The outer product can understate the curvature: slow down on overshooting.
        overshot = move @ curvature @ self._last_move < 0
        self._pace = self._pace / 2 if overshot else min(1.3 * self._pace, 1)
        self._last_move = move
        reach = 0.5 * max(float(np.linalg.norm(self.coef)), 1)
        length = float(np.linalg.norm(move))
        self.coef = self.coef + move * self._pace * reach / max(length, reach)
        self._prior = _Prior.of(z @ self.coef, problem.weights, self._share)
        self._believe(evidence)
        return Evidence.of(report[:2], report[3])

    def progress(self) -> tuple[Array, Array]:
        level = special.ndtri(np.cumsum(self._share) - self._share / 2)
        mean = level @ self._belief[:, self._rows]
        return mean, mean @ self.z[self._rows]

    def moments(self) -> tuple[Array, Array]:
        prior, index = self._prior, self.z @ self.coef
        pull = prior.pull(self._belief)
        shift = pull.sum(axis=0)
        second = 1 + ((prior.thresholds[:, None] - index) * pull).sum(axis=0)
        return index + shift, np.maximum(second - shift**2, 0)

    def scores(self, columns: Array) -> Array:
        follow = self._prior.follow(columns, self._problem.weights)
        return _chain(self._prior.pull(self._belief), columns, follow)

    def information(self, columns: Array) -> tuple[Array, Array]:
        """Give the variance of the total score, from rows and from their pairs."""
        pairs, scores = self._problem.pairs, self.scores(columns)
        follow = self._prior.follow(columns, self._problem.weights)
        single = scores.T @ scores
        shared = np.zeros_like(single)
        for start in range(0, len(pairs), _BLOCK):
            block = slice(start, start + _BLOCK)
            first, second = (
                scores[rows]
                - _chain(self._prior.pull(cavity, rows), columns[rows], follow)
                for rows, cavity in zip(
                    (pairs.first[block], pairs.second[block]),
                    self._cavities(block),
                    strict=True,
                )
            )
            shared += first.T @ second
        root = np.linalg.cholesky(
            single + 1e-9 * (1 + np.trace(single)) * np.eye(len(single))
        )
        inverse = np.linalg.inv(root)
        sizes, axes = np.linalg.eigh(inverse @ (shared + shared.T) @ inverse.T)
        return root @ (axes * np.clip(1 + sizes, 0.1, 1.5)) @ axes.T @ root.T, single

    def impute(self) -> Array:
        problem = self._problem
        share = self._belief @ problem.weights / problem.n_rows
        by_level = problem.target.cell_means(share) @ self._belief
        # Levels blur rare values. Nearly all pairs, nearly all right, give exact ranks.
        pairs, n_rows = problem.pairs, problem.n_rows
        wrong = either(np.average(self._doubt, weights=1 - self._tied), self._rate)
        trust = (2 * len(pairs) / (n_rows * (n_rows - 1))) ** 8 * np.exp(
            -wrong * n_rows
        )
        if trust < 1e-6:
            return by_level
        wins = pairs.row_totals(pairs.net / pairs.count, n_rows, -1)
        rank = np.unique(wins.round(9), return_inverse=True)[1]
        by_rank = problem.target.cell_means(np.bincount(rank, problem.weights) / n_rows)
        return by_level + trust * (by_rank[rank] - by_level)

    def win_chances(self) -> Array:
        pairs, chance = self._problem.pairs, self._prior.chance
        under = np.cumsum(chance, axis=0) - chance / 2
        return np.asarray(
            sum(
                p[pairs.first] * u[pairs.second]
                for p, u in zip(chance, under, strict=True)
            )
        )

    def places(self, normal: Array) -> Array:
        size = len(self.coef)
        return self.sampler(np.zeros((size, size)))(
            np.zeros((len(normal), size)), normal
        )

    def sampler(self, covariance: Array) -> "_Sampler":
        prior, index = self._prior, self.z @ self.coef
        # Rows that all lie at an end level, as a rare category's may, bound their index
        # on one side only. A normal shift ignores that bound, so its reach is limited.
        beyond = np.abs(index - np.clip(index, *prior.thresholds[[0, -1]]))
        tilt = beyond * np.sqrt(np.einsum("ij,ij->i", self.z @ covariance, self.z))
        return _Sampler(
            self._belief,
            prior.chance,
            prior.density / np.maximum(tilt / _LARGEST_TILT, 1),
            self.z,
            prior.follow(self.z, self._problem.weights),
        )


@dataclass(frozen=True)
class _Sampler:
    belief: Array
    chance: Array
    density: Array
    z: Array
    follow: Array

    def __call__(self, shifts: Array, normal: Array) -> Array:
        places = special.ndtr(normal, dtype=float)
        flow = np.zeros((len(self.belief) + 1, len(self.z)))
        for place, shift in zip(places, shifts, strict=True):
            # A shift of the index tilts each level's probability.
            flow[1:-1] = self.density * (
                (self.follow @ shift)[:, None] - self.z @ shift
            )
            belief = self.belief * np.exp(
                np.clip(np.diff(flow, axis=0) / self.chance, -30, 30)
            )
            left = place * belief.sum(axis=0)
            place[:] = 0
            for level in belief + 1e-300:
                place += np.clip(left, 0, level) / level
                left -= level
        return places
