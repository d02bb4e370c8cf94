"""The pseudo-response of RA and TT, under any weights, and its influence."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._data.problem import Problem
from .._estimands.families import Loss
from .._numerics.gram import Gram
from .._typing import Array
from ..exceptions import InputError
from .base import Given, Influence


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
        problem.shares,
        pairs.row_totals(problem.pair_weights * pairs.net, n_rows, -1),
        pairs.row_totals(problem.pair_weights * pairs.count, n_rows),
    )


def totals(recipe: Recipe, shares: Array, net: Array, degree: Array) -> Array:
    """Give each row's share times its pseudo-response."""
    total = shares * recipe.level
    total += net * recipe.per_win
    return total + recipe.per_pair * degree if np.any(recipe.per_pair) else total


class Reweighted:
    """The `tallies` when each node has a random weight."""

    def __init__(self, problem: Problem) -> None:
        self._weights, self._groups = problem.weights, problem.groups
        pairs, n_rows, inside = problem.pairs, problem.n_rows, problem.inside
        higher, lower = (
            np.r_[pairs.first, pairs.second],
            np.r_[pairs.second, pairs.first],
        )
        amount = np.r_[pairs.wins, pairs.losses] + np.tile(pairs.ties / 2, 2)
        amount *= np.tile(problem.pair_weights, 2)
        own, across = amount * np.tile(inside, 2), (amount > 0) & ~np.tile(inside, 2)
        self._beats = sparse.csr_matrix(
            (amount[across], (higher[across], lower[across])), shape=(n_rows, n_rows)
        )
        self._beaten = self._beats.T.tocsr()
        # A pair inside a cluster has that cluster's weight once.
        self._own = [np.bincount(end, own, n_rows)[:, None] for end in (higher, lower)]

    def __call__(self, nodes: Array) -> tuple[Array, Array, Array]:
        # Sparse products want a replicate in each column.
        rows = np.ascontiguousarray(
            nodes.T if self._groups is None else nodes.T[self._groups]
        )
        wins, losses = self._beats @ rows, self._beaten @ rows
        if self._groups is not None:
            wins += self._own[0]
            losses += self._own[1]
        per_answer = rows / np.einsum("ib,ib->b", wins, rows)
        wins *= per_answer
        losses *= per_answer
        net = np.subtract(wins, losses, out=per_answer)
        wins += losses
        shares = np.divide(rows, self._weights @ rows, out=losses)
        shares *= self._weights[:, None]
        return shares.T, net.T, wins.T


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
    even = np.ptp(bend) == 0  # as in unweighted least squares, where q is white
    hessian = np.eye(q.shape[1]) * bend.sum() if even else Gram(q)(bend[None])[0]
    target = None
    if recipe_slopes is not None:
        target = recipe_slopes, (np.array(parts) * gain) @ q
    return Influence(
        rows=-loss(linear, shares, recipe.level * shares)[1],
        on_first=(for_pair + for_win) * gain[pairs.first],
        on_second=(for_pair - for_win) * gain[pairs.second],
        target=target,
        bread=np.linalg.pinv(hessian, hermitian=True),
    )


def stand_in(problem: Problem, recipe: Recipe) -> Array:
    """Give each row's pseudo-response."""
    return totals(recipe, *tallies(problem)) / problem.shares


def stated(error_rate: float, noise: Any, index: Any) -> Given:
    """Give what RA and TT assume. `noise` and `index` concern only the diagnostics."""
    if noise is not None and (isinstance(noise, str) or noise != 0):
        raise InputError(
            f"RA and TT cannot allow for noise={noise!r}; use method='latent'. They "
            "take only noise=0, which leaves noise out of their diagnostics."
        )
    if index is not None and str(index) != "linear":
        raise InputError(
            f"RA and TT have no index={index!r}; use method='latent'. They take only "
            "index='linear', for the latent fit behind their diagnostics."
        )
    return Given(error_rate, noise, index=index or "auto")
