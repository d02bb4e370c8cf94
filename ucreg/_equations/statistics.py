"""Statistics of the target in each domain, as regressions on the domains' indicators.

A quantile has its own equation. Every other statistic is the mean of a function of each
row. For a measure of inequality that is its recentred influence function (Deville,
1999), taken at the domain's own distribution.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .._data.basis import Basis
from .._data.distribution import Distribution
from .._data.problem import Problem
from .._typing import Array
from .base import Equation, Solution
from .least_squares import LeastSquares
from .quantile import Quantile
from .row_wise import Pointwise, of_some_rows

Function = Callable[[Array], Array]
_FIFTH = 0.2


class _Sample(NamedTuple):
    """Sorted values, and weights that sum to one."""

    values: Array
    weights: Array

    @classmethod
    def of(cls, points: Array, weights: Array) -> "_Sample":
        order = np.argsort(points, axis=None)
        weights = weights[order % len(weights)]
        return cls(points.ravel()[order], weights / weights.sum())

    def quantiles(self, ranks: Any) -> Array:
        return self.values[np.searchsorted(np.cumsum(self.weights)[:-1], ranks)]


def _gini(sample: _Sample) -> Function | None:
    """Return G + (D(y) - G (mu + y)) / mu, where D(y) = E|y - Y| and 2 mu G = E D."""
    values, weights = sample
    below, amounts = (np.r_[0, np.cumsum(w)] for w in (weights, weights * values))
    if (mean := amounts[-1]) <= 0:
        return None

    def distance(y: Array) -> Array:
        k = np.searchsorted(values, y)
        return y * (2 * below[k] - 1) + mean - 2 * amounts[k]

    gini = weights @ distance(values) / (2 * mean)
    return lambda y: gini + (distance(y) - gini * (mean + y)) / mean


def _s80_s20(sample: _Sample) -> Function | None:
    """Return R + (t(y) - R b(y)) / E b, where R = E t / E b.

    The means of t and b are the top and bottom fifths' incomes. An error in the
    quantiles that bound those fifths has no first-order effect on them.
    """
    (values, weights), (low, high) = sample, sample.quantiles([_FIFTH, 1 - _FIFTH])

    def top(y: Array) -> Array:
        return _FIFTH * high + np.maximum(y - high, 0)

    def bottom(y: Array) -> Array:
        return _FIFTH * low + np.minimum(y - low, 0)

    if (least := weights @ bottom(values)) <= 0:
        return None
    ratio = weights @ top(values) / least
    return lambda y: ratio + (top(y) - ratio * bottom(y)) / least


#: Each is the mean, among the poor, of this power of the relative shortfall, with zero
#: for the others (Foster, Greer and Thorbecke, 1984).
POVERTY = {"poverty_rate": 0, "poverty_gap": 1, "poverty_severity": 2}
#: Each gives its function from a weighted sample, or None if what is named is not
#: positive.
INEQUALITY = {"gini": (_gini, "mean"), "s80_s20": (_s80_s20, "bottom fifth's total")}
NAMES = ("mean", "total", "median", *POVERTY, *INEQUALITY)


def _poverty(statistic: str, y: Array, lines: Any) -> Array:
    return (y < lines) * (1 - y / lines) ** POVERTY[statistic]


@dataclass(frozen=True)
class _Quantiles(Quantile):
    """On indicators it needs only a sort. Of equally good values it is the middle."""

    members: Sequence[Array] = ()

    def solve(self, totals: Array) -> Solution:
        weights, middles = self.weights, []
        ranks = self.tau - 1e-10, self.tau + 1e-10
        for rows in (own[weights[own] > 0] for own in self.members):
            points = np.atleast_2d(totals)[:, rows] / weights[rows]
            middles.append(_Sample.of(points, weights[rows]).quantiles(ranks).mean())
        return Solution(self.basis.r @ middles, True)


@dataclass(frozen=True)
class Domains:
    #: Its target is the raw one.
    problem: Problem
    #: Each row's domain, or -1.
    codes: Array
    labels: list[Any]
    #: Each row's poverty line.
    lines: Array | None = None
    #: Equally likely values of each row's target, for any statistic but a mean.
    points: Array = field(default_factory=lambda: np.zeros(0))

    @cached_property
    def members(self) -> list[Array]:
        return [np.flatnonzero(self.codes == k) for k in range(len(self.labels))]

    @cached_property
    def basis(self) -> Basis:
        inside, sd = self.codes >= 0, np.sqrt(self.sizes / self.sizes.sum())
        q = np.diag(1 / sd)[self.codes[inside]]
        return Basis(q, np.diag(sd), sd).among(inside)

    @property
    def sizes(self) -> Array:
        return np.bincount(self.codes + 1)[1:]

    @property
    def n_counted(self) -> Array:
        """The number of rows that each domain's estimates rest on."""
        known = self.problem.known
        return np.bincount(self.codes[known.rows] + 1)[1:] if known else self.sizes

    @property
    def shares(self) -> Array:
        return np.bincount(self.codes + 1, self.problem.weights)[1:]

    @cached_property
    def _samples(self) -> list[_Sample]:
        """Each domain's points, with any measured rows' own values among them."""
        weights, known, points = self.problem.weights, self.problem.known, self.points
        if known is not None:
            points = points.copy()
            points[:, known.rows] = known.raw
        return [_Sample.of(points[:, rows], weights[rows]) for rows in self.members]

    def quantiles_at(self, ranks: Array | float) -> Array:
        """Take one rank for all domains, or a column of ranks for each."""
        each = (ranks * np.ones((1, len(self.labels)))).T
        return np.column_stack(list(map(_Sample.quantiles, self._samples, each)))

    def poverty_at(self, statistic: str, line: Any) -> Array:
        return np.array([w @ _poverty(statistic, y, line) for y, w in self._samples])

    def inequality(self, statistic: str) -> list[Function | None]:
        """Linearise at the measured rows, if any, as raters cannot bias those."""
        linearise, known = INEQUALITY[statistic][0], self.problem.known
        if known is None:
            return list(map(linearise, self._samples))
        each = self.codes[known.rows] == np.c_[: len(self.labels)]
        return [linearise(_Sample.of(known.raw[k], known.weights[k])) for k in each]

    def problem_for(self, equation: Equation) -> Problem:
        """Put any measured values through the equation's function of each row."""
        problem, known = self.problem, self.problem.known
        if known is None or equation.left is None:
            return problem
        values = of_some_rows(equation.left, known.raw, known.rows, problem.n_rows)
        return replace(problem, known=replace(known, values=values))

    def quantile(self, level: float) -> Equation:
        parts = self.basis, self.problem.weights, self.problem.target, (), 0.0
        left = Pointwise(np.asarray)
        return _Quantiles("quantile", *parts, level, self.members, left=left)

    def _mean(self, function: Function | None) -> Equation:
        """Give that of the target, or of a function whose size is that of a share."""
        left, target = None, self.problem.target
        if function is not None:
            left, target = Pointwise(function), Distribution.of_table(np.arange(2.0))
        parts = self.basis, self.problem.weights, target, (), 0.0
        return LeastSquares("gaussian", *parts, left=left)

    def share_under(self, quantiles: Array, level: float) -> Equation:
        """A heap at a quantile counts as under it if that brings the share nearer."""
        limits = []
        for (values, weights), own in zip(self._samples, quantiles, strict=True):
            middle = weights @ (np.sign(own - values) + 1) / 2
            limits.append(own + np.sign(level - middle) * 1e-9 * self.problem.target.sd)
        of_rows = np.array(limits)[self.codes]
        return self._mean(lambda y: 1.0 * (y < of_rows))

    def equation(self, statistic: str) -> Equation:
        if statistic in POVERTY:
            return self._mean(partial(_poverty, statistic, lines=self.lines))
        if statistic not in INEQUALITY:
            return self._mean(None)
        functions = self.inequality(statistic)

        def function(values: Array) -> Array:
            result = np.zeros(values.shape)
            for rows, own in zip(self.members, functions, strict=True):
                result[..., rows] = own(values[..., rows]) if own else 0
            return result

        return self._mean(function)
