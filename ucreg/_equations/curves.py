"""Smooth functions of some columns' ranks, and their pairwise products."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from .._numerics.chunks import stacked
from .._typing import Array

#: Cosines in a smooth. The k-th is scaled by k^-1.5, so that one penalty favours the
#: slow ones, as a cubic spline's does.
_COSINES, _DECAY = 8, 1.5
#: A rank is interpolated between this many knots, each the mean of five rows or more,
#: so that a saved fit shows nobody's value.
_KNOTS, _ROWS_PER_KNOT = 50, 5
#: Values closer than one such step of their column's size differ only by rounding.
_STEPS = 2.0**32


def settled(values: Array) -> Array:
    """Round each column at its own scale, so that equal values are exactly equal."""
    scale = 2.0 ** np.frexp(np.abs(values).max(axis=0))[1]
    return np.asarray(np.round(values / scale * _STEPS) / _STEPS * scale)


def _knot(part: Array, is_common: Array) -> float:
    """Return the mean of some rows, unless a common value would unmask the others."""
    if 0 < np.count_nonzero(~is_common) < _ROWS_PER_KNOT and is_common.any():
        part = part[is_common]
    return float(part.mean())


def rank_knots(values: Array) -> Array:
    """Return a column's values and mid-ranks at its knots."""
    distinct, counts = np.unique(values, return_counts=True)
    size = np.clip(len(values) // _ROWS_PER_KNOT, 1, _KNOTS)
    parts, common = (
        np.array_split(np.repeat(each, counts), size)
        for each in (distinct, counts >= _ROWS_PER_KNOT)
    )
    means = np.array(list(map(_knot, parts, common)))
    knots, knot = np.unique(settled(means), return_inverse=True)
    ranks = np.bincount(knot, (np.arange(len(parts)) + 0.5) / len(parts))
    return np.array([knots, ranks / np.bincount(knot)])


@dataclass(frozen=True)
class Curves:
    """Beyond the first and last knot a rank is constant, so nothing here runs away."""

    #: Which of the design's and index formula's columns are used, and each one's knots.
    columns: Array
    knots: list[Array]
    #: The number of cosines for each; and how many, from the first, enter products.
    n_cosines: Array
    n_interacting: int
    #: Turns the raw columns into the index's own.
    mixing: Array | None = None

    @classmethod
    def of(cls, columns: Array, values: Array, n_interacting: int) -> "Curves":
        """`values` has those columns' values, in some rows."""
        knots = [rank_knots(column) for column in values.T]
        distinct = np.array([len(np.unique(column)) for column in values.T], dtype=int)
        most = np.minimum(distinct, [k.shape[1] for k in knots]) - 1
        return cls(
            columns, knots, np.minimum(most, _COSINES) * (distinct > 2), n_interacting
        )

    @property
    def blocks(self) -> Array:
        """Each raw column's block: its column's position, or the next for products."""
        n_products = self.n_interacting * (self.n_interacting - 1) // 2
        return np.repeat(
            np.arange(len(self.columns) + 1), [*self.n_cosines, n_products]
        )

    def raw(self, values: Array, dtype: type = float) -> Array:
        """Evaluate the cosines and products, from the values of `columns`."""
        ranks = [
            np.interp(v, *knots).astype(dtype)
            for v, knots in zip(values.T, self.knots, strict=True)
        ]
        raw: Array = np.empty((len(self.blocks), len(values)), dtype)
        row = 0
        for rank, count in zip(ranks, self.n_cosines, strict=True):
            before, first = np.ones_like(rank), np.cos(np.pi * rank)
            cosine = first
            for k in range(1, count + 1):
                raw[row], row = cosine / k**_DECAY, row + 1
                before, cosine = cosine, 2 * first * cosine - before
        for a, b in combinations(ranks[: self.n_interacting], 2):
            raw[row], row = 12 * (a - 0.5) * (b - 0.5), row + 1
        return raw.T

    def mixed(self, mixing: Array) -> "Curves":
        return replace(self, mixing=mixing)

    def __call__(self, values: Array, dtype: type = float) -> Array:
        """Return the index's columns, from the values of `columns`."""
        mixing: Array = np.asarray(self.mixing, dtype)

        def of_chunk(rows: slice) -> Array:
            return (mixing.T @ self.raw(values[rows], dtype).T).T

        return stacked(of_chunk, len(values), "F")
