"""The conditional mean E h(index + e) for new rows, and how sure it is."""

import numpy as np

from ..._data.quantile_map import FINE_CELLS, QuantileMap
from ..._equations import Equation
from ..._equations.response import MeanModel, Response
from ..._numerics.matrices import gram, root, whiten
from ..._typing import Array
from ..._variance.designs import SamplingDesign
from ..._variance.sandwich import Sandwich
from .linearised.influence import answer_effects, parameter_influence
from .posterior import Posterior
from .prior.index import column_values, feature_columns
from .shaped_means import ShapedMeans

#: The conditional mean is tabulated this many sd of e beyond the rows' own index.
_CURVE_REACH = 3
#: Enough points that interpolation adds no visible error.
_CURVE_POINTS = 401
#: Under a shape, the index takes this many steps under the normal model's curve, and
#: then as many while the curve bends to follow it.
_ROUNDS = 3


def _curve(onto: QuantileMap, index: Array, weights: Array) -> Response:
    grid = np.linspace(
        np.floor(index.min()) - _CURVE_REACH,
        np.ceil(index.max()) + _CURVE_REACH,
        _CURVE_POINTS,
    )
    # The grid's points have no weight, so they read h off without shaping it.
    both, weights = np.r_[grid, index], np.r_[0 * grid, weights]
    curve = onto.means_of_normals(both, np.ones(len(both)), weights)[: len(grid)]
    if onto.increasing:
        curve = np.maximum.accumulate(curve)
    return Response("table", np.array([grid, curve]))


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
    """New rows have no survey weight or group, so g is refitted on features alone.

    They are taken to be like the rows that are regressed on.
    """
    problem, normal, fit = posterior.problem, posterior.normal, posterior.normal.fit
    index, weights = fit.engine.index, equation.subset_weights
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
    placed = mean - fit.engine.moments().mean + index.value
    aim = placed if penalised else mean
    inverse = np.linalg.inv(gram(columns, weights))
    refit = inverse @ (weights * aim @ columns)
    residual_sd = np.sqrt(weights @ ((mean - columns @ refit) ** 2 + variance))
    if index.ridge is not None:  # New rows' index is far less sure than these rows'.
        residual_sd = np.sqrt(residual_sd**2 + np.trace(fit.prior_covariance))
    n_terms = len(problem.basis.r)

    def on_columns(whitened: Array) -> Array:
        slopes = whitened[:, 1:] @ rotation.T / residual_sd
        own = problem.basis.to_params(slopes[:, :n_terms])
        level = whitened[:, 0] / residual_sd - slopes @ centre
        return np.column_stack([own, slopes[:, n_terms:], level])

    linear = np.where(problem.basis.regressed, columns @ refit, placed) - refit[0]
    refit[0], linear, spread, noise = 0, linear / residual_sd, None, None
    onto = QuantileMap(problem.target.coarse(FINE_CELLS))
    curve, shaped = _curve(onto, linear, problem.weights), None
    if posterior.fit.final.index.shape is not None and index.ridge is None:
        shaped = ShapedMeans.of(posterior, onto, weights)
        for bends in np.arange(2 * _ROUNDS) >= _ROUNDS:
            bent = shaped.curve(curve, linear) if bends else curve
            gaps = shaped.means - bent(linear)
            step = shaped.projection(bent, linear, columns) @ gaps
            refit, linear = refit + residual_sd * step, linear + columns @ step
        curve = shaped.curve(curve, linear)
    if sampling and problem.grouping is None and problem.quantile_map.increasing:
        influence = parameter_influence(posterior if shaped else normal, sampling)
        shifts = root(Sandwich.of(influence, sampling).covariance)
        if shaped is None:
            # h takes back whatever a shift adds to the variance of z.
            shifts -= np.outer(shifts @ index.coef, index.coef) / index.latent_variance
            shifts = shifts @ ((index.x.T * weights) @ columns) @ inverse
            shifts[:, 0] = 0
        else:
            moves = shaped.projection(curve, linear, columns) @ shaped.slopes()
            shifts = residual_sd * shifts @ moves.T
        spread, noise = on_columns(shifts), _outside_noise(posterior, equation)
    point = on_columns(refit[None])[0]
    return MeanModel(point[:-1], float(point[-1]), curve, None, curves, spread, noise)
