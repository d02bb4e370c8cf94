"""Fit a family's regression to a stand-in for the unseen target."""

import numpy as np

from .._data.problem import Problem
from .._numerics.gram import Gram
from .._numerics.newton import minimise
from .._typing import Array
from .families import FAMILIES, squared


def regress(problem: Problem, totals: Array) -> tuple[Array, bool]:
    """Fit to each row's share times its response; also tell if a minimum exists."""
    family, q = FAMILIES[problem.family], problem.basis.q
    shares = problem.weights[None] / problem.n_rows
    if family.loss is squared:
        coef = (
            Gram(q).least_squares(shares, totals[None])[0]
            if problem.weighted
            else totals @ q
        )
        return coef, True
    start = (
        np.full(problem.n_rows, family.link(problem.target.mean) / problem.n_rows) @ q
    )
    change, found = minimise(
        lambda f, _: family.loss(f, shares, totals[None]), Gram(q), q @ start, 1
    )
    return start + change[0], bool(found[0])


def separated(problem: Problem, coef: Array) -> bool:
    """Tell whether a coefficient rests on rows at the very edge of the support.

    The linked fit of such rows, as of a category whose counts are all zero, is
    infinite. Imputed values fall just short of the edge, and only look like a result.
    """
    family, q = FAMILIES[problem.family], problem.basis.q
    if not np.isin(family.edges, problem.target.values[[0, -1]]).any():
        return False
    linear, shares = (q @ coef)[None], problem.weights[None] / problem.n_rows
    bend = family.loss(linear, shares, 0 * shares)[2]
    inside = bend > 0.05 * bend.sum() * shares
    sizes, axes = np.linalg.eigh(Gram(q)(shares * inside)[0])
    if sizes[0] > 1e-10:
        return False
    # Rows near the edge alone carry some direction. Count the events among them.
    carried = np.abs(q @ axes[:, 0]) > 1e-4
    events = problem.n_rows * (bend[0] @ carried) * bend.sum() / problem.target.sd**2
    return bool(events < 0.5)


class Refit:
    """Refit batches of replicates, starting from the estimate."""

    def __init__(self, problem: Problem, coef: Array) -> None:
        self._loss = FAMILIES[problem.family].loss
        self._gram = Gram(problem.basis.q, reused=True)
        self._coef, self._linear = coef, problem.basis.q @ coef

    def __call__(self, shares: Array, totals: Array) -> Array:
        if self._loss is squared:
            return self._gram.least_squares(shares, totals) - self._coef
        change, found = minimise(
            lambda f, sets: self._loss(f, shares[sets], totals[sets]),
            self._gram,
            self._linear,
            len(shares),
            rough=True,
        )
        return np.where(found[:, None], change, np.nan)
