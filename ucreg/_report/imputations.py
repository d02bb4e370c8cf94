"""Draw every row's target, for an analysis in another package."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._checks import options
from .._checks.progress import progress_of, steps_of
from .._data.basis import Basis
from .._data.own import Bounds, OwnAnswers
from .._data.problem import Problem
from .._diagnostics import Checks
from .._diagnostics.study import Study
from .._equations.least_squares import LeastSquares
from .._estimators.latent.prior.location import feature_columns
from .._estimators.overruled import TwoFits
from .._inputs.design.base import spread
from .._inputs.other_columns import with_other_columns
from .._numerics.matrices import whiten
from ..exceptions import ConvergenceWarning, _warn


def _with_measured(problem: Problem) -> Problem:
    """Take the measured values as exact answers, in place of their rows' own."""
    if (known := problem.known) is None:
        return problem
    problem, none = problem.untransformed, np.full(problem.n_rows, np.nan)
    told = problem.own.bounds if problem.own else Bounds.as_told(none, none)
    lower, upper, flips = np.array([told.lower, told.upper, told.flips])
    lower[known.rows], upper[known.rows], flips[known.rows] = known.raw, known.raw, 0
    own = OwnAnswers.of(Bounds(lower, upper, flips, told.n_brackets), problem.target)
    estimated = problem.own.estimated if problem.own else None
    return replace(problem, own=replace(own, estimated=estimated))


def _trust(study: Study, fits: TwoFits) -> float:
    """Judge the raters on every column that an analysis of the imputations may use."""
    problem = fits.problem
    if problem.own is None:
        return 1.0
    if problem.known is not None or not study.own_trust:
        return 0.0
    x = whiten(feature_columns(problem))[0]
    x = np.column_stack([np.ones(len(x)), x])
    basis = Basis.of(x, [f"x{j}" for j in range(x.shape[1])])
    equation = LeastSquares("gaussian", basis, problem.weights, problem.target, (), 0.0)
    return min(fits.trust(equation, study.sampling), study.own_trust)


def impute(checks: Checks, m: Any, columns: Any, rng: Any) -> pd.DataFrame:
    m, rng = options.whole("m", m, 1), options.generator(rng)
    study, drawn = checks.study("impute"), []
    inputs = study.inputs
    with steps_of("imputation model", checks.progress):
        other = with_other_columns(inputs, _with_measured(study.answered), columns)
        fits = TwoFits(other.problem, study.latent_given, study.posteriors)
        joint = np.arange(m) + rng.random() < m * _trust(study, fits)
        posteriors = [fits.joint if each else fits.cautious for each in joint]
    if not all(posterior.fit.converged for posterior in posteriors):
        _warn(
            "The model behind the imputations did not converge, so they cannot be "
            "trusted. Name fewer columns=.",
            ConvergenceWarning,
        )
    with progress_of("imputations", m, checks.progress) as advance:
        for posterior in posteriors:
            drawn.append(spread(posterior.draw(rng)[:, None], inputs.rows.ranked)[:, 0])
            advance(1)
    frame = pd.DataFrame(dict(enumerate(drawn)), inputs.data.index)
    frame.attrs = {
        "allowed_for": inputs.variables + other.used,
        "left_out": other.left_out,
    }
    return frame.rename_axis(columns="imputation")
