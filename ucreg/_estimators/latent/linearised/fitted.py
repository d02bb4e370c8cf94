"""What estimating the prior, and the answers' parameters, adds to an influence.

For functions F_i of the rows' cells, and the complete-data score s_i of a coefficient,
the derivative of the total posterior mean is a posterior covariance:

    d sum E[F_i | answers] / d coefficient = Cov(sum F_i, sum s_i | answers).

So estimating the coefficients adds kappa's_i to each F_i, where kappa is that
derivative times their covariance. The intercepts follow the target's masses and the
rows' priors, so the same derivative in them gives one table, which the target gains and
the priors lose.
"""

from typing import NamedTuple

import numpy as np

from ...._equations import Equation
from ...._numerics.chunks import Lazy, Rows, total
from ...._numerics.matrices import root
from ...._typing import Array
from ..cells import Integral, centred
from ..posterior import Posterior
from ..prior.raking import solve_on_cells
from ..solve import LatentFit
from .row_functions import RowFunction


class PriorInfluence(NamedTuple):
    kappa: Array
    #: Each row's influence, and what it adds to the row's function F.
    rows: Lazy
    function: Integral
    #: The influence of a target value in each fitted cell.
    table: Array


def _with_statistics(fit: LatentFit, function: RowFunction) -> Array:
    """Return the posterior covariance of the prior's statistics with a function."""
    statistics = fit.coefficients.scores.statistics

    def within(rows: slice) -> Array:
        chances = fit.state.posterior[rows]
        parts = [(centred(chances, f), own) for f, own in statistics.parts(rows)]
        totals = function.against(rows, [*parts, (-chances, chances)])
        totals[-chances.shape[1] :] += function.totals(rows, chances).sum(axis=0)
        return totals

    between = fit.response.between_rows(function.integral, statistics)
    return total(within, fit.problem.n_rows) + between


def prior_influence(fit: LatentFit, function: RowFunction) -> PriorInfluence:
    """Return the influence through the prior, on a function of the fitted cells."""
    prior, posterior, coefficients = (
        fit.state.prior,
        fit.state.posterior,
        fit.coefficients,
    )
    covariances = _with_statistics(fit, function)
    kappa, taken_up = coefficients.times(coefficients.scores.of_statistics(covariances))
    of_scores = coefficients.scores.times(coefficients.score_scale * kappa)

    # The effect of each intercept, once the coefficients have been estimated anew.
    with_cells = (covariances - taken_up)[-len(prior.cells) :]
    with_cells -= np.outer(prior.mass, with_cells.sum(axis=0))
    by_cell = solve_on_cells(prior.raked.products, with_cells)
    by_cell -= prior.mass @ by_cell
    of_intercepts = RowFunction.of_table(prior.weights, by_cell)

    def of_rows(rows: Rows) -> Array:
        (own,) = of_scores(rows, [posterior[rows] - prior.chances[rows]])
        return own - of_intercepts.integral(rows, [prior.chances[rows]])[0]

    # The edges of common values move with the target, as all do that own answers or
    # anchors tie to amounts. The others are fixed ranks.
    tied = np.maximum(prior.cells.tied, bool(fit.problem.own or fit.problem.anchors))
    steps = np.diff(by_cell, axis=0, prepend=by_cell[:1])
    table = np.cumsum(steps * np.maximum(tied, np.r_[0, tied[:-1]])[:, None], axis=0)
    return PriorInfluence(kappa, Lazy(of_rows), of_scores, table - prior.mass @ table)


def prior_errors(fit: LatentFit, kappa: Array) -> Array:
    """Return the independent errors that come of shrinking the coefficients."""
    return fit.state.prior.shrinkage[:, None] * kappa


def answer_slopes(posterior: Posterior, equation: Equation) -> dict[str, Array]:
    """Return the coefficients' slopes in each uncertain parameter of the answers."""
    now, coef = posterior.fit.state.values, posterior.solve(equation).coef
    stacked = equation.linearise_stacked(coef, posterior.values_for(equation))

    def newton_step(other: Posterior) -> Array:
        values, step = np.atleast_2d(other.values_for(equation)), np.zeros(len(coef))
        for loadings, score, _ in stacked:
            step += (equation.weights * score(values).mean(axis=0)) @ loadings
        return step

    start = newton_step(posterior)
    return {
        name: (newton_step(other) - start) / (other.fit.state.values[name] - now[name])
        for name, other in posterior.nearby.items()
    }


def answer_errors(posterior: Posterior, equation: Equation) -> Array:
    """Return terms whose squares add up to the error from those parameters."""
    if not (slopes := answer_slopes(posterior, equation)):
        return np.zeros((1, len(equation.basis.r)))
    return root(posterior.fit.parameter_posterior.mean_squares) @ list(slopes.values())
