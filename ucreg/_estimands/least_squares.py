"""Least squares."""

from dataclasses import dataclass
from functools import partial

from .._data.problem import Problem
from .._numerics.gram import Gram
from .._typing import Array
from .base import Refit


def _change(gram: Gram, coef: Array, shares: Array, totals: Array) -> Array:
    return gram.least_squares(shares, totals) - coef


@dataclass(frozen=True)
class LeastSquares:
    problem: Problem

    def fit(self, totals: Array) -> tuple[Array, bool]:
        problem, q = self.problem, self.problem.basis.q
        if not problem.weighted:
            return totals @ q, True
        return Gram(q).least_squares(problem.shares[None], totals[None])[0], True

    def refitter(self, coef: Array) -> Refit:
        return partial(_change, Gram(self.problem.basis.q, reused=True), coef)

    def separated(self, coef: Array) -> bool:
        return False
