"""Latent rank imputation: infer where each row stands, and regress on that."""

from typing import Any

import numpy as np

from ..._checks import options
from ..._data.problem import Problem
from ..._estimands.families import FAMILIES
from ..._estimands.regression import regress, separated
from ..._estimands.response import MeanModel, Response
from ..._numerics.gram import Gram
from ..._numerics.matrices import whiten
from ...exceptions import InputError
from ..base import Estimate, Method
from .fixed_point import LatentFit, feature_columns, solve
from .imputation import expected_target
from .replicates import ClusterReplicator, RowReplicator


def _mean_model(problem: Problem, fit: LatentFit) -> MeanModel:
    """Give E h(index + noise), for the population's index in the features alone."""
    z, centre, rotation = whiten(feature_columns(problem))
    shares = problem.weights / problem.n_rows
    mean, variance = fit.posterior.moments()
    columns = np.column_stack([np.ones(len(z)), z])
    coef = Gram(columns).least_squares(shares[None], (shares * mean)[None])[0]
    noise = np.sqrt(shares @ ((mean - columns @ coef) ** 2 + variance))
    slopes = rotation @ coef[1:] / noise
    index = z @ coef[1:] / noise
    grid = np.linspace(np.floor(index.min()) - 3, np.ceil(index.max()) + 3, 401)
    both, weights = np.r_[grid, index], np.r_[0 * grid, shares]
    curve = expected_target(
        both, np.ones(len(both)), weights, problem.target.coarse(1000)
    )[: len(grid)]
    n_terms = len(problem.basis.r)
    return MeanModel(
        np.r_[problem.basis.to_params(slopes[:n_terms]), slopes[n_terms:]],
        -float(centre @ slopes),
        Response("table", np.array([grid, np.maximum.accumulate(curve)])),
    )


def fit(problem: Problem, *, error_rate: Any = "auto") -> Estimate:
    if isinstance(error_rate, str) and error_rate != "auto":
        raise InputError(f"error_rate must be 'auto' or a number; got {error_rate!r}.")
    given = None if isinstance(error_rate, str) else options.flip_rate(error_rate)
    latent = solve(problem, given)
    coef, found = regress(problem, latent.imputed * problem.weights / problem.n_rows)
    replicator = RowReplicator if problem.groups is None else ClusterReplicator
    return Estimate(
        coef,
        latent.converged and found and not separated(problem, coef),
        settings="" if given is None else f"error_rate={given}",
        replicator=lambda: replicator(problem, latent, coef, given is not None),
        response=FAMILIES[problem.family].response,
        error_rate=latent.error_rate if given is None else given,
        latent=latent,
        rate_estimated=given is None,
        mean_model=(lambda: _mean_model(problem, latent))
        if problem.family == "gaussian"
        else None,
    )


METHOD = Method(
    "latent rank imputation",
    fit,
    options=("error_rate", "index_formula"),
    cov_types=("bootstrap", "none"),
    generalised=True,
    covers="the linked fit, if the latent model holds",
    remedy="Merge rare levels, use fewer terms, or give error_rate= a value.",
)
