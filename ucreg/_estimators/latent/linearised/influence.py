"""The influence of a latent estimate, from its stacked estimating equations.

To first order, the estimate's error is

    sum E[F_i | answers] + sum (H_i - E[H_i | answers]) + (the target sample's part),

for functions F and H of each row's cell. F is phi, which is the equation's score psi
less its effect t through the map onto the target (see `mapping`), plus the score for
the prior's coefficients (see `fitted`). If the target holds the rows' own values, it is
no separate sample: H is then t, which F gains too. Otherwise H is zero. With own
answers there is no map, and phi is psi itself (see `bounded`).

The two sums are uncorrelated. By the law of total variance, the first has the variance
of independent rows, less the posterior covariance between different rows' F. The second
has the posterior variance of the total of H.
"""

from functools import partial

from ...._equations import Equation
from ...._numerics.chunks import stacked, total
from ...._numerics.matrices import as_few, centre, gram
from ...._typing import Array
from ...._variance.designs import SamplingDesign
from ...._variance.influence import Influence
from ..bounded import BoundedPosterior
from ..posterior import Posterior
from ..response import LEAST_LEFT
from ..solve import LatentFit
from . import bounded, dependence, targets
from .fitted import answer_errors, prior_errors, prior_influence
from .grid import Grid
from .mapping import LinearisedMap
from .row_functions import added, over


def influence(
    posterior: Posterior,
    equation: Equation,
    coef: Array,
    sampling: SamplingDesign,
    given_rows: bool = False,
) -> Influence:
    """With `given_rows`, it is that on the distance to these rows' own linked fit."""
    fit, is_bounded = posterior.fit, isinstance(posterior, BoundedPosterior)
    parts = equation.linearise_stacked(coef, posterior.values_for(equation))
    grid: Grid
    if isinstance(posterior, BoundedPosterior):
        grid, is_linear = bounded.FixedGrid(posterior), not equation.n_points
        scores = (bounded.scores_of(posterior, part, is_linear) for part in parts)
        products, within = zip(*scores, strict=True)
        psi = phi = grid.function(*products)
        of_target = partial(bounded.of_target, grid, sum(within[1:], within[0]))
    else:
        mapping = LinearisedMap(grid := Grid(posterior), equation)
        split = mapping.split(parts)
        psi = split.psi
        phi = psi - mapping.function(split.tables, split.multiples)
        of_target = partial(targets.of_target, mapping, split, sampling)
    prior = prior_influence(fit, phi.before(grid.transitions))
    target, n_rows, census = of_target(prior.table), fit.problem.n_rows, None
    if target.errors is not None:  # There is one for each of its values.
        target = target._replace(errors=as_few(target.errors))
    if sampling.finite and not given_rows:
        census = grid.variance(phi) + total(lambda r: gram(prior.rows[r]), n_rows)
        census -= fit.response.between_rows(prior.function)

    h = target.h or grid.function(tables=0 * psi.tables)
    f = phi + h
    if given_rows:
        f, h = f - psi, h - psi
    whole = added(prior.function, *target.functions, grid.on_fitted(f))
    further = -dependence.between_clusters(fit, whole, sampling)
    if target.h or given_rows:
        further += grid.variance(h)
    rows = stacked(
        lambda own: prior.rows[own] + f.integral(own, [grid.chances[own]])[0], n_rows
    )
    rows += target.rows
    if not given_rows and (scale := equation.residual_scale(sampling)) != 1:
        rows += (scale - 1) * psi.over(grid.chances)
    if not sampling.simple and (target.h or (given_rows and not is_bounded)):
        of_scores = fit.coefficients.scores.times(prior.kappa)
        slopes = over(of_scores, grid.fitted_shift, n_rows) + f.over(grid.shift)
        further += dependence.of_design(fit, sampling, slopes, h.over(grid.shift))
    for effects in fit.state.effects:
        by_regression, by_errors = dependence.of_effects(
            effects, sampling, phi.over(grid.shift), h.over(grid.shift)
        )
        rows, further = rows + by_regression, further + by_errors
    centre(rows, posterior.problem.weights)
    others = {
        "prior": prior_errors(fit, prior.kappa),
        "answer model": answer_errors(posterior, equation),
    }
    if target.errors is not None:
        others["target"] = target.errors
    # With own answers there is no correction for leverage.
    q, shrunk = equation.basis.q, not is_bounded
    return Influence(rows, further, LEAST_LEFT, others, q, shrunk, census)


def coefficient_influence(fit: LatentFit, sampling: SamplingDesign) -> Influence:
    """Return the influence on the prior's own coefficients."""
    state, coefficients = fit.state, fit.coefficients
    function = coefficients.scores.times(
        coefficients.score_scale * coefficients.covariance
    )
    between = dependence.between_clusters(fit, function, sampling)
    rows = over(function, state.posterior - state.prior.chances, fit.problem.n_rows)
    others = {"prior": prior_errors(fit, coefficients.covariance)}
    return Influence(rows, -between, LEAST_LEFT, others)
