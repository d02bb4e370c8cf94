"""Correct any method's estimate with a few measured rows, fully or adaptively.

The uncorrected slopes u and the fully corrected ones c both aim at these rows' linked
fit, with uncorrelated errors of covariance U and C. But u also has the raters' bias. In
whitened features, that gets the prior N(0, t^2 (b b' + |b|^2 I / p) / 2), for p slopes
b: half of it scales them all, and half goes any way. With t half-Cauchy, the linked
fit's posterior mean is

    c + E[C (C + U + the prior's covariance)^-1 | u - c] (u - c).

Like any shrinkage, that is biased where the raters are nearly right. So intervals use
its mean squared error as the full correction sees it: V + d d', for the shift d.
"""

from dataclasses import replace

import numpy as np

from .._data.problem import Problem
from .._equations import Equation
from .._equations.augmented import Augmented
from .._equations.response import MeanModel
from .._typing import Array
from .._variance.designs import SamplingDesign
from .._variance.influence import Influence
from .._variance.sandwich import Sandwich
from .base import Estimate

CORRECTIONS = ("full", "adaptive")
#: Evenly spread quantiles of t. At the median, the bias is a quarter of the slopes.
BIAS_SCALES = 0.25 * np.tan(np.pi / 2 * (np.arange(100) + 0.5) / 100)


def mean_precision(
    own: Array, full: Array, errors: Array, noise: float, scales: Array = BIAS_SCALES
) -> Array:
    """Average the inverse covariance of u - c over the posterior of t.

    Raters who know nothing give slopes near zero, which must not make their bias seem
    small. So b is the longer of u and c, once c is cleared of its `noise`.
    """
    cleared = full * np.sqrt(max(1 - noise / (full @ full + 1e-300), 0))
    b = max(own, cleared, key=np.linalg.norm)
    bias = (np.outer(b, b) + b @ b * np.eye(len(b)) / len(b)) / 2
    covariances = errors + scales[:, None, None] ** 2 * bias
    precisions, gap = np.linalg.inv(covariances), own - full
    deviances = precisions @ gap @ gap + np.linalg.slogdet(covariances)[1]
    return np.average(precisions, 0, np.exp((deviances.min() - deviances) / 2))


def _towards_raters(
    augmented: Augmented, estimate: Estimate, sampling: SamplingDesign
) -> tuple[Array, float]:
    """Return the shift, and the mean weight that the uncorrected slopes get in it."""
    slopes, coef = augmented.equation.basis.slopes(), augmented.solution.coef
    if not (len(slopes) and estimate.converged):
        return 0 * coef, 0.0
    of_full, of_own = (
        Sandwich.of(influence, sampling).covariance @ slopes.T
        for influence in (
            augmented.influence(sampling, True),
            estimate.influence(sampling),
        )
    )
    own, full, errors = slopes @ estimate.coef, slopes @ coef, slopes @ of_full
    gain = of_full @ mean_precision(own, full, errors + slopes @ of_own, errors.trace())
    return gain @ (own - full), float(np.trace(slopes @ gain)) / len(slopes)


def correct(
    problem: Problem,
    equation: Equation,
    estimate: Estimate,
    adaptive_in: SamplingDesign | None = None,
) -> Estimate:
    """Return the corrected estimate. It is adaptive if the design is given."""
    augmented = Augmented(problem, equation, estimate.stand_in())
    coef, found = augmented.solution
    shift, trust = 0 * coef, None
    if adaptive_in is not None:
        shift, trust = _towards_raters(augmented, estimate, adaptive_in)

    def influence(sampling: SamplingDesign) -> Influence:
        of_full = augmented.influence(sampling)
        return replace(of_full, others=of_full.others | {"trust": shift[None]})

    def mean_model(sampling: SamplingDesign | None) -> MeanModel:
        """Add to the model's curve what the correction adds to its linear fit."""
        assert estimate.mean_model is not None
        change = problem.basis.to_params(coef + shift - estimate.coef)
        return replace(estimate.mean_model(None), shift=change)

    return replace(
        estimate,
        coef=coef + shift,
        converged=found and not equation.separated(coef),
        influence=influence,
        mean_model=mean_model if estimate.mean_model else None,
        uncorrected=estimate,
        trust=trust,
    )
