"""EP's linear system, for the rows' means m and any group effects a.

With Z the groups' dummies, v the effects' prior variance, V the residuals' prior
precisions and r = m - Z a, the log density is -(m'W m + r'V r + a'a / v) / 2, apart
from the index. The unknowns are stacked as (m, a), which without groups is just m.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from ...._numerics.blocks import blocks
from ...._numerics.conjugate import conjugate_gradients
from ...._typing import Array
from ..prior.effects import GroupEffects
from .sites import Sites

Operator = Callable[[Array], Array]

#: A variance's error is the square of the solver's, times the matrix's condition.
_EXACT_SOLVE, _SINGLE_SOLVE = 1e-4, 3e-3
#: The second needs a condition under this, and pays only with so many rows.
_STIFF, _MANY_ROWS = 1000, 2000
#: With more rows the solver's errors average out, so it may stop sooner.
_ROUGHER_FROM = 20_000


@dataclass(frozen=True)
class MeanSystem:
    sites: list[Sites]
    #: The diagonal of V, and an estimate of that of V + W.
    prior: Array
    diagonal: Array
    #: Z', on the engine's rows, and the effects; None without groups.
    summing: Any = None
    effects: GroupEffects | None = None

    def split(self, stacked: Array) -> tuple[Array, Array]:
        """Return m, and m - Z a."""
        mean, effects = np.split(stacked, [len(self.diagonal)])
        return mean, mean if self.effects is None else mean - self.summing.T @ effects

    def stack(self, of_rows: Array) -> Array:
        """Return the gradient in (m, a) of a function of m - Z a, from its own."""
        if self.effects is None:
            return of_rows
        return np.concatenate([of_rows, -(self.summing @ of_rows)])

    def _apply(self, stacked: Array, fitted: Operator | None) -> Array:
        mean, residual = self.split(stacked)
        residual = residual - fitted(residual) if fitted else residual
        image = self.stack((residual.T * self.prior).T)
        image[: len(mean)] += reduce(add, (sites.times(mean) for sites in self.sites))
        if self.effects is not None:
            image[len(mean) :] += stacked[len(mean) :] / self.effects.prior_variance
        return image

    def _precondition(self, stacked: Array) -> Array:
        of_rows, of_effects = np.split(stacked, [len(self.diagonal)])
        scaled = (of_rows.T / self.diagonal).T
        if self.effects is None:
            return scaled
        # A group's rows and its effect move together at no cost to answers inside it.
        together = ((self.summing @ of_rows + of_effects).T * self.effects.variance).T
        alone = 1 / self.effects.prior_variance + self.effects.factor.counts
        return np.concatenate(
            [scaled + self.summing.T @ together, (of_effects.T / alone).T + together]
        )

    def solve(
        self,
        right: Array,
        reduction: float,
        fitted: Operator | None = None,
        slow: Array | None = None,
    ) -> Array:
        """Solve; `fitted` lets the index follow, and `slow` is a direction to speed up.

        `slow` is in m, and scaled to have unit curvature.
        """

        def precondition(values: Array) -> Array:
            scaled = self._precondition(values)
            if slow is not None:
                scaled[: len(slow)] += slow * (slow @ values[: len(slow)])
            return scaled

        return conjugate_gradients(
            lambda v: self._apply(v, fitted), precondition, right, reduction
        )

    @cached_property
    def _scaled(self) -> Any:
        """The whole matrix with a unit diagonal, if single precision can solve it."""
        parts = [sites.matrix() for sites in self.sites]
        stiff = np.max(self.diagonal / self.prior) > _STIFF
        if stiff or self.effects is not None or any(part is None for part in parts):
            return None
        scale = sparse.diags(self.diagonal**-0.5)
        whole = scale @ sum(parts, sparse.diags(self.prior)) @ scale
        return whole.tocsr().astype(np.float32)

    def response(self, right: Array) -> Array:
        """Solve for several columns, to more digits than a standard error shows.

        `right` may be overwritten.
        """
        # The solver would take columns in tiny units for rounding.
        sizes = np.sqrt(np.einsum("ij,ij->j", right, right)) + 1e-100
        if len(right) < _MANY_ROWS or (matrix := self._scaled) is None:
            return self.solve(right / sizes.max(), _EXACT_SOLVE) * sizes.max()
        scale = self.diagonal[:, None] ** -0.5
        scaled: Array = np.empty(right.shape, np.float32)
        for rows in blocks(len(right)):
            scaled[rows] = right[rows] * (scale[rows] / sizes)
        reduction = _SINGLE_SOLVE * np.clip(len(right) / _ROUGHER_FROM, 1, 10)
        solved = conjugate_gradients(matrix.dot, np.copy, scaled, reduction)
        for rows in blocks(len(right)):
            right[rows] = solved[rows] * (scale[rows] * sizes)
        return right
