"""Quantile regression, on equally likely values of each row's target.

The check loss is not linear in the target, so a row's expected value will not do.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from .._data.problem import Problem
from .._numerics import pinball
from .._numerics.gram import Gram
from .._numerics.normal import density
from .._typing import Array
from .base import Doubt, Refit

#: Points for each row: at most so many, at least so many, and about so many in all. The
#: points' own error then stays under a tenth of a standard error.
_MOST_POINTS, _LEAST_POINTS, _ALL_POINTS = 32, 4, 200_000
#: Keeps a bandwidth positive where many residuals are equal, in sd of the target.
_LEAST_BANDWIDTH = 1e-3
#: A row keeps this part of the mean density, so that the Hessian can be inverted.
_LEAST_DENSITY = 0.05


def _changes(q: Array, tau: float, coef: Array, shares: Array, totals: Array) -> Array:
    changes = np.full((len(shares), len(coef)), np.nan)
    for change, share, total in zip(changes, shares, totals, strict=True):
        values = np.atleast_2d(total / share)
        new, found = pinball.minimise(q, values, share, tau, coef, pinball.ROUGH)
        change[:] = new - coef if found else np.nan
    return changes


@dataclass(frozen=True)
class Quantile:
    problem: Problem
    tau: float

    @property
    def n_points(self) -> int:
        wanted = _ALL_POINTS // self.problem.n_rows
        return int(np.clip(wanted, _LEAST_POINTS, _MOST_POINTS))

    def fit(self, totals: Array, shares: Array | None = None) -> tuple[Array, bool]:
        shares = self.problem.shares if shares is None else shares
        rows = np.flatnonzero(shares)
        q, values = self.problem.basis.q[rows], np.atleast_2d(totals)[:, rows]
        values = values / shares[rows]
        start = np.linalg.lstsq(q, values.mean(axis=0), rcond=None)[0]
        return pinball.minimise(q, values, shares[rows], self.tau, start, pinball.EXACT)

    def densities(self, residuals: Array, size: int) -> Array:
        """Give a kernel's height at residuals, of a width fit for `size` of them.

        The width is Hall and Sheather's (1988) in probability, which suits intervals.
        """
        z = special.ndtri(self.tau)
        shape = 1.5 * density(np.array(z)) ** 2 / (2 * z * z + 1)
        reach = np.cbrt(special.ndtri(0.975) ** 2 * shape / size)
        reach = min(reach, self.tau, 1 - self.tau)
        ends = np.quantile(residuals, [self.tau - reach, self.tau + reach])
        # A normal kernel with the variance of a uniform one between those ends.
        sd = max(np.ptp(ends) / np.sqrt(12), _LEAST_BANDWIDTH * self.problem.target.sd)
        return density(residuals / sd) / sd

    def hessian(self, densities: Array) -> Array:
        """Give it from each row's density at its fitted quantile."""
        shares = self.problem.shares
        densities = densities + _LEAST_DENSITY * (shares @ densities)
        return Gram(self.problem.basis.q)((shares * densities)[None])[0] / (
            1 + _LEAST_DENSITY
        )

    def doubt(self, points: Array) -> Doubt:
        problem = self.problem
        residuals = points - problem.basis.q @ self.fit(problem.shares * points)[0]
        densities = self.densities(residuals, problem.n_rows).mean(axis=0)
        # The fit itself may move, so rows just off the line still matter a little.
        nearby = (
            _LEAST_DENSITY
            * densities
            / densities.max()
            * np.ptp(points, axis=0).astype(bool)
        )
        variance = np.var(residuals < 0, axis=0) + nearby
        return Doubt(problem.shares**2 * variance, self.hessian(densities))

    def refitter(self, coef: Array) -> Refit:
        return partial(_changes, self.problem.basis.q, self.tau, coef)

    def separated(self, coef: Array) -> bool:
        return False
