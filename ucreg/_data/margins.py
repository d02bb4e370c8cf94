"""Turn ranks into values of the target. No other module does."""

from dataclasses import dataclass

import numpy as np

from .._numerics.mixture import Mixture
from .._typing import Array
from .distribution import Distribution


@dataclass(frozen=True)
class Margins:
    """The map h from a scale that orders the rows onto the target's distribution.

    A *place* is a position on any such scale, and a *share* is the part of the
    population that a row or a point stands for. Expected values use the means of the
    distribution's cells, not its quantiles, so that a long tail keeps its mass.
    """

    target: Distribution

    def values_at(self, ranks: Array, *, raw: bool = False) -> Array:
        """Give the quantiles; with `raw`, before the formula's left side."""
        values = self.target.raw if raw else self.target.values
        return values[self.target.atom_at(ranks)]

    def means_of_levels(self, shares: Array) -> Array:
        """Give the mean target in each of some ordered levels, from their shares."""
        return self.target.cell_means(shares)

    def means_of_normals(self, mean: Array, sd: Array, weights: Array) -> Array:
        """Give E h(z) for each normal z, where h maps their mixture onto the target.

        `mean` and `sd` may have several rows, of equally likely normals.
        """
        target, weights = self.target, np.broadcast_to(weights, mean.shape)
        mixture = Mixture(mean.ravel(), sd.ravel(), weights.ravel())
        centred = mixture.expect(self.means_of_levels(mixture.mass) - target.mean)
        return np.clip(target.mean + centred, *target.values[[0, -1]]).reshape(
            mean.shape
        )

    def totals_by_rank(self, places: Array, shares: Array, mass: Array) -> Array:
        """Give each point's share times the target at its rank.

        `mass` holds the probabilities of the target's `merged` atoms.
        """
        order, totals = np.argsort(places), np.empty(len(places))
        totals[order] = self.target.merged.cell_totals(shares[order], mass)
        return totals
