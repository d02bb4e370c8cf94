"""A score test that e's spread varies with the features, if it is assumed not to.

It is Breusch and Pagan's, on each row's expected squared residual given the answers.
"""

import numpy as np
from scipy import special

from .._checks.messages import p_value
from .._numerics.matrices import whiten
from .study import Finding, Outcome, Study

_LEVEL = 0.01


def _test(study: Study) -> tuple[float, float]:
    """Return the chi-squared statistic, scaled up to all rows, and its p-value."""
    problem, state, rows = study.problem, study.latent.state, study.tested
    x, (mean, variance) = whiten(problem.basis.filled[rows])[0], state.moments
    squares = ((mean - state.prior.moments[0]) ** 2 + variance)[rows]
    squares -= squares.mean()
    # Only what refitting the index and the overall spread would not absorb counts.
    measure = state.posterior[rows] - state.prior.chances[rows]
    of_prior = study.latent.coefficients.scores.at(rows, measure)
    fitted = np.column_stack([squares, of_prior])
    scores = x * squares[:, None]
    scores -= fitted @ np.linalg.lstsq(fitted, scores, rcond=None)[0]
    terms = study.sampling.totals(scores, rows)
    total = terms.sum(axis=0)
    statistic = total @ np.linalg.pinv(terms.T @ terms, hermitian=True) @ total
    pvalue = special.chdtrc(max(len(total), 1), statistic)
    return float(statistic * problem.n_rows / len(x)), float(pvalue)


def check(study: Study) -> Outcome:
    if not study.method.has_posterior or study.estimate.given.shape != "normal":
        return Outcome()
    left = study.latent.state.moments[1].mean()
    statistic, pvalue = _test(study)
    # The answers overrule the model if they leave under one s.e. of the misfit.
    if pvalue >= _LEVEL or left**2 * statistic < 1:
        return Outcome()
    message = (
        "The target's spread varies with the features more than the latent model "
        f"allows ({p_value(pvalue)}), and the answers leave {left:.0%} of "
        "the residual variance to that model. Slopes may then be biased, and those of "
        'outer quantiles and shares most of all. Use shape="auto".'
    )
    return Outcome(finding=Finding("index-misfit", message))
