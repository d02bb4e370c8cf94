"""The pseudo-response of RA and TT, under any weights, and its influence."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._inputs.problem import Problem
from .._typing import Array
from .base import Influence
from .losses import Loss
from .newton import Gram


class Recipe(NamedTuple):
    """A row's response: ``level + n/m * (per_win * net wins + per_pair * pairs)``.

    Each entry is a number, or a column with one for each replicate.
    """

    level: Any
    per_win: Any
    per_pair: Any


def tallies(problem: Problem) -> tuple[Array, Array, Array]:
    """Give each row's share of the rows, and its net wins and pairs per answer."""
    pairs, n_rows = problem.pairs, problem.n_rows
    return (
        problem.weights / n_rows,
        pairs.row_totals(problem.pair_weights * pairs.net, n_rows, -1),
        pairs.row_totals(problem.pair_weights * pairs.count, n_rows),
    )


def totals(recipe: Recipe, shares: Array, net: Array, degree: Array) -> Array:
    """Give each row's share times its pseudo-response."""
    total = recipe.level * shares + recipe.per_win * net
    return total + recipe.per_pair * degree if np.any(recipe.per_pair) else total


class Reweighted:
    """The `tallies` when each node has a random weight."""

    def __init__(self, problem: Problem) -> None:
        self._weights, self._groups = problem.weights, problem.groups
        pairs, n_rows, inside = problem.pairs, problem.n_rows, problem.inside
        ends = np.r_[pairs.first, pairs.second], np.r_[pairs.second, pairs.first]
        self._parts = []
        for amount, sign in ((pairs.net, -1), (pairs.count, 1)):
            amount = amount * problem.pair_weights
            across = np.r_[amount * ~inside, sign * amount * ~inside]
            self._parts.append(
                (
                    sparse.csr_matrix((across, ends), shape=(n_rows, n_rows)),
                    pairs.row_totals(amount * inside, n_rows, sign),
                )
            )

    def __call__(self, nodes: Array) -> tuple[Array, Array, Array]:
        rows = nodes if self._groups is None else nodes[:, self._groups]
        by_row = np.ascontiguousarray(rows.T)
        net, degree = (
            np.multiply(
                (across @ by_row).T + own if own.any() else (across @ by_row).T,
                rows,
                order="C",
            )
            for across, own in self._parts
        )
        per_answer = 2 / degree.sum(axis=1, keepdims=True)
        net *= per_answer
        degree *= per_answer
        shares = rows * self._weights
        shares /= shares.sum(axis=1, keepdims=True)
        return shares, net, degree


def influence(
    problem: Problem,
    loss: Loss,
    linear: Array,
    recipe: Recipe,
    recipe_slopes: Array | None = None,
) -> Influence:
    """Linearise the minimiser of `loss` on the pseudo-response.

    `recipe_slopes` holds the recipe's derivatives in each atom's probability.
    """
    q, pairs = problem.basis.q, problem.pairs
    parts = shares, _, _ = tallies(problem)
    zero = np.zeros(problem.n_rows)
    gain = loss(linear, zero, zero - 1)[1]
    bend = loss(linear, shares, totals(recipe, *parts))[2]
    for_win = recipe.per_win * pairs.net * problem.pair_weights
    for_pair = recipe.per_pair * pairs.count * problem.pair_weights
    target = np.zeros((0, q.shape[1]))
    if recipe_slopes is not None:
        target = recipe_slopes @ ((np.array(parts) * gain) @ q)
    return Influence(
        rows=-loss(linear, shares, recipe.level * shares)[1],
        on_first=(for_pair + for_win) * gain[pairs.first],
        on_second=(for_pair - for_win) * gain[pairs.second],
        target=target,
        bread=np.linalg.pinv(Gram(q)(bend[None])[0], hermitian=True),
    )
