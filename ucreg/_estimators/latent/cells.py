"""The target's ranks, cut into cells. A row's unknown state is its cell.

Cells are evenly spaced in normal scores, so they are thinnest in the tails. People who
share a value share a *level*. A level is one cell, unless it is a *heap*: a common
value such as zero, which is cut into several cells of the latent value behind it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from ..._data.problem import Problem
from ..._numerics.chunks import Rows, stacked
from ..._numerics.normal import density
from ..._numerics.products import product
from ..._typing import Array

#: Sums a vector-valued function of some rows' cells over each of some *measures*. Those
#: have a weight for each row and cell: a posterior, say, or its derivative.
Integral = Callable[[Rows, list[Array]], list[Array]]

#: A cell's width, in normal scores: at first, and at the finest.
WIDEST, FINEST = 0.25, 0.06
#: The outermost cells hold the lightest row's share, within these limits, and at least
#: this part of an average row's.
_OUTER_SHARES, _LIGHTEST = (1e-5, 0.005), 0.05
#: A level with less than this part of that share joins the next.
_SLIVER = 0.01
#: Cells start at up to so many of the brackets' ends, if so many people share each.
_MOST_ENDS, _SHARED_END = 40, 5
#: Ranks that differ by less than this do so by rounding.
_SAME_RANK = 1e-12


def _common_ends(problem: Problem) -> Array:
    """Return the atoms at which the commonest brackets of own answers start or end."""
    if problem.own is None:
        return np.zeros(0, int)
    atoms = problem.own.atoms[:, ~problem.own.fixed]
    atoms, count = np.unique(atoms, return_counts=True)
    common = np.argsort(-count, kind="stable")[:_MOST_ENDS]
    return atoms[common[count[common] >= _SHARED_END]]


@dataclass(frozen=True, eq=False)
class Cells:
    width: float
    #: Each cell's probability and level.
    mass: Array
    level: Array
    #: The chance that two people in a cell's level have the same value.
    tied: Array

    @classmethod
    def cut(cls, problem: Problem, width: float = WIDEST) -> "Cells":
        """Cut at even normal scores, but never between two people who are equal."""
        target, weights = problem.target, problem.weights
        lightest = max(weights.min(), _LIGHTEST / len(weights))
        reach = -special.ndtri(np.clip(lightest, *_OUTER_SHARES))
        ends = np.r_[0, np.cumsum(target.mass)[:-1].clip(0, 1), 1]
        scores = special.ndtri(ends).clip(-reach, reach)
        is_heap = (np.diff(scores) > width) & (target.tied > 0)

        even = np.linspace(-reach, reach, round(2 * reach / width) + 1)
        atom = target.atom_at(special.ndtr(even))
        heaps, shared = np.flatnonzero(is_heap), target.tied[atom] > 0
        nearest = atom + (special.ndtr(even) > target.ranks[atom])
        stated = _common_ends(problem)
        needed = ends[np.r_[0, nearest[shared], heaps, heaps + 1, stated, -1]]
        apart = np.abs(even[:, None] - special.ndtri(needed)).min(axis=1) > width / 4
        levels = np.unique(np.r_[needed, special.ndtr(even[apart & ~shared])])
        sliver = _SLIVER * special.ndtr(-reach)
        kept = (np.diff(levels, prepend=-1) > sliver) & (levels < 1 - sliver)
        levels = np.r_[levels[kept], 1]

        inside = [
            np.linspace(low, high, round((high - low) / width) + 1)[1:-1]
            for low, high in zip(scores[heaps], scores[heaps + 1], strict=True)
        ]
        edges = np.sort(np.concatenate([levels, *map(special.ndtr, inside)]))
        level = np.searchsorted(levels, edges[:-1], "right") - 1
        owner = np.searchsorted(levels[1:-1], target.ranks)
        equal = np.bincount(owner, target.mass**2 * target.tied, len(levels) - 1)
        tied = np.minimum(equal / np.diff(levels) ** 2, 1)
        return cls(width, np.diff(edges), level, tied[level])

    def __len__(self) -> int:
        return len(self.mass)

    def overlaps(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Cut ranges of ranks at the cells' edges, into parts by range and cell."""
        ends = np.r_[0, np.cumsum(self.mass)]
        # Even a range of no width lies in a cell.
        low = np.minimum(low, ends[-1] - 4 * _SAME_RANK)
        high = np.maximum(high, low + 4 * _SAME_RANK)
        low, high = (part[:, None].clip(ends[:-1], ends[1:]) for part in (low, high))
        return low, np.where(high - low > _SAME_RANK, high, low)

    def shared_overlaps(
        self, low: Array, high: Array
    ) -> tuple[tuple[Array, Array], Array]:
        """Do so once for each distinct range, and say which one each row has."""
        ranges, which = np.unique(low + 1j * high, return_inverse=True)
        return self.overlaps(ranges.real, ranges.imag), which

    def around(self, scores: Array) -> Array:
        """Return the chances of the cells for ranges of normal scores.

        A narrow range is made as wide as a cell, so that its mean is kept.
        """
        middle = scores.mean(axis=0)
        ends = np.minimum(scores[0], middle - self.width / 2)
        ends = [ends, np.maximum(scores[1], middle + self.width / 2)]
        low, high = self.overlaps(*special.ndtr(ends))
        return normalised(high - low)

    @cached_property
    def edges(self) -> Array:
        """The normal scores between neighbouring cells."""
        return special.ndtri(np.cumsum(self.mass)[:-1])

    @cached_property
    def scores(self) -> Array:
        """The mean normal score in each cell."""
        return -np.diff(density(self.edges), prepend=0, append=0) / self.mass

    @cached_property
    def level_mass(self) -> Array:
        return np.bincount(self.level, self.mass)

    @cached_property
    def level_scores(self) -> Array:
        """The mean normal score in each cell's whole level."""
        totals = np.bincount(self.level, self.mass * self.scores)
        return (totals / self.level_mass)[self.level]

    @cached_property
    def equal(self) -> Array:
        """The chance that people in two cells have the same value."""
        return (self.level[:, None] == self.level) * self.tied

    @cached_property
    def in_heap(self) -> Array:
        return np.bincount(self.level)[self.level] > 1

    @property
    def inner_variance(self) -> float:
        """The variance of the normal score within a cell."""
        return self.width**2 / 12


def normalised(chances: Array) -> Array:
    """Scale each row's chances of the cells to add up to one, in place."""
    chances *= 1 / np.einsum("...k->...", chances)[..., None]
    return chances


def exponentials(logs: Array, least: float) -> Array:
    """Exponentiate in place, so that each row's largest is one and none is nil."""
    starts = np.arange(0, logs.size, logs.shape[1])  # This is faster than a row's max.
    logs -= np.maximum.reduceat(logs.ravel(), starts)[:, None]
    return np.exp(np.clip(logs, least, 0, out=logs), out=logs)


def dot(first: Array, second: Array) -> Array:
    """Sum each row's products over the cells. `second` may be one row for all."""
    if sparse.issparse(first):
        return first @ second.astype(first.dtype)
    if second.ndim == 1:
        return np.einsum("ik,k->i", first, second.astype(first.dtype))
    return np.einsum("ik,ik->i", first, second)


def moments(chances: Array, values: Array) -> tuple[Array, Array]:
    """Return each row's mean and variance of the cells' values."""
    centre = values[len(values) // 2]
    powers = (values - centre)[:, None] ** np.arange(1, 3)
    means = stacked(lambda rows: product(chances[rows], powers), len(chances))
    mean, square = means.T.astype(float)
    return centre + mean, np.maximum(square - mean**2, 0)


def centred(chances: Array, values: Array) -> Array:
    """Return the measure whose sum of any function is its covariance with `values`."""
    return chances * (values.astype(chances.dtype) - dot(chances, values)[:, None])
