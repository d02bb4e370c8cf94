"""What the sampling design and the groups' effects add to the rows' dependence."""

from functools import partial

import numpy as np

from ...._numerics.chunks import Rows
from ...._typing import Array
from ...._variance.designs import SamplingDesign
from ..cells import Integral
from ..prior.effects import Effects
from ..solve import LatentFit


def _signed(
    function: Integral, signs: Array, rows: Rows, measures: list[Array]
) -> list[Array]:
    return [signs[rows, None] * own for own in function(rows, measures)]


def between_clusters(
    fit: LatentFit, function: Integral, sampling: SamplingDesign
) -> Array:
    """Return the posterior covariance between different clusters' totals.

    Giving each cluster a pseudo-random sign keeps the covariances within clusters, and
    cancels the rest (Hutchinson, 1990).
    """
    between = fit.response.between_rows(function)
    if not sampling.clustered:
        return between
    for sign, part in sampling.signed_parts:
        signed = partial(_signed, function, part.signs(fit.problem.row_keys))
        between -= sign * fit.response.between_rows(signed)
    return between


def of_design(fit: LatentFit, sampling: SamplingDesign, f: Array, h: Array) -> Array:
    """Return the variance that the design adds to H, given the slopes of F and of H.

    The posterior takes the residuals as independent, and so shows only the fraction
    1 - v of what the rows of a cluster or a stratum share, for the posterior variance
    v. The rest is added under the intraclass correlations that it does show. What a
    stratum's rows share is then taken out again, as the design has it fixed.
    """
    weights, (mean, variance) = fit.problem.weights, fit.state.moments
    prior_mean, prior_variance = fit.state.prior.moments

    def products(design: SamplingDesign, values: Array) -> Array:
        """Add up products of rows in one cluster, and those that strata take away."""
        totals, deviations = design.totals(values), design.deviations(values)
        squares = totals.T @ totals
        return np.array(
            [squares - values.T @ values, deviations.T @ deviations - squares]
        )

    left = variance / (prior_variance + 1e-12)
    shown, residuals = np.maximum(1 - left, 0), mean - prior_mean
    residuals = residuals - weights @ residuals
    f, total = f * shown[:, None], np.zeros((f.shape[1],) * 2)
    for sign, part in sampling.signed_parts:
        correlations = products(part, weights * residuals)
        correlations /= products(part, weights * shown) + 1e-100
        added = products(part, f + h * left[:, None]) - products(part, f)
        total += sign * np.tensordot(np.clip(correlations, 0, 1), added, 1)
    return total


def of_effects(
    effects: Effects, sampling: SamplingDesign, phi: Array, h: Array
) -> tuple[Array | float, Array]:
    """Return what estimating effects adds to the rows' influences, and to the variance.

    `phi` and `h` are the rows' slopes of F - H and of H. Answers across groups hold a
    group's rows in place, so that they follow only a part of a change in its effect.
    """
    factor = effects.factor
    phi, h = factor.summing @ phi, factor.summing @ h
    follows = np.maximum(1 - effects.information / factor.counts, 0)[:, None]
    if sampling.samples(factor):
        rows = effects.regression_influence(follows * phi) / factor.counts[:, None]
        errors = np.sqrt(effects.variance)[:, None] * follows * h
        return rows[factor.codes], errors.T @ errors
    # If these groups are all there are, the estimand is conditional on their effects.
    whole, rest = effects.errors(phi + h), effects.errors((1 - follows) * phi + h)
    return 0.0, whole.T @ whole - rest.T @ rest
