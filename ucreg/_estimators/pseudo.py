"""The pseudo-response of RA and TT, and its influence.

Their estimating equations are sums over rows and over pairs, that is, U-statistics.
Two pairs that share a cluster are dependent, so the variance is the dyadic one (Aronow,
Samii and Assenova, 2015): each cluster takes the whole influence of every pair that
touches it, and the pairs that were so counted twice are subtracted once.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._data.problem import Problem
from .._equations.base import Linearised
from .._numerics.matrices import centre, summing_matrix
from .._typing import Array
from .._variance.designs import SamplingDesign
from .._variance.influence import Influence


class Recipe(NamedTuple):
    """A row's response: ``level + n/m * (per_win * net wins + per_pair * pairs)``."""

    level: Any
    per_win: Any
    per_pair: Any


def tallies(problem: Problem) -> Array:
    """Return each row's weight, and its net wins and its pairs, over all answers."""
    pairs, n_rows = problem.pairs, problem.n_rows
    net = pairs.row_totals(problem.pair_weights * pairs.unflipped_net, n_rows, -1)
    degree = pairs.row_totals(problem.pair_weights * pairs.count, n_rows)
    return np.array([problem.weights, net, degree])


def totals(problem: Problem, recipe: Recipe) -> Array:
    """Return each row's weight times its pseudo-response."""
    return np.array(recipe) @ tallies(problem)


def _links(problem: Problem, sampling: SamplingDesign) -> tuple[Array, Array, Array]:
    """Number the pairs of clusters. Return each pair's number, and each one's ends."""
    first, second = (
        sampling.clusters[r] for r in (problem.pairs.first, problem.pairs.second)
    )
    size = sampling.n_clusters
    keys = np.minimum(first, second) * size + np.maximum(first, second)
    keys, link = np.unique(keys, return_inverse=True)
    return link, keys // size, keys % size


def _design_effect(problem: Problem, sampling: SamplingDesign) -> float:
    """Return the factor by which the design multiplies the target's sampling variance.

    A target made of the rows' own values was sampled as they were. Pairs across
    clusters show the design effect of its ranks, once their own noise is taken out.
    Strata gain less for a long tail than for ranks, so it is held to at least one.
    """
    pairs, weights, target = problem.pairs, problem.weights, problem.target
    if not problem.same_units:
        return 1.0
    left = 1 - max(np.average(sampling.row_fractions, weights=weights**2), 0)
    across = ~sampling.inside(pairs)
    if problem.target_clustered or not sampling.clustered or not across.any():
        return float(left)
    shares = problem.pair_weights * across
    amounts = shares * pairs.unflipped_net / (4 * shares @ pairs.count)
    ranks = sampling.deviations(pairs.row_totals(amounts, problem.n_rows, -1))
    noise = 2 * np.sum(np.bincount(_links(problem, sampling)[0], amounts) ** 2)
    rank_variance = target.mass @ (target.ranks - 0.5) ** 2
    effect = (ranks @ ranks - noise) / (rank_variance * weights @ weights)
    most = np.sum(sampling.totals(weights) ** 2) / (weights @ weights)
    return float(left * np.clip(effect, 1, most))


def influence(
    problem: Problem,
    sampling: SamplingDesign,
    linearised: Linearised,
    recipe: Recipe,
    of_atoms: Array | None,
    residual_scale: float = 1.0,
) -> Influence:
    """Linearise the solution of an equation for the pseudo-response.

    `of_atoms` has the coefficients' derivatives in each mass of the target, if any.
    """
    pairs, weights, (loadings, score, gain) = problem.pairs, problem.weights, linearised
    scores = score(recipe.level)
    if residual_scale != 1:
        scores += (residual_scale - 1) * score(stand_in(problem, recipe))
    rows = loadings * (weights * scores)[:, None]
    centre(rows, weights)

    for_win = recipe.per_win * pairs.unflipped_net * problem.pair_weights
    for_pair = recipe.per_pair * pairs.count * problem.pair_weights
    ends = np.column_stack([pairs.first, pairs.second])
    parts = np.column_stack([for_pair + for_win, for_pair - for_win]) * gain[ends]
    entries = parts.ravel(), ends.ravel(), 2 * np.arange(len(pairs) + 1)
    of_pairs = sparse.csr_matrix(entries, (len(pairs), len(rows))) @ loadings
    centre(of_pairs, problem.pair_weights * pairs.count)
    rows += summing_matrix(pairs.first, len(rows)) @ of_pairs
    census = of_pairs.T @ of_pairs if sampling.finite else None
    if sampling.clustered:
        of_pairs[sampling.inside(pairs)] = 0  # Their one cluster already has them.
    rows += summing_matrix(pairs.second, len(rows)) @ of_pairs
    if sampling.clustered:
        link, low, _ = _links(problem, sampling)
        of_pairs = summing_matrix(link, len(low)) @ of_pairs

    others = {}
    if of_atoms is not None:
        effects = problem.target.sampling_effects(of_atoms)
        others["target"] = effects * np.sqrt(_design_effect(problem, sampling))
    # The clusters' totals hold the pairs' variance twice, so at least half is left.
    twice, q = of_pairs.T @ of_pairs, problem.basis.q
    return Influence(rows, -twice, 0.5, others, q, True, census)


def stand_in(problem: Problem, recipe: Recipe) -> Array:
    """Return each row's pseudo-response."""
    return totals(problem, recipe) / problem.weights
