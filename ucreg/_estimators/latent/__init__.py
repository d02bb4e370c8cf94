"""Latent rank imputation: infer where each row stands, and regress on that.

The model is z = x'g + e and y = h(z), with e standard normal and h increasing. The
manual's map of the code says which module owns each part.
"""

from functools import partial
from typing import Any

from ..._checks import options
from ..._data.problem import Problem
from ..._estimands import estimand_of
from ..._estimands.families import FAMILIES
from ..._estimands.response import Response
from ..base import Estimate, Given, Method
from . import solve
from .conditional import mean_model
from .in_groups import InGroups
from .replicates import ClusterReplicator, RowReplicator


def estimate_of(latent: solve.LatentFit) -> Estimate:
    problem, given, estimand = latent.problem, latent.given, estimand_of(latent.problem)
    coef, found = latent.solution
    replicator = RowReplicator if problem.groups is None else ClusterReplicator
    grouped = latent.imputation if isinstance(latent.imputation, InGroups) else None
    placed = grouped is None or grouped.converged
    stated = vars(given) | {"shared_noise": given.shared_noise or None, "index": None}
    return Estimate(
        coef,
        latent.converged and placed and found and not estimand.separated(coef),
        settings=", ".join(f"{k}={v}" for k, v in stated.items() if v is not None),
        replicator=lambda: replicator(latent, coef),
        stand_in=lambda: latent.imputed,
        response=Response() if problem.tau else FAMILIES[problem.family].response,
        given=given,
        levels=grouped.levels if grouped and problem.strata else None,
        latent=latent,
        mean_model=partial(mean_model, latent, coef)
        if problem.family == "gaussian" and not problem.absorbed
        else None,
    )


def fit(
    problem: Problem,
    *,
    error_rate: Any = "auto",
    noise: Any = "auto",
    shared_noise: Any = 0.0,
    index: Any = "auto",
) -> Estimate:
    given = Given(
        None
        if options.is_auto("error_rate", error_rate)
        else options.flip_rate(error_rate),
        None
        if options.is_auto("noise", noise)
        else options.noise_level("noise", noise),
        options.noise_level("shared_noise", shared_noise),
        options.choice("index", index, ("auto", "linear")),
    )
    return estimate_of(solve.solve(problem, given))


METHOD = Method(
    "latent",
    "latent rank imputation",
    fit,
    options=("error_rate", "noise", "shared_noise", "index", "index_formula"),
    cov_types=("bootstrap", "none"),
    generalised=True,
    covers="the linked fit, if the latent model holds",
    remedy="Merge rare levels, use fewer terms, or give error_rate= and noise= values.",
    aims_at_linked=True,
    needs_random_pairs=False,
    models_answers=True,
    models_groups=True,
    inflation=2.0,
)
