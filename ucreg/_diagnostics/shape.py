"""What the answers showed of the target's shape, given the features."""

import numpy as np
from scipy import special

from .._checks.messages import few
from .._estimators.latent.prior.shape import Shape
from .._estimators.latent.prior.tilts import SPREAD
from .._typing import Array
from .study import Outcome, Study

_LEVEL = 0.01
#: The answers show the spread once they halve the variance that it has before any.
_SHOWN = 0.1**2 / 2


def _pvalue(shape: Shape, contrasts: Array) -> float:
    """Test that some combinations of the coefficients are zero, by Wald's statistic.

    Shrinkage leaves the estimates less variance than their posterior has. So the
    statistic is referred to a scaled chi-squared with its own first two moments.
    """
    covariance = contrasts @ shape.last.covariance
    precision = np.linalg.pinv(covariance @ contrasts.T, 1e-9, hermitian=True)
    sampling = covariance @ (contrasts - covariance * shape.terms.penalty).T @ precision
    values, mean = contrasts @ shape.coef, np.trace(sampling)
    scale = np.sum(sampling * sampling.T) / (mean + 1e-100)
    if mean < _LEVEL:
        return 1.0
    return float(special.chdtrc(mean / scale, values @ precision @ values / scale))


def _spread_terms(study: Study, shape: Shape) -> list[str]:
    """Name the terms that matter in a regression of the rows' spreads on the design."""
    basis, terms = study.problem.basis, study.inputs.design.terms
    centred = shape.terms.columns - shape.terms.columns[basis.inside].mean(axis=0)
    slopes = basis.to_params(centred.T @ basis.q / len(centred)).T
    slopes = slopes[:, shape.terms.column] * (shape.terms.function == SPREAD)
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
    varies = basis.varies
    pvalues = {
        t: _pvalue(shape, slopes[at]) for t, at in terms.items() if varies[at].any()
    }
    found = [term for term in pvalues if pvalues[term] * len(pvalues) < _LEVEL]
    return sorted(found, key=pvalues.__getitem__)


def check(study: Study) -> Outcome:
    if not study.method.has_posterior:
        return Outcome()
    if (shape := study.latent.final.index.shape) is None:
        return Outcome({"found": "assumed normal"})
    every, parts = np.eye(len(shape.coef)), []
    if terms := _spread_terms(study, shape):
        parts.append(f"latent spread differs by {few(terms, 3)}")
    elif _pvalue(shape, every[shape.terms.function == SPREAD]) < _LEVEL:
        parts.append("latent spread differs with the features")
    if _pvalue(shape, every[shape.terms.function > SPREAD]) < _LEVEL:
        parts.append("skewness or tails differ")
    left = np.diag(shape.last.covariance)
    usual = "no clear departure from normal"
    if left[shape.terms.function == SPREAD].mean() > _SHOWN:
        usual = "too few answers to tell from normal"
    return Outcome({"found": "; ".join(parts) or usual})
