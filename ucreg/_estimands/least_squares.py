"""Least squares."""

from dataclasses import dataclass
from functools import partial

from .._data.problem import Problem
from .._numerics.gram import Gram
from .._typing import Array
from .base import Doubt, Linearised, Refit
from .families import squared


def _change(gram: Gram, coef: Array, shares: Array, totals: Array) -> Array:
    return gram.least_squares(shares, totals) - coef


@dataclass(frozen=True)
class LeastSquares:
    problem: Problem
    n_points = 0

    def fit(self, totals: Array, shares: Array | None = None) -> tuple[Array, bool]:
        problem, q = self.problem, self.problem.basis.q
        if shares is None and not problem.weighted:
            return totals @ q, True
        shares = problem.shares if shares is None else shares
        return Gram(q).least_squares(shares[None], totals[None])[0], True

    def linearise(self, coef: Array, totals: Array) -> Linearised:
        return Linearised.of(squared, self.problem, coef, totals)

    def doubt(self, points: Array) -> Doubt:
        return Doubt.of_means(self, points, self.problem.shares)

    def refitter(self, coef: Array) -> Refit:
        return partial(_change, Gram(self.problem.basis.q, reused=True), coef)

    def separated(self, coef: Array) -> bool:
        return False
