"""Two-stage least squares.

With x^ the weighted projection of the design x on the instruments, the equation is
sum_i w_i x^_i (y_i - x_i'b) = 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.basis import Basis
from .._data.known import Known
from .._numerics.matrices import gram
from .._typing import Array
from .base import Linearised, Solution, WorkingResponse
from .least_squares import LeastSquares


@dataclass(frozen=True, kw_only=True)
class TwoStage(LeastSquares):
    #: All of them, with the design's exogenous columns.
    instruments: Basis

    @cached_property
    def endogenous(self) -> Array:
        """Mark the design's columns that are not their own instruments."""
        return self.basis.beyond(self.instruments)

    @cached_property
    def excluded(self) -> Array:
        """Mark the instruments that the design lacks."""
        return self.instruments.beyond(self.basis)

    def _loadings(self, weights: Array) -> Array:
        z = self.instruments.q
        cross = (z.T * weights) @ self.basis.q
        first_stage = np.linalg.solve(gram(z, weights), cross)
        return z @ np.linalg.solve(cross.T @ first_stage, first_stage.T).T

    def solve(self, totals: Array, weights: Array | None = None) -> Solution:
        weights = self.weights if weights is None else weights
        loadings = self._loadings(weights)
        coef = totals @ loadings
        # A second pass, on the residuals, removes rounding that a huge mean magnifies.
        return Solution(coef + (totals - weights * self.linear(coef)) @ loadings, True)

    def linearise(self, coef: Array, values: Array) -> Linearised:
        as_least_squares = super().linearise(coef, values)
        return as_least_squares._replace(loadings=self._loadings(self.weights))

    def working_response(self, known: Known, stand_in: Array) -> WorkingResponse:
        return _WithInstruments(self, known)


@dataclass(frozen=True)
class _WithInstruments(WorkingResponse):
    """The correction then leaves residuals that no instrument can predict."""

    equation: TwoStage

    def predictors(self) -> list[Array]:
        return list(self.scale * self.equation.instruments.q.T)
