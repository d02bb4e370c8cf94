"""The covariance of an estimate whose pairs share rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._estimators.base import Influence
from .._estimators.matrices import root, shrinkage
from .._inputs.problem import Problem
from .._typing import Array

#: In theory the ratio of V to V + 2 V_pair is at least 1/3; noise can take it lower.
_LEAST_RATIO = 0.28


@dataclass(frozen=True)
class Sandwich:
    """The estimate's covariance V, and V + 2 V_pair, which reweighting gives."""

    covariance: Array
    reweighted: Array

    def calibration(self) -> Array:
        return shrinkage(self.reweighted, self.covariance, _LEAST_RATIO)

    def root(self) -> Array:
        return self.calibration() @ root(self.reweighted)


def target_noise(problem: Problem) -> Array:
    """Give the variance of each atom's mass.

    A target made of clustered rows' own values is noisier than a simple random
    sample. Pairs across clusters show the design effect of its ranks.
    """
    noise, pairs, groups = problem.target.noise, problem.pairs, problem.groups
    if groups is None or not problem.same_units:
        return noise
    link, low, high = problem.links()
    sign = np.sign(groups[pairs.second] - groups[pairs.first])
    moments = []
    for amount, flip in ((sign * pairs.net, -1), (np.abs(sign) * pairs.count, 1)):
        by_link, size = np.bincount(link, amount), problem.n_nodes
        total = np.bincount(low, by_link, size) + flip * np.bincount(
            high, by_link, size
        )
        own = np.bincount(low, by_link**2, size) + np.bincount(high, by_link**2, size)
        moments.append(float(np.sum(total**2 - own)))
    if moments[1] == 0:
        return noise
    sizes, ranks = np.bincount(groups), problem.target.ranks - 0.5
    between = moments[0] / (4 * moments[1]) / (problem.target.mass @ ranks**2)
    return noise * np.maximum(np.minimum(between, 1) * (sizes @ sizes) / sizes.sum(), 1)


def sandwich(problem: Problem, influence: Influence) -> Sandwich:
    q, pairs, n_nodes = problem.basis.q, problem.pairs, problem.n_nodes
    rows = np.arange(problem.n_rows)
    link, low, high = problem.links()

    # A link's influence is `by_link @ q`, less its share of the mean over all pairs.
    by_link = sparse.csr_matrix(
        (
            np.column_stack([influence.on_first, influence.on_second]).ravel(),
            (np.repeat(link, 2), np.column_stack([pairs.first, pairs.second]).ravel()),
        ),
        shape=(len(low), len(rows)),
    )
    link_shares = np.bincount(link, problem.pair_weights * pairs.count)
    pair_mean, row_mean = (by_link.T @ np.ones(len(low))) @ q, influence.rows @ q
    across = low != high
    links = np.arange(len(low))
    touches = sparse.csr_matrix(
        (np.r_[np.ones(len(low)), across], (np.r_[low, high], np.r_[links, links])),
        shape=(n_nodes, len(low)),
    )
    members = sparse.csr_matrix(
        (influence.rows, (problem.nodes, rows)), shape=(n_nodes, len(rows))
    )
    node_shares = np.column_stack(
        [touches @ link_shares, np.bincount(problem.nodes, problem.weights) / len(rows)]
    )
    by_node = _centred_square(
        touches @ by_link + members, q, node_shares, np.array([pair_mean, row_mean])
    )
    if not across.all():
        by_link, link_shares = by_link[across], link_shares[across]
    by_pair = _centred_square(by_link, q, link_shares[:, None], pair_mean[None])

    by_target = 0.0
    if len(influence.target):
        centred = influence.target - problem.target.mass @ influence.target
        by_target = (centred.T * target_noise(problem)) @ centred
    bread = influence.bread
    return Sandwich(
        bread @ (by_node - by_pair + by_target) @ bread,
        bread @ (by_node + by_pair + by_target) @ bread,
    )


def _centred_square(
    weights: sparse.csr_matrix, q: Array, shares: Array, means: Array
) -> Array:
    """Give A'A for ``A = weights @ q - shares @ means``, a block of rows at a time."""
    square = np.zeros((q.shape[1], q.shape[1]))
    for start in range(0, len(shares), 32_768):
        block = slice(start, start + 32_768)
        part = weights[block] @ q
        part -= shares[block] @ means
        square += part.T @ part
    return square
