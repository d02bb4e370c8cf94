"""How closely each row's value can be guessed from the data."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._data.distribution import Distribution
from .._data.problem import Problem
from .._data.quantile_map import QuantileMap
from .._estimators.latent.marginals import Marginals
from .._estimators.latent.posterior import Posterior
from .._numerics.matrices import whiten
from .._numerics.normal import even_scores
from .._typing import Array

#: Points for each row, and in all. They are staggered over rows, so averages need few.
POINTS, _ALL_POINTS = 12, 300_000


class Exposure(NamedTuple):
    """Equally likely truths, with a set of them for all rows in each row of these."""

    #: Whether the guess is within the tolerance of that truth.
    placed: Array
    #: A number that orders the truths, with no ties.
    places: Array


def _values_by_rank(target: Distribution, weights: Array, places: Array) -> Array:
    """Turn places into raw values, by their ranks among all but the first set."""
    # Looking places up in their own order is several times faster on large data.
    order, values = np.argsort(places, axis=None), np.empty(places.size)
    wanted, counted = places.ravel()[order], order >= len(weights)
    mass = weights[order[counted] % len(weights)] / (weights.sum() * len(places[1:]))
    ranks = np.asarray(np.interp(wanted, wanted[counted], np.cumsum(mass) - mass / 2))
    values[order] = QuantileMap(target).raw.values_at(ranks)
    return values.reshape(places.shape)


def values_at(problem: Problem, places: Array) -> Array:
    """Do so under the pooled target, or within a group that has its own shape."""
    weights, groups = problem.weights, problem.group_targets
    values = _values_by_rank(problem.target, weights, places)
    for rows, target in groups.own_shapes() if groups else ():
        values[:, rows] = _values_by_rank(target, weights[rows], places[:, rows])
    return values


def _scores(places: Callable[[Array], Array], n_rows: int, count: int) -> Array:
    """Return normal scores: first for the posterior medians, and then evenly spread."""
    count = -(-count * _ALL_POINTS // max(POINTS * n_rows, _ALL_POINTS))
    zeros = np.zeros((1, n_rows))
    even = even_scores(count, places(zeros)[0])
    # Each row starts at another point, or every set would keep the medians' order.
    turns = (np.arange(count)[:, None] + (1e3 * np.abs(even[0])).astype(int)) % count
    return np.vstack([zeros, np.take_along_axis(even, turns, axis=0)])


def _placed(values: Array, tolerance: float) -> Array:
    """Mark the points that the guess, their row's posterior median, is close to."""
    return np.abs(values[0] - values[1:]) <= tolerance * np.abs(values[1:])


def by_all_data(
    posterior: Posterior, tolerance: float, count: int = POINTS
) -> Exposure:
    problem = posterior.observed
    normal = _scores(posterior.ranks, problem.n_rows, count)
    places = posterior.ranks(normal)
    guesses = [posterior.own_values_at(normal)]
    if problem.own is None:  # Otherwise the ranks are already those of the target.
        guesses.insert(0, values_at(problem, places))
    placed = max((_placed(g, tolerance) for g in guesses if g is not None), key=np.mean)
    if problem.known is not None:  # Whoever has the data has those rows' values.
        placed[:, problem.known.rows] = True
    if problem.linked is not None:
        placed[:, problem.linked] = True
    return Exposure(placed, places[1:])


def by_features(posterior: Posterior, tolerance: float) -> Exposure:
    problem, state = posterior.observed, posterior.fit.state
    places_at: Callable[[Array], Array]
    if not state.effects and problem.own is None:
        places_at = Marginals.of(state.prior.chances, problem.weights).ranks
    else:
        # By features alone, a row's group effect is as unknown as its own residual, and
        # so is all that its way of answering and its raters add to its prior.
        mean, variance = posterior.moments()
        q = whiten(problem.basis.filled)[0]
        linear = q @ (mean @ q) / len(q)
        spread = np.sqrt(np.var(mean - linear) + variance.mean())

        def places_at(normal: Array) -> Array:
            return linear + spread * normal

    places = places_at(_scores(places_at, problem.n_rows, POINTS))
    values = _values_by_rank(problem.target, problem.weights, places)
    return Exposure(_placed(values, tolerance), places[1:])
