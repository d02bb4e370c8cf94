"""A bound on the distance to the linked fit that needs no model."""

import numpy as np

from .._estimators import pseudo
from .._numerics.matrices import gram
from .line import rank_linearity
from .pairing import stay_in_grouping
from .study import Outcome, Study


def check(study: Study) -> Outcome:
    """Bound RA's bias by Cauchy-Schwarz, and add this fit's distance from RA."""
    problem, estimate, target = study.problem, study.estimate, study.problem.target
    equation = study.equation
    if equation.family != "gaussian" or equation.n_points or estimate.scale is not None:
        return Outcome({"bound": None})
    if problem.known is not None:
        return Outcome({"bound": np.zeros(len(study.names))})
    if stay_in_grouping(problem):  # The bound needs random pairs.
        return Outcome({"bound": None})
    weights, net, _ = pseudo.tallies(problem.at_random)
    level = np.full(problem.n_rows, target.mean)
    loadings, score, gain = equation.linearise_in_target(estimate.coef, level)
    # A row's target moves the coefficients by its loadings times its gain, times this.
    to_params = problem.basis.to_params(np.eye(len(estimate.coef)))
    totals = np.array([net * gain, weights * score(level), weights * gain])
    of_wins, to_level, centre = totals @ loadings @ to_params
    # No row is paired with itself, which a sample's own covariance would count.
    with_rank = of_wins * (1 - weights @ weights) / (4 - 8 * estimate.error_rate)
    to_ra = to_level + target.rank_slope * with_rank
    squares = gram(loadings, weights * gain**2)
    spread = np.einsum("kj,kl,lj->j", to_params, squares, to_params) - centre**2
    spread -= with_rank**2 / (target.mass @ (target.ranks - 0.5) ** 2)
    unexplained = target.sd * np.sqrt(1 - rank_linearity(target))
    bound = unexplained * np.sqrt(np.maximum(spread, 0)) + np.abs(to_ra)
    return Outcome({"bound": bound})
