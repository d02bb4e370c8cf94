"""Rows in groups, with no dummy columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .._numerics.conjugate import conjugate_gradients
from .._numerics.matrices import summing_matrix
from .._typing import Array
from .pairs import Pairs

#: A design is swept to rounding, so that absorbed terms can be told from small ones.
_EXACT_SWEEP = 1e-12


@dataclass(frozen=True)
class Factor:
    """Each row's group, numbered from zero, and its survey weight.

    Values have a row of data along their first axis.
    """

    codes: Array
    weights: Array

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.codes)

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def shares(self) -> Array:
        """The part of the population in each group."""
        return np.bincount(self.codes, self.weights) / self.weights.sum()

    @cached_property
    def summing(self) -> sparse.csr_matrix:
        return summing_matrix(self.codes, len(self))

    @cached_property
    def _averaging(self) -> sparse.csr_matrix:
        totals = np.bincount(self.codes, self.weights)
        return self.summing @ sparse.diags(self.weights / totals[self.codes])

    def among(self, rows: Array | slice) -> "Factor":
        """Give the groups of some rows alone."""
        codes = np.unique(self.codes[rows], return_inverse=True)[1]
        return Factor(codes, self.weights[rows])

    def means(self, values: Array) -> Array:
        return self._averaging @ values

    def demeaned(self, values: Array) -> Array:
        return values - self.means(values)[self.codes]

    @property
    def within_share(self) -> float:
        """The part of independent rows' variance that is left after demeaning."""
        return max(float(self.shares @ (1 - 1 / self.counts)), 1 / len(self.codes))

    def within_variance(self, values: Array) -> float:
        """Estimate the variance about the groups' population means."""
        return (
            float(np.average(self.demeaned(values) ** 2, weights=self.weights))
            / self.within_share
        )

    def inside(self, pairs: Pairs) -> Array:
        return self.codes[pairs.first] == self.codes[pairs.second]

    @property
    def inside_by_chance(self) -> float:
        """The share of random pairs that would stay inside a group."""
        n_rows = len(self.codes)
        return float(self.counts @ (self.counts - 1) / (n_rows * (n_rows - 1)))

    def nested_in(self, codes: Array) -> bool:
        """Tell whether each group lies inside one group of another partition."""
        other = np.empty(len(self), dtype=codes.dtype)
        other[self.codes] = codes
        return bool((other[self.codes] == codes).all())


def sweep(
    factors: Sequence[Factor], values: Array, reduction: float = _EXACT_SWEEP
) -> Array:
    """Return the residuals of weighted least squares on all of the factors' dummies.

    For several factors this is alternating projections, sped up by conjugate gradients.
    """
    if not factors:
        return values
    values = factors[0].demeaned(values)
    if len(factors) == 1:
        return values
    dummies = sparse.vstack([factor.summing for factor in factors]).tocsr()
    weighted = dummies @ sparse.diags(factors[0].weights)
    totals = weighted @ np.ones(len(values))
    columns = values.reshape(len(values), -1)
    effects = conjugate_gradients(
        lambda a, out: np.copyto(out, weighted @ (dummies.T @ a)),
        totals,
        weighted @ columns,
        reduction,
    )
    return values - (dummies.T @ effects).reshape(values.shape)
