"""The conditional mean for new rows, as a curve in an index, and how sure it is.

New rows have no survey weight or group, and a saved fit keeps no row. So the fitted
rows' prior means of the target are summed up by a single-index model in the features
alone.
"""

import numpy as np

from ..._data.quantile_map import FINE_CELLS, QuantileMap
from ..._equations import Equation
from ..._equations.response import MeanModel, Response
from ..._numerics.matrices import gram, root, whiten
from ..._typing import Array
from ..._variance.designs import SamplingDesign
from ..._variance.sandwich import Sandwich
from .cells import centred
from .linearised.fitted import answer_errors
from .linearised.influence import coefficient_influence
from .marginals import Marginals
from .posterior import Posterior
from .prior.curves import column_values
from .prior.location import feature_columns

#: The curve is tabulated at so many points, out to so many sd of e beyond the rows.
_CURVE_POINTS, _CURVE_REACH = 401, 3
#: The index takes this many steps under the normal model's curve, and then as many
#: while the curve bends to follow it.
_ROUNDS = 3
#: The ranks of the index at which the curve may bend.
_KNOTS = np.array([0.002, 0.03, 0.15, 0.5, 0.85, 0.97, 0.998])
#: The curve keeps this fraction of the normal model's slope. Were it flat anywhere, no
#: error in the index would show there, and intervals would have no width.
_LEAST_SLOPE = 0.5


def _normal_curve(onto: QuantileMap, index: Array, weights: Array) -> Response:
    """Tabulate E h(index + e), for a standard normal e."""
    ends = np.floor(index.min()) - _CURVE_REACH, np.ceil(index.max()) + _CURVE_REACH
    grid = np.linspace(*ends, _CURVE_POINTS)
    # The grid's points have no weight, so they read h off without shaping it.
    both, weights = np.r_[grid, index], np.r_[0 * grid, weights]
    curve = onto.means_of_normals(both, weights)[: len(grid)]
    if onto.increasing:
        curve = np.maximum.accumulate(curve)
    return Response("table", np.array([grid, curve]))


def _bent(
    curve: Response, index: Array, means: Array, weights: Array, onto: QuantileMap
) -> Response:
    """Add to a curve the linear spline that brings it nearest to the rows' means."""
    assert curve.table is not None
    (grid, table), own = curve.table, index[weights > 0]
    knots = np.unique(own.round(6))
    if len(knots) > len(_KNOTS):
        knots = np.unique(np.quantile(own, _KNOTS).round(6))

    def spline(at: Array) -> Array:
        return np.column_stack([np.interp(at, knots, k) for k in np.eye(len(knots))])

    scale, gaps = np.sqrt(weights), means - curve(index)
    coef = np.linalg.lstsq(spline(index) * scale[:, None], gaps * scale, rcond=1e-6)[0]
    bent = table + spline(grid) @ coef
    if onto.increasing:
        rises = np.maximum(np.diff(bent), _LEAST_SLOPE * np.diff(table))
        gained = np.r_[0, np.cumsum(rises - np.diff(bent))]
        bent += gained - weights @ np.interp(index, grid, gained)
    values = onto.target.values
    return Response("table", np.array([grid, bent.clip(values.min(), values.max())]))


def _projection(curve: Response, index: Array, columns: Array, weights: Array) -> Array:
    """Return Gauss-Newton's map from changes in the means to those in the slopes."""
    slopes = curve(index + 0.5) - curve(index - 0.5)
    inverse = np.linalg.pinv(gram(columns, weights * slopes**2), 1e-6)
    return inverse @ (columns.T * weights * slopes)


def _outside_noise(posterior: Posterior, equation: Equation) -> Array:
    """Return the target's mean, that mean's variance, and that of a factor on the rest.

    These come from the target's sample, and from the uncertainty of the answer model.
    """
    problem, target = posterior.problem, posterior.problem.target
    noise = target.mass / problem.n_rows if problem.same_units else target.mass_variance
    fitted = problem.basis.slopes()
    slopes = fitted @ posterior.solve(equation).coef
    factor = answer_errors(posterior, equation) @ fitted.T @ slopes
    factor /= slopes @ slopes + 1e-300
    of_scale = (
        noise @ ((target.centred / target.sd) ** 2 - 1) ** 2 / 4 + factor @ factor
    )
    return np.array([target.mean, noise @ target.centred**2, of_scale])


def mean_model(
    posterior: Posterior, equation: Equation, sampling: SamplingDesign | None
) -> MeanModel:
    """New rows are taken to be like the rows that are regressed on."""
    problem, fit, prior = posterior.problem, posterior.fit, posterior.fit.state.prior
    features, curves = feature_columns(problem), fit.choice and fit.choice.curves
    if curves is not None:
        of_curves = curves(column_values(problem, slice(None))[:, curves.columns])
        scale = 1 / of_curves.std(axis=0)
        features = np.hstack([features, of_curves * scale])
        curves = curves.mixed(curves.mixing * scale)
    x, centre, rotation = whiten(features)
    columns, weights = np.column_stack([np.ones(len(x)), x]), equation.subset_weights

    # Start from the regression of z on the features, in sd of what that leaves.
    mean, variance = prior.moments
    coef = np.linalg.solve(gram(columns, weights), weights * mean @ columns)
    left = (mean - columns @ coef) ** 2 + variance + fit.state.left_out * prior.unit**2
    unsure = np.trace(fit.coefficients.covariance) if fit.penalised else 0
    sd = np.sqrt(weights @ left + unsure)
    index = (np.where(problem.basis.regressed, columns @ coef, mean) - coef[0]) / sd
    coef = np.r_[0, coef[1:]] / sd
    onto = QuantileMap(problem.target.coarse(FINE_CELLS))
    curve = normal = _normal_curve(onto, index, problem.weights)
    before = Marginals.of(posterior.transitions.carried(prior.chances), problem.weights)
    if fit.given.shape != "normal" and not fit.penalised:
        means = before.means(onto)
        for number in range(2 * _ROUNDS):
            step = _projection(curve, index, columns, weights) @ (means - curve(index))
            coef, index = coef + step, index + columns @ step
            if number >= _ROUNDS - 1:
                curve = _bent(normal, index, means, weights, onto)

    def on_columns(whitened: Array) -> Array:
        slopes, n_terms = whitened[:, 1:] @ rotation.T, len(problem.basis.r)
        own = problem.basis.to_params(slopes[:, :n_terms])
        return np.column_stack(
            [own, slopes[:, n_terms:], whitened[:, 0] - slopes @ centre]
        )

    spread, noise = None, None
    if sampling and problem.grouping is None and problem.quantile_map.increasing:
        values = onto.means_of_levels(prior.mass) - onto.target.mean
        slopes = fit.coefficients.scores.at(
            slice(None), centred(prior.chances.astype(float), values)
        )
        errors = root(
            Sandwich.of(coefficient_influence(fit, sampling), sampling).covariance
        )
        moves = _projection(curve, index, columns, weights) @ slopes
        spread = on_columns(errors @ moves.T)
        noise = _outside_noise(posterior, equation)
    point = on_columns(coef[None])[0]
    return MeanModel(point[:-1], float(point[-1]), curve, None, curves, spread, noise)
