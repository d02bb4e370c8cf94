"""The distribution of each row's residual e, as a function of its features.

The normal density is tilted exponentially, by the functions h_j of `tilts`:

    p_i(e) is proportional to phi(e) exp(sum_j h_j(e) w_i'c_j).

With c = 0 this is the normal model. `shape_terms` has the columns w, and the prior that
shrinks c towards zero. This is the only module that evaluates p_i.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...._numerics.blocks import BLOCK, by_block
from ...._numerics.matrices import gram
from ...._numerics.normal import density
from ...._typing import Array
from .shape_terms import ByCoefficient, Terms
from .tilts import EDGES, MIDDLES, NIL, NORMAL_UNDER, Table, Tilts

#: A step that meets this much more curvature than was expected corrects the estimate.
_UNEXPECTED = 0.25
#: The curvature sets only the steps' size, so a sample of so many rows gives it.
_CURVATURE_ROWS = 25_000

_CELL_CHANCES = np.diff(NORMAL_UNDER)
_BEFORE = np.tri(len(_CELL_CHANCES), k=-1) * _CELL_CHANCES


class _Step(NamedTuple):
    """The last Newton step, and the total score at which it was taken."""

    change: Array
    score: Array
    #: The curvature that steps have met, beyond the scores' outer product.
    missed: Array
    #: The inverse of that product plus the penalty: roughly, c's posterior covariance.
    covariance: Array
    #: The longest way that a coefficient had to go, in the sample's standard errors.
    distance: float


@dataclass(frozen=True)
class Shape:
    tilts: Tilts
    terms: Terms
    coef: Array
    last: _Step
    #: Whether the coefficients are given, and take no steps.
    held: bool = False

    @classmethod
    def normal(cls, tilts: Tilts, terms: Terms) -> "Shape":
        zeros, covariance = np.zeros(len(terms.penalty)), np.diag(1 / terms.penalty)
        return cls(
            tilts, terms, zeros, _Step(zeros, zeros, 0 * covariance, covariance, np.inf)
        )

    def holding(self, coef: Array) -> "Shape":
        return replace(self, coef=coef, last=self.last._replace(distance=0), held=True)

    def of_rows(self, rows: slice) -> "Shape":
        """Return the shape of a block of rows, whose tables then fit the cache."""
        if len(self.tilts.index) <= BLOCK:
            return self
        terms = replace(self.terms, columns=self.terms.columns[rows])
        tilts = replace(self.tilts, index=self.tilts.index[rows])
        return replace(self, tilts=tilts, terms=terms)

    @cached_property
    def _multiples(self) -> Array:
        """Each row's multiple of each function."""
        return self.terms.by_function(self.coef) @ self.terms.columns.T

    def tilt(self, table: Table) -> Array:
        """Return the logarithm of the tilt at some values of each row's e."""
        return table.sums(self._multiples)

    @cached_property
    def _tabulated(self) -> tuple[Array, Array]:
        """The ratio to the normal density in each cell, and the log normaliser."""
        logs = self.tilts.at_middles.sums(self._multiples)
        top = logs.max(axis=0)
        logs -= top
        ratios = np.exp(np.maximum(logs, NIL, out=logs), out=logs)
        total = _CELL_CHANCES.astype(ratios.dtype) @ ratios
        ratios /= total
        return ratios, top + np.log(total)

    def _chances(self) -> Array:
        """Return the weights of the trapezoid rule at the cells' middles."""
        normal: Array = density(MIDDLES[:, None]).astype(self.tilts.dtype)
        heights: Array = normal * self._tabulated[0]
        heights /= heights.sum(axis=0)
        return heights

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each row's prior mean and variance of e."""
        powers, n_rows = MIDDLES ** np.c_[1:3], len(self.tilts.index)
        mean, square = by_block(lambda r: powers @ self.of_rows(r)._chances(), n_rows)
        return mean, square - mean**2

    def mean_slopes(self) -> ByCoefficient:
        """Differentiate each row's prior mean of e in the coefficients."""
        centred = self._chances() * (MIDDLES[:, None] - self.moments[0])
        return self.terms.by_coefficient(self.tilts.at_middles.means(centred))

    def pulls(self, table: Table, chances: Array) -> Array:
        """Return each row's scores for its multiples, from its posterior at some e."""
        return table.means(chances) - self.tilts.at_middles.means(self._chances())

    def density(self, e: Array) -> Array:
        return density(e) * np.exp(self.tilt(self.tilts.at(e)) - self._tabulated[1])

    def _integrals(self, e: Array, at_middles: list[Array]) -> Array:
        """Integrate some functions times each row's density, from below up to `e`."""
        cell = np.clip((e - EDGES[0]) / (EDGES[1] - EDGES[0]), 0, len(MIDDLES) - 1)
        cell = cell.astype(np.intp)
        place = cell * e.shape[1] + np.arange(e.shape[1])
        part = special.ndtr(e) - NORMAL_UNDER[cell]
        products = (function * self._tabulated[0] for function in at_middles)
        return np.array(
            [(_BEFORE @ p).take(place) + p.take(place) * part for p in products]
        )

    def under(self, e: Array) -> Array:
        """Return each row's distribution function, at its own column of `e`."""
        return self._integrals(e, [np.ones(1)])[0]

    def under_slopes(self, e: Array) -> Array:
        """Differentiate that in the row's multiple of each function."""
        table = self.tilts.at_middles
        integrals = self._integrals(e, [np.ones(1), *table.functions])
        means = table.means(_CELL_CHANCES[:, None] * self._tabulated[0])
        return integrals[1:] - integrals[0] * means[:, None]

    def partial_moments(self, e: Array) -> Array:
        """Return the integrals of e and of its square, from below up to `e`."""
        return self._integrals(e, [MIDDLES[:, None], MIDDLES[:, None] ** 2])

    def step(self, score: Array, scores: Any, pace: float) -> "Shape":
        """Take a Newton step, with the outer product of the rows' scores as curvature.

        That product misses rare, large scores in the tails. So any further curvature
        that the last step met is added, by the symmetric rank-one rule.

        With very many rows, the prior no longer restrains steps in the directions that
        the answers hardly show, and those overshoot. Levenberg's damping keeps its
        weight in a step as it is in the sample.
        """
        if self.held:
            return self
        terms, last = self.terms, self.last
        stride, missed = -(-scores.shape[0] // _CURVATURE_ROWS), last.missed
        curvature = stride * gram(scores[::stride]) + np.diag(terms.penalty)
        met = last.score - score + terms.penalty * last.change
        excess = met - (curvature + missed) @ last.change
        if excess @ last.change > _UNEXPECTED * last.change @ curvature @ last.change:
            missed = missed + np.outer(excess, excess) / (excess @ last.change)
        gradient = score - terms.penalty * (self.coef - terms.centre)
        damping = (stride - 1) * np.diag(terms.penalty)
        change = np.linalg.solve(curvature + missed + damping, gradient)
        covariance = np.linalg.inv(curvature)
        errors = np.sqrt(stride * np.diag(covariance))
        distance = float(np.abs(change / errors).max(initial=0))
        # A step is no longer than a typical draw from the prior.
        change *= pace / max(np.sqrt(np.mean(terms.penalty * change**2)), 1)
        coef, last = (
            self.coef + change,
            _Step(change, score, missed, covariance, distance),
        )
        return replace(
            self, terms=terms.updated(coef, covariance), coef=coef, last=last
        )
