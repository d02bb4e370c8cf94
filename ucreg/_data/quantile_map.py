"""Turn ranks into values of the target. No other module does."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._numerics.mixture import Mixture
from .._typing import Array
from .distribution import Distribution
from .unordered import Unordered

#: So many cells of the target add no visible error to what a fit keeps of it.
FINE_CELLS = 1000


@dataclass(frozen=True)
class QuantileMap:
    """The map h from a scale that orders the rows onto the target's distribution.

    A *place* is a position on any such scale. Expected values use the means of the
    distribution's cells, not its quantiles, so that a long tail keeps its mass.
    """

    target: Distribution

    @cached_property
    def raw(self) -> "QuantileMap":
        """The same map onto the values before the formula's left side."""
        return QuantileMap(self.target.untransformed)

    @property
    def increasing(self) -> bool:
        """Whether the left side keeps the order of the target, and so of the pairs."""
        return not isinstance(self.target, Unordered)

    def values_at(self, ranks: Array) -> Array:
        """Return the quantiles."""
        return self.target.values[self.target.atom_at(ranks)]

    def values_among(self, ranks: Array, first: Array, end: Array) -> Array:
        """Return quantiles that rounding has not carried out of some runs of atoms."""
        return self.target.values[self.target.atom_at(ranks).clip(first, end - 1)]

    def averaged(self, values: Array) -> Array:
        """Replace values by the means of their cells, which show nobody's own."""
        if not self.increasing:
            return values
        ranks = np.interp(values, self.target.values, self.target.ranks)
        return QuantileMap(self.target.coarse(FINE_CELLS)).values_at(ranks)

    def means_of_levels(self, shares: Array) -> Array:
        """Return the mean target in each of some ordered levels, from their shares."""
        return self.target.cell_means(shares)

    def means_between(self, low: Array, high: Array) -> Array:
        """Return the mean target between two ranks, if they differ."""
        target = self.target
        totals = target.totals_under(high) - target.totals_under(low)
        means = target.mean + totals / np.maximum(high - low, 1e-100)
        return means.clip(target.values.min(), target.values.max())

    def means_of_normals(self, means: Array, weights: Array) -> Array:
        """Return E h(mean + e), where h maps these normals' mixture onto the target."""
        mixture, target = Mixture(means, weights), self.target
        centred = mixture.expect(self.means_of_levels(mixture.mass) - target.mean)
        return np.clip(target.mean + centred, target.values.min(), target.values.max())

    def quantiles_by_rank(self, places: Array, weights: Array) -> Array:
        """Return the quantile at each point's weighted mid-rank, for sets in rows."""
        order, ranks = np.argsort(places, axis=None), np.empty(places.size)
        shares = weights[order % len(weights)]
        ranks[order] = np.cumsum(shares) - shares / 2
        return self.values_at(ranks / shares.sum()).reshape(places.shape)

    def values_by_rank(self, places: Array, weights: Array) -> Array:
        """Return the target at each point's rank, for sets of points in rows."""
        order, values = np.argsort(places, axis=None), np.empty(places.size)
        shares = weights[order % len(weights)] / (len(places) * weights.sum())
        values[order] = self.means_of_levels(shares)
        return values.reshape(places.shape)
