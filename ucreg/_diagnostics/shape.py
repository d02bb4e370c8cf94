"""What the answers showed of the target's shape, given the features."""

import numpy as np
from scipy import special

from .._checks.messages import few
from .._estimators.latent.cells import dot
from .._estimators.latent.prior.shape import SPREAD
from .._estimators.latent.prior.tilt import LOCATION
from .._estimators.latent.solve import LatentFit
from .._numerics.chunks import total
from .._numerics.products import cross
from .._typing import Array
from .study import Outcome, Study

_LEVEL = 0.01
#: The answers show the spread once they halve the variance that it has before any.
_SHOWN = 0.1**2 / 2


def _pvalue(fit: LatentFit, contrasts: Array) -> float:
    """Test that some combinations of the coefficients are zero, by Wald's statistic.

    Shrinkage leaves the estimates less variance than their posterior has. So the
    statistic is referred to a scaled chi-squared with its own first two moments. Those
    take the rows as independent, which errs on the safe side. The statistic itself
    allows for their dependence, if the test turns on that.
    """
    prior, coefficients = fit.state.prior, fit.coefficients
    covariance = contrasts @ coefficients.rough_covariance
    precision = np.linalg.pinv(covariance @ contrasts.T, 1e-9, hermitian=True)
    sampling = covariance @ (contrasts - covariance * prior.precision).T @ precision
    values, mean = contrasts @ prior.coef, np.trace(sampling)
    scale = np.sum(sampling * sampling.T) / (mean + 1e-100)
    if mean < _LEVEL:
        return 1.0
    statistic = values @ precision @ values
    if special.chdtrc(mean / scale, statistic / scale) < _LEVEL:
        direction = covariance.T @ precision @ values[:, None]
        between = coefficients.scores.of_statistics(coefficients.between(direction))
        statistic = max(statistic - (direction.T @ between).item(), 0)
    return float(special.chdtrc(mean / scale, statistic / scale))


def _spread_terms(study: Study) -> list[str]:
    """Name the terms that matter in a regression of the rows' spreads on the design."""
    basis, terms = study.problem.basis, study.inputs.design.terms
    prior, means = study.latent.state.prior, basis.q.sum(axis=0) / basis.n_rows

    def on_design(columns: Array) -> Array:
        totals = total(lambda rows: cross(columns[rows], basis.q[rows]), len(basis.q))
        totals -= np.outer(dot(columns.T, basis.regressed), means)
        return basis.to_params(totals)

    slopes = np.zeros((len(basis.r), len(prior.coef)))
    for (function, columns, *_), span in zip(prior.terms, prior.spans, strict=True):
        if function == SPREAD:
            slopes[:, span] = on_design(columns).T
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
    varies = basis.varies
    pvalues = {
        t: _pvalue(study.latent, slopes[at])
        for t, at in terms.items()
        if varies[at].any()
    }
    found = [term for term in pvalues if pvalues[term] * len(pvalues) < _LEVEL]
    return sorted(found, key=pvalues.__getitem__)


def check(study: Study) -> Outcome:
    if not study.method.has_posterior:
        return Outcome()
    fit, prior, parts = study.latent, study.latent.state.prior, []
    if all(term.function == LOCATION for term in prior.terms):
        return Outcome({"found": "assumed normal"})
    functions = prior.each([term.function for term in prior.terms]).astype(str)
    about_zero = prior.each([term.block.mean for term in prior.terms]) == 0
    every, of_spread = np.eye(len(functions)), functions == SPREAD
    if terms := _spread_terms(study):
        parts.append(f"latent spread differs by {few(terms, 3)}")
    elif _pvalue(fit, every[of_spread]) < _LEVEL:
        parts.append("latent spread differs with the features")
    if _pvalue(fit, every[~of_spread & (functions != LOCATION) & about_zero]) < _LEVEL:
        parts.append("skewness or tails differ")
    usual = "no clear departure from normal"
    variances = np.diag(fit.coefficients.rough_covariance)
    if variances @ of_spread > _SHOWN * of_spread.sum():
        usual = "too few answers to tell from normal"
    return Outcome({"found": "; ".join(parts) or usual})
