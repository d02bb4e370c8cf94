"""Expectation propagation, for a target with few ties.

Each answer is a Gaussian site on the gap between its two rows. Variances pass as
messages. Given the sites, the means and the index solve one sparse linear system,
which is a Newton step where plain EM would crawl.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from ..._data.problem import Problem
from ..._numerics.matrices import shrinkage
from ..._typing import Array
from .imputation import expected_target
from .posterior import Evidence, prior_precision, rate_terms
from .votes import Votes, either

_BLOCK = 16_384
_LEAST_PRECISION = 0.5


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("i...,i...->...", a, b)


def _conjugate_gradients(
    apply: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    residual: Array,
    reduction: float,
) -> Array:
    """Solve for each column of `residual`, which is overwritten."""
    solution, direction = np.zeros_like(residual), precondition(residual)
    size = _dot(residual, direction)
    enough = size * reduction**2 + 1e-26
    for _ in range(1000):
        if (size <= enough).all():
            break
        image = apply(direction)
        step = size / (_dot(direction, image) + 1e-300)
        solution += step * direction
        residual -= step * image
        scaled = precondition(residual)
        size, previous = _dot(residual, scaled), size
        direction *= size / (previous + 1e-300)
        direction += scaled
    return solution


@dataclass(frozen=True)
class _Sites:
    """Ordered pairs of rows. A tie is both orders, each at half power."""

    higher: Array
    lower: Array
    power: Array
    #: The chance that slips reversed the order, and 1 if it is no tie.
    doubt: Array
    untied: Array

    @classmethod
    def of(cls, problem: Problem, votes: Votes, position: Array) -> "_Sites":
        pairs = problem.pairs
        first, second = position[pairs.first], position[pairs.second]
        answers, forward = pairs.wins + pairs.losses, pairs.net >= 0
        parts = [
            np.where(forward, first, second),
            np.where(forward, second, first),
            answers / pairs.count,
            votes.doubt,
            np.ones(len(pairs)),
        ]
        tied = pairs.ties > 0
        if tied.any():
            a, b, half = first[tied], second[tied], (pairs.ties / pairs.count / 2)[tied]
            none = np.zeros(2 * len(a))
            ties = (
                np.r_[a, b],
                np.r_[b, a],
                np.r_[half, half],
                none + votes.slips,
                none,
            )
            parts = [np.r_[p[answers > 0], t] for p, t in zip(parts, ties, strict=True)]
        return cls(*parts)


class Continuous:
    def __init__(self, problem: Problem, votes: Votes, z: Array) -> None:
        self.z, self.coef, self._problem = z, np.zeros(z.shape[1]), problem
        compared = problem.pairs.row_totals(problem.pairs.count, problem.n_rows) > 0
        self._rows = np.flatnonzero(compared)
        self._z = z if compared.all() else z.T.take(self._rows, axis=1).T
        self._gram = self._z.T @ self._z
        self._sites = sites = _Sites.of(problem, votes, np.cumsum(compared) - 1)
        n_sites, n_rows = len(sites.higher), len(self._rows)
        self._gaps = sparse.csr_matrix(
            (
                np.tile([1.0, -1.0], n_sites),
                np.column_stack([sites.higher, sites.lower]).ravel(),
                2 * np.arange(n_sites + 1),
            ),
            shape=(n_sites, n_rows),
        )
        self._spread = self._gaps.T
        # By site: precision, precision times mean, and the precision sent to each end.
        self._state = np.zeros((4, n_sites))
        self._mean, self._index = np.zeros((2, n_rows))
        self._precision, self._along = np.ones(n_rows), np.zeros(z.shape[1])
        self._rate, self._surprise = 0.0, np.zeros(n_sites)

    def copy(self) -> "Continuous":
        other = copy.copy(self)
        other._state = self._state.copy()
        return other

    def _totals(self, to_higher: Array, to_lower: Array) -> Array:
        sites, n_rows = self._sites, len(self._rows)
        return np.bincount(sites.higher, to_higher, n_rows) + np.bincount(
            sites.lower, to_lower, n_rows
        )

    def _update_sites(
        self, block: slice, rate: float, step: float, rows: Array, report: Array
    ) -> None:
        sites, (tau, nu, to_higher, to_lower) = self._sites, self._state[:, block]
        higher, lower, power = (
            sites.higher[block],
            sites.lower[block],
            sites.power[block],
        )
        doubt, untied = sites.doubt[block], sites.untied[block]
        above, below = rows.take(higher, axis=0).T, rows.take(lower, axis=0).T
        var_higher = 1 / np.maximum(above[1] - to_higher, _LEAST_PRECISION)
        var_lower = 1 / np.maximum(below[1] - to_lower, _LEAST_PRECISION)
        variance, current = var_higher + var_lower, above[0] - below[0]
        gap = current + variance * (tau * current - nu)  # without this site's own pull
        sd = np.sqrt(variance)
        t = np.clip(gap / sd, -30, 30)
        chance = either(doubt, rate)
        right = special.ndtr(t)
        total = chance + (1 - 2 * chance) * right
        v = (1 - 2 * chance) / np.sqrt(2 * np.pi) * np.exp(-0.5 * t * t) / total
        exact = v * (v + t)
        u = np.clip(exact, 0, 0.99)
        gain = power / (variance * (1 - u))
        tau += step * (gain * u - tau)
        nu += step * (gain * (u * gap + v * sd) - nu)
        # A surprising answer has u < 0: it widens its rows' posteriors. The messages
        # say so, but the linear system stays positive definite only without it.
        sent = np.clip(exact, -0.5, 0.99)
        site = power * sent / (variance * (1 - sent))
        to_higher += step * (site / (1 + site * var_lower) - to_higher)
        to_lower += step * (site / (1 + site * var_higher) - to_lower)
        wrong = untied * chance * (1 - right) / total
        report[0], report[1] = rate_terms(rate, doubt, wrong, untied - wrong)
        report[4] = above[2] - below[2]
        report[6] = power * (u - exact) / variance
        report[5] = nu - tau * current
        report[2] = v / sd * report[4]
        report[3] = (
            power * (sent - exact) * (variance - 2 * var_higher * var_lower / variance)
        )

    def sweep(self, rate: float, step: float) -> Evidence:
        self._rate, report = rate, np.empty((7, self._state.shape[1]))
        # One row's numbers lie together, so that a pair costs two cache misses.
        rows = np.column_stack([self._mean, self._precision, self._index])
        for start in range(0, report.shape[1], _BLOCK):
            block = slice(start, start + _BLOCK)
            self._update_sites(block, rate, step, rows, report[:, block])
        rival, widening, index_gaps, pulls, self._surprise = report[2:]
        tau, _, to_higher, to_lower = self._state
        z, prior = self._z, prior_precision(self.coef)
        inverse = np.linalg.inv(self._gram + prior * np.eye(z.shape[1]))

        def apply(x: Array) -> Array:
            gaps = self._gaps @ x
            gaps *= tau
            image = self._spread @ gaps
            image += x
            image -= z @ (inverse @ (x @ z))
            return image

        residual = self._spread @ pulls
        residual += self._index - self._mean
        precision = np.maximum(1 + self._totals(to_higher, to_lower), _LEAST_PRECISION)
        old = self._index
        # Stretching the index is the slowest direction, so it is solved for outright.
        stiffness = tau @ index_gaps**2 + prior * self.coef @ self.coef + 1e-12

        def precondition(x: Array) -> Array:
            return x / precision + old * (old @ x / stiffness)

        mean = self._mean + _conjugate_gradients(apply, precondition, residual, 0.2)
        along = mean @ z
        coef = inverse @ along
        index = z @ coef
        # Answers do not fix the scale, so it is reset to give the noise variance one.
        noise = np.mean((mean - index) ** 2 + 1 / precision)
        noise += (widening.sum() + prior * coef @ coef) / len(mean)
        scale = np.sqrt(noise)
        self._state *= np.array([noise, scale, noise, noise])[:, None]
        self._precision = np.maximum(1 + (precision - 1) * noise, _LEAST_PRECISION)
        self._mean, self._index = mean / scale, index / scale
        self.coef, self._along = coef / scale, along / scale
        return Evidence.of(report[:2], rival)

    def progress(self) -> tuple[Array, Array]:
        size = np.sqrt(np.mean(self._mean**2 + 1 / self._precision))
        return self._mean / size, self._along / size

    def moments(self) -> tuple[Array, Array]:
        mean, variance = self.z @ self.coef, np.ones(len(self.z))
        mean[self._rows], variance[self._rows] = self._mean, 1 / self._precision
        return mean, variance

    def scores(self, columns: Array) -> Array:
        return columns * (self.moments()[0] - self.z @ self.coef)[:, None]

    def _held(self, columns: Array) -> Array:
        """Give the part of a shift in the prior means that the answers hold back."""
        tau = self._state[0][:, None]

        def pull(x: Array) -> Array:
            return self._spread @ (tau * (self._gaps @ x))

        compared, diagonal = columns[self._rows], 1 + self._totals(tau[:, 0], tau[:, 0])
        for start in range(0, compared.shape[1], 8):
            block = compared[:, start : start + 8]
            block -= _conjugate_gradients(
                lambda x: x + pull(x),
                lambda x: x / diagonal[:, None],
                block.copy(),
                1e-4,
            )
        return compared

    def information(self, columns: Array) -> tuple[Array, Array]:
        compared = columns[self._rows]
        held = self._held(columns)
        joint = compared.T @ held
        joint = (joint + joint.T) / 2
        # Surprising answers curve the likelihood the other way, which sites leave out.
        surprising = np.flatnonzero(self._surprise > 1e-9)
        gaps = self._gaps[surprising] @ (compared - held)
        shrink = shrinkage(
            joint, joint - (gaps.T * self._surprise[surprising]) @ gaps, 0.3
        )
        single = (compared.T * (1 - 1 / self._precision)) @ compared
        return shrink @ joint @ shrink.T, single

    def _ranking_sd(self) -> Array:
        """Give each row's uncertainty about its place among the others.

        Marginals overlap even where an answer settles the order. So they are narrowed
        by the share of all pairs with a reliable answer; all pairs give exact ranks.
        """
        sites, n_rows = self._sites, len(self.z)
        chance = either(sites.doubt, self._rate)
        settled = sites.untied @ (1 - 2 * np.sqrt(chance * (1 - chance)))
        return np.sqrt(self.moments()[1]) * (1 - settled / (n_rows * (n_rows - 1) / 2))

    def impute(self) -> Array:
        problem = self._problem
        return expected_target(
            self.moments()[0], self._ranking_sd(), problem.weights, problem.target
        )

    def win_chances(self) -> Array:
        pairs, index = self._problem.pairs, self.z @ self.coef
        return special.ndtr((index[pairs.first] - index[pairs.second]) / np.sqrt(2))

    def places(self, normal: Array) -> Array:
        return self.moments()[0] + self._ranking_sd() * normal

    def sampler(self, covariance: Array) -> "_Sampler":
        response = self.z.copy()
        response[self._rows] -= self._held(self.z)
        return _Sampler(self.moments()[0], self._ranking_sd(), response)


@dataclass(frozen=True)
class _Sampler:
    mean: Array
    sd: Array
    #: How the posterior means follow the index's coefficients.
    response: Array

    def __call__(self, shifts: Array, normal: Array) -> Array:
        return shifts @ self.response.T + (self.mean + self.sd * normal)
