"""A score test of the raters, on the pairs whose order the own answers settle.

Noise and slips reverse some of those pairs, and the fit says which are the likeliest.
Raters who share their errors reverse more than their disagreement with each other
explains. Biased ones reverse those in which they favour the lower row's features.
"""

import numpy as np
from scipy import special

from ..._numerics.matrices import clipped, gram, summing_matrix, whiten
from .cells import dot
from .factors.votes import either
from .prior.location import feature_columns
from .solve import LatentFit

#: The fit predicts the number of reversals only to within about this factor.
_ALLOWED = 1.25


def contradictions_pvalue(fit: LatentFit) -> float:
    problem, state = fit.problem, fit.state
    assert problem.own is not None
    (start, end), pairs = problem.own.atoms, problem.pairs
    sure = problem.own.bounds.flips == 0
    sign = (start[pairs.first] >= end[pairs.second]) * 1
    sign -= start[pairs.second] >= end[pairs.first]
    settled = (sign != 0) & sure[pairs.first] & sure[pairs.second] & (pairs.net != 0)
    pairs, sign = pairs.at(settled), sign[settled]
    higher, lower = np.where(
        sign > 0, [pairs.first, pairs.second], [pairs.second, pairs.first]
    )
    wrong = pairs.net * sign < 0
    if not wrong.any():
        return 1.0

    looks = state.posterior @ state.model.perception
    under = np.cumsum(looks, axis=1) - looks / 2
    expected = either(dot(looks[lower], under[higher]), fit.error_rate)
    expected = either(expected, pairs.flips) + 1e-9
    too_many = special.pdtrc(wrong.sum() - 1, _ALLOWED * expected.sum())
    expected *= wrong.sum() / expected.sum()
    x = whiten(feature_columns(problem))[0]
    gaps = x[higher] - x[lower]
    gaps -= np.average(gaps, 0, expected)
    scores = (wrong - expected)[:, None] * gaps

    # Pairs that share a row are dependent, so the variance is the dyadic one.
    by_row = (summing_matrix(higher, len(x)) + summing_matrix(lower, len(x))) @ scores
    variance = clipped(gram(by_row) - gram(scores), gram(gaps, expected), 1, np.inf)
    total = scores.sum(axis=0)
    statistic = total @ np.linalg.pinv(variance, hermitian=True) @ total
    return float(min(2 * too_many, 2 * special.chdtrc(len(total), statistic), 1))
