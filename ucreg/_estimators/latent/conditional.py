"""The conditional mean E h(index + e) for new rows, and how sure it is."""

import numpy as np

from ..._data.margins import Margins
from ..._estimands.response import MeanModel, Response
from ..._numerics.gram import Gram
from ..._numerics.matrices import root, whiten
from ..._typing import Array
from .index import column_values, feature_columns
from .replicates import answer_effects, index_covariance
from .solve import LatentFit

#: The conditional mean is tabulated this many sd of e beyond the rows' own index.
_CURVE_REACH = 3
#: Enough points, and cells of the target, that interpolation adds no visible error.
_CURVE_POINTS, _CURVE_CELLS = 401, 1000


def _curve(fit: LatentFit, index: Array) -> Response:
    problem = fit.problem
    grid = np.linspace(
        np.floor(index.min()) - _CURVE_REACH,
        np.ceil(index.max()) + _CURVE_REACH,
        _CURVE_POINTS,
    )
    # The grid's points have no share, so they read h off without shaping it.
    both, weights = np.r_[grid, index], np.r_[0 * grid, problem.shares]
    margins = Margins(problem.target.coarse(_CURVE_CELLS))
    curve = margins.means_of_normals(both, np.ones(len(both)), weights)[: len(grid)]
    if margins.increasing:
        curve = np.maximum.accumulate(curve)
    return Response("table", np.array([grid, curve]))


def _outside_noise(fit: LatentFit, coef: Array) -> Array:
    """Give the target's mean, that mean's variance, and that of a factor on the rest.

    These come from the target's sample, and from doubt about the answer model.
    """
    problem, target = fit.problem, fit.problem.target
    noise = target.mass / problem.n_rows if problem.same_units else target.noise
    standard = target.centred / target.sd
    fitted = problem.basis.slopes()
    slopes = fitted @ coef
    factor = answer_effects(fit) @ fitted.T @ slopes / (slopes @ slopes + 1e-300)
    of_scale = noise @ (standard**2 - 1) ** 2 / 4 + np.mean(factor**2)
    return np.array([target.mean, noise @ target.centred**2, of_scale])


def mean_model(fit: LatentFit, coef: Array, with_intervals: bool) -> MeanModel:
    """New rows have no survey weight or group, so g is refitted on features alone."""
    problem, index, shares = fit.problem, fit.engine.index, fit.problem.shares
    features, curves = feature_columns(problem), index.choice and index.choice.curves
    if curves is not None:
        of_curves = curves(column_values(problem, slice(None))[:, curves.columns])
        scale = 1 / of_curves.std(axis=0)
        features, curves = (
            np.hstack([features, of_curves * scale]),
            curves.mixed(curves.mixing * scale),
        )
    x, centre, rotation = whiten(features)
    columns, (mean, variance) = (
        np.column_stack([np.ones(len(x)), x]),
        fit.imputation.moments(),
    )
    # Least squares on the rows' own posterior means would undo any penalty.
    penalised = curves is not None or index.ridge is not None
    aim = mean - fit.engine.moments().mean + index.value if penalised else mean
    inverse = np.linalg.inv(Gram(columns)(shares[None])[0])
    refit = inverse @ (shares * aim @ columns)
    residual_sd = np.sqrt(shares @ ((mean - columns @ refit) ** 2 + variance))
    if index.ridge is not None:  # New rows' index is far less sure than these rows'.
        residual_sd = np.sqrt(residual_sd**2 + np.trace(index_covariance(fit)))
    n_terms = len(problem.basis.r)

    def on_columns(whitened: Array) -> Array:
        slopes = whitened @ rotation.T / residual_sd
        own = problem.basis.to_params(slopes[:, :n_terms])
        return np.column_stack([own, slopes[:, n_terms:], -slopes @ centre])

    point, spread, noise = on_columns(refit[None, 1:])[0], None, None
    if with_intervals and problem.grouping is None and problem.margins.increasing:
        shifts = root(index_covariance(fit)).T
        # h takes back whatever a shift adds to the variance of z.
        shifts -= np.outer(shifts @ index.coef, index.coef) / index.latent_variance
        spread = on_columns(
            (shifts @ ((index.x.T * shares) @ columns) @ inverse)[:, 1:]
        )
        noise = _outside_noise(fit, coef)
    curve = _curve(fit, x @ refit[1:] / residual_sd)
    return MeanModel(point[:-1], float(point[-1]), curve, None, curves, spread, noise)
