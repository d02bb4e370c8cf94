"""The rows' prior means of the target under a shape, and a curve that follows them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..._data.problem import Problem
from ..._data.quantile_map import QuantileMap
from ..._equations.response import Response
from ..._numerics.matrices import gram
from ..._typing import Array
from .imputation import shared_noise
from .posterior import Posterior
from .prior.index import Index
from .prior.levels import LevelPrior, Levels

#: The normal scores at which the target is cut into cells.
_CUTS = np.linspace(-3.3, 3.3, 34)
#: The ranks of the index at which the curve may bend.
_KNOTS = np.array([0.002, 0.03, 0.15, 0.5, 0.85, 0.97, 0.998])
#: The curve keeps this fraction of the normal model's slope. Were it flat anywhere, no
#: error in the index would show there, and intervals would have no width.
_LEAST_SLOPE = 0.5


@dataclass(frozen=True)
class ShapedMeans:
    problem: Problem
    index: Index
    prior: LevelPrior
    values: Array
    #: The rows' weights in the fit to their means.
    weights: Array

    @classmethod
    def of(
        cls, posterior: Posterior, onto: QuantileMap, weights: Array
    ) -> "ShapedMeans":
        problem, index = posterior.problem, posterior.fit.final.index
        placed = index.mean + (posterior.placement.shift if posterior.placement else 0)
        # Without the noise that raters share, e is narrower beside the index.
        placed = placed / np.sqrt(shared_noise.kept(posterior.fit))
        index = replace(index, offset=placed - index.mean)
        shares = np.diff(special.ndtr(_CUTS), prepend=0, append=1)
        levels = Levels(shares, 0 * shares, np.arange(len(shares)), problem.weights)
        values = onto.means_of_levels(shares)
        return cls(problem, index, levels.prior(index), values, weights)

    @property
    def means(self) -> Array:
        return self.values @ self.prior.chance

    def slopes(self) -> Array:
        """Differentiate the means in the shape's coefficients."""
        assert self.index.shape is not None
        slopes = self.prior.in_shape(self.index.shape, self.index.value)
        return slopes.of_means(self.values[:, None])

    def curve(self, curve: Response, linear: Array) -> Response:
        """Add to a curve the linear spline that brings it nearest to the means."""
        assert curve.table is not None
        (grid, table), root_weights = curve.table, np.sqrt(self.weights)
        own = linear[self.weights > 0]
        knots = np.unique(own.round(6))
        if len(knots) > len(_KNOTS):
            knots = np.unique(np.quantile(own, _KNOTS).round(6))

        def spline(at: Array) -> Array:
            return np.column_stack(
                [np.interp(at, knots, k) for k in np.eye(len(knots))]
            )

        gaps = root_weights * (self.means - curve(linear))
        coef = np.linalg.lstsq(
            spline(linear) * root_weights[:, None], gaps, rcond=1e-6
        )[0]
        bent = table + spline(grid) @ coef
        if self.problem.quantile_map.increasing:
            rises = np.maximum(np.diff(bent), _LEAST_SLOPE * np.diff(table))
            gained = np.r_[0, np.cumsum(rises - np.diff(bent))]
            bent += gained - self.weights @ np.interp(linear, grid, gained)
        table = np.clip(bent, self.values.min(), self.values.max())
        return Response("table", np.array([grid, table]))

    def projection(self, curve: Response, linear: Array, columns: Array) -> Array:
        """Return Gauss-Newton's map from changes in the means to those in slopes."""
        slopes = curve(linear + 0.5) - curve(linear - 0.5)
        weights = self.weights * slopes
        return np.linalg.pinv(gram(columns, weights * slopes), 1e-6) @ (
            columns.T * weights
        )
