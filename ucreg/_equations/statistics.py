"""Statistics of the target in each domain, as regressions on the domains' indicators.

A quantile has its own equation. Every other statistic is the mean of a function of each
row. For the Gini coefficient G that is the recentred influence function

    G + (D(y) - G (mu + y)) / mu,   with D(y) = E|y - Y| and G = E D(Y) / (2 mu),

in which Y follows the domain's distribution, of mean mu (Deville, 1999).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._data.basis import Basis
from .._data.distribution import Distribution
from .._data.problem import Problem
from .._typing import Array
from ..exceptions import InputError
from .base import Equation
from .least_squares import LeastSquares
from .quantile import Quantile
from .row_wise import Pointwise, of_some_rows

NEED_A_LINE = ("poverty_rate", "poverty_gap")
NAMES = ("mean", "total", "median", *NEED_A_LINE, "gini")
#: These are of the size of a share, whatever the target's units.
SHARES = (*NEED_A_LINE, "gini")

Function = Callable[[Array], Array]


def _gini_function(values: Array, weights: Array) -> Function:
    """Return the recentred influence function at one weighted sample."""
    order = np.argsort(values)
    values, weights = values[order], weights[order] / weights.sum()
    below, amounts = (np.r_[0, np.cumsum(w)] for w in (weights, weights * values))
    if (mean := amounts[-1]) <= 0:
        raise InputError(
            "'gini' needs a positive mean in every domain, and one has a mean of "
            f"{mean:.3g}."
        )

    def distance(y: Array) -> Array:
        k = np.searchsorted(values, y)
        return y * (2 * below[k] - 1) + mean - 2 * amounts[k]

    gini = weights @ distance(values) / (2 * mean)
    return lambda y: gini + (distance(y) - gini * (mean + y)) / mean


@dataclass(frozen=True)
class Domains:
    #: Its target is the raw one.
    problem: Problem
    #: Each row's domain, or -1, and the basis of their indicators.
    codes: Array
    basis: Basis
    #: Each row's poverty line.
    lines: Array | None

    def _gini(self, points: Array) -> Function:
        """Linearise at the measured rows, if any, as raters cannot bias those."""
        weights, known = self.problem.weights, self.problem.known
        if known is not None:
            weights = known.on_rows(len(weights))[1]
            points = np.bincount(known.rows, known.values, len(weights))[None]
        members = [np.flatnonzero(self.codes == k) for k in range(len(self.basis.r))]
        functions = [
            _gini_function(points[:, rows].ravel(), np.tile(weights[rows], len(points)))
            for rows in members
        ]

        def function(values: Array) -> Array:
            result = np.zeros(values.shape)
            for rows, of_domain in zip(members, functions, strict=True):
                result[..., rows] = of_domain(values[..., rows])
            return result

        return function

    def problem_for(self, equation: Equation) -> Problem:
        """Put any measured values through the equation's function of each row."""
        problem, known = self.problem, self.problem.known
        if known is None or equation.left is None:
            return problem
        values = of_some_rows(equation.left, known.raw, known.rows, problem.n_rows)
        return replace(problem, known=replace(known, values=values))

    def equation(
        self, statistic: str | float, points: Callable[[Equation], Array]
    ) -> Equation:
        """`points` gives the values that stand for each row's target in an equation."""
        problem, lines = self.problem, self.lines
        parts = self.basis, problem.weights, problem.target, (), 0.0
        quantile = Quantile("quantile", *parts, left=Pointwise(np.asarray))
        if statistic == "median":
            return quantile
        if not isinstance(statistic, str):
            return replace(quantile, level=statistic)
        mean = LeastSquares("gaussian", *parts)
        if statistic not in SHARES:
            return mean
        functions: dict[str, Function] = {
            "poverty_rate": lambda y: 1.0 * (y < lines),
            "poverty_gap": lambda y: np.maximum(1 - y / lines, 0),
        }
        function = functions.get(statistic) or self._gini(points(quantile))
        unit = Distribution.of_table(np.array([0.0, 1.0]))
        return replace(mean, left=Pointwise(function), target=unit)
