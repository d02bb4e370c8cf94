"""Generalised linear models, by Newton's method."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._data.problem import Problem
from .._numerics.gram import Gram
from .._numerics.newton import minimise
from .._typing import Array
from .base import Doubt, Linearised, Refit
from .families import FAMILIES, Loss

#: A row with under this part of the average curvature sits at the support's edge.
_AT_EDGE = 0.05
#: In whitened units: no spread in a direction, and no part of a row in it.
_NO_SPREAD, _NO_PART = 1e-10, 1e-4
#: Fewer imputed events than this round to none at all.
_NO_EVENTS = 0.5


def _change(
    loss: Loss, gram: Gram, linear: Array, shares: Array, totals: Array
) -> Array:
    change, found = minimise(
        lambda f, sets: loss(f, shares[sets], totals[sets]),
        gram,
        linear,
        len(shares),
        rough=True,
    )
    return np.where(found[:, None], change, np.nan)


@dataclass(frozen=True)
class Glm:
    problem: Problem
    n_points = 0

    def fit(self, totals: Array, shares: Array | None = None) -> tuple[Array, bool]:
        problem, q = self.problem, self.problem.basis.q
        family, weights = (
            FAMILIES[problem.family],
            problem.shares if shares is None else shares,
        )
        start = (
            (family.link(problem.target.mean) - problem.offset) * np.ones(len(q)) @ q
        )
        start /= len(q)
        change, found = minimise(
            lambda f, _: family.loss(f, weights[None], totals[None]),
            Gram(q),
            problem.linear(start),
            1,
        )
        return start + change[0], bool(found[0])

    def linearise(self, coef: Array, totals: Array) -> Linearised:
        loss = FAMILIES[self.problem.family].loss
        return Linearised.of(loss, self.problem, coef, totals)

    def doubt(self, points: Array) -> Doubt:
        return Doubt.of_means(self, points, self.problem.shares)

    def refitter(self, coef: Array) -> Refit:
        loss, q = FAMILIES[self.problem.family].loss, self.problem.basis.q
        return partial(_change, loss, Gram(q, reused=True), self.problem.linear(coef))

    def separated(self, coef: Array) -> bool:
        """Tell whether a coefficient rests on rows at the very edge of the support.

        The linked fit of such rows, as of a category whose counts are all zero, is
        infinite. Imputed values fall just short of the edge, and look like a result.
        """
        problem, q = self.problem, self.problem.basis.q
        family, target = FAMILIES[problem.family], problem.target
        if not np.isin(family.edges, target.values).any():
            return False
        shares = problem.shares[None]
        bend = family.loss(problem.linear(coef)[None], shares, 0 * shares)[2]
        inside = bend > _AT_EDGE * bend.sum() * shares
        sizes, axes = np.linalg.eigh(Gram(q)(shares * inside)[0])
        if sizes[0] > _NO_SPREAD:
            return False
        # Rows near the edge alone carry some direction. Count the events among them.
        carried = np.abs(q @ axes[:, 0]) > _NO_PART
        events = len(q) * (bend[0] @ carried) * bend.sum() / target.sd**2
        return bool(events < _NO_EVENTS)
