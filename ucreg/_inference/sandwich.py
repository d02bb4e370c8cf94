"""The covariance of an estimate whose pairs share rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._data.problem import Problem
from .._estimators.base import Influence
from .._numerics.matrices import root, shrinkage
from .._typing import Array

#: In theory the ratio of V to V + 2 V_pair is at least 1/3; noise can take it lower.
_LEAST_RATIO = 0.28
_BLOCK = 4096


@dataclass(frozen=True)
class Sandwich:
    """The estimate's covariance V, and V + 2 V_pair, which reweighting gives."""

    covariance: Array
    reweighted: Array

    def calibration(self) -> Array:
        return shrinkage(self.reweighted, self.covariance, _LEAST_RATIO)

    def root(self) -> Array:
        return self.calibration() @ root(self.reweighted)


def design_effect(problem: Problem) -> float:
    """Give the factor by which clusters multiply the target's sampling variance.

    A target made of clustered rows' own values is noisier than a simple random
    sample. Pairs across clusters show the design effect of its ranks.
    """
    pairs, groups = problem.pairs, problem.groups
    if groups is None or not problem.same_units:
        return 1.0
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
        return 1.0
    sizes, ranks = np.bincount(groups), problem.target.ranks - 0.5
    between = moments[0] / (4 * moments[1]) / (problem.target.mass @ ranks**2)
    return max(min(float(between), 1) * float(sizes @ sizes / sizes.sum()), 1)


def _gather(columns: list[Array], values: list[Array], width: int) -> sparse.csr_matrix:
    """Make a matrix whose row k has ``values[j][k]`` in column ``columns[j][k]``."""
    starts = len(columns) * np.arange(len(columns[0]) + 1)
    entries = np.column_stack(values).ravel(), np.column_stack(columns).ravel(), starts
    return sparse.csr_matrix(entries, shape=(len(columns[0]), width))


def _blocks(size: int) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, size, _BLOCK)]


def _of_target(problem: Problem, atoms: Any, loadings: Array) -> Array:
    noise = problem.target.noise * design_effect(problem)
    mean = atoms.T @ problem.target.mass
    cross = np.outer(atoms.T @ noise, mean)
    noisy = (
        atoms.multiply(noise[:, None])
        if sparse.issparse(atoms)
        else atoms * noise[:, None]
    )
    square = np.asarray(atoms.T @ noisy - cross - cross.T) + noise.sum() * np.outer(
        mean, mean
    )
    return loadings.T @ square @ loadings


def sandwich(problem: Problem, influence: Influence) -> Sandwich:
    """Add up influences by link (a pair of nodes), by node, and by target value."""
    q, pairs = problem.basis.q, problem.pairs
    link, low, high = problem.links()
    of_links = _gather(
        [pairs.first, pairs.second], [influence.on_first, influence.on_second], len(q)
    )
    link_shares: Array = problem.pair_weights * pairs.count
    node_shares: Array = problem.weights / len(q)
    of_rows, scale = q, influence.rows
    if problem.groups is not None:
        of_links = _gather([link], [np.ones(len(link))], len(low)).T @ of_links
        of_rows = _gather([problem.groups], [scale], problem.n_nodes).T @ q
        link_shares, node_shares = (
            np.bincount(link, link_shares),
            np.bincount(problem.groups, node_shares),
        )
        scale = np.ones(problem.n_nodes)
    of_links, across = of_links @ q, low != high
    link_total, row_total = np.ones(len(low)) @ of_links, scale @ of_rows

    by_pair, by_node = np.zeros((2, q.shape[1], q.shape[1]))
    for block in _blocks(len(low)):
        part = of_links[block]
        part -= np.outer(link_shares[block], link_total)
        part = part if across[block].all() else part[across[block]]
        by_pair += part.T @ part
    touches = _gather(
        [low, high], [np.ones(len(low)), across], problem.n_nodes
    ).T.tocsr()
    for block in _blocks(problem.n_nodes):
        part = touches[block] @ of_links
        part += scale[block, None] * of_rows[block]
        part -= np.outer(node_shares[block], row_total)
        by_node += part.T @ part
    if influence.target is not None:
        by_node += _of_target(problem, *influence.target)
    bread = influence.bread
    return Sandwich(
        bread @ (by_node - by_pair) @ bread, bread @ (by_node + by_pair) @ bread
    )
