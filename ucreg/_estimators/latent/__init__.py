"""Latent rank imputation: infer where each row stands, and regress on that.

The model is z = x'g + e and y = h(z), with e standard normal and h increasing. The
manual's map of the code says which module owns each part.
"""

from typing import Any

from ..._checks import options
from ..._data.problem import Problem
from ..._estimands import estimand_of
from ..._estimands.families import FAMILIES
from ...exceptions import InputError
from ..base import Estimate, Method
from . import solve
from .index import mean_model
from .replicates import ClusterReplicator, RowReplicator


def fit(problem: Problem, *, error_rate: Any = "auto") -> Estimate:
    if isinstance(error_rate, str) and error_rate != "auto":
        raise InputError(f"error_rate must be 'auto' or a number; got {error_rate!r}.")
    given = None if isinstance(error_rate, str) else options.flip_rate(error_rate)
    latent, estimand = solve.solve(problem, given), estimand_of(problem)
    coef, found = estimand.fit(latent.imputed * problem.shares)
    replicator = RowReplicator if problem.groups is None else ClusterReplicator
    return Estimate(
        coef,
        latent.converged and found and not estimand.separated(coef),
        settings="" if given is None else f"error_rate={given}",
        replicator=lambda: replicator(latent, coef, given is not None),
        response=FAMILIES[problem.family].response,
        error_rate=latent.answers.error_rate if given is None else given,
        latent=latent,
        rate_estimated=given is None,
        mean_model=(lambda: mean_model(problem, *latent.engine.moments()))
        if problem.family == "gaussian"
        else None,
    )


METHOD = Method(
    "latent",
    "latent rank imputation",
    fit,
    options=("error_rate", "index_formula"),
    cov_types=("bootstrap", "none"),
    generalised=True,
    covers="the linked fit, if the latent model holds",
    remedy="Merge rare levels, use fewer terms, or give error_rate= a value.",
    aims_at_linked=True,
    needs_random_pairs=False,
    models_answers=True,
)
