"""How closely each row's value can be guessed from the data."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.problem import Problem
from .._estimators.latent.in_groups import InGroups
from .._estimators.latent.solve import LatentFit
from .._numerics.matrices import whiten
from .._numerics.normal import even_scores
from .._typing import Array

#: Points for each row. They are staggered over rows, so averages need only a few.
POINTS = 12


class Exposure(NamedTuple):
    """Equally likely truths, with a set of them for all rows in each row of these."""

    #: Whether the guess is within the tolerance of that truth.
    placed: Array
    #: A number that orders the truths, with no ties.
    places: Array


def _pooled_values(problem: Problem, places: Array) -> Array:
    """Turn places into raw values, by their ranks among all but the first set."""
    points = places[1:].ravel()
    order = np.argsort(points)
    shares = problem.weights[order % problem.n_rows] / len(points)
    # Looking points up in their own order is several times faster on large data.
    wanted, values = np.r_[places[0], points[order]], np.empty(places.size)
    ranks = np.asarray(np.interp(wanted, points[order], np.cumsum(shares) - shares / 2))
    values[np.r_[: problem.n_rows, problem.n_rows + order]] = (
        problem.margins.raw.values_at(ranks)
    )
    return values.reshape(places.shape)


def _values(problem: Problem, places: Array) -> Array:
    """Do so within each group whose own target gives it a shape."""
    values, strata = _pooled_values(problem, places), problem.strata
    for rows, target in strata.own_rows() if strata else ():
        weights = problem.weights[rows] / problem.weights[rows].mean()
        own = replace(problem, target=target, weights=weights)
        values[:, rows] = _pooled_values(own, places[:, rows])
    return values


def _scores(places: Callable[[Array], Array], n_rows: int, count: int) -> Array:
    """Give normal scores: first for the posterior medians, and then evenly spread."""
    zeros = np.zeros((1, n_rows))
    return np.vstack([zeros, even_scores(count, places(zeros)[0])])


def _placed(values: Array, tolerance: float) -> Array:
    """Mark the points that the guess, their row's posterior median, is close to."""
    return np.abs(values[0] - values[1:]) <= tolerance * np.abs(values[1:])


def by_all_data(
    problem: Problem, fit: LatentFit, tolerance: float, count: int = POINTS
) -> Exposure:
    imputation = fit.imputation
    normal = _scores(imputation.places, problem.n_rows, count)
    places = imputation.places(normal)
    placed = _placed(_values(problem, places), tolerance)
    own = imputation.own_draws(normal) if isinstance(imputation, InGroups) else None
    if own is not None:
        placed = max(placed, _placed(own, tolerance), key=np.mean)
    if problem.known is not None:  # Whoever has the data has those rows' values.
        placed[:, problem.known.rows] = True
    return Exposure(placed, places[1:])


def by_features(problem: Problem, fit: LatentFit, tolerance: float) -> Exposure:
    index, spread = fit.engine.index, 1.0
    linear = index.x @ index.coef
    if isinstance(fit.imputation, InGroups):
        # By features alone, a row's group effect is as unknown as its own residual.
        mean, variance = fit.imputation.moments()
        q = whiten(problem.basis.q)[0]
        linear = q @ (mean @ q) / len(q)
        spread = np.sqrt(np.var(mean - linear) + variance.mean())
    normal = _scores(lambda zeros: linear + zeros, problem.n_rows, POINTS)
    places = linear + spread * normal
    return Exposure(_placed(_pooled_values(problem, places), tolerance), places[1:])
