"""Turn ranks into values of the target. No other module does."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._numerics.mixture import Mixture
from .._typing import Array
from .distribution import Distribution
from .unordered import Unordered


@dataclass(frozen=True)
class Margins:
    """The map h from a scale that orders the rows onto the target's distribution.

    A *place* is a position on any such scale, and a *share* is the part of the
    population that a row or a point stands for. Expected values use the means of the
    distribution's cells, not its quantiles, so that a long tail keeps its mass.
    """

    target: Distribution

    @cached_property
    def raw(self) -> "Margins":
        """The same map onto the values before the formula's left side."""
        return Margins(replace(self.target, values=self.target.raw))

    @property
    def increasing(self) -> bool:
        """Whether the left side keeps the order of the target, and so of the pairs."""
        return not isinstance(self.target, Unordered)

    def values_at(self, ranks: Array) -> Array:
        """Give the quantiles."""
        return self.target.values[self.target.atom_at(ranks)]

    def means_of_levels(self, shares: Array) -> Array:
        """Give the mean target in each of some ordered levels, from their shares."""
        return self.target.cell_means(shares)

    def means_of_normals(self, mean: Array, sd: Array, weights: Array) -> Array:
        """Give E h(z) for each normal z, where h maps their mixture onto the target.

        `mean` and `sd` may have several rows, of equally likely normals.
        """
        mixture, values = self._on_grid(mean, sd, weights)
        return self._expect(mixture, values).reshape(mean.shape)

    def means_and_slopes(
        self, mean: Array, sd: Array, weights: Array, step: float
    ) -> tuple[Array, Array]:
        """Also give how E h(z) follows a shift of z by about `step` either way."""
        mixture, values = self._on_grid(mean, sd, weights)
        grid = mixture.grid
        rise = np.interp(grid + step, grid, values) - np.interp(
            grid - step, grid, values
        )
        slopes = mixture.expect(rise / (2 * step))
        return self._expect(mixture, values).reshape(mean.shape), slopes.reshape(
            mean.shape
        )

    def _on_grid(self, mean: Array, sd: Array, weights: Array) -> tuple[Mixture, Array]:
        weights = np.broadcast_to(weights, mean.shape)
        mixture = Mixture(mean.ravel(), sd.ravel(), weights.ravel())
        return mixture, self.means_of_levels(mixture.mass)

    def _expect(self, mixture: Mixture, values: Array) -> Array:
        target = self.target
        centred = mixture.expect(values - target.mean)
        return np.clip(target.mean + centred, target.values.min(), target.values.max())

    @staticmethod
    def dealt(values: Array, groups: Array, places: Array) -> Array:
        """Deal out values, listed by group and size, by the places in each group."""
        dealt = np.empty(values.shape)
        dealt[..., np.lexsort((places, groups))] = values
        return dealt

    def values_by_rank(self, places: Array, weights: Array) -> Array:
        """Give the target at the rank of each point, with a set of them in each row."""
        order, values = np.argsort(places, axis=None), np.empty(places.size)
        shares = weights[order % len(weights)] / (len(places) * weights.sum())
        values[order] = self.means_of_levels(shares)
        return values.reshape(places.shape)

    def redrawn_by_rank(
        self, places: Array, shares: Array, mass: Array, pointwise: bool = False
    ) -> Array:
        """Do so in a replicate, where the target's `merged` atoms have this `mass`.

        A `pointwise` fit would snap to those few values, so it gets every atom back.
        """
        target = self.target if pointwise else self.target.merged
        if pointwise:
            lengths = np.diff(target.runs, append=len(target.mass))
            mass = target.mass * np.repeat(mass / target.merged.mass, lengths)
        order, values = np.argsort(places, axis=None), np.empty(places.size)
        shares = np.tile(shares / len(places), len(places))[order]
        values[order] = target.cell_totals(shares, mass) / shares
        return values.reshape(places.shape)
