"""The conditional mean E h(index + e) for new rows, and how sure it is."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..._data.problem import Problem
from ..._data.quantile_map import QuantileMap
from ..._equations import Equation
from ..._equations.response import MeanModel, Response
from ..._numerics.matrices import gram, root, whiten
from ..._typing import Array
from ..._variance.designs import SamplingDesign
from ..._variance.sandwich import Sandwich
from .imputation import shared_noise
from .linearised.influence import answer_effects, parameter_influence
from .posterior import Posterior
from .prior.index import Index, column_values, feature_columns
from .prior.levels import LevelPrior, Levels

#: The conditional mean is tabulated this many sd of e beyond the rows' own index.
_CURVE_REACH = 3
#: Enough points, and cells of the target, that interpolation adds no visible error.
_CURVE_POINTS, _CURVE_CELLS = 401, 1000
#: Under a shape: the normal scores at which the target is cut into cells, the ranks of
#: the index at which the curve may bend, and the rounds that fit curve and index.
_CUTS = np.linspace(-3.3, 3.3, 34)
_KNOTS = np.array([0.002, 0.03, 0.15, 0.5, 0.85, 0.97, 0.998])
_ROUNDS = 3


def _curve(problem: Problem, index: Array) -> Response:
    grid = np.linspace(
        np.floor(index.min()) - _CURVE_REACH,
        np.ceil(index.max()) + _CURVE_REACH,
        _CURVE_POINTS,
    )
    # The grid's points have no weight, so they read h off without shaping it.
    both, weights = np.r_[grid, index], np.r_[0 * grid, problem.weights]
    onto = QuantileMap(problem.target.coarse(_CURVE_CELLS))
    curve = onto.means_of_normals(both, np.ones(len(both)), weights)[: len(grid)]
    if onto.increasing:
        curve = np.maximum.accumulate(curve)
    return Response("table", np.array([grid, curve]))


@dataclass(frozen=True)
class _ShapedMeans:
    """The rows' prior means of the target under a shape, to fit one index to."""

    problem: Problem
    index: Index
    prior: LevelPrior
    values: Array

    @classmethod
    def of(cls, posterior: Posterior) -> "_ShapedMeans":
        problem, index = posterior.problem, posterior.fit.final.index
        placed = index.mean + (posterior.placement.shift if posterior.placement else 0)
        # Without the noise that raters share, e is narrower beside the index.
        placed = placed / np.sqrt(shared_noise.kept(posterior.fit))
        index = replace(index, offset=placed - index.mean)
        shares = np.diff(special.ndtr(_CUTS), prepend=0, append=1)
        levels = Levels(shares, 0 * shares, np.arange(len(shares)), problem.weights)
        values = QuantileMap(problem.target.coarse(_CURVE_CELLS)).means_of_levels(
            shares
        )
        return cls(problem, index, levels.prior(index), values)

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
        (grid, table), root_weights = curve.table, np.sqrt(self.problem.weights)
        knots = np.unique(linear.round(6))
        if len(knots) > len(_KNOTS):
            knots = np.unique(np.quantile(linear, _KNOTS).round(6))

        def spline(at: Array) -> Array:
            return np.column_stack(
                [np.interp(at, knots, k) for k in np.eye(len(knots))]
            )

        gaps = root_weights * (self.means - curve(linear))
        coef = np.linalg.lstsq(
            spline(linear) * root_weights[:, None], gaps, rcond=1e-6
        )[0]
        table = np.clip(
            table + spline(grid) @ coef, self.values.min(), self.values.max()
        )
        if self.problem.quantile_map.increasing:
            table = np.maximum.accumulate(table)
        return Response("table", np.array([grid, table]))

    def projection(self, curve: Response, linear: Array, columns: Array) -> Array:
        """Return Gauss-Newton's map from changes in the means to those in slopes."""
        slopes = curve(linear + 0.5) - curve(linear - 0.5)
        weights = self.problem.weights * slopes
        return np.linalg.pinv(gram(columns, weights * slopes), 1e-6) @ (
            columns.T * weights
        )


def _outside_noise(posterior: Posterior, equation: Equation) -> Array:
    """Return the target's mean, that mean's variance, and that of a factor on the rest.

    These come from the target's sample, and from the uncertainty of the answer model.
    """
    problem, target = posterior.problem, posterior.problem.target
    coef = posterior.solve(equation).coef
    noise = target.mass / problem.n_rows if problem.same_units else target.mass_variance
    standard = target.centred / target.sd
    fitted = problem.basis.slopes()
    slopes = fitted @ coef
    factor = (
        answer_effects(posterior, equation)
        @ fitted.T
        @ slopes
        / (slopes @ slopes + 1e-300)
    )
    of_scale = noise @ (standard**2 - 1) ** 2 / 4 + factor @ factor
    return np.array([target.mean, noise @ target.centred**2, of_scale])


def mean_model(
    posterior: Posterior, equation: Equation, sampling: SamplingDesign | None
) -> MeanModel:
    """New rows have no survey weight or group, so g is refitted on features alone."""
    problem, normal, fit = posterior.problem, posterior.normal, posterior.normal.fit
    index, weights = fit.engine.index, problem.weights
    features, curves = feature_columns(problem), index.choice and index.choice.curves
    if curves is not None:
        of_curves = curves(column_values(problem, slice(None))[:, curves.columns])
        scale = 1 / of_curves.std(axis=0)
        features = np.hstack([features, of_curves * scale])
        curves = curves.mixed(curves.mixing * scale)
    x, centre, rotation = whiten(features)
    columns = np.column_stack([np.ones(len(x)), x])
    mean, variance = normal.moments()
    # Least squares on the rows' own posterior means would undo any penalty.
    penalised = curves is not None or index.ridge is not None
    aim = mean - fit.engine.moments().mean + index.value if penalised else mean
    inverse = np.linalg.inv(gram(columns, weights))
    refit = inverse @ (weights * aim @ columns)
    residual_sd = np.sqrt(weights @ ((mean - columns @ refit) ** 2 + variance))
    if index.ridge is not None:  # New rows' index is far less sure than these rows'.
        residual_sd = np.sqrt(residual_sd**2 + np.trace(fit.prior_covariance))
    n_terms = len(problem.basis.r)

    def on_columns(whitened: Array) -> Array:
        slopes = whitened @ rotation.T / residual_sd
        own = problem.basis.to_params(slopes[:, :n_terms])
        return np.column_stack([own, slopes[:, n_terms:], -slopes @ centre])

    linear, spread, noise = x @ refit[1:] / residual_sd, None, None
    curve, shaped = _curve(problem, linear), None
    if posterior.fit.final.index.shape is not None and index.ridge is None:
        shaped = _ShapedMeans.of(posterior)
        for _ in range(_ROUNDS):
            curve = shaped.curve(curve, linear)
            step = shaped.projection(curve, linear, columns) @ (
                shaped.means - curve(linear)
            )
            refit, linear = refit + residual_sd * step, linear + x @ step[1:]
        curve = shaped.curve(curve, linear)
    if sampling and problem.grouping is None and problem.quantile_map.increasing:
        influence = parameter_influence(posterior if shaped else normal, sampling)
        shifts = root(Sandwich.of(influence, sampling).covariance)
        if shaped is None:
            # h takes back whatever a shift adds to the variance of z.
            shifts -= np.outer(shifts @ index.coef, index.coef) / index.latent_variance
            shifts = shifts @ ((index.x.T * weights) @ columns) @ inverse
        else:
            moves = shaped.projection(curve, linear, columns) @ shaped.slopes()
            shifts = residual_sd * shifts @ moves.T
        spread, noise = on_columns(shifts[:, 1:]), _outside_noise(posterior, equation)
        if shaped is not None:
            spread[:, -1] += shifts[:, 0] / residual_sd
    point = on_columns(refit[None, 1:])[0]
    return MeanModel(point[:-1], float(point[-1]), curve, None, curves, spread, noise)
