"""Correct a quantile regression with measured rows.

Its equation is E x (tau - [y < x'b]) = 0. At any b that is a mean, which the regression
estimator gives without bias, with a row's posterior chance of lying under x'b as its
stand-in. Newton steps from the measured rows' own fit then solve it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._estimands.quantile import Quantile
from ..._numerics.gram import Gram
from ..._typing import Array
from ..base import NodeInfluence
from .means import Correction

#: The equation is a staircase, so shortening steps average over its last few stairs.
_STEPS = (1, 1 / 2, 1 / 3, 1 / 4, 1 / 5)


@dataclass(frozen=True)
class QuantileCorrection:
    estimand: Quantile
    points: Array
    with_pairs: bool

    def _scores(self, coef: Array) -> Correction:
        """Regress the rows' scores at `coef`, in the target's unit, on the design."""
        problem, tau, known = (
            self.estimand.problem,
            self.estimand.tau,
            self.estimand.problem.known,
        )
        assert known is not None
        line = problem.basis.q @ coef
        unit, under = problem.target.sd, known.values < line[known.rows]
        scores = replace(known, values=unit * (tau - under))
        chances = unit * np.mean(self.points < line, axis=0)
        of_scores = replace(problem, family="gaussian", tau=None, known=scores)
        return Correction.of(of_scores, chances if self.with_pairs else None)

    def _bread(self, coef: Array) -> Array:
        """Give the change in the coefficients for one in those of the scores.

        The measured rows give the density's level. They are too few to show how it
        varies between rows, so that comes from the points.
        """
        estimand, problem, known = (
            self.estimand,
            self.estimand.problem,
            self.estimand.problem.known,
        )
        assert known is not None
        line, size = problem.basis.q @ coef, len(known.rows)
        shape = estimand.densities(self.points - line, size).mean(axis=0)
        residuals = known.values - line[known.rows]
        # A fit passes through as many rows as it has terms, which is no sign of
        # density.
        others = np.argsort(np.abs(residuals))[len(coef) :]
        level = np.average(
            estimand.densities(residuals[others], size), weights=known.shares[others]
        )
        hessian = problem.target.sd * estimand.hessian(
            shape * level / (problem.shares @ shape)
        )
        return np.linalg.solve(
            hessian, Gram(problem.basis.q)(problem.shares[None])[0]
        ).T

    @cached_property
    def solution(self) -> tuple[Array, bool]:
        problem = self.estimand.problem
        assert problem.known is not None
        coef, found = self.estimand.fit(*problem.known.on_rows(problem.n_rows))
        scores, bread = self._scores(coef).known, self._bread(coef)
        # What is left of the measured rows' own equation is only the height of a stair.
        totals, gram = scores.on_rows(problem.n_rows)[0], Gram(problem.basis.q)
        stair = gram.least_squares(problem.shares[None], totals[None])[0]
        for length in _STEPS if len(scores.rows) < problem.n_rows else ():
            coef = coef + length * (self._scores(coef).solution[0] - stair) @ bread
        return coef, found

    def influence(self, *, given_rows: bool = False) -> NodeInfluence:
        coef = self.solution[0]
        effects, df = self._scores(coef).influence(given_rows=given_rows)
        return NodeInfluence(effects @ self._bread(coef), df)
