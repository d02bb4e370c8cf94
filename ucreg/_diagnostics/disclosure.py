"""How much the comparisons give away about individual values."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._data.problem import Problem
from .._estimators.latent.in_groups import InGroups
from .._numerics.matrices import whiten
from .._numerics.normal import even_scores
from .._typing import Array
from .study import Finding, Outcome, Study

_POINTS = 12


def _pooled_values(problem: Problem, places: Array) -> Array:
    """Turn places into raw values, by their ranks among all but the first set."""
    points = places[1:].ravel()
    order = np.argsort(points)
    shares = problem.weights[order % problem.n_rows] / len(points)
    ranks = np.interp(places, points[order], np.cumsum(shares) - shares / 2)
    return problem.margins.raw.values_at(ranks)


def _values(problem: Problem, places: Array) -> Array:
    """Do so within each group whose own target gives it a shape."""
    values, strata = _pooled_values(problem, places), problem.strata
    for group, target in strata.own.items() if strata else ():
        assert strata is not None
        rows = strata.factor.summing[group].indices
        weights = problem.weights[rows] / problem.weights[rows].mean()
        own = replace(problem, target=target, weights=weights)
        values[:, rows] = _pooled_values(own, places[:, rows])
    return values


def _scores(places: Callable[[Array], Array], n_rows: int) -> Array:
    """Give normal scores: first for the posterior medians, and then evenly spread."""
    zeros = np.zeros((1, n_rows))
    return np.vstack([zeros, even_scores(_POINTS, places(zeros)[0])])


def _exposed(values: Array) -> float:
    """Give the expected share of rows whose posterior median is within 10% of them."""
    return float(np.mean(np.abs(values[0] - values[1:]) <= 0.1 * np.abs(values[1:])))


def check(study: Study) -> Outcome:
    problem, imputation, index = (
        study.problem,
        study.latent.imputation,
        study.latent.engine.index,
    )
    normal = _scores(imputation.places, problem.n_rows)
    share = _exposed(_values(problem, imputation.places(normal)))
    if (
        isinstance(imputation, InGroups)
        and (own := imputation.own_draws(normal)) is not None
    ):
        share = max(share, _exposed(own))
    # By features alone, a row's group effect is as unknown as its own residual.
    linear, spread = index.x @ index.coef, 1.0
    if isinstance(imputation, InGroups):
        mean, variance = imputation.moments()
        q = whiten(problem.basis.q)[0]
        linear = q @ (mean @ q) / len(q)
        spread = np.sqrt(np.var(mean - linear) + variance.mean())
    normal = _scores(lambda zeros: linear + zeros, problem.n_rows)
    baseline = _exposed(_pooled_values(problem, linear + spread * normal))
    if problem.known is not None:  # Whoever has the data has those rows' values.
        share += (1 - share) * len(problem.known.rows) / problem.n_rows
    values = {"share": share, "baseline": baseline}
    if share - baseline < max(0.5 * (1 - baseline), 0.25):
        return Outcome(values)
    message = (
        f"Anyone with these data could place {share:.0%} of people within 10% of "
        f"their value, against {baseline:.0%} from the features alone. Guard the "
        "pairs as you would the values, or ask fewer than "
        f"{2 * study.account.n_pairs / problem.n_rows:,.0f} comparisons a row."
    )
    if problem.strata is not None:
        message += " The groups' targets or means add to that, most in small groups."
    return Outcome(values, Finding("disclosure", message))
